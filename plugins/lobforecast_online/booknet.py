"""A network that learns how the book behaves along with the target, and never stops learning."""

from typing import Any

import numpy as np

from lobforecast.plugin import (
    Batch,
    Context,
    Matrix,
    Model,
    Problem,
    Range,
    Vector,
    knots,
    param,
    steadied,
)
from lobforecast_online.perceptron import Perceptron
from lobforecast_online.syllabus import AHEAD, Syllabus

_BATCH = 256
_PERIOD = 64  # events for each step of learning once it forecasts
_MEMORY = 10_000  # events that such a step draws from
_RECALLED = 192  # of those, beside the new ones
_WARM_UP, _FEWEST_STEPS = 50, 60  # steps


class BookNet(Model):
    """A network that also learns what each side of the book does next, and learns on as it runs."""

    name = "booknet"
    cost = 0.012
    needs = ("bid", "ask")
    uses_features = True
    mirrors = True
    clocked = True
    width: int = param(128, "Units in the first hidden layer.", search=[128, 192], ge=2, le=2_048)
    depth: int = param(
        2, "Hidden layers; the later ones are half as wide.", search=Range(2, 3), ge=1, le=8
    )
    epochs: int = param(6, "Passes over the history.", search=Range(4, 16, log=True), ge=1, le=500)
    rate: float = param(3e-3, "Adam's first rate.", search=Range(1e-3, 5e-3, log=True), gt=0, le=1)
    decay: float = param(
        0.7, "AdamW's weight decay.", search=Range(0.1, 2.0, log=True), ge=0, le=10
    )
    dropout: float = param(
        0.2, "The share of inputs hidden from each lesson.", search=Range(0.05, 0.3), ge=0, le=0.9
    )
    online: float = param(
        0.15, "The rate once it forecasts, over `rate`.", search=Range(0.05, 0.5), ge=0, le=1
    )
    pending: Batch
    """The last rows, which are not yet learned."""

    @classmethod
    def suits(cls, problem: Problem) -> bool:
        return problem.events

    @classmethod
    def leads(cls, problem: Problem) -> bool:
        return problem.events

    @classmethod
    def starts(cls, problem: Problem) -> list[dict[str, Any]]:
        if problem.reach < 3:  # labels that do not overlap can feed a freer network
            return [{}, {"width": 192, "decay": 0.3, "rate": 4e-3, "epochs": 8}]
        return [{}, {"width": 192, "dropout": 0.3, "online": 0.08}]

    def fit(self, history: Batch, context: Context) -> Vector:
        self.steps, self.spread = knots(context.steps)
        # Rows wait for their labels, and a long wait is cheaper to look at less often.
        self.period = _PERIOD * (1 + context.problem.reach // (4 * _PERIOD))
        self.rng = np.random.default_rng(context.seed)
        self.syllabus = Syllabus(history, self.steps)
        views, labels = _views(history), self.syllabus.labels(history)
        sizes = [history.x.shape[1], self.width, *[self.width // 2] * (self.depth - 1)]
        self.network = Perceptron(sizes, self.syllabus.wild, self.dropout, self.decay, self.rng)
        if settled := self._settled(history):
            self._study(views, labels[:, :settled], context)

        self.x = np.zeros((len(views), _MEMORY, history.x.shape[1]), np.float16)
        self.y = np.zeros((len(views), _MEMORY, labels.shape[-1]), np.float32)
        self.stored = self.waited = 0
        self._store(history, labels)
        return self._predict(history[-1:])[0]

    def forecast(self, new: Batch) -> Matrix:
        blocks, start = [], 0
        while start < len(new):
            end = min(len(new), start + self.period - self.waited)
            block = new if end - start == len(new) else new[start:end]
            blocks.append(self._predict(block))
            self.pending = self.pending.joined(block)
            self.waited, start = self.waited + len(block), end
            if self.waited == self.period:
                self._revise()
        return np.concatenate(blocks)

    def _study(self, views: list[Matrix], labels: np.ndarray, context: Context) -> None:
        """The passes over the history, at a rate that falls to 0. Calm rows come up more often."""
        rows = labels.shape[1]
        shares = np.tile(steadied(np.nan_to_num(labels[0, :, 0])), len(views)).cumsum()
        count = max(_FEWEST_STEPS, self.epochs * len(shares) // _BATCH)
        order = np.empty(0, np.int64)
        for step in range(count):
            if context.seconds_left < 0:
                break
            if len(order) < _BATCH:
                marks = (np.arange(len(shares)) + self.rng.random()) * shares[-1] / len(shares)
                order = self.rng.permutation(np.searchsorted(shares[:-1], marks))
            drawn, order = np.sort(order[:_BATCH]), order[_BATCH:]
            view, row = np.divmod(drawn, rows)
            x = np.concatenate([each[row[view == k]] for k, each in enumerate(views)])
            rate = self.rate * min((1 + step) / _WARM_UP, 1 - step / count)
            self.network.learn(x, labels[view, row], rate)

    def _predict(self, new: Batch) -> Matrix:
        outputs = self.network.predict(np.concatenate(_views(new)), len(self.steps))
        if new.mirror is not None:
            outputs = (outputs[: len(new)] + new.flip * outputs[len(new) :]) / 2
        return new.levels(self.syllabus.changes(outputs) @ self.spread)

    def _revise(self) -> None:
        """Learn the rows whose labels have come, each among some from before."""
        self.waited = 0
        fresh = self._store(self.pending, self.syllabus.labels(self.pending))
        known = min(self.stored, _MEMORY)
        for newest in range(0, fresh if self.online else 0, _PERIOD):
            back = np.r_[
                newest : min(fresh, newest + _PERIOD), self.rng.integers(known, size=_RECALLED)
            ]
            at = self.rng.integers(len(self.x), size=len(back)), (self.stored - 1 - back) % _MEMORY
            self.network.learn(self.x[at].astype(np.float32), self.y[at], self.online * self.rate)

    def _store(self, seen: Batch, labels: np.ndarray) -> int:
        """Remember the rows that have their labels, keep the rest pending, and count the first."""
        settled = self._settled(seen)
        rows = np.arange(max(0, settled - _MEMORY), settled)
        slots = (self.stored + np.arange(len(rows))) % _MEMORY
        for k, view in enumerate(_views(seen)):
            self.x[k, slots], self.y[k, slots] = view[rows], labels[k, rows]
        self.stored += len(rows)
        self.pending = seen[np.arange(settled, len(seen))]
        return len(rows)

    def _settled(self, seen: Batch) -> int:
        return min(seen.rows.settled(self.steps), seen.rows.settled(AHEAD))


def _views(batch: Batch) -> list[Matrix]:
    return [batch.x] if batch.mirror is None else [batch.x, batch.mirror]
