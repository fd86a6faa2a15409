"""The example and a fresh scaffold, installed as distributions of their own."""

import json
import shutil
import tomllib
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from markets import quotes

from lobforecast.authoring.scaffold import write_package
from lobforecast.plugin import InputError

EXAMPLE = Path(__file__).parents[2] / "examples" / "lobforecast-theta"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, python, install):
    folder = tmp_path_factory.mktemp("packages")
    python(folder, "-m", "lobforecast", "plugins", "new", "my-ideas")
    shutil.copytree(EXAMPLE, folder / "example")  # a build leaves files beside its source
    install(folder / "site", folder / "my-ideas", folder / "example")
    quotes(1_000).write_csv(folder / "book.csv")
    return folder


@pytest.fixture(scope="module")
def command(folder, python):
    return partial(python, folder, "-m", "lobforecast", site=folder / "site")


def test_their_trials_appear_in_mlflow(folder, command):
    from mlflow import MlflowClient

    models = "theta,my-ideas-model,ridge"
    command("tune", "--data", "book.csv", "--models", models, "--trials", 14, "--out", "tuned")
    tracked = json.loads((folder / "tuned" / "summary.json").read_text())["mlflow"]
    client = MlflowClient(tracked["tracking_uri"])
    experiment = client.get_run(tracked["run_id"]).info.experiment_id
    children = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{tracked['run_id']}'")
    used = {
        name
        for run in children
        if run.info.status != "FAILED"
        for role in ("model", "features", "selector")
        for name in run.data.params[role].split(",")
    }
    ours = {"my-ideas-model", "my-ideas-feature", "my-ideas-selector"}
    assert used >= {"theta", "micro-price", "mutual-information", *ours}


def test_a_model_that_uses_them_saves_loads_and_predicts(folder, command, python):
    rows = quotes(1_000)
    rows[:900].write_csv(folder / "past.csv")
    rows[900:].write_csv(folder / "new.csv")
    pipeline = ("--features", "micro-price,my-ideas-feature", "--selector", "mutual-information")
    command("backtest", "--data", "past.csv", "--model", "ridge", *pipeline, "--out", "fixed")

    printed = command("predict", "fixed/model", "--data", "new.csv").stdout
    mid = ((rows["bid"] + rows["ask"]) / 2)[900:]
    expected_move = pl.read_csv(printed.encode())["forecast"] - mid
    assert pl.select(pl.corr(expected_move[:-1], mid.diff()[1:])).item() > 0.15
    refused = python(folder, "-m", "lobforecast", "predict", "fixed/model", status=2)
    assert "of lobforecast-theta, which is not installed" in refused.stderr


def test_they_are_listed_and_checked_by_distribution(command):
    listed = json.loads(command("plugins", "--json").stdout)
    theta = next(each for each in listed["models"] if each["name"] == "theta")
    assert theta["package"] == "lobforecast-theta"
    assert theta["parameters"]["theta"]["search"] == {"low": 1.0, "high": 4.0, "log": False}
    assert command("plugins", "check", "my-ideas").stdout.count("ok ") == 3


@pytest.mark.parametrize("package", ["my-ideas", "example"])
def test_their_own_tests_pass(folder, python, package):
    python(folder / package, "-m", "pytest", "-q")


def test_the_example_reads_kraken_files(folder, command):
    lines = [f"{1_700_002_800 + 3_600 * n},10,{12 + n},9,11,0.5,{n + 1}" for n in range(3)]
    (folder / "XBTUSD_60.csv").write_text("\n".join(lines))
    done = command("inspect", "XBTUSD_60.csv", "--csv")
    last = pl.read_csv(done.stdout.encode()).row(-1, named=True)
    assert last["time"].startswith("2023-11-15T01:00")
    assert (last["high"], last["close"], last["volume"], last["trades"]) == (14, 11, 0.5, 3)


def test_neither_has_pip_look_for_lobforecast_on_an_index(folder):
    for package in ("my-ideas", "example"):
        project = tomllib.loads((folder / package / "pyproject.toml").read_text())["project"]
        assert not [each for each in project["dependencies"] if "lobforecast" in each]


@pytest.mark.parametrize("name", ["", "9lives", "a b", "../up", "a/b", "class", "numpy", "x" * 61])
def test_a_name_that_cannot_work_is_refused(name, tmp_path):
    with pytest.raises(InputError):
        write_package(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_folder_is_never_overwritten(tmp_path):
    write_package("twice", tmp_path)
    with pytest.raises(InputError, match="exists already"):
        write_package("twice", tmp_path)
