"""A backtest's outcome and live model, without the folder and MLflow around them."""

from dataclasses import replace

from markets import table

from lobforecast.api.live import LiveModel
from lobforecast.evaluate.options import TaskOptions
from lobforecast.evaluate.spec import make_spec
from lobforecast.evaluate.task import make_task
from lobforecast.plugin import restore_state
from lobforecast.search.bench import Bench
from lobforecast.search.ensemble import Choice
from lobforecast.search.finish import Finished
from lobforecast.search.ledger import Ledger
from lobforecast.search.outcome import conclude
from lobforecast.store.model import Label
from lobforecast.store.summary import fingerprint, summarise


def outcome_of(frame, model, settings=None, related=(), **options):
    task = make_task(table(frame), TaskOptions(**options), [table(each) for each in related])
    ledger = Ledger(task, "rmse", 0)
    ledger.run_baselines()
    bench = Bench(task.search, task.problem, 0, task.options.refit_every)
    trial = ledger.begin(make_spec(model, settings or {}, task.problem))
    for fold in ledger.folds:
        ledger.add_fold(trial, bench.fold(trial.spec, fold))
    ledger.end(trial, "complete")
    results = [
        {each: stage(each.spec, task.holdout, float("inf")) for each in (ledger.baseline, trial)}
        for stage in (bench.holdout, bench.refit)
    ]
    return conclude(ledger, Finished(Choice({trial: 1.0}), *results, {}))


def saved_winner(frame, model, settings=None, related=(), **options):
    outcome = outcome_of(frame, model, settings, related, **options)
    predictor = replace(outcome.predictor, pipelines=list(map(restore_state, outcome.states)))
    return LiveModel(
        predictor, Label(summarise(outcome, fingerprint(outcome.task.table)), {}), list(related)
    )
