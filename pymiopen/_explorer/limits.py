"""mi.find_limit: the size at which a solver stops applying, compiling or being right."""

import bisect
import time
from typing import Literal

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import INT_MAX, as_int, count, halves_and_powers, round_up, seconds
from pymiopen._explorer.explore import explore_all
from pymiopen._explorer.listing.listing import Listing
from pymiopen._explorer.listing.query import QueryOptions
from pymiopen._explorer.reports.limit import Limit, quantities
from pymiopen._explorer.workloads import ranges
from pymiopen._explorer.workloads.problems import as_problems
from pymiopen._gpu.workers.targets import config_for
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import Solver, SolverLike, find_solver
from pymiopen._virtual.choosing import Library, as_library
from pymiopen.errors import ArgumentError, NoSolverError, ShapeError

Check = Literal["applies", "compiles", "right"]
_AXES = {"depth": -3, "height": -2, "width": -1}
_DIMENSIONS, _CHECKS = ("size", "batch", "channels", "filters", *_AXES), ("applies", "compiles", "right")
_MOST_ELEMENTS = 1 << 40  # no GPU holds a tensor of more
_STEP_FACTORS = [1 << power for power in range(9)]
_STEPS_PAST_LIMIT = 32  # steps after the limit, at which the solver may apply again


class _UndecidedError(Exception):
    """Raised when a value could not be checked. The message gives the reason."""


class _ProblemSeries:
    """The problems that differ from a given one in a single dimension, and one solver's Solution for each."""

    def __init__(self, listing: Listing, solver: Solver, along: str, most: int) -> None:
        self._listing, self._solver, self._along, self._most = listing, solver, along, most
        problem = listing.problem
        self._size = list(problem.x.shape[2:])
        if -_AXES.get(along, 0) > len(self._size):
            raise ArgumentError(f"A problem in {len(self._size)}-D has no {along}.")
        by_axis = along == "size" or along in _AXES
        # A 1-D layer reaches MIOpen with a height of 1, which is no part of its size.
        flat = [length == taps == 1 for length, taps in zip(self._size, problem.w.shape[2:], strict=True)]
        self._grows = [all(flat) or not each for each in flat]
        self.start: int = (
            self._size[_AXES.get(along, self._grows.index(True))] if by_axis else ranges.dimensions(problem)[along]
        )
        follows = along == "channels" and problem.groups == self.start  # a depthwise layer stays one
        self.unit = problem.groups if along in ("channels", "filters") and not follows else 1

    def problem(self, value: int) -> Problem | None:
        """Returns the problem at `value`, or None if it is invalid or too large. For "size", all axes grow alike."""
        change: dict[str, object] = {self._along: value}
        if self._along == "size":
            change = {
                "size": [
                    length + (value - self.start) * grows for length, grows in zip(self._size, self._grows, strict=True)
                ]
            }
        elif self._along in _AXES:
            size = list(self._size)
            size[_AXES[self._along]] = value
            change = {"size": size}
        try:
            problem = ranges.resized(self._listing.problem, change)
        except (ShapeError, ArgumentError):
            return None
        fits = value <= self._most and problem.largest_tensor <= _MOST_ELEMENTS and not problem.impossible
        return problem if fits else None

    def solution(self, value: int) -> Solution | None:
        problem = self.problem(value)
        return self._listing.what_if(problem).without_ranking(self._solver) if problem else None

    def applies(self, value: int) -> bool:
        solution = self.solution(value)
        return bool(solution and solution.applicable)

    def step_from(self, value: int) -> int:
        """Returns the smallest step at which the solver keeps applying, as many solvers take only multiples."""
        for step in (self.unit * factor for factor in _STEP_FACTORS):
            if any(all(self.applies(value + sign * step * times) for times in (1, 2, 3)) for sign in (1, -1)):
                return step
        return self.unit

    def highest(self, value: int, step: int) -> int:
        """Returns the largest value that may be searched, counting from `value` in steps of `step`."""
        values = range(value, self._most + 1, step)
        return values[bisect.bisect(values, False, key=lambda other: self.problem(other) is None) - 1]


