"""Reducing a problem on which a solver is wrong or crashes to a small one on which it still does."""

import time
from dataclasses import dataclass

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import halves_and_powers
from pymiopen._ops.solvers.results import Verification
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.switches import applying
from pymiopen._ops.solvers.table import Solver
from pymiopen.errors import ArgumentError, ShapeError

Sizes = dict[tuple[str, int], int]
"""A plain problem's numbers, by name and spatial axis. Channels and filters are those of one group."""


@dataclass(frozen=True)
class ShrinkResult:
    original: Problem
    problem: Problem
    verification: Verification  # of `problem`
    runs: int
    finished: bool  # True once no single size can be reduced; False if the time ran out first


def _sizes_of(plain: Problem) -> Sizes:
    """Returns the problem's sizes in the order in which they are reduced: first those that speed later runs up."""
    per_axis = {"output": plain.y.shape[2:], "taps": plain.w.shape[2:]}
    per_axis |= {name: getattr(plain, name) for name in ("stride", "dilation", "padding")}
    others = {"groups": plain.groups, "channels": plain.w.shape[1], "filters": plain.w.shape[0] // plain.groups}
    sizes = {(name, axis): value for name, values in per_axis.items() for axis, value in enumerate(values)}
    outputs = {key: value for key, value in sizes.items() if key[0] == "output"}
    return {("batch", 0): plain.x.shape[0], **outputs, **{(name, 0): value for name, value in others.items()}, **sizes}


def _with_sizes(plain: Problem, sizes: Sizes) -> Problem | None:
    """Returns the problem with these sizes, or None if there is none. At the same stride, x keeps its unread rows."""
    own, lengths = _sizes_of(plain), []
    axes = range(plain.x.ndim - 2)
    for axis in axes:
        output, taps, stride, dilation, padding = (
            sizes[name, axis] for name in ("output", "taps", "stride", "dilation", "padding")
        )
        spare = plain.x.shape[2 + axis] + 2 * own["padding", axis] - 1 - own["dilation", axis] * (own["taps", axis] - 1)
        spare = spare % stride if stride == own["stride", axis] else 0
        lengths.append((output - 1) * stride + dilation * (taps - 1) + 1 - 2 * padding + spare)
    if min(lengths) < 1:
        return None
    groups = sizes["groups", 0]
    try:
        return Problem(
            plain.x.like((sizes["batch", 0], groups * sizes["channels", 0], *lengths)),
            plain.w.like((groups * sizes["filters", 0], sizes["channels", 0], *(sizes["taps", axis] for axis in axes))),
            stride=[sizes["stride", axis] for axis in axes],
            dilation=[sizes["dilation", axis] for axis in axes],
            padding=[sizes["padding", axis] for axis in axes],
            groups=groups,
            direction=plain.direction,
            deterministic=plain.deterministic,
            y_layout=plain.layout,
            y_dtype=plain.y.dtype,
        )
    except ShapeError:
        return None


def _smaller(value: int, least: int) -> list[int]:
    """Returns the smaller values to try, in rising order: those under 8, powers of two, and repeated halves."""
    values = {*range(least, 8), *halves_and_powers(value)}
    return sorted(other for other in values if least <= other < value)


class _Shrinker:
    def __init__(self, runner: SolverRunner, solver: Solver, seconds: float) -> None:
        self._runner, self._solver, self._deadline = runner, solver, time.monotonic() + seconds
        self.problem = runner.problem.plain
        self.tried: dict[Problem, Verification] = {}
        self.verdict = self.verify(self.problem).verdict

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def verify(self, problem: Problem) -> Verification:
        if problem not in self.tried:
            self._runner.move_to(problem, max(self._deadline - time.monotonic(), 0.001))
            result = self._runner.verify(self._solver)
            stopped = self.out_of_time or self._runner.killed  # neither is the solver's fault
            if result.verdict == "crashed" and stopped:
                result = Verification(result.solver, "cannot run here", None, result.message)
            self.tried[problem] = result
        return self.tried[problem]

    def reduce(self, key: tuple[str, int]) -> None:
        """Reduces one size: tries its least applicable value, then bisects, assuming that larger values fail too."""
        candidates = self._candidates(key)
        low, high, at = 0, len(candidates), 0
        while low < high and not self.out_of_time:
            if self.verify(candidates[at]).verdict == self.verdict:
                self.problem, high = candidates[at], at
            else:
                low = at + 1
            at = (low + high) // 2

    def _candidates(self, key: tuple[str, int]) -> list[Problem]:
        sizes, least = _sizes_of(self.problem), 0 if key[0] == "padding" else 1
        changed = (_with_sizes(self.problem, sizes | {key: value}) for value in _smaller(sizes[key], least))
        problems = [problem for problem in changed if problem]
        solvers = applying(self._runner.config, problems)
        return [problem for problem, ids in zip(problems, solvers, strict=True) if self._solver.id in ids]


def shrink(runner: SolverRunner, solver: Solver, seconds: float) -> ShrinkResult:
    """Reduces one size at a time until none can be reduced, keeping the kind of failure: wrong, or crashed."""
    original = runner.problem
    shrinker = _Shrinker(runner, solver, seconds)
    if not (first := shrinker.tried[shrinker.problem]).failed:
        why = "it is right" if first.ok else f"it cannot run here, or not within {seconds:g} s. {first.message}"
        raise ArgumentError(f"There is nothing to shrink for {solver.name} on {original}: {why}".rstrip(".") + ".")
    before = None
    while before != shrinker.problem and not shrinker.out_of_time:
        before = shrinker.problem
        for key in _sizes_of(before):
            shrinker.reduce(key)
    smallest = shrinker.problem
    return ShrinkResult(original, smallest, shrinker.tried[smallest], len(shrinker.tried), not shrinker.out_of_time)
