"""Runs the matches of a suite that have no result yet, side by side where there are cores."""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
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
        # Only this thread starts matches and keeps results. Ctrl-C reaches it first, so a
        # contestant that was cut short is never scored.
        waiting, running = matches[::-1], {}
        with ThreadPoolExecutor(len(groups)) as pool:
            while waiting or running:
                while waiting and groups:
                    match, cores = waiting.pop(), groups.pop()
                    running[pool.submit(self._play, *match, cores)] = match, cores
                finished = next(as_completed(running))
                match, cores = running.pop(finished)
                self._keep(*match, finished.result())
                groups.append(cores)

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
        result = replace(result, hardware=hardware(), version=contestant.version)
        self.results.put(contest.name, contestant.name, result)
        outcome = result.failure or (
            f"skill {result.skill:.4f}, RMSE ratio {result.error:.4f}, {result.seconds:.0f} s, "
            f"{' + '.join(result.picked)}"
        )
        print(f"{self.suite.name}: {contest.name}: {contestant.name}: {outcome}", file=sys.stderr)