class _LimitSearch:
    """Finds the limit by doubling the value until the check fails, and then bisecting."""

    def __init__(self, series: _ProblemSeries, check: Check, runner: SolverRunner, timeout: float) -> None:
        self.series, self._check, self._runner, self._deadline = series, check, runner, time.monotonic() + timeout
        self.failures: dict[int, str] = {}  # why each tried value failed; empty if it passed
        self.undecided = ""

    def passes(self, value: int) -> bool:
        if value not in self.failures:
            self.failures[value] = self._failure(value)
        return not self.failures[value]

    def _failure(self, value: int) -> str:
        solution = self.series.solution(value)
        assert solution
        if not solution.applicable:
            return f"{solution.reason}."
        if self._check == "applies":
            return ""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise _UndecidedError(f"The time ran out before {value:,} was tried.")
        self._runner.move_to(solution.problem, left)
        if self._check == "compiles":
            result = solution.compile_on(self._runner)
            outcome, message, undecided = f"compiling {result.status}", result.message, result.status == "timed out"
            passes = result.ok
        else:
            checked = solution.verify_on(self._runner)
            outcome, message, undecided = checked.verdict, checked.message, checked.verdict == "cannot run here"
            passes = checked.ok
        if not passes and (undecided or self._runner.killed or time.monotonic() >= self._deadline):
            raise _UndecidedError(f"{value:,} could not be checked: {message}")
        return "" if passes else f"{outcome}. {message}"

    def first_passing(self) -> int | None:
        """Returns the largest value that passes among the problem's own, its halvings and the powers of two below."""
        unit = self.series.unit
        values = sorted((number * unit for number in halves_and_powers(self.series.start // unit)), reverse=True)
        return next((value for value in values if self.series.problem(value) and self.passes(value)), None)

    def bracket(self, first: int, step: int) -> tuple[int, int | None]:
        """Returns the last passing and first failing value; or the closest pair so far, if a check is undecided."""
        last, highest, failing = first, self.series.highest(first, step), None
        try:
            while last < highest and failing is None:
                value = min(last + round_up(last, step), highest)
                last, failing = (value, None) if self.passes(value) else (last, value)
            while failing is not None and failing - last > step:
                value = last + (failing - last) // step // 2 * step
                last, failing = (value, failing) if self.passes(value) else (last, value)
        except _UndecidedError as error:
            self.undecided = str(error)
        return last, failing


def find_limit(
    problem: Problem | str,
    solver: SolverLike,
    along: str = "size",
    *,
    check: Check = "applies",
    up_to: int | None = None,
    target: str | None = None,
    library: Library = None,
    timeout: float = 600,
) -> Limit:
    """Finds where a solver stops applying, compiling or being right as one dimension of a problem grows.

    It doubles the dimension until the check fails, and then bisects. If the check fails for the problem as given, it
    starts from a smaller one.

    Args:
        problem: a Problem, or a command or key for one.
        solver: its name or id, or a Solution.
        along: "batch", "channels", "filters", "depth", "height" or "width"; or "size" for all spatial axes together,
            but for one of length 1 with a filter of 1.
        check: "applies", which allocates nothing; "compiles"; or "right", which runs it against the reference.
        up_to: the largest value to try; by default INT_MAX, or that at which a tensor has 2^40 elements.
        target: an architecture ("gfx942") or a product ("MI300X"); by default the local GPU.
        library: the MIOpen to ask, as for `mi.explore`.
        timeout: the seconds for all compiling and running. After that it gives what it has found.

    Returns:
        A Limit. The check holds for its `last` problem and not for its `next`, which is None if no limit was found.

    Raises:
        NoSolverError: if the check holds neither for the problem nor for a smaller one.

    Examples:
        >>> limit = mi.find_limit("conv -n 1 -c 96 -H 64 -W 64 -k 32 -F 1", "GemmFwdRest", target="MI300X")
        >>> limit.last.x.shape, limit.next.x.shape
        ((1, 96, 2055, 2055), (1, 96, 2056, 2056))
    """
    for name, given, known in (("along", along, _DIMENSIONS), ("check", check, _CHECKS)):
        if given not in known:
            raise ArgumentError(f"{name} is one of {', '.join(known)}; not {given!r:.60}.")
    problems, wanted, timeout = as_problems(problem), find_solver(solver), seconds("timeout", timeout)
    if len(problems) > 1:  # a command with no -F has three, and most solvers are for one of them
        problems = [each for each in problems if wanted.is_for(each.plain.direction)]
    if len(problems) != 1:
        raise ArgumentError(f"Give one problem, in a direction that {wanted.name} has. A command takes -F 1, 2 or 4.")
    most = INT_MAX if up_to is None else as_int("up_to", up_to, 1, 2**62)
    options = QueryOptions(target, library=as_library(library))
    (listing,) = explore_all(problems, options)
    series = _ProblemSeries(listing, wanted, along, most)
    with SolverRunner(config_for(target, options.library), listing.problem, timeout) as runner:
        search = _LimitSearch(series, check, runner, timeout)
        try:
            first = search.first_passing()
        except _UndecidedError as error:
            raise NoSolverError(f"{wanted.name} was not seen to pass for any {along}. {error}") from None
        if first is None:
            why = next(iter(search.failures.values()), "no value is within up_to.")
            raise NoSolverError(f"{wanted.name} fails for {listing.problem}, and for each smaller {along} tried: {why}")
        step = series.step_from(first)
        last, failing = search.bracket(first, step)
    passing, beyond = series.problem(last), None if failing is None else series.problem(failing)
    assert passing
    searched = _describe_search(search, along, first, step, last, failing)
    if failing is None or beyond is None:
        return Limit(wanted.name, along, check, passing, None, "", [], searched, listing.setup)
    sizes = quantities(passing, beyond, _workspaces(series, last, failing))
    return Limit(wanted.name, along, check, passing, beyond, search.failures[failing], sizes, searched, listing.setup)


def _workspaces(series: _ProblemSeries, last: int, failing: int) -> dict[str, tuple[int, int]]:
    """Returns the workspace sizes on both sides of the limit, extrapolated where the solver does not apply."""
    earlier, here, there = (
        solution.workspace_size if solution and solution.applicable else None
        for solution in map(series.solution, (2 * last - failing, last, failing))
    )
    if here is not None and there is not None:
        return {"bytes of workspace": (here, there)}
    return {} if here is None or earlier is None else {"bytes of workspace, extrapolated": (here, 2 * here - earlier)}


def _describe_search(search: _LimitSearch, along: str, first: int, step: int, last: int, failing: int | None) -> str:
    """Describes the values that were tried, and says whether the solver applies again past the limit."""
    series, tried = search.series, search.failures
    steps = f" in steps of {step:,}" if step > 1 else ""
    words = [
        f"Searched {along} from {first:,} to {max(tried):,}{steps}, by doubling and bisecting: "
        f"{count(len(tried), 'value')}. The solver may fail at others between them."
    ]
    if failing is not None and not series.applies(failing):
        highest = series.highest(first, step)
        doubled = (failing + round_up(failing, step) * (2**power - 1) for power in range(1, 41))
        later = [failing + step * times for times in range(1, _STEPS_PAST_LIMIT)] + [
            value for value in doubled if value <= highest
        ]
        again = next((value for value in later if series.applies(value)), None)
        words.append(
            f"It applies again at {again:,}, so this is not its last limit; search on from there."
            if again
            else f"Nor does it apply at the next {_STEPS_PAST_LIMIT} steps, or at any doubling up to {highest:,}."
        )
    if search.undecided:
        between = f" The limit is between {last:,} and {failing:,}." if failing else ""
        words.append(f"{search.undecided}{between}")
    return " ".join(words)
