"""Run lobforecast from a clone, with no set-up: `python3 run.py tune --dataset sp500`.

`python3 run.py test` runs the tests, and passes further arguments to pytest. Either way, what is
needed is first installed into `.venv`.
"""

import compileall
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"


def install(extras: str) -> None:
    recipe = (ROOT / "pyproject.toml").read_bytes() + extras.encode()
    stamp = VENV / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing lobforecast{extras} into {VENV}. This happens once.", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt"]
    if subprocess.call([*pip, "--editable", f".{extras}"], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; pip's reason is printed above.")
    # pip compiles no editable package, and under PYTHONDONTWRITEBYTECODE nothing else would.
    for folder in ("lobforecast", "plugins"):
        compileall.compile_dir(ROOT / folder, quiet=2)
    stamp.touch()


def main(arguments: list) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("lobforecast needs Python 3.11 or later.")
    if os.name == "nt":
        sys.exit("lobforecast needs Linux or macOS. On Windows, use WSL.")
    if arguments[:1] == ["test"]:
        install("[dev,deep,cluster]")
        os.chdir(ROOT)
        command = [PYTHON, "-m", "pytest", "--numprocesses", "2", *arguments[1:]]
    else:
        install("")
        command = [PYTHON, "-m", "lobforecast", *arguments]
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(sys.argv[1:])
