"""How a peer is called: `python with_PEER.py FOLDER SECONDS CORES`.

It finds its arrays in the folder's question.npz, and leaves answer.json there.
"""

import json
import sys
from pathlib import Path

import numpy as np


def serve(forecaster):
    """`forecaster` returns the forecasts, the models that made them, and all that it trained."""
    folder, seconds, cores = Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
    with np.load(folder / "question.npz") as arrays:
        question = {name: array[()] for name, array in arrays.items()}  # scalars are 0-d arrays
    forecasts, picked, trained = forecaster(seconds=seconds, cores=cores, **question)
    answer = {"forecasts": np.asarray(forecasts).tolist(), "picked": picked, "trained": trained}
    (folder / "answer.json").write_text(json.dumps(answer))
