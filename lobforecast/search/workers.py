"""Where a bench's methods run: in processes that can be killed, or right here."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from lobforecast.evaluate.audit import Leak
from lobforecast.plugin import InputError
from lobforecast.search.bench import Bench
from lobforecast.search.process import Process

T = TypeVar("T")
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class Worker(Protocol):
    def load(self, bench: Bench) -> None:
        """Work on this bench from now on."""

    def submit(self, method: Callable[..., T], *arguments: Any) -> Future[T]:
        """Start a method of `Bench`. A worker is given one at a time."""

    def kill(self) -> None:
        """Stop what it is running. It stays usable."""


class Failure(Exception):
    """What went wrong in a worker, as text, since not every exception can be sent back."""


def reason(error: BaseException) -> str:
    if isinstance(error, Failure | Leak):
        return str(error)
    return f"its process ended: {' '.join(str(error).split())[:300]}"


def cores() -> int:
    """The cores that this process may use, within its affinity and any container's quota."""
    from loky import cpu_count

    return int(cpu_count())


@contextmanager
def local_workers(jobs: int) -> Iterator[Sequence[Worker]]:
    workers = [_LocalWorker(threads=max(1, cores() // jobs)) for _ in range(jobs)]
    try:
        yield workers
    finally:
        for worker in workers:
            worker.kill()


class InlineWorker:
    """Runs in the caller's process, with no start-up cost and no way to be stopped."""

    def load(self, bench: Bench) -> None:
        self._bench = bench

    def submit(self, method: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(_call(self._bench, method, *arguments))
        except (Failure, Leak) as error:
            future.set_exception(error)
        return future

    def kill(self) -> None:
        pass


class _LocalWorker:
    def __init__(self, threads: int) -> None:
        limits = {name: os.environ.get(name, "") for name in _THREADS}
        self._process = Process(
            {
                name: str(min(threads, int(n)) if n.isdigit() else threads)
                for name, n in limits.items()
            }
        )

    def load(self, bench: Bench) -> None:
        self._bench = bench
        self._process.submit(_install, bench)

    def submit(self, method: Callable[..., T], *arguments: Any) -> Future[T]:
        if not self._process.started:
            self.load(self._bench)
        return self._process.submit(_call_installed, method, *arguments)

    def kill(self) -> None:
        self._process.kill()


_installed: list[Bench] = []


def _install(bench: Bench) -> None:
    _installed[:] = [bench]


def _call_installed(method: Callable[..., T], *arguments: Any) -> T:
    return _call(_installed[0], method, *arguments)


def _call(bench: Bench, method: Callable[..., T], *arguments: Any) -> T:
    try:
        return method(bench, *arguments)
    except Leak:
        raise
    except InputError as error:
        raise Failure(str(error)) from error
    except (Exception, SystemExit) as error:
        raise Failure(f"{type(error).__name__}: {error}") from error
