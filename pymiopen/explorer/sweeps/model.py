"""A swept model: its layers, and what they add up to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from pymiopen.explorer.results import Setup
from pymiopen.explorer.solution import Solution
from pymiopen.explorer.solutions import Solutions
from pymiopen.explorer.sweeps.call_counts import BadLine
from pymiopen.spec.problem import Problem


@dataclass(frozen=True)
class Layer:
    """A distinct problem of the model. `other` is the same problem in the other layout."""

    solutions: Solutions
    calls: int
    other: Solutions

    @property
    def problem(self) -> Problem:
        return self.solutions.problem

    @property
    def pick(self) -> Solution | None:
        return self.solutions.pick

    @property
    def naive(self) -> bool:
        return self.pick is not None and self.pick.solver.naive

    @property
    def failure(self) -> str:
        """What went wrong when the pick was compiled or verified."""
        pick = self.pick
        if pick and pick.compilation and not pick.compilation.ok:
            return f"compiling {pick.compilation.status}: {pick.compilation.message}"
        if pick and pick.verification and pick.verification.failed:
            return f"{pick.verification.verdict}: {pick.verification.message}"
        return ""


class Total(NamedTuple):
    """Milliseconds over all calls of the layers that have a time, and the number of layers that have none."""

    time_ms: float
    untimed: int


@dataclass(frozen=True, repr=False)
class SweptModel:
    """The facts of a Report, without its files and its display."""

    sources: list[str]
    layers: list[Layer]
    bad_lines: list[BadLine]  # the first 100
    bad_count: int

    @property
    def setup(self) -> Setup:
        return self.layers[0].solutions.setup

    @property
    def workspace_size(self) -> int:
        """The one workspace that serves every layer's pick."""
        return max((layer.pick.workspace_size or 0 for layer in self.layers if layer.pick), default=0)

    def time_of(self, solution: Solution | None) -> float | None:
        """A time that means something on a GPU: measured there, or recorded."""
        if solution is None:
            return None
        return solution.recorded_ms if solution.time_source == "virtual" else solution.time_ms

    def total(self, time: Callable[[Layer], float | None] | None = None) -> Total:
        """By default, of each layer's pick."""
        times = [(time(layer) if time else self.time_of(layer.pick), layer.calls) for layer in self.layers]
        return Total(
            sum(each * calls for each, calls in times if each is not None), sum(each is None for each, _ in times)
        )
