"""The layers of a swept model, and their total time and workspace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.reports.solutions import Solutions
from pymiopen._explorer.workloads.workload import Ran
from pymiopen._ops.solvers.results import Tuning
from pymiopen._ops.solvers.solution import Solution


@dataclass(frozen=True, repr=False)
class Layer:
    """A distinct problem of a model.

    Args:
        solutions: the problem's solvers.
        calls: how often the model calls the problem.
        other: the solvers of the same problem in the other layout.
        names: the modules that call it, as in `named_modules()`, if a model was traced.
        ran: the solvers that ran, as a profiler's trace or a log at MIOPEN_LOG_LEVEL 5 or 6 shows them.
        tuning: the result of tuning the layer, if it was tuned.
        measured_ms: the mean GPU time of one call, in a profiler's trace.
    """

    solutions: Solutions
    calls: int
    other: Solutions
    names: list[str] = field(default_factory=list)
    ran: list[Ran] = field(default_factory=list)
    tuning: Tuning | None = None
    measured_ms: float | None = None

    @property
    def problem(self) -> Problem:
        """The layer's convolution, in one direction."""
        return self.solutions.problem

    @property
    def label(self) -> str:
        """The layer's `name` and problem, as reports show them."""
        return f"{self.name}: {self.problem}" if self.name else str(self.problem)

    @property
    def name(self) -> str:
        """The first module that calls the layer, with the number of other such modules; empty if none is known."""
        others = f" and {len(self.names) - 1} more" if len(self.names) > 1 else ""
        return f"{self.names[0] or 'the model itself'}{others}" if any(self.names) else ""

    @property
    def was_run_here(self) -> bool:
        """Whether the layer was tuned, or its pick was compiled, verified or timed."""
        pick = self.pick
        return bool(self.tuning or (pick and (pick.compilation or pick.verification or pick.timing)))

    @property
    def pick(self) -> Solution | None:
        """The solution that pymiopen would run; None if no solver can run."""
        return self.solutions.pick

    @property
    def expected(self) -> Solution | None:
        """The solution that the user's ROCm will run; None if no solver can run, or the choice is unknown."""
        return self.solutions.expected

    @property
    def can_run(self) -> bool:
        """Whether MIOpen has any solver for the layer."""
        return self.problem.runnable and bool(self.solutions.by_time or self.solutions.applicable)

    @property
    def time_ms(self) -> float | None:
        """The expected milliseconds over all the layer's calls; None if unknown."""
        one_call = _expected_ms(self)
        return None if one_call is None else one_call * self.calls

    @property
    def naive(self) -> bool:
        """Whether the expected solver is MIOpen's naive one, which is usually by far the slowest."""
        return self.expected is not None and self.expected.naive

    @property
    def failure(self) -> str:
        """The error from compiling or verifying the pick, or from tuning the layer; empty if there was none."""
        pick = self.pick
        if pick and pick.compilation and not pick.compilation.ok:
            return f"compiling {pick.compilation.status}: {pick.compilation.message}"
        if pick and pick.verification and pick.verification.failed:
            return f"{pick.verification.verdict}: {pick.verification.message}"
        if self.tuning and self.tuning.failed:
            return f"tuning {self.tuning.status}: {self.tuning.message}"
        return ""

    def __repr__(self) -> str:
        return f"<Layer {self.label}; calls: {self.calls:,}>"


def _expected_ms(layer: Layer) -> float | None:
    return layer.expected.time_ms if layer.expected else None


class _SteadyTime(NamedTuple):
    time_ms: float | None
    untimed: int


class Total(_SteadyTime):
    """A whole model's time. It unpacks as `time_ms` and `untimed`.

    Args:
        time_ms: the milliseconds over all calls. None if a layer that can run has no time, if none can run, or if the
            model has convolutions that could not be read.
        untimed: the number of layers that have no time, those that cannot run included.
        search_ms: the estimated milliseconds that MIOpen's searches add to a first run. None if any is unknown.
    """

    search_ms: float | None

    def __new__(cls, time_ms: float | None, untimed: int, search_ms: float | None = None) -> Self:
        total = super().__new__(cls, time_ms, untimed)
        total.search_ms = search_ms
        return total

    def __repr__(self) -> str:
        return f"Total(time_ms={self.time_ms}, untimed={self.untimed}, search_ms={self.search_ms})"


def total_of(layers: Sequence[Layer], time: Callable[[Layer], float | None] | None = None) -> Total:
    times = [((time or _expected_ms)(layer), layer) for layer in layers]
    timed = [one_call * layer.calls for one_call, layer in times if one_call is not None]
    whole = timed and not any(one_call is None and layer.can_run for one_call, layer in times)
    searches = [layer.solutions.search_ms for layer in layers if layer.can_run]
    search_ms = None if None in searches else sum(filter(None, searches), 0.0)
    return Total(sum(timed) if whole else None, len(times) - len(timed), search_ms)


def largest_workspace(layers: Sequence[Layer]) -> int:
    return max((layer.solutions.workspace_size for layer in layers), default=0)
