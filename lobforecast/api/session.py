"""One series' study with all that surrounds it: its folder, MLflow and the progress display."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from lobforecast.api.result import Study
from lobforecast.plugin import InputError, ReadOptions
from lobforecast.report import page
from lobforecast.report.progress import progress, show_notes
from lobforecast.search.budget import Budget
from lobforecast.search.ledger import Ledger
from lobforecast.search.outcome import Outcome
from lobforecast.store.folder import Folder
from lobforecast.store.model import Label, save_model
from lobforecast.store.summary import fingerprint, summarise, trials_frame
from lobforecast.store.tracking import Tracker, without_password


@dataclass(frozen=True)
class Plan:
    """A study whose options have all been checked."""

    ledger: Ledger
    reading: ReadOptions
    repeat: str
    run: Callable[[Budget, Callable[[], None]], Outcome]
    """Takes its budget, and something to do while the workers start."""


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
            outcome = plan.run(replace(budget, backlog=tracker.backlog), page.prepare)
            holdout = outcome.holdout.frame(outcome.predictor.timetable)
            trials = trials_frame(outcome.trials)
            folder.write("holdout.csv", holdout)
            folder.write("trials.csv", trials)
            summary: dict[str, Any] = {"command": command, **summarise(outcome, digest)}
            summary["repeat"] = plan.repeat
            if outcome.states is not None:
                label = Label(summary, asdict(plan.reading))
                save_model(folder.path / "model", outcome.predictor, outcome.states, label)
            folder.write("report.html", page.render(outcome, summary))
            tracker.add_outcome(outcome)
            tracker.end("FINISHED", folder.path.resolve())
            if failure := tracker.flush(budget.deadline + budget.slack):
                outcome.notes.append(failure)
                summary["notes"].append(failure)
    except BaseException as error:
        tracker.end("FAILED" if isinstance(error, Exception) else "KILLED")
        if isinstance(error, InputError):
            folder.release()
            tracker.flush(budget.deadline)
        raise
    summary |= {
        "seconds": round(time.time() - budget.started, 2),
        "mlflow": {"tracking_uri": without_password(uri), "run_id": tracker.run_id},
    }
    folder.write("summary.json", summary)
    show_notes(outcome.notes, console)
    return Study(folder.path, summary, holdout, trials)
