"""statsforecast's AutoARIMA, fitted once and then run forward over each true history."""

from exchange import serve
from statsforecast.models import AutoARIMA


def forecast(series, split, seconds, cores):
    model = AutoARIMA().fit(series[:split])
    ends = range(split, len(series) + 1)
    forecasts = [model.forward(series[:end], h=1)["mean"][0] for end in ends]
    p, q, _, _, _, d, _ = model.model_["arma"]
    return forecasts, [f"ARIMA({p},{d},{q})"], []


if __name__ == "__main__":
    serve(forecast)
