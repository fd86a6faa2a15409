"""A new plugin package, from the templates."""

import keyword
import re
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from lobforecast.plugin import InputError
from lobforecast.plugin.hooks import API_VERSION

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "src/{module}/__init__.py": "init.py",
    "src/{module}/model.py": "model.py",
    "src/{module}/feature.py": "feature.py",
    "src/{module}/selector.py": "selector.py",
    "tests/test_{module}.py": "tests.py",
}


def write_package(name: str, parent: Path = Path()) -> Path:
    """Write the distribution `name` into a new folder of that name."""
    module = name.lower().replace("-", "_")
    if not re.fullmatch(r"(?=.{1,60}$)[a-z][a-z0-9]*(_[a-z0-9]+)*", module) or keyword.iskeyword(
        module
    ):
        raise InputError(
            f"'{name}' cannot name a package. Use up to 60 letters, digits and hyphens, starting "
            "with a letter, as in my-ideas."
        )
    folder = parent / name
    if folder.exists():
        raise InputError(f"{folder} exists already. Choose another name.")
    if find_spec(module):
        raise InputError(f"Python already has a module called {module}. Choose another name.")
    templates = Environment(
        loader=PackageLoader("lobforecast.authoring"),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )
    prefix = module.removeprefix("lobforecast_").replace("_", "-")
    values = {"name": name, "module": module, "prefix": prefix, "api_version": API_VERSION}
    try:
        for place, template in _FILES.items():
            path = folder / place.format(module=module)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(templates.get_template(f"{template}.jinja").render(values), "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from None
    return folder
