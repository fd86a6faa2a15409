"""Split a table into its series, and join the files of one series."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import PurePath

import polars as pl

from lobforecast.data import limits
from lobforecast.data.layout import counted
from lobforecast.data.naming import assign, require, stack_tickers
from lobforecast.data.shaping import Shaped, shape
from lobforecast.data.vocabulary import WORDS
from lobforecast.plugin import InputError, ReadOptions

_ID = "#id"
_DATE = re.compile(
    r"[-_. ]?(?<!\d)(?:19|20)\d\d(?:[-_.]?(?:0\d|1[012])[-_.]?[0-3]\d|[-_](?:0\d|1[012]))"
    r"(?:T[\d-]+)?(?!\d)"
)


@dataclass(frozen=True)
class Part:
    """What one file holds of one series."""

    outcome: Shaped | InputError
    stem: str
    """The file's name without its extension, or the dataset's name."""
    folder: str = ""
    instrument: str = ""
    """Its name according to a reader or to the rows themselves."""
    alone: bool = True
    """Whether the file holds no other series."""

    @property
    def family(self) -> tuple[str, ...]:
        """Equal for the files of one series, whose paths differ only in dates or day numbers."""
        stem = _DATE.sub("", self.stem)
        columns = []
        if isinstance(self.outcome, Shaped) and self.outcome.kind == "quotes":
            # Digits in a name may be a ticker, unless the instrument is known otherwise.
            stem = re.sub(r"\d+" if self.instrument else r"(?i)[-_ ]?(day|part)[-_ ]?\d+", "", stem)
            columns = [name for name in self.outcome.frame.columns if name.startswith("bid")]
        return _DATE.sub("", self.folder), stem, self.instrument, *columns


def split(frame: pl.DataFrame, options: ReadOptions) -> dict[str, Shaped | InputError]:
    """Each series by its id, which is "" if the table has none."""
    limits.check_shape(*frame.shape)
    if frame.is_empty():
        raise InputError("It has no rows of data. Download or export it again.")
    if not (options.value_column or options.columns) or not _has(frame, options.value_column):
        frame = stack_tickers(frame)
    frame, notes = _shares_only(frame, options)
    if (ids := _ids(frame, options)) is None:
        return {"": _noted(shape(frame, options), notes)}
    if options.id_column:
        frame = frame.drop(require(frame, options.id_column))
    labels = ids.drop_nulls().unique(maintain_order=True).to_list()
    if len(labels) <= 1:
        return {labels[0] if labels else "": _noted(shape(frame, options), notes)}
    try:
        # Together, the series show their date and number formats best.
        whole = _noted(shape(frame, options, ids), notes)
    except InputError:
        pass
    else:
        parts = whole.frame.partition_by(_ID, as_dict=True, include_key=False)
        return {_label(key): replace(whole, frame=rows) for (key,), rows in parts.items()}
    found: dict[str, Shaped | InputError] = {}
    raws = frame.with_columns(ids).partition_by(_ID, as_dict=True, include_key=False)
    for (key,), rows in raws.items():
        try:
            found[_label(key)] = _noted(shape(rows, options), notes)
        except InputError as error:
            found[_label(key)] = error
    return found


def _has(frame: pl.DataFrame, header: str | None) -> bool:
    return header is None or header in frame.columns


def _label(key: object) -> str:
    return "(no id)" if key is None else str(key)


def _noted(shaped: Shaped, notes: tuple[str, ...]) -> Shaped:
    return replace(shaped, notes=notes + shaped.notes)


def _ids(frame: pl.DataFrame, options: ReadOptions) -> pl.Series | None:
    if options.id_column and options.id_column.lower() == "none":
        return None
    if options.id_column:
        header: str | None = require(frame, options.id_column)
    else:
        header = assign(frame, options).named.get("id")
    if header is None or frame[header].dtype.is_nested():
        return None
    ids = frame[header].cast(pl.String).alias(_ID)
    if not options.id_column and frame[header].dtype.is_float() and (frame[header] % 1 != 0).any():
        return None  # a price under a name such as "stock"
    if not options.id_column and ids.head(100).str.contains(r"^[\d\s]+[.,][\d.,]+$").any():
        return None
    if not ids.has_nulls() and (ids == ids[0]).all():
        return ids.head(1).str.strip_chars()
    return ids.str.strip_chars().replace("", None)


def _shares_only(frame: pl.DataFrame, options: ReadOptions) -> tuple[pl.DataFrame, tuple[str, ...]]:
    header = assign(frame, options).named.get("board")
    if header is None or frame[header].dtype != pl.String or options.id_column:
        return frame, ()
    shares = frame.filter(frame[header].str.strip_chars().is_in(WORDS["values"]["boards"]))
    if len(shares) in (0, len(frame)):
        return frame, ()
    lost = counted(len(frame) - len(shares), "row")
    return shares, (f"Dropped {lost} whose '{header}' is not the ordinary share's.",)


def gather(parts: list[Part]) -> dict[str, Shaped | InputError]:
    """The series that the parts make up, under short distinct names."""
    families: dict[tuple[str, ...], list[Part]] = {}
    for part in parts:
        families.setdefault(part.family, []).append(part)
    groups = [group for family in families.values() for group in _joinable(family)]
    choices = [_labels(group) for group in groups]
    found: dict[str, Shaped | InputError] = {}
    taken = [pl.Series([c[level] for c in choices]).is_duplicated() for level in range(4)]
    for index, (group, labels) in enumerate(zip(groups, choices, strict=True)):
        label = next((x for x, clash in zip(labels, taken, strict=True) if not clash[index]), None)
        found[label or f"{labels[0]} #{index + 1}"] = _joined(group)
    return found


def _labels(group: list[Part]) -> list[str]:
    """Names for a series, shortest first."""
    first = group[0]
    folder = PurePath(first.folder).name
    stem = first.stem if len(group) == 1 else first.family[1].strip("-_. ") or folder
    short = first.instrument or stem
    longer = stem if first.alone else f"{stem} {short}"
    return [short, longer, f"{folder}/{short}", f"{folder}/{longer}"]


def _joinable(family: list[Part]) -> list[list[Part]]:
    """The family as one series, unless its files are different views of the same period."""
    shaped = [part.outcome for part in family if isinstance(part.outcome, Shaped)]
    timed = [each.frame["time"] for each in shaped if "time" in each.frame]
    alike = len({(each.kind, each.frame.schema.get("time")) for each in shaped}) <= 1
    if alike and (len(timed) < 2 or shaped[0].kind != "quotes"):
        return [family]
    spans = sorted((time.min(), time.max()) for time in timed) if alike else []
    apart = all(a[1] <= b[0] for a, b in pairwise(spans))  # type: ignore[operator]
    return [family] if alike and apart else [[part] for part in family]


def _joined(group: list[Part]) -> Shaped | InputError:
    shaped = []
    for part in group:
        if isinstance(part.outcome, InputError):
            return part.outcome
        shaped.append(part.outcome)
    if len(shaped) == 1:
        return shaped[0]
    frame = pl.concat([each.frame for each in shaped], how="diagonal_relaxed")
    notes = [f"Joined {len(group)} files, {group[0].stem} to {group[-1].stem}."]
    if "time" not in frame:
        notes.append("Without times, the break between two files counts as an ordinary step.")
    notes += _summed([note for each in shaped for note in each.notes])
    return replace(shaped[0], frame=frame, notes=tuple(notes))


def _summed(notes: list[str]) -> list[str]:
    """Each note once, with the rows that the files lost for one reason added up."""
    totals: dict[str, int] = {}
    for note in notes:
        if dropped := re.fullmatch(r"Dropped ([\d,]+) rows? (.*)", note):
            totals[dropped[2]] = totals.get(dropped[2], 0) + int(dropped[1].replace(",", ""))
        else:
            totals[note] = 0
    return [f"Dropped {counted(n, 'row')} {text}" if n else text for text, n in totals.items()]
