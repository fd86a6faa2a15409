import numpy as np

from lobforecast.plugin import Range, Selector, param

_ROWS = 2_000  # the estimate searches for neighbours once for each column


class MutualInformation(Selector):
    """Keeps the features that say most about the change, linearly or not."""

    name = "mutual-information"
    requires = ("sklearn",)
    keep: int = param(8, "How many features to keep.", search=Range(1, 64, log=True), ge=1)

    def weigh(self, x, y):
        from sklearn.feature_selection import mutual_info_regression

        if len(y) < 10:
            return np.ones(x.shape[1])
        sample = np.random.default_rng(self.seed).permutation(len(y))[:_ROWS]
        information = mutual_info_regression(x[sample], y[sample], random_state=self.seed)
        weights = np.zeros(x.shape[1])
        weights[np.argsort(-information, kind="stable")[: self.keep]] = 1
        return weights
