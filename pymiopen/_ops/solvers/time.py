"""A solver's time for a problem, and where it is from."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from pymiopen._core.descriptors.sizes import milliseconds, roughly


class TimeSource(StrEnum):
    """Where a Solution's time is from."""

    MEASURED = "measured"  # by a benchmark on this GPU
    DATABASE = "database"  # a find-db's record from a real GPU
    ESTIMATED = "estimated"
    VIRTUAL = "virtual"  # the CPU's time on the virtual device, and no guide to a GPU
    NONE = "none"

    def __repr__(self) -> str:
        return repr(self.value)


class Neighbour(NamedTuple):
    """A find-db record for a similar problem, on which an estimate is based.

    Args:
        db_key: the record's problem.
        name: its fastest solver.
        time_ms: that solver's time.
    """

    db_key: str
    name: str
    time_ms: float


@dataclass(frozen=True)
class Time:
    """A solver's time, and its source.

    Args:
        ms: the milliseconds; None if there is no time.
        source: "measured", "database", "estimated", "virtual" (the CPU's time) or "none".
        yours: for a record, whether it is the user's own.
        range: for an estimate, the bounds that hold 80% of real times.
        nearest: for an estimate, the nearest records.
        carried_from: for an estimate, the GPU whose records it is from, if this one has none.
        corrected_by: for an estimate, the number of the user's own measurements that have corrected it.
    """

    ms: float | None = None
    source: TimeSource = TimeSource.NONE
    yours: bool = False
    range: tuple[float, float] | None = None
    nearest: tuple[Neighbour, ...] = ()
    carried_from: str = ""
    corrected_by: int = 0

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of an estimate, or else the time twice; 0 and infinity if there is no time."""
        return self.range or ((0, math.inf) if self.ms is None else (self.ms, self.ms))

    @property
    def basis(self) -> str:
        """Where the time is from, in words."""
        if self.source is TimeSource.DATABASE:
            return "your record" if self.yours else "AMD's record"
        if self.carried_from:
            return f"estimated from the {self.carried_from}"
        return "no time" if self.source is TimeSource.NONE else self.source.value

    def __str__(self) -> str:
        if self.range:
            return "about {} ms ({} to {})".format(*map(roughly, (self.ms or 0, *self.range)))
        return "no time" if self.ms is None else f"{milliseconds(self.ms)} ms"
