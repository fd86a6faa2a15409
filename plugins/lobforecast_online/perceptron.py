"""A ReLU network with several outputs, taught in batches with AdamW.

It is plain NumPy: at this size that is as quick as PyTorch, which stays an optional install.
"""

from itertools import pairwise

import numpy as np

from lobforecast.plugin import Matrix, Stateful, Vector

_BETAS = 0.9, 0.999
_TRACE = 1e-16  # keeps a silent unit's running means off denormal numbers, which are slow


class Perceptron(Stateful):
    _exact: list[tuple[Matrix, Vector]]
    """The layers in float64; empty from a step until the next `predict`."""

    def __init__(
        self, sizes: list[int], wild: Vector, dropout: float, decay: float, rng: np.random.Generator
    ) -> None:
        """`sizes` counts inputs and hidden units; each output's error is clipped at `wild`."""
        sizes, self.wild = [*sizes, len(wild)], wild.astype(np.float32)
        self.sizes, self.dropout, self.decay, self.rng = sizes, dropout, decay, rng
        parts = []
        for before, after in pairwise(sizes):
            parts += [rng.uniform(-1, 1, before * after) / np.sqrt(before), np.zeros(after)]
        parts[-2] *= 0
        self.weights = np.concatenate(parts, dtype=np.float32)
        self.mean, self.square = np.zeros((2, len(self.weights)), np.float32)
        self.count = 0
        self._prepare()

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state)
        self._prepare()

    def predict(self, x: Matrix, outputs: int) -> Matrix:
        """The first few outputs; in float64, so that the size of a block does not show in them."""
        self._exact = self._exact or self._layers(self.weights.astype(float))
        for matrix, bias in self._exact[:-1]:
            x = np.maximum(x @ matrix + bias, 0)
        matrix, bias = self._exact[-1]
        return x @ matrix[:, :outputs] + bias[:outputs]

    def learn(self, x: Matrix, labels: Matrix, rate: float) -> None:
        """One step on the Huber loss. A label of NaN teaches nothing."""
        start = self.rng.integers(len(self._mask) - x.size + 1)
        values = [x * self._mask[start : start + x.size].reshape(x.shape)]
        for matrix, bias in self._live:
            values.append(values[-1] @ matrix)
            values[-1] += bias
            if len(values) < len(self.sizes):
                np.maximum(values[-1], 0, out=values[-1])
        slope = (values.pop() - labels).clip(-self.wild, self.wild) / np.float32(labels.size)
        slope[np.isnan(slope)] = 0
        for (matrix, _), (own, bias) in zip(self._live[::-1], self._slopes[::-1], strict=True):
            inputs = values.pop()
            np.matmul(inputs.T, slope, out=own)
            slope.sum(axis=0, out=bias)
            if values:
                slope = slope @ matrix.T
                slope *= inputs > 0
        self._descend(rate)

    def _descend(self, rate: float) -> None:
        """AdamW (Loshchilov and Hutter, 2019)."""
        self.count += 1
        gradient, (first, second) = self._gradient, _BETAS
        gradient += _TRACE
        self.mean += (1 - first) * (gradient - self.mean)
        self.square += (1 - second) * (gradient * gradient - self.square)
        root = (1 - second**self.count) ** 0.5
        self.weights *= 1 - rate * self.decay
        self.weights -= (
            rate * root / (1 - first**self.count) * self.mean / (np.sqrt(self.square) + 1e-8 * root)
        )
        self._exact = []

    def _prepare(self) -> None:
        self._gradient = np.zeros_like(self.weights)
        self._live, self._slopes = self._layers(self.weights), self._layers(self._gradient)
        self._exact = []
        # Drawing a new mask would cost as much as the step, so each is a random part of this one.
        kept = np.random.default_rng(0).random(300 * self.sizes[0] + 10_000) >= self.dropout
        self._mask = (kept / (1 - self.dropout)).astype(np.float32)

    def _layers(self, line: Vector) -> list[tuple[Matrix, Vector]]:
        """Each layer's matrix and biases, as views of one flat line."""
        layers, at = [], 0
        for before, after in pairwise(self.sizes):
            end = at + before * after
            layers.append((line[at:end].reshape(before, after), line[end : end + after]))
            at = end + after
        return layers
