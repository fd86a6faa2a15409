import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keep the tests away from the user's studies, downloads and tracking server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("work"))
        patch.setenv("LOBFORECAST_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("LOBFORECAST_DATA", raising=False)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture
def shared(monkeypatch):
    """The folder of real market files, which named datasets are then read from."""
    if not SHARED.is_dir():
        pytest.skip("needs the market files in ../shared/data")
    monkeypatch.setenv("LOBFORECAST_DATA", str(SHARED))
    return SHARED
