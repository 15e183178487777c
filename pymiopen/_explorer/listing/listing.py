"""Listing: a Solution for every solver of one problem, and the selections from that list."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.listing.describing import describe, new_solution, static_rejection
from pymiopen._explorer.listing.outlook import FirstCall, Outlook, outlook_of, outlook_without_your_record
from pymiopen._explorer.listing.query import MakeVariants, Query, QueryOptions
from pymiopen._gpu.workers.targets import config_for_listing
from pymiopen._ops.solvers.find_modes import alternative_mode
from pymiopen._ops.solvers.ordering import in_order, is_order_reliable
from pymiopen._ops.solvers.releases import Release, as_release, minimum_release
from pymiopen._ops.solvers.results import Setup
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import Solver, SolverLike, find_solver, solver_named, solver_table
from pymiopen._ops.solvers.time import TimeSource
from pymiopen.errors import NoSolverError

_NOT_SAVED = "not applicable, switched off or absent from this build: the saved report does not say which"


class OtherMode(NamedTuple):
    """A problem's expected solution in another find mode, and the time of its search there."""

    expected: Solution | None
    search_ms: float | None


class Listing:
    """The solutions of one problem. Each attribute is computed on first use; a loaded listing has all of them."""

    problem: Problem
    setup: Setup
    target: str | None
    workspace_limit: int | None
    _is_loaded = False  # from a saved report, and so not from this machine's MIOpen

    def __init__(self, problem: Problem, query: Query) -> None:
        self.problem, self.setup = problem, query.setup
        self.target, self.workspace_limit = query.options.target, query.options.workspace_limit
        self._query = query

    @cached_property
    def _query(self) -> Query:
        """A new Query, through which a loaded or unpickled listing answers questions that were not saved."""
        release = self.release if self.setup.virtual else None
        options = QueryOptions(self.target, self.workspace_limit, asked_rocm=release, find_mode=self.setup.find_mode)
        query = Query([self.problem], options, config_for_listing(self.target, self.setup.library))
        query.add([self.problem])
        return query

    @property
    def release(self) -> Release | None:
        """The ROCm release of a target; for a real GPU, the oldest release that its MIOpen's version can be from."""
        return as_release(self.setup.rocm) if self.setup.rocm else minimum_release(self.setup.version)

    @classmethod
    def of(cls, problems: Sequence[Problem], query: Query) -> list[Self]:
        """Adds `problems` to `query`, and returns a listing for each."""
        query.add(problems)
        return [cls(problem, query) for problem in problems]

    def what_if(self, problem: Problem, variables: Mapping[str, str] = {}, find_mode: str | None = None) -> "Listing":
        """Returns the listing of another problem on the same GPU, with `variables` set or in another `find_mode`."""
        (listing,) = Listing.of([problem], self._query.with_variables(variables))
        listing.setup = replace(listing.setup, find_mode=find_mode or self.setup.find_mode)
        return listing

    def variants(self, vary: MakeVariants, under_ms: float | None = None) -> list["Listing"]:
        """Returns the listings of the problems that `vary` makes; with `under_ms`, only those that may be so fast."""
        variants = self._query.variants(self.problem, vary, faster_only=under_ms is not None)
        if under_ms is not None:
            variants = [variant for variant in variants if self._query.least_time(variant) < under_ms]
        shared = self._query.listings  # as a layer and its other layout have the same variants
        for listing in Listing.of([variant for variant in variants if variant not in shared], self._query):
            shared[listing.problem] = listing
        return [shared[variant] for variant in variants]

    # What the loaded MIOpen has.

    @cached_property
    def applicable(self) -> list[Solution]:
        """The solutions that apply, in no order. It is quicker than `ranked`."""
        sizes = self._query.workspace_sizes(self.problem)
        return [describe(self._query, self.problem, find_solver(solver)) for solver in sizes]

    @cached_property
    def ranked(self) -> list[Solution]:
        """The solutions that apply, in the order in which pymiopen would try them."""
        offers = self._query.offers(self.problem)
        solutions = {solution.id: solution for solution in self.applicable}
        for offer in offers:
            if offer.id not in solutions:
                solutions[offer.id] = describe(self._query, self.problem, find_solver(offer.id), offer)
        records = [self._query.user_records[self.problem], self._query.system_records[self.problem]]
        order_is_reliable = is_order_reliable(self.problem, offers, records)
        order = in_order([offer.id for offer in offers], lambda: solutions, lambda: order_is_reliable)
        return [solutions[solver] for solver in order]

    @cached_property
    def _rejections(self) -> dict[int, Solution]:
        """The solutions built so far for solvers that are not in `ranked`. It starts with those that records name.

        The other solvers are over a hundred for each problem, and a report shows none, so they are built on request.
        """
        query, problem = self._query, self.problem
        records = (query.system_records[problem], query.user_records[problem], query.your_record(problem))
        recorded = {solver_named(name).id for record in records for name in record}
        wanted = recorded.intersection(solver_table()).difference(solution.id for solution in self.ranked)
        return {solver: describe(query, problem, find_solver(solver)) for solver in sorted(wanted)}

    def _rejection(self, solver: Solver) -> Solution:
        """Returns the Solution of a solver that is not in `ranked`, and builds it on first use."""
        if solution := self._rejections.get(solver.id):
            return solution
        if self._is_loaded:
            solution = self.placeholder(solver, False, static_rejection(self.problem, solver, self.setup) or _NOT_SAVED)
        else:
            solution = describe(self._query, self.problem, solver)
        return self._rejections.setdefault(solver.id, solution)

    @property
    def inapplicable(self) -> list[Solution]:
        """The solutions of the solvers that are not in `ranked`, by id: those of pymiopen's table, and any saved."""
        ids = {*solver_table(), *self._rejections}.difference(solution.id for solution in self.ranked)
        return [self._rejection(find_solver(solver)) for solver in sorted(ids)]

    @property
    def rejected(self) -> list[Solution]:
        """Every solver that does not apply or is over the workspace limit, each with its `reason`."""
        too_large = [solution for solution in self.ranked if solution.over(self.workspace_limit)]
        return list(map(self._with_its_time, [*too_large, *self.inapplicable]))

    @cached_property
    def miopen_pick(self) -> Solution | None:
        """The solution that this MIOpen offers first in immediate mode, given the user's find-db."""
        offers = self._query.offers(self.problem)
        return self[offers[0].id] if offers else None

    @property
    def pick(self) -> Solution | None:
        """The solution that pymiopen would run."""
        return self.pick_within(self.workspace_limit)

    def pick_within(self, limit: int | None) -> Solution | None:
        """Returns the solution that pymiopen would run under another workspace limit; None if nothing can run.

        Args:
            limit: the most workspace in bytes; None for no limit.
        """
        if not self.problem.runnable:
            return None
        usable = (solution for solution in self.ranked if solution.objection(limit) is None)
        return next(map(self._with_its_time, usable), None)

    @property
    def best_recorded(self) -> Solution | None:
        """The fastest solver in AMD's record, whether or not this build has it."""
        solutions = (*self.ranked, *self._rejections.values())
        recorded = [solution for solution in solutions if solution.recorded_ms is not None and not solution.known_wrong]
        return min(recorded, key=lambda solution: solution.recorded_ms or 0, default=None)

    @cached_property
    def failure(self) -> str:
        """How MIOpen failed when it was asked about this problem; empty if it did not."""
        self._query.offers(self.problem)
        return self._query.failures.get(self.problem, "")

    @property
    def fitting(self) -> list[Solution]:
        """The `ranked` solutions that are within the workspace limit. Unlike iterating, it needs no forecast."""
        return [solution for solution in self.ranked if not solution.over(self.workspace_limit)]

    def __iter__(self) -> Iterator[Solution]:
        fitting = {solution.id: self._with_its_time(solution) for solution in self.fitting}
        preferred = (*_measured(self.fitting, None), *self.by_time, *self.outlook.passed_over)
        order = dict.fromkeys([*(solution.id for solution in preferred if solution.id in fitting), *fitting])
        return (fitting[solver] for solver in order)

    def _with_its_time(self, solution: Solution) -> Solution:
        """Returns the solution with its estimated time, if it has no other. The copy shares the original's results."""
        timed = _with_id([*self.by_time, *self.outlook.passed_over], solution.id)
        if solution.listed_time.ms is None and timed and timed.listed_time.source is TimeSource.ESTIMATED:
            return replace(solution, listed_time=timed.listed_time)
        return solution

    def __len__(self) -> int:
        return len(self.fitting)

    def __contains__(self, solver: object) -> bool:
        try:
            return find_solver(solver).id in {solution.id for solution in self.fitting}
        except NoSolverError:
            return False

    def __getitem__(self, solver: SolverLike) -> Solution:
        return self._with_its_time(self.without_estimate(solver))

    def without_estimate(self, solver: SolverLike) -> Solution:
        """Returns the Solution of any solver. Unlike indexing, it needs no forecast, and so has no estimate."""
        wanted = find_solver(solver)
        if found := _with_id(self.ranked, wanted.id):
            return found
        if wanted.id in solver_table() or wanted.id in self._rejections:
            return self._rejection(wanted)
        return self.placeholder(wanted, None, "unknown to pymiopen, and not offered by MIOpen")

    def without_ranking(self, solver: Solver) -> Solution:
        """Returns the Solution of any solver, and skips the slow query for MIOpen's own order."""
        return _with_id(self.applicable, solver.id) or describe(self._query, self.problem, solver)

    def placeholder(self, solver: Solver, applicable: bool | None, reason: str) -> Solution:
        """Returns a Solution for a solver about which only `applicable` and the `reason` are known."""
        return new_solution(solver, self.problem, self.setup, self.target, applicable=applicable, reason=reason)

    # What the user's ROCm will run.

    @property
    def expected(self) -> Solution | None:
        """The solution that the user's ROCm will run: their own library on a local GPU, or AMD's build on a target."""
        return self.expected_within(self.workspace_limit)

    @property
    def is_timed(self) -> bool:
        """Whether `expected` rests on a record or a measurement. Otherwise MIOpen's search may take another."""
        return self.expected is not None and self.expected.time_source in (TimeSource.DATABASE, TimeSource.MEASURED)

    @cached_property
    def through_pymiopen(self) -> bool:
        """Whether a swept model runs this problem through pymiopen, as after `convert`."""
        return self.problem in self._query.options.through_pymiopen

    def expected_within(self, limit: int | None) -> Solution | None:
        """Returns the expected solution under another workspace limit; None if nothing can run, or it is unknown.

        Args:
            limit: the most workspace in bytes; None for no limit.
        """
        listed = next((solution for solution in self.by_time if not solution.over(limit)), None)
        measured = [] if self.setup.virtual else _measured(self.applicable, limit)
        if measured and self.first_call:
            may_run = self.searched or [listed.name if listed else ""]
            measured = [solution for solution in measured if solution.name in may_run]
        if not measured:
            return listed
        if listed and not _with_id(measured, listed.id) and listed.bounds[1] < measured[0].bounds[0]:
            return listed
        return measured[0]

    @cached_property
    def outlook(self) -> Outlook:
        """What the user's ROCm does with the problem, in the find mode of `setup`."""
        return outlook_of(self._query, self.problem, self.setup.find_mode)

    @property
    def by_time(self) -> list[Solution]:
        """The solutions that the user's ROCm may run, in its order of preference."""
        return self.outlook.by_time

    @cached_property
    def overridden(self) -> Solution | None:
        """The solution that would run if the user's own record did not override it."""
        if not (self.by_time and self.by_time[0].yours) or self.searched:
            return None
        return next(iter(outlook_without_your_record(self._query, self.problem, self.setup.find_mode).by_time), None)

    @property
    def why_no_time(self) -> str:
        """Why `expected` has no time; empty if it has one."""
        return self.outlook.why_no_time

    @property
    def first_call(self) -> FirstCall | None:
        """The workspace and the search of PyTorch's first call; None if they cannot be told."""
        return self.outlook.first_call

    @property
    def searched(self) -> list[str]:
        """The names of the solvers that MIOpen's search runs; empty if it makes none."""
        return [trial.name for trial in self.first_call.trials] if self.first_call else []

    @property
    def workspace_size(self) -> int:
        """The most workspace that PyTorch allocates for the problem. Under a limit, that of the expected solver."""
        own = self.expected or self.pick
        searching = self.first_call.workspace_size if self.first_call and self.workspace_limit is None else 0
        return max(searching, (own and own.workspace_size) or 0)

    @property
    def search_ms(self) -> float | None:
        """The time that MIOpen's search adds to the first call: 0 with no search, and None if it has no estimate."""
        if self.first_call is None:
            return None
        measured = [] if self.setup.virtual else _measured(self.applicable, None)
        return self.first_call.search_ms({each.name: each.bounds[0] for each in measured})

    @cached_property
    def other_mode(self) -> OtherMode:
        """The expected solution and search time in FAST mode; from FAST or immediate mode, in the default mode."""
        other = self.what_if(self.problem, find_mode=alternative_mode(self.setup.find_mode))
        return OtherMode(other.expected, other.search_ms)


def _with_id(solutions: Sequence[Solution], solver: int) -> Solution | None:
    return next((solution for solution in solutions if solution.id == solver), None)


def _measured(solutions: Sequence[Solution], limit: int | None) -> list[Solution]:
    """Returns the solutions within the workspace limit that have been timed on this GPU, fastest first."""
    timed = [solution for solution in solutions if solution.time_source is TimeSource.MEASURED]
    return sorted((solution for solution in timed if not solution.over(limit)), key=lambda solution: solution.bounds)
