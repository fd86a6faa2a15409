"""A fitted scikit-learn forest as plain arrays, which save and load without skops' slow import."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lobforecast.plugin import Index, Matrix, Stateful, Vector


@dataclass(frozen=True)
class Forest(Stateful):
    """The nodes of all the trees, end to end. A leaf is its own child."""

    roots: Index
    children: Index
    feature: Index
    threshold: Vector
    value: Vector
    depth: int

    @classmethod
    def of(cls, estimator: Any) -> "Forest":
        trees = [each.tree_ for each in estimator.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.hstack([(tree.children_left, tree.children_right) for tree in trees])
        return cls(
            roots,
            np.where(children < 0, np.arange(sum(sizes)), children + np.repeat(roots, sizes)),
            np.concatenate([tree.feature for tree in trees]).clip(0),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([tree.value.ravel() for tree in trees]),
            max(tree.max_depth for tree in trees),
        )

    def predict(self, x: Matrix) -> Vector:
        nodes = np.tile(self.roots, (len(x), 1))
        for _ in range(self.depth):
            right = np.take_along_axis(x, self.feature[nodes], axis=1) > self.threshold[nodes]
            nodes = self.children[right.astype(int), nodes]
        return self.value[nodes].mean(axis=1)
