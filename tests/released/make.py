"""Write the archive of a new stored format: `python tests/released/make.py format-N.zip`.

Models' names after that make an archive of those alone, for what a release adds to a format. An
archive that has been released is never made again.
"""

import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from markets import walk
from winners import each_model

import lobforecast


def save_study():
    walk(900, autocorrelation=0.4).write_parquet("study.parquet")
    lobforecast.tune("study.parquet", models="ses,ridge", trials=8, jobs=1, out="study")
    for file in ("trials.jsonl", "summary.json"):
        path = Path("study", file)
        path.write_text(path.read_text().replace(f"{Path.cwd()}/", ""))
    assert json.loads(Path("study/summary.json").read_text())["verdict"] == "better"
    Path("study/report.html").unlink()


def main(archive, names):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name, live, new in each_model(names):
            live.save(Path("models", name, "model"))
            new.write_parquet(Path("models", name, "new.parquet"))
            live.predict(new).write_parquet(Path("models", name, "expected.parquet"))

        if not names:
            save_study()
        with zipfile.ZipFile(archive, "x", zipfile.ZIP_LZMA) as packed:
            for path in sorted(Path().rglob("*")):
                if path.is_file() and path.parts[0] != "runs":
                    packed.write(path)


if __name__ == "__main__":
    main(Path(__file__).resolve().with_name(sys.argv[1]), sys.argv[2:])
