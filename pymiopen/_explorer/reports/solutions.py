"""Solutions: every solver of one problem, with methods to compile, verify, time, plot and save them."""

import queue
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec

from pymiopen._core.descriptors.sizes import as_int, as_list, count, seconds
from pymiopen._core.extras import optional
from pymiopen._explorer.advice.findings import QUERY_FAILED, Alternatives, Finding, alternatives_of, findings_of
from pymiopen._explorer.listing.listing import Listing
from pymiopen._explorer.reports import plots, stored, tables
from pymiopen._explorer.reports.display import Block, Displayed
from pymiopen._gpu.workers.pool import cores, in_parallel
from pymiopen._gpu.workers.targets import config_for_listing
from pymiopen._ops.solvers.results import Compilation, Verification
from pymiopen._ops.solvers.solution import TIMEOUT, Solution
from pymiopen._ops.solvers.table import SolverLike
from pymiopen._ops.solvers.time import TimeSource

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from pymiopen._ops.solvers.runner import SolverRunner

SolverChoice = SolverLike | Iterable[SolverLike] | None
Outcome = TypeVar("Outcome")


class Outcomes(Displayed, list[Outcome]):
    """A list of the results of compiling or verifying, which prints as a table.

    Args:
        results: a Compilation or a Verification for each solver.
        solutions: the Solutions that the solvers belong to.
    """

    def __init__(self, results: Iterable[Outcome], solutions: "Solutions") -> None:
        super().__init__(results)
        self.problem, self.setup = solutions.problem, solutions.setup

    def blocks(self) -> list[Block]:
        return tables.outcome_blocks(self.problem, self.setup, self)

    def _in_brief(self) -> str:
        words = Counter[str](result.status for result in self if isinstance(result, Compilation))
        words.update(result.verdict for result in self if isinstance(result, Verification))
        return ", ".join(f"{number} {word}" for word, number in words.items()) or "none"


