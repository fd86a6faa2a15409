"""The table's other numeric columns as inputs."""

import numpy as np

from lobforecast.plugin import (
    Ewma,
    Feature,
    Matrix,
    Problem,
    Rows,
    TypicalChange,
    Window,
    extra_columns,
    param,
    ratio,
)


class Columns(Feature):
    """Each of your own columns: its value, its last change and its gap to its recent mean."""

    name = "columns"
    levels: bool = param(True, "Whether the raw values are inputs too.", search=[False, True])

    @classmethod
    def suits(cls, problem: Problem) -> bool:
        return bool(problem.extras)

    def setup(self) -> None:
        self.memories: dict[str, tuple[Window, Ewma, TypicalChange]] = {}

    def transform(self, rows: Rows) -> Matrix:
        columns = []
        for name in extra_columns(rows.columns):
            if name not in self.memories:
                self.memories[name] = Window(2), Ewma(10), TypicalChange()
            pair, mean, typical = self.memories[name]
            values = rows[name]
            unit = typical.update(values)
            columns.append(ratio(np.diff(pair.update(values))[:, 0], unit))
            columns.append(ratio(values - mean.update(values)[:, 0], unit))
            if self.levels:
                columns.append(values)
        return np.column_stack(columns or [np.zeros(len(rows))])
