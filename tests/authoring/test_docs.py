"""The tutorial runs as written, and the reference leaves nothing out."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest

import lobforecast.plugin

DOCS = Path(__file__).parents[2] / "docs"
TUTORIAL = (DOCS / "plugin-tutorial.md").read_text()
IDEAS, SCRIPT = re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)
COMMANDS = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)).splitlines()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "ideas.py").write_text(IDEAS)
    return tmp_path


def test_the_commands_of_the_tutorial_run(folder, python, install):
    printed = {}
    for program, *arguments in map(shlex.split, COMMANDS):
        if program == "pip":
            install(folder / "site", folder / arguments[-1])
        else:
            done = python(folder, "-m", program, *arguments, site=folder / "site")
            printed[arguments[0]] = done.stdout
    trials = pl.read_csv(folder / "study" / "trials.csv")
    assert "failed" not in trials["state"]
    assert trials["features"].str.contains("drawdown").any()
    assert pl.read_csv(printed["predict"].encode())["forecast"][0] > 0


def test_the_script_of_the_tutorial_runs(folder, python):
    (folder / "script.py").write_text(IDEAS + SCRIPT)
    python(folder, "script.py")
    [trials] = map(pl.read_csv, folder.glob("runs/*/trials.csv"))
    assert "failed" not in trials["state"]
    assert set(trials["model"]) >= {"trees", "BayesianRidge"}


def test_the_leak_that_the_tutorial_suggests_is_caught(folder, python):
    (folder / "ideas.py").write_text(IDEAS.replace("close.max(axis=1)", "close.max()"))
    done = python(folder, "-m", "lobforecast", "plugins", "check", "ideas.py", status=1)
    assert "looks ahead" in done.stdout
    assert "ok       model trees" in done.stdout


def test_the_reader_of_the_data_page_can_be_tried_from_its_file(tmp_path, python):
    (reader,) = re.findall(r"```python\n(.*?)```", (DOCS / "data.md").read_text(), re.DOTALL)
    (tmp_path / "ticks.py").write_text(reader)
    (tmp_path / "day.ticks").write_text("2024-01-02T10:00:00,1.0,1.5\n2024-01-02T10:00:01,1.0,2\n")
    done = python(tmp_path, "-m", "lobforecast", "inspect", "day.ticks", "--plugin", "ticks.py")
    assert "2 rows of quotes" in done.stdout and "the ticks format" in done.stdout


def test_the_reference_has_every_public_name():
    reference = (DOCS / "plugins.md").read_text()
    names = lobforecast.plugin.__all__
    assert [name for name in names if not re.search(rf"[`@]{name}\b", reference)] == []
