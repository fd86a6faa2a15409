"""Read tidy files, frames and named datasets."""

import gzip
import json
import zipfile
from pathlib import Path
from typing import Any

import polars as pl

from lobforecast.plugin import Dataset, InputError, Raw, Reader, ReadOptions, Table
from lobforecast.plugin.context import Kind
from lobforecast.registry import registry

_DEFAULTS = ReadOptions()


class _File:
    def __init__(self, path: Path) -> None:
        self.path, self.name, self.content = path, path.name, path.read_bytes()
        if path.suffix == ".gz":
            self.content = gzip.decompress(self.content)
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                self.name = archive.namelist()[0]
                self.content = archive.read(self.name)
        if path.suffix == ".parquet":
            self.frame = pl.read_parquet(self.content)
        elif path.suffix == ".json":
            self.frame = pl.DataFrame(json.loads(self.content)["data"])
        else:
            header = not self.content[:1].isdigit()
            self.frame = pl.read_csv(
                self.content, has_header=header, null_values=[".", "null"], infer_schema_length=None
            )
            if not header:
                self.frame.columns = [f"column_{i + 1}" for i in range(self.frame.width)]
        self.columns = self.frame.columns

    def beside(self, name: str) -> "_File | None":
        path = self.path.with_name(name)
        return _File(path) if path.exists() else None


def read(data: Any, options: ReadOptions = _DEFAULTS) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, list):
        (data,) = data
    name, start, end = "frame", options.start, options.end
    if isinstance(data, str | Path):
        name = Path(data).stem
        if not Path(data).exists():
            name = str(data)
            dataset = registry().get(Dataset, name.partition(":")[0])
            start, end = start or dataset.period[0], end or dataset.period[1]
            data = dataset.load(name.partition(":")[2], options)
    if isinstance(data, str | Path):
        file = _File(Path(data))
        readers = [each for each in registry().all(Reader).values() if each.claims(file)]
        data = readers[0].read(file, options) if readers else file.frame
    if not isinstance(data, Raw | pl.DataFrame):
        data = pl.from_pandas(
            data.reset_index(names="time" if data.index.dtype.kind == "M" else None)
        )
    raw = data if isinstance(data, Raw) else Raw(data)
    names = {"date": "time", "timestamp": "time", "value": "close", "dcoilwtico": "close"}
    frame = raw.frame.rename(lambda c: names.get(c.lower(), c.lower()))
    frame = frame.drop("adj close", "index", strict=False)
    if frame.schema.get("time") == pl.String:
        text = frame["time"]
        if "/" in text[0]:
            frame = frame.with_columns(text.str.to_date("%m/%d/%Y"))
        else:
            frame = frame.with_columns(
                text.str.to_date() if len(text[0]) == 10 else text.str.to_datetime()
            )
    numbers = [pl.col(c).cast(pl.Float64) for c, t in frame.schema.items() if t.is_numeric()]
    frame = frame.select(*(["time"] if "time" in frame else []), *numbers)
    if "time" in frame:
        frame = frame.sort("time", maintain_order=True)
        day = pl.col("time").cast(pl.Date).cast(pl.String)
        if start or end:
            frame = frame.filter(day >= (start or "0"), day <= (end or "9"))
    kind: Kind = "quotes" if "close" not in frame else "bars" if "high" in frame else "series"
    if kind == "quotes":
        frame = frame.filter(pl.col("bid") <= pl.col("ask"))
    else:
        frame = frame.drop_nulls("close")
    return Table(frame, kind, raw.name or name, raw.notes)


def read_many(data: Any, options: ReadOptions = _DEFAULTS) -> dict[str, Table | InputError]:
    table = read(data, options)
    return {table.name: table}
