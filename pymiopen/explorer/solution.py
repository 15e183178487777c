"""Solution: one solver for one problem, with what compiling, verifying and timing it gave."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Protocol

from pymiopen.explorer.asking.solver_runner import TIMEOUT, SolverRunner
from pymiopen.explorer.results import Compilation, Setup, Timing, Verification
from pymiopen.spec.problem import Problem
from pymiopen.spec.solvers import Solver, find_solver

_RESULTS = {"compilation": Compilation, "verification": Verification, "timing": Timing}


class Family(Protocol):
    """What a Solution needs of the Solutions that it belongs to."""

    problem: Problem
    setup: Setup

    def compile(self, solvers: Iterable["Solution"], *, timeout: float) -> Sequence[Compilation]: ...

    def verify(self, solvers: Iterable["Solution"], *, timeout: float) -> Sequence[Verification]: ...


@dataclass(eq=False)
class Solution:
    """One solver for one problem. `reason` says why it is rejected, or why it cannot be used though it applies."""

    id: int
    name: str
    algorithm: str
    applicable: bool | None
    reason: str
    workspace_size: int | None = None
    time_ms: float | None = None
    time_source: str = "none"
    recorded_ms: float | None = None  # AMD's own time, which a benchmark does not replace
    known_wrong: str | None = None
    in_build: bool = True  # whether this build has its kernels
    compilation: Compilation | None = None
    verification: Verification | None = None
    timing: Timing | None = None
    _family: Family = field(init=False, repr=False)

    @property
    def solver(self) -> Solver:
        return find_solver(self.id)

    @property
    def usable(self) -> bool:
        return bool(self.applicable) and self.in_build and not self.known_wrong and self.workspace_size is not None

    def compile(self, timeout: float = TIMEOUT) -> Compilation:
        """Calls CompileSolution in a worker, whether or not the solver applies."""
        return self._family.compile([self], timeout=timeout)[0]

    def verify(self, timeout: float = TIMEOUT) -> Verification:
        return self._family.verify([self], timeout=timeout)[0]

    def to_dict(self) -> dict[str, Any]:
        data = {each.name: getattr(self, each.name) for each in fields(self) if each.init}
        return data | {name: data[name] and asdict(data[name]) for name in _RESULTS}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Solution":
        return cls(**data | {name: data[name] and kind(**data[name]) for name, kind in _RESULTS.items()})


SolverLike = str | int | Solver | Solution
"""A solver's name, its id, or something that has its id."""


def compile_on(runner: SolverRunner, solution: Solution) -> Compilation:
    solution.compilation = runner.compile(solution.solver, solution.applicable)
    return solution.compilation


def verify_on(runner: SolverRunner, solution: Solution) -> Verification:
    if solution.in_build:
        solution.verification = runner.verify(solution.solver)
    else:
        solution.verification = Verification(solution.name, "cannot run here", None, solution.reason)
    return solution.verification


def time_on(runner: SolverRunner, solution: Solution, repeats: int = 10) -> Timing:
    if not solution.applicable:  # it may run, and fast, while computing something else
        solution.timing = Timing(solution.name, None, None, 0, f"Not timed: {solution.reason}.")
        return solution.timing
    solution.timing = runner.time(solution.solver, repeats)
    if solution.timing.median_ms is not None:
        solution.time_ms, solution.time_source = (
            solution.timing.median_ms,
            "virtual" if runner.place.virtual else "measured",
        )
    return solution.timing
