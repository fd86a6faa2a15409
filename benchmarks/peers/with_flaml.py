"""FLAML on a finished design matrix, validated in time order."""

import pandas as pd
from exchange import serve
from flaml import AutoML


def forecast(x, y, later, seconds, cores):
    x, later = pd.DataFrame(x), pd.DataFrame(later)  # it fills missing values only in frames
    automl = AutoML()
    settings = {"task": "regression", "metric": "mse", "split_type": "time", "seed": 0}
    automl.fit(x, y, time_budget=seconds, n_jobs=cores, verbose=0, **settings)
    trained = [name for name, config in automl.best_config_per_estimator.items() if config]
    return automl.predict(later), [automl.best_estimator], trained


if __name__ == "__main__":
    serve(forecast)
