"""A table of a posterior's marginals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from measurekit._extras import optional
from measurekit.engines.progress import Progress
from measurekit.errors import UndefinedError
from measurekit.joint.joint import Joint
from measurekit.measures.markup import table
from measurekit.measures.measure import Measure

COLUMNS = ("mean", "sd", "2.5%", "50%", "97.5%", "atoms", "error")
_LEVELS = np.array([0.025, 0.5, 0.975])


@dataclass(frozen=True)
class Summary:
    """A row for each number or label: None stands for what does not exist.

    `atoms` is the probability on atoms. `error` is the standard error of the mean if it was simulated, and
    otherwise the relative error of the mass.
    """

    rows: dict[str, dict[str, float | None]]
    method: str

    @staticmethod
    def of(measure: Measure, name: str) -> "Summary":
        marginals = (
            {each: measure[each] for each in measure.names} if isinstance(measure, Joint) else {name: measure}
        )
        rows: dict[str, dict[str, float | None]] = {}
        with Progress("summary rows", None) as progress:
            for key, marginal in marginals.items():
                for label, row in _rows(key, marginal):
                    rows[label] = row
                    progress.tick()
        return Summary(rows, measure.method)

    def _cells(self) -> list[list[str]]:
        body = [
            [name, *["-" if x is None else f"{x:.4g}" for x in row.values()]]
            for name, row in self.rows.items()
        ]
        return [["", *COLUMNS], *body]

    def __repr__(self) -> str:
        cells = self._cells()
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells]
        return "\n".join([*lines, f"({self.method})"])

    def _repr_html_(self) -> str:
        head, *body = self._cells()
        return table(head, body, self.method)

    def to_pandas(self) -> Any:
        """A data frame, with NaN for what does not exist."""
        pandas = optional("pandas", "pandas")
        return pandas.DataFrame.from_dict(self.rows, orient="index", columns=list(COLUMNS), dtype=float)


def _rows(name: str, marginal: Measure) -> Iterator[tuple[str, dict[str, float | None]]]:
    if marginal._labels:
        for label, mass in zip(marginal.points, marginal.masses, strict=True):
            yield (
                f"{name} = {label}",
                dict.fromkeys(COLUMNS) | {"atoms": float(mass), "error": marginal.error},
            )
        return
    for index in np.ndindex(marginal.event_shape):
        yield name + (str(list(index)) if index else ""), _row(marginal[index] if index else marginal)


def _row(law: Measure) -> dict[str, float | None]:
    try:
        mean, sd = law.mean(), law.std()
    except UndefinedError:
        mean = sd = None
    has_error = law.method == "monte carlo" and sd is not None and sd < np.inf
    error = law.mcse(lambda x: x) if has_error else law.error
    numbers = mean, sd, *law.quantile(_LEVELS).tolist(), law.atoms.mass(), error
    return dict(zip(COLUMNS, numbers, strict=True))
