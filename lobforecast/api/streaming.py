"""`stream`: lines in, a forecast out for each, until the input ends."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any, TextIO

from lobforecast.api.live import LiveModel
from lobforecast.data.events import Lines
from lobforecast.data.writing import as_csv, iso_times
from lobforecast.plugin import InputError
from lobforecast.store.model import check_destination

_CHUNK = 1 << 18
_LONGEST_LINE = 1 << 20


def stream(
    model: LiveModel,
    source: BufferedIOBase,
    sink: TextIO,
    *,
    as_json: bool | None = None,
    checkpoint: str | Path | None = None,
    checkpoint_seconds: float = 60.0,
) -> None:
    """Answer each line of CSV or JSON as soon as it has come, by default in the same format.

    A bad line is reported on standard error and passed over. Lines that have already arrived are
    forecast as one block, which changes no forecast. `checkpoint` is a folder to save the model to
    now and then, and when the input ends or Ctrl-C or SIGTERM comes.
    """
    model.feed.refuse_resampled()
    if checkpoint is not None:
        check_destination(Path(checkpoint).expanduser())
    parser, count, saved, headed = Lines(), 0, time.time(), False
    try:
        for lines in _arrivals(source):
            with _uninterrupted():
                events = []
                for line in lines:
                    count += 1
                    try:
                        row = parser.parse(line)
                        if row is not None and (event := model.feed.event(row)):
                            events.append(event)
                    except InputError as error:
                        print(f"Skipped line {count}. {error}", file=sys.stderr, flush=True)
                        continue
                    if row is None and parser.header is not None:
                        model.feed.headers(tuple(parser.header))  # no later line could mend this
                frame = model.frame(
                    model.advance(model.feed.from_events(events)) if events else None
                )
                if parser.json if as_json is None else as_json:
                    sink.write(iso_times(frame).write_ndjson())
                elif parser.json or parser.header:
                    sink.write(as_csv(frame, header=not headed))
                    headed = True
                sink.flush()
                if checkpoint is not None and time.time() - saved >= checkpoint_seconds:
                    model.save(checkpoint)
                    saved = time.time()
    except (KeyboardInterrupt, BrokenPipeError):
        pass
    if checkpoint is not None:
        model.save(checkpoint)


def _arrivals(source: BufferedIOBase) -> Iterator[list[bytes]]:
    """The whole lines that have come since the last call."""
    rest = b""
    while chunk := source.read1(_CHUNK):
        *lines, rest = (rest + chunk).split(b"\n")
        if len(rest) > _LONGEST_LINE:
            raise InputError("A line is longer than 1 MB. Give one event on each line.")
        yield lines
    yield [rest]


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back, so that the model never stands halfway through a block."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[Any] = []
    signals = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(each, lambda *_: caught.append(True)) for each in signals]
    try:
        yield
    finally:
        for each, handler in zip(signals, before, strict=True):
            signal.signal(each, handler)
    if caught:
        raise KeyboardInterrupt
