"""One series' study with all that surrounds it: its folder, MLflow and the progress display."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from lobforecast.api.result import Study
from lobforecast.plugin import InputError
from lobforecast.report.progress import progress, show_notes
from lobforecast.search.budget import Budget
from lobforecast.search.ledger import Ledger
from lobforecast.search.outcome import Outcome
from lobforecast.store.folder import Folder
from lobforecast.store.summary import fingerprint, holdout_frame, summarise, trials_frame
from lobforecast.store.tracking import Tracker, without_password


@dataclass(frozen=True)
class Plan:
    """A study whose options have all been checked."""

    ledger: Ledger
    run: Callable[[Budget], Outcome]


def conduct(
    command: str, plan: Plan, budget: Budget, out: Path | None, uri: str, console: Console
) -> Study:
    ledger, task = plan.ledger, plan.ledger.task
    folder = Folder(out, task.table.name)
    console.print(
        f"{task.table.name}: {task.table.frame.height:,} rows of {task.table.kind}; forecasting "
        f"{task.problem.target}, with the last {len(task.rows) - task.split:,} rows held out.",
        markup=False,
        soft_wrap=True,
    )
    show_notes([*task.table.notes, *task.notes], console)
    digest = fingerprint(task.table)
    tracker = Tracker(uri, ledger, digest, {"command": command, "rows": task.table.frame.height})
    ledger.listeners += [folder.add_trial, tracker.add_trial]
    try:
        with progress(ledger, budget, console):
            outcome = plan.run(replace(budget, backlog=tracker.backlog))
            holdout, trials = holdout_frame(outcome), trials_frame(outcome.trials)
            folder.write("holdout.csv", holdout)
            folder.write("trials.csv", trials)
            tracker.add_outcome(outcome)
            tracker.end("FINISHED", (folder.path.resolve() / "trials.csv",))
            if failure := tracker.flush(budget.deadline + budget.slack):
                outcome.notes.append(failure)
    except BaseException as error:
        tracker.end("FAILED" if isinstance(error, Exception) else "KILLED")
        if isinstance(error, InputError):
            folder.release()
            tracker.flush(budget.deadline)
        raise
    summary: dict[str, Any] = summarise(outcome, digest) | {
        "command": command,
        "seconds": round(time.time() - budget.started, 2),
        "mlflow": {"tracking_uri": without_password(uri), "run_id": tracker.run_id},
    }
    folder.write("summary.json", summary)
    show_notes(outcome.notes, console)
    return Study(folder.path, summary, holdout, trials)
