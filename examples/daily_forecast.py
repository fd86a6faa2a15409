"""Forecast the S&P 500's next five closes, and ask whether that beats no-change.

python examples/daily_forecast.py [SECONDS]
"""

import sys

import lobforecast

seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 30

# A path to a CSV file, or a pandas or polars frame, can stand in for the dataset's name.
study = lobforecast.tune("sp500", horizon=5, time=seconds)

print(f"Verdict: {study.verdict} (skill {study.summary['holdout']['skill']:+.1%})")
print(lobforecast.predict(study.path))
print(f"Report: {study.path / 'report.html'}")
