"""A long-lived child process that runs calls in order, and that can be killed."""

import atexit
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Process:
    """Built on loky, which neither forks nor imports the caller's main module again.

    So it is safe beside threaded libraries, in a notebook and in a script without a main guard.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        # Else loky takes a growing cache for a leak, and replaces the process with a blank one.
        self._environment = {**environment, "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
        self._executor: Any = None

    @property
    def started(self) -> bool:
        return self._executor is not None

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queue a call, starting the process if need be. A crash comes back through the future."""
        from loky import BrokenProcessPool, ProcessPoolExecutor

        if self._executor is None:
            self._executor = ProcessPoolExecutor(
                1, env=self._environment, initializer=_settle, initargs=(os.getpid(),)
            )
            atexit.register(self.kill)
        try:
            return self._executor.submit(function, *arguments)
        except BrokenProcessPool as crash:
            failed: Future[T] = Future()
            failed.set_exception(crash)
            return failed

    def kill(self) -> None:
        """End it and all that it started. The next call starts another."""
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None
            atexit.unregister(self.kill)


def _settle(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    os.dup2(2, 1)  # standard output is for the parent's results
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
