"""Tune on a simulated order book, then forecast the mid after each event as it arrives.

python examples/order_book.py [SECONDS]
"""

import sys

import lobforecast

seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 30

book = lobforecast.read("simulated-book").frame
history, live = book[:-500], book[-500:]

study = lobforecast.tune(history, steps=[1, 10], time=seconds)
print(f"Verdict: {study.verdict} (skill {study.summary['holdout']['skill']:+.1%})")

# From a shell, the same is: feed | lobforecast stream STUDY --checkpoint FOLDER
model = lobforecast.load(study.path)
for count, event in enumerate(live.iter_rows(named=True), 1):
    ahead = model.update(event)  # arrays of 1 x steps
    if count % 100 == 0:
        print(
            f"{event['time']:%H:%M:%S} mid {(event['bid'] + event['ask']) / 2:.3f}, "
            f"in 10 events {ahead.forecast[0, 1]:.4f} "
            f"({ahead.lower[0, 1]:.3f} to {ahead.upper[0, 1]:.3f})"
        )

model.save(study.path / "checkpoint")
print(f"Continue from {study.path / 'checkpoint'}")
