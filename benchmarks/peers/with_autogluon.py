"""AutoGluon-TimeSeries, fitted once and then asked for one step after each true history."""

import pandas as pd
import torch  # here, since `fit` would import it on its own clock
from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor
from exchange import serve
from huggingface_hub import snapshot_download

WINDOWS = 20


def histories(series, ends):
    """One item for each end. Rows are dated as consecutive weekdays, so holidays leave no gaps."""
    whole = pd.DataFrame(
        {"timestamp": pd.bdate_range("2000-01-03", periods=len(series)), "target": series}
    )
    return TimeSeriesDataFrame(pd.concat(whole[:end].assign(item_id=end) for end in ends))


def forecast(series, split, seconds, cores):
    torch.set_num_threads(cores)
    local = {"n_jobs": cores}
    models = {
        "Naive": local,
        "AutoETS": local,
        "RecursiveTabular": {},
        "DirectTabular": {},
        # Cross-learning would let an item read the longer items, which hold its future.
        "Chronos2": {"model_path": snapshot_download("amazon/chronos-2"), "cross_learning": False},
    }
    predictor = TimeSeriesPredictor(prediction_length=1, eval_metric="RMSE", verbosity=2)
    predictor.fit(
        histories(series, [split]),
        time_limit=seconds,
        hyperparameters=models,
        num_val_windows=WINDOWS,
        refit_every_n_windows=None,  # else each fit gets a twentieth of its time
    )
    ends = list(range(split, len(series) + 1))
    forecasts = predictor.predict(histories(series, ends))["mean"].droplevel("timestamp")
    best = predictor.model_best
    picked = list(predictor.info()["model_info"][best].get("model_weights", [best]))
    return forecasts[ends], picked, predictor.model_names()


if __name__ == "__main__":
    serve(forecast)
