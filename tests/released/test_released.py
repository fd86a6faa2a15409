"""What a released version saved still opens, and goes on as it did then."""

import zipfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lobforecast
from lobforecast.plugin import Model
from lobforecast.registry import registry


def unpacked(name, folder):
    with zipfile.ZipFile(Path(__file__).with_name(name)) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("archive,count", [("format-1.zip", 32), ("format-1-booknet-harx.zip", 2)])
def test_every_saved_model_gives_the_forecasts_that_it_gave(archive, count, tmp_path):
    folders = list((unpacked(archive, tmp_path) / "models").iterdir())
    assert len(folders) == count
    for folder in folders:
        if not registry().all(Model)[folder.name].unavailable():
            got = lobforecast.predict(folder / "model", folder / "new.parquet")
            assert_frame_equal(got, pl.read_parquet(folder / "expected.parquet"), rel_tol=1e-6)


def test_a_saved_study_resumes_with_its_trials(tmp_path):
    released = unpacked("format-1.zip", tmp_path)
    before = pl.read_csv(released / "study" / "trials.csv")
    options = {"models": "ses,ridge", "trials": 9, "jobs": 1, "resume": True, "quiet": True}
    study = lobforecast.tune(released / "study.parquet", out=released / "study", **options)
    assert study.trials.height == 9
    assert study.trials["score"][:8].to_list() == before["score"].to_list()
    assert study.verdict == "better"
