"""The winner as an MLflow model."""

from pathlib import Path
from typing import Any


def log_winner(client: Any, run_id: str, model: Path) -> None:
    """Runs in the recorder's process. `model` is the study's saved model."""
    client.log_artifacts(run_id, str(model), "model")
