"""A find-db's records as arrays, which are the forecast's training data."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pymiopen._core.formats.find_db import Record, all_records
from pymiopen._core.formats.keys import read_key
from pymiopen._explorer.forecast.algorithms import Algorithm, algorithm_of
from pymiopen._explorer.forecast.shapes import Floats, Integers, Mask, Shapes, can_be_forecast
from pymiopen.errors import ParseError

_MUCH_SLOWER = 3  # times the find-db's median ratio of best time to roofline


@dataclass(frozen=True)
class Records:
    keys: NDArray[np.bytes_]
    shapes: Shapes
    solvers: list[str]
    times: NDArray[np.float32]  # milliseconds by record and solver; infinite where the record lacks the solver

    @classmethod
    def read(cls, database: Path) -> "Records":
        return cls.of(all_records(database))

    @classmethod
    def of(cls, records: Iterable[tuple[str, Record]]) -> "Records":
        keys, shapes, columns, entries = list[str](), [], dict[str, int](), []
        for text, record in records:
            try:
                key = read_key(text)
            except ParseError:
                continue
            timed = {name: time for name, (time, _) in record.items() if time > 0}
            if timed and can_be_forecast(key) and not key.tf32:
                entries += [(len(keys), columns.setdefault(name, len(columns)), time) for name, time in timed.items()]
                keys.append(text)
                shapes.append(key)
        times = np.full((len(keys), len(columns)), np.inf, np.float32)
        for row, column, time in entries:
            times[row, column] = time
        return cls(np.array(keys, np.bytes_), Shapes.of(shapes), list(columns), times)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, chosen: NDArray[np.bool_] | Integers) -> "Records":
        return Records(self.keys[chosen], self.shapes[chosen], self.solvers, self.times[chosen])

    @property
    def best_ms(self) -> Floats:
        return np.asarray(self.times.min(1), np.float64)

    def by_algorithm(self) -> Floats:
        """Returns each record's best time for each Algorithm; infinite where the record has none."""
        algorithms = np.array([algorithm_of(name) for name in self.solvers])
        columns = [self.times[:, algorithms == algorithm].min(1, initial=np.inf) for algorithm in Algorithm]
        return np.column_stack(columns).astype(np.float64)

    def stale(self) -> Mask:
        """Returns a mask of the records that were made before a good solver could run their layers.

        Such a record is ungrouped and very slow. Its winner is the naive solver; or else GEMM, where the record has no
        implicit GEMM though most records of its category do.
        """
        times, category = self.by_algorithm(), self.shapes.category
        winner, raced = times.argmin(1), np.isfinite(times[:, Algorithm.IMPLICIT_GEMM])
        usually_raced = (np.bincount(category, raced) > np.bincount(category) / 2)[category]
        excess = self.best_ms / self.shapes.roofline_ms()
        unopposed = (winner == Algorithm.NAIVE) | ((winner == Algorithm.GEMM) & usually_raced & ~raced)
        return np.asarray(unopposed & ~self.shapes.grouped & (excess > _MUCH_SLOWER * np.median(excess)))

    def some_families(self, share: float, seed: int) -> Mask:
        """Returns a mask of random whole families, so that a held-out layer has no relative among the rest."""
        family = self.shapes.family
        return np.asarray(np.random.default_rng(seed).random(family.max() + 1)[family] < share)
