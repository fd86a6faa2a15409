"""Runs the matches of a suite that have no result yet, side by side where there are cores."""

import queue
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from contest.contestants import Contestant, tune
from contest.machine import Failure, Seat, hardware, install_peers, lanes
from contest.question import Contest, ask
from contest.results import Result, Results, score
from contest.suites import Suite

WARM_UP_TRIALS = 30
Match = tuple[Contest, Contestant]


@dataclass(frozen=True)
class Referee:
    suite: Suite
    results: Results
    data: Path
    peers: Path
    interrupted: threading.Event = field(default_factory=threading.Event)

    def hold(self, matches: list[Match]) -> None:
        groups = lanes(self.suite.cores)
        if not groups:
            sys.exit(f"{self.suite.name} needs {self.suite.cores} cores.")
        if self.suite.cores > 1:
            groups = groups[:1]  # large files would compete for memory and its bandwidth
        sides = {contestant.side for _, contestant in matches}
        if "peer" in sides:
            install_peers(self.peers)
        if "ours" in sides:
            self._warm_up(groups[0])
        free: queue.SimpleQueue[tuple[int, ...]] = queue.SimpleQueue()
        for group in groups:
            free.put(group)

        def take_turn(match: Match) -> None:
            cores = free.get()
            try:
                self._keep(*match, self._play(*match, cores))
            finally:
                free.put(cores)

        with ThreadPoolExecutor(len(groups)) as pool:
            try:
                list(pool.map(take_turn, matches))
            except KeyboardInterrupt:
                self.interrupted.set()
                raise

    def _warm_up(self, cores: tuple[int, ...]) -> None:
        print(f"{self.suite.name}: filling numba's cache", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            seat = Seat(cores, Path(scratch), self.peers)
            tune(ask(self.suite.warm_up, self.data), seat, "--trials", WARM_UP_TRIALS)

    def _play(self, contest: Contest, contestant: Contestant, cores: tuple[int, ...]) -> Result:
        question = ask(contest, self.data)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                answer = contestant.answer(question, Seat(cores, Path(scratch), self.peers))
                result = score(answer.forecasts, question.actual, question.series[question.origins])
            except (Failure, subprocess.TimeoutExpired) as failure:
                return Result(failure=str(failure))
        return replace(result, seconds=answer.seconds, picked=answer.picked, trained=answer.trained)

    def _keep(self, contest: Contest, contestant: Contestant, result: Result) -> None:
        if self.interrupted.is_set():  # the contestant was cut short too
            return
        result = replace(result, hardware=hardware(), version=contestant.version)
        self.results.put(contest.name, contestant.name, result)
        outcome = result.failure or (
            f"skill {result.skill:.4f}, RMSE ratio {result.error:.4f}, {result.seconds:.0f} s, "
            f"{' + '.join(result.picked)}"
        )
        print(f"{self.suite.name}: {contest.name}: {contestant.name}: {outcome}", file=sys.stderr)
