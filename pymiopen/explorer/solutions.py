"""Solution and Solutions: every solver of one problem, and what can be done with them."""

import queue
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self, TypeVar

from pymiopen.errors import NoSolverError
from pymiopen.explorer import plots, tables
from pymiopen.explorer.display import Block, Displayed, optional
from pymiopen.explorer.records import Compilation, Finding, Setup, Timing, Verification
from pymiopen.explorer.sites import cores, find_site, in_parallel
from pymiopen.explorer.trials import TIMEOUT, Bench, as_timeout
from pymiopen.spec.problem import Problem
from pymiopen.spec.sizes import whole
from pymiopen.spec.solvers import Solver, find_solver

Outcome = TypeVar("Outcome")
_RESULTS: dict[str, Any] = {"compilation": Compilation, "verification": Verification, "timing": Timing}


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
    _family: "Solutions" = field(init=False, repr=False)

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


class Outcomes(Displayed, list[Outcome]):
    """The results of compiling or verifying, which show as a table."""

    def __init__(self, results: Iterable[Outcome], solutions: "Solutions") -> None:
        super().__init__(results)
        self.problem, self.setup = solutions.problem, solutions.setup

    def blocks(self) -> list[Block]:
        return tables.outcomes(self.problem, self.setup, self)


@dataclass(eq=False, repr=False)
class Solutions(Displayed):
    """Iteration, `len` and `in` cover the applicable solvers within the limit, best first. Indexing takes any."""

    problem: Problem
    setup: Setup
    target: str | None
    workspace_limit: int | None
    ranked: list[Solution]  # all that apply, in the order in which pymiopen would try them
    inapplicable: Callable[[], list[Solution]]  # the rest; made on demand, as a large batch seldom looks at them
    miopen_pick_id: int | None
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._rest: list[Solution] | None = None
        for solution in self.ranked:
            solution._family = self

    def _fits(self, solution: Solution, limit: int | None) -> bool:
        return limit is None or (solution.workspace_size or 0) <= limit

    def __iter__(self) -> Iterator[Solution]:
        fitting = [each for each in self.ranked if self._fits(each, self.workspace_limit)]
        measured = sorted(
            (each for each in fitting if each.time_source == "measured"), key=lambda each: each.time_ms or 0
        )
        return iter(measured + [each for each in fitting if each not in measured])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, solver: object) -> bool:
        try:
            return find_solver(solver).id in {each.id for each in self}
        except NoSolverError:
            return False

    def __getitem__(self, solver: Any) -> Solution:
        wanted = find_solver(solver)
        for solution in self.ranked:
            if solution.id == wanted.id:
                return solution
        unknown = Solution(
            wanted.id, wanted.name, wanted.algorithm, None, "unknown to pymiopen, and not offered by MIOpen"
        )
        unknown._family = self
        return next((each for each in self.rejected if each.id == wanted.id), unknown)

    @property
    def rejected(self) -> list[Solution]:
        """Every other solver, each with its `reason`."""
        if self._rest is None:
            self._rest = self.inapplicable()
            for solution in self._rest:
                solution._family = self
        return [each for each in self.ranked if not self._fits(each, self.workspace_limit)] + self._rest

    @property
    def miopen_pick(self) -> Solution | None:
        """What this MIOpen offers first in immediate mode, given the user's find-db."""
        return None if self.miopen_pick_id is None else self[self.miopen_pick_id]

    @property
    def pick(self) -> Solution | None:
        """What pymiopen would run."""
        return self.pick_within(self.workspace_limit)

    def pick_within(self, limit: int | None) -> Solution | None:
        if self.problem.mixed or self.problem.impossible:
            return None
        return next((each for each in self.ranked if each.usable and self._fits(each, limit)), None)

    @property
    def best_recorded(self) -> Solution | None:
        """The fastest solver in AMD's record, whether or not this build has it."""
        recorded = [
            each for each in (*self.ranked, *self.rejected) if each.recorded_ms is not None and not each.known_wrong
        ]
        return min(recorded, key=lambda each: each.recorded_ms or 0, default=None)

    def _each(
        self, description: str, solvers: Any, timeout: float, width: int, trial: Callable[[Bench, Solution], Outcome]
    ) -> list[Outcome]:
        timeout = as_timeout(timeout)
        chosen = [self[each] for each in as_list(self if solvers is None else solvers)]
        site, results = find_site(self.target), dict[int, Outcome]()
        benches = [Bench(site, self.problem, timeout) for _ in range(min(width, len(chosen)))]
        idle: queue.SimpleQueue[Bench] = queue.SimpleQueue()
        for bench in benches:
            idle.put(bench)

        def run(solution: Solution) -> Outcome:
            bench = idle.get()
            try:
                return trial(bench, solution)
            finally:
                idle.put(bench)

        try:
            in_parallel(run, chosen, width, description, lambda solution, result: results.update({solution.id: result}))
        finally:
            for bench in benches:
                bench.worker.close()
        return [results[solution.id] for solution in chosen]

    def compile(self, solvers: Any = None, *, timeout: float = TIMEOUT) -> Outcomes[Compilation]:
        """Compiles the applicable solvers, or those named, in parallel. On a local GPU it warms the kernel cache."""
        return Outcomes(self._each("Compiling", solvers, timeout, min(cores(), 16), compile_on), self)

    def verify(self, solvers: Any = None, *, timeout: float = TIMEOUT) -> Outcomes[Verification]:
        """Runs the applicable solvers, or those named, on random data, and compares with `mi.reference`."""
        return Outcomes(self._each("Verifying", solvers, timeout, 1, verify_on), self)

    def benchmark(self, solvers: Any = None, *, repeats: int = 10, timeout: float = TIMEOUT) -> Self:
        """Times solvers with HIP events, and puts the medians in `time_ms`. The naive one only if picked or named."""
        repeats = whole("repeats", repeats, 1, 10**6)
        solvers = self.worth_timing() if solvers is None else solvers
        self._each("Timing", solvers, timeout, 1, lambda bench, solution: time_on(bench, solution, repeats))
        return self

    def worth_timing(self) -> list[Solution]:
        return [
            each for each in self if each.usable and (not each.solver.naive or each in (self.pick, self.miopen_pick))
        ]

    def plot(self, axes: Any = None) -> Any:
        """A matplotlib figure of time against workspace. Times from the virtual device are never mixed with others."""
        timed = [
            each for each in (*self, *self.rejected) if each.time_ms is not None and each.workspace_size is not None
        ]
        virtual = any(each.time_source == "virtual" for each in timed)
        points = [
            plots.Point(each.name, each.workspace_size or 0, each.time_ms or 0, each.usable)
            for each in timed
            if (each.time_source == "virtual") == virtual
        ]
        label = (
            "ms on the CPU (no guide to a GPU)"
            if virtual
            else f"ms ({', '.join(sorted({e.time_source for e in timed}))})"
        )
        return plots.draw(points, f"{self.problem}\n{tables.brief(self.setup)}", label if points else "ms", axes)

    def to_pandas(self, *, rejected: bool = False) -> Any:
        """A DataFrame with a row for each applicable solver and, if asked, each rejected one."""
        rows = [tables.flat(each) for each in (*self, *(self.rejected if rejected else ()))]
        frame = optional("pandas", "notebook").DataFrame(rows, columns=tables.FLAT_COLUMNS)
        frame["workspace_size"] = optional("pandas", "notebook").array(
            [row["workspace_size"] for row in rows], dtype="UInt64"
        )
        frame.attrs["setup"] = str(self.setup)
        return frame

    def to_dict(self, *, brief: bool = False) -> dict[str, Any]:
        """Plain data for JSON. `brief` leaves out the rejected solvers that have no record or result."""
        rest = [each for each in self.rejected if each not in self.ranked]
        return {
            "problem": self.problem.to_dict(),
            "db_key": self.problem.db_key,
            "setup": asdict(self.setup),
            "target": self.target,
            "workspace_limit": self.workspace_limit,
            "miopen_pick": self.miopen_pick and self.miopen_pick.name,
            "pick": self.pick and self.pick.name,
            "solutions": [each.to_dict() for each in self.ranked],
            "rejected": [each.to_dict() for each in rest if not brief or tables.noteworthy(each)],
            "findings": [asdict(finding) for finding in self.findings],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Solutions":
        ranked, rest = ([Solution.from_dict(each) for each in data[name]] for name in ("solutions", "rejected"))
        return cls(
            Problem.from_dict(data["problem"]),
            Setup(**data["setup"] | {"missing": tuple(data["setup"]["missing"])}),
            data["target"],
            data["workspace_limit"],
            ranked,
            rest.copy,
            next((each.id for each in ranked if each.name == data["miopen_pick"]), None),
            [Finding(**finding) for finding in data["findings"]],
        )

    def blocks(self) -> list[Block]:
        return tables.solutions(self)


def as_list(given: Any) -> list[Any]:
    """For an argument that takes one value or several."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def compile_on(bench: Bench, solution: Solution) -> Compilation:
    solution.compilation = bench.compile(solution.solver, solution.applicable)
    return solution.compilation


def verify_on(bench: Bench, solution: Solution) -> Verification:
    if solution.in_build:
        solution.verification = bench.verify(solution.solver)
    else:
        solution.verification = Verification(solution.name, "cannot run here", None, solution.reason)
    return solution.verification


def time_on(bench: Bench, solution: Solution, repeats: int = 10) -> Timing:
    if not solution.applicable:  # it may run, and fast, while computing something else
        solution.timing = Timing(solution.name, None, None, 0, f"Not timed: {solution.reason}.")
        return solution.timing
    solution.timing = bench.time(solution.solver, repeats)
    if solution.timing.median_ms is not None:
        solution.time_ms, solution.time_source = (
            solution.timing.median_ms,
            "virtual" if bench.site.virtual else "measured",
        )
    return solution.timing