class Solutions(Displayed, Listing):
    """Every solver of one problem, as `mi.explore` returns them. It prints as a table.

    Iteration, `len` and `in` cover the applicable solvers within the limit, best first. Indexing takes the name or id
    of any solver. Slow attributes are computed on first use, by the `query` to MIOpen that the object was made with.

    Attributes:
        problem: the problem explored.
        setup: the library, device and database that the results come from.
        target: the GPU asked for; None for the local one.
        workspace_limit: the most workspace that a solver may use, in bytes; None for no limit.
    """

    @cached_property
    def findings(self) -> list[Finding]:
        """The faults and slow paths of this problem on the user's ROCm, each with a remedy that was tried."""
        return list(findings_of(self))

    @cached_property
    def alternatives(self) -> Alternatives:
        """The expected solution of the same layer in each layout and type."""
        return {} if self.failure else alternatives_of(self)

    def _run_each(
        self,
        description: str,
        solvers: SolverChoice,
        timeout: float,
        width: int,
        action: Callable[[Solution, "SolverRunner"], Outcome],
    ) -> list[Outcome]:
        """Runs `action` for each chosen solver, on up to `width` workers, and returns the results in order."""
        from pymiopen._ops.solvers.runner import SolverRunner

        timeout, config = seconds("timeout", timeout), config_for_listing(self.target, self.setup.library)
        named: list[SolverLike] = as_list(self if solvers is None else solvers)
        chosen, results = [self.without_estimate(solver) for solver in named], dict[Solution, Outcome]()
        idle: queue.SimpleQueue[SolverRunner] = queue.SimpleQueue()

        def run(solution: Solution) -> Outcome:
            try:
                runner = idle.get_nowait()
            except queue.Empty:
                runner = runners.enter_context(SolverRunner(config, self.problem, timeout))
            result = action(solution, runner)
            idle.put(runner)
            return result

        with ExitStack() as runners:
            in_parallel(run, chosen, width, description, results.__setitem__)
        return [results[solution] for solution in chosen]

    def compile(self, solvers: SolverChoice = None, *, timeout: float = TIMEOUT) -> Outcomes[Compilation]:
        """Compiles solvers in parallel, each in a worker. On a local GPU it warms the kernel cache.

        Args:
            solvers: one or several names, ids or Solutions; by default all that apply. Rejected solvers can be named
                too.
            timeout: the seconds that each solver may take.

        Returns:
            A Compilation for each solver. A failure, a crash or a hang is its `status`, and raises nothing.
        """
        return Outcomes(self._run_each("Compiling", solvers, timeout, min(cores(), 16), Solution.compile_on), self)

    def verify(self, solvers: SolverChoice = None, *, timeout: float = TIMEOUT) -> Outcomes[Verification]:
        """Runs solvers in a worker on random data, and compares with `mi.reference`.

        Args:
            solvers: one or several names, ids or Solutions; by default all that apply.
            timeout: the seconds that each solver may take.

        Returns:
            A Verification for each solver. A wrong result or a crash is its `verdict`, and raises nothing.
        """
        return Outcomes(self._run_each("Verifying", solvers, timeout, 1, Solution.verify_on), self)

    def benchmark(self, solvers: SolverChoice = None, *, repeats: int = 10, timeout: float = TIMEOUT) -> Self:
        """Times solvers with HIP events, and makes the medians their `time_ms`.

        Args:
            solvers: one or several names, ids or Solutions; by default those `worth_timing`.
            repeats: the most runs to time after the warm-up. Slow solvers get fewer, and the naive solver one.
            timeout: the seconds that each solver may take.

        Returns:
            These Solutions.
        """
        repeats = as_int("repeats", repeats, 1, 10**6)
        solvers = self.worth_timing() if solvers is None else solvers
        self._run_each("Timing", solvers, timeout, 1, lambda solution, runner: solution.time_on(runner, repeats))
        return self

    def worth_timing(self) -> list[Solution]:
        """Returns the usable solvers within the limit. The naive solver is among them only if it is picked."""
        picks = [pick.id for pick in (self.pick, self.miopen_pick) if pick]
        return [solution for solution in self if solution.usable and (not solution.naive or solution.id in picks)]

    def plot(self, axes: "Axes | None" = None) -> "Figure":
        """Returns a matplotlib figure of time against workspace. It never mixes the virtual device's times with others.

        Args:
            axes: the matplotlib axes to draw on; by default those of a new figure.
        """
        if timed := [solution for solution in self if solution.time_source is TimeSource.VIRTUAL]:
            label, where = "ms on the CPU (no guide to a GPU)", tables.device_and_build(self.setup)
        else:
            measured = [solution for solution in self if solution.time_source is TimeSource.MEASURED]
            latest = {solution.solver: solution for solution in (*self.by_time, *self.outlook.passed_over, *measured)}
            timed = [solution for solution in latest.values() if solution.time_ms is not None]
            label = f"ms ({', '.join(sorted({solution.basis for solution in timed}))})" if timed else "ms"
            where = tables.gpu_and_release(self.setup)
        points = [
            plots.Point(
                solution.name,
                solution.workspace_size or 0,
                solution.time_ms or 0,
                not solution.known_wrong,
                solution.time_range,
            )
            for solution in timed
        ]
        return plots.draw(points, f"{self.problem}\n{where}", label, axes)

    def to_pandas(self, *, rejected: bool = False) -> "DataFrame":
        """Returns a DataFrame of the expected solver, and then of each solver that applies here or has a record.

        Args:
            rejected: whether to add a row for each rejected solver.
        """
        pandas, rows = optional("pandas", "notebook"), tables.frame_rows(self, rejected=rejected)
        frame = pandas.DataFrame(rows, columns=[*tables.FLAT_COLUMNS, "expected"])
        frame["workspace_size"] = pandas.array([row["workspace_size"] for row in rows], dtype="UInt64")
        frame.attrs["setup"] = str(self.setup)
        return frame

    def to_dict(self, *, brief: bool = False) -> dict[str, Any]:
        """Returns the solutions as plain data for JSON, which `from_dict` reads.

        Args:
            brief: whether to leave out the rejected solvers that have no record or result.
        """
        return stored.to_dict(self, self.findings, self.alternatives, brief=brief)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Rebuilds Solutions from the data of `to_dict`.

        Args:
            data: the result of `to_dict`.
        """
        solutions = cls.__new__(cls)
        stored.restore(solutions, data)
        solutions.findings, solutions.alternatives = msgspec.convert(data["findings"], list[Finding]), {}
        failures = (finding.text for finding in solutions.findings if finding.kind == "query_failed")
        solutions.failure = next(failures, "").removeprefix(QUERY_FAILED)
        for other in data["alternatives"]:
            expected = other["expected"] and stored.expected_from_dict(solutions, other["expected"])
            solutions.alternatives[msgspec.convert((other["layout"], other["dtype"]), tuple[str, str])] = expected
        return solutions

    def __reduce__(self) -> tuple[object, ...]:
        return type(self).from_dict, (self.to_dict(),)

    def blocks(self) -> list[Block]:
        return tables.solution_blocks(self, self.findings)

    def _in_brief(self) -> str:
        return f"{count(len(self), 'solver')} on {self.setup.gpu} for {self.problem}"
