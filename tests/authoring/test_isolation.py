"""A faulty package costs only itself."""

import pytest

from lobforecast.plugin import Feature, InputError, Model
from lobforecast.registry import load_files, registry
from lobforecast.testing import plugins_of

SOUND = """
from lobforecast.plugin import Feature, hookimpl

class Level(Feature):
    name = "level"

    def transform(self, rows):
        return rows.target

@hookimpl
def lobforecast_register():
    return [Level]
"""


@pytest.fixture
def installed(tmp_path, monkeypatch, own_registry):
    def install(source):
        module = tmp_path.name
        (tmp_path / f"{module}.py").write_text(source)
        (info := tmp_path / "outside-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: outside\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[lobforecast]\noutside = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        return registry()

    return install


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(1)", "SystemExit"),
        (SOUND + "API_VERSION = 99", "version 99 of the plugin API"),
        (SOUND.replace("@hookimpl", ""), "marked @hookimpl"),
        (SOUND.replace("_register", "_registr"), "unknown hook"),
        (SOUND.replace('"level"', '"lags"'), "lobforecast already has a feature named 'lags'"),
        (SOUND.replace('"level"', '"a,b"'), "needs a name"),
        (SOUND.replace("transform", "transfrom"), "must define transform"),
        (SOUND.replace("[Level]", "[Level()]"), "must be a subclass"),
    ],
)
def test_a_faulty_package_is_named_and_the_rest_works(installed, source, why):
    found = installed(source)
    [note] = found.skipped
    assert "outside" in note
    assert why in note
    assert found.packages[found.get(Feature, "lags")] == "lobforecast"
    with pytest.raises(InputError, match=why):
        plugins_of("outside")


def test_one_faulty_class_leaves_the_others_of_its_package(installed):
    found = installed(SOUND.replace("[Level]", "[int, Level]"))
    assert found.origin(found.get(Feature, "LEVEL")) == "outside"


def test_a_file_stands_in_for_its_published_copy(installed, tmp_path):
    found = installed(SOUND)
    (tmp_path / "draft.py").write_text(SOUND)
    load_files(tmp_path / "draft.py")
    assert found.origin(found.get(Feature, "level")) == "draft.py"


def test_an_unknown_name_gives_the_nearest_and_what_was_skipped(installed):
    with pytest.raises(InputError, match=r"Did you mean 'arima'.*Skipped .* of outside"):
        installed("import absent_library").get(Model, "arimma")
