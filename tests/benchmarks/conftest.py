import sys
from pathlib import Path

# The benchmark is a script, so its package is found only beside it.
_FOLDER = str(Path(__file__).parents[2] / "benchmarks")
sys.path.insert(0, _FOLDER)
import contest  # noqa: E402, F401

sys.path.remove(_FOLDER)
