"""The real data sets that ship with the package. Their credits are in data/NOTICE.md."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_DATA = Path(__file__).parent / "data"
CASES = Path(__file__).parent / "cases"
"""The folder of recorded optima that `mipbss check` runs by default."""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A bundled table: the predictors `X`, and the response `y`, named after its column."""

    name: str
    X: pd.DataFrame
    y: pd.Series

    def __repr__(self) -> str:
        n, d = self.X.shape
        return f"Dataset({self.name!r}: {n} rows, {d} predictors, target {self.y.name!r})"


def names() -> list[str]:
    """The names that `load` accepts."""
    return sorted(file.stem for file in _DATA.glob("*.csv"))


def path(name: str) -> Path:
    """The CSV file of a bundled data set. Its last column is the response."""
    if name not in names():
        raise ValueError(
            f"No bundled data set is called {name!r}. Choose from {', '.join(names())}."
        )
    return _DATA / f"{name}.csv"


def load(name: str) -> Dataset:
    """Read a bundled data set. Each call returns a fresh copy."""
    from pyarrow import csv

    table = csv.read_csv(path(name)).to_pandas()  # Unlike pandas, it rounds numbers correctly.
    y = table.pop(table.columns[-1])
    return Dataset(name, table, y)
