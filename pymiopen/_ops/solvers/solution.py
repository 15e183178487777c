"""Solution: one solver for one problem, with its workspace and its time."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TextIO

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import exact_bytes, format_bytes, seconds
from pymiopen._ops.solvers.results import Compilation, Results, Timing, Verification
from pymiopen._ops.solvers.table import PARTS, Solver, find_solver
from pymiopen._ops.solvers.time import Neighbour, Time, TimeSource
from pymiopen.errors import ArgumentError, NoSolverError

if TYPE_CHECKING:
    from pymiopen._gpu.device.typing import Array
    from pymiopen._gpu.runtime.typing import Result
    from pymiopen._ops.solvers.runner import SolverRunner

TIMEOUT = 300.0


@dataclass(frozen=True, kw_only=True, repr=False)
class Solution:
    """One solver for one problem, as the explorer lists it or a plan has chosen it.

    Args:
        problem: the convolution that it is for.
        target: the GPU that was asked about; None for the local one.
        library: the path of the MIOpen that answered, in which it is compiled and run; empty for the usual one.
        virtual: whether the answer is from the virtual device.
        id: MIOpen's number for the solver; 0 for a name in a record that pymiopen does not know.
        name: its name, or "#" and the id if pymiopen does not know it.
        algorithm: "GEMM", "Direct", "FFT", "Winograd", "ImplicitGEMM" or "unknown".
        applicable: whether it applies to the problem; None if MIOpen would not say.
        reason: why it is rejected, or why it cannot be used though it applies; otherwise empty.
        workspace_size: the bytes of workspace that it needs, if known.
        known_wrong: why its result cannot be trusted for this problem, if a fault is known.
        in_build: whether this build has its kernels.
        listed_time: its Time from a record or the forecast. Read `time`, which a benchmark replaces.
        recorded_ms: the time in AMD's record.
        passed_over: for a plan's choice, why each better solver was not taken.
        timings: for a plan's choice, the milliseconds by solver if they were measured.
        split: for a plan's choice, how a problem that is too large for it is cut into pieces.
        results: where `compile`, `verify` and a benchmark leave their latest results.
    """

    problem: Problem
    target: str | None = None
    library: str = field(default="", compare=False)  # a saved report spells the home folder as ~
    virtual: bool = False
    id: int
    name: str
    algorithm: str
    applicable: bool | None
    reason: str = ""
    workspace_size: int | None = None
    known_wrong: str | None = None
    in_build: bool = True

    listed_time: Time = field(default_factory=Time)
    recorded_ms: float | None = None

    passed_over: Mapping[str, str] = field(default_factory=dict)
    timings: Mapping[str, float] = field(default_factory=dict)
    split: str | None = None

    results: Results = field(default_factory=Results, compare=False)

    @classmethod
    def _of(cls, solver: Solver, problem: Problem, missing: Collection[str], **known: Any) -> "Solution":
        """Builds a solver's Solution. `missing` has the parts that the build lacks, and `known` the other fields."""
        fields = {"algorithm": solver.algorithm, "in_build": solver.needs not in missing, **known}
        return cls(problem=problem, id=solver.id, name=solver.name, **fields)

    def __hash__(self) -> int:
        return self.id

    @property
    def solver(self) -> Solver:
        """The solver's row in pymiopen's table of solvers."""
        return find_solver(self.id) if self.id else Solver(0, self.name)

    @property
    def naive(self) -> bool:
        """Whether it is MIOpen's naive solver, which as a rule is much the slowest."""
        return self.solver.naive

    @property
    def usable(self) -> bool:
        """Whether it applies, is in this build, has a known workspace and is not known to be wrong."""
        return bool(self.applicable) and self.objection(None) is None

    def over(self, limit: int | None) -> bool:
        """Whether it needs more workspace than `limit` bytes."""
        return limit is not None and (self.workspace_size or 0) > limit

    def objection(self, limit: int | None) -> str | None:
        """Says why the solver may not run with a workspace limit of `limit` bytes; None if it may."""
        if limit is not None and self.over(limit):
            needs = exact_bytes(self.workspace_size or 0)
            return f"over the workspace limit: needs {needs}, and the limit is {exact_bytes(limit)}"
        if self.known_wrong:
            return self.known_wrong
        if not self.in_build:
            return f"will not compile: this build has no {PARTS.get(self.solver.needs, 'such solver')}"
        if self.workspace_size is None:
            return "MIOpen lists it, but fails when asked for its workspace"
        return None

    @property
    def time(self) -> Time:
        """The solver's Time: the latest benchmark's, or else a record's or the forecast's."""
        if self.timing and self.timing.runs:
            return Time(self.timing.median_ms, TimeSource.VIRTUAL if self.virtual else TimeSource.MEASURED)
        return self.listed_time

    @property
    def time_ms(self) -> float | None:
        """The solver's time in milliseconds; None if there is none."""
        return self.time.ms

    @property
    def time_source(self) -> TimeSource:
        """Where `time_ms` is from: "measured", "database", "estimated", "virtual" (CPU time) or "none"."""
        return self.time.source

    @property
    def time_range(self) -> tuple[float, float] | None:
        """For an estimate, the bounds that hold 80% of real times."""
        return self.time.range

    @property
    def time_text(self) -> str:
        """The time as text, such as "0.25 ms". An estimate has its range."""
        return str(self.time)

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of an estimate, or else the time twice; 0 and infinity if there is no time."""
        return self.time.bounds

    @property
    def basis(self) -> str:
        """Where the time is from, in words."""
        return self.time.basis

    @property
    def yours(self) -> bool:
        """Whether the time is from the user's own record."""
        return self.time.yours

    @property
    def nearest(self) -> tuple[Neighbour, ...]:
        """For an estimate, the nearest records."""
        return self.time.nearest

    @property
    def carried_from(self) -> str:
        """For an estimate, the GPU whose records it is from, if this one has none."""
        return self.time.carried_from

    @property
    def corrected_by(self) -> int:
        """For an estimate, the number of the user's own measurements that have corrected it."""
        return self.time.corrected_by

    @property
    def compilation(self) -> Compilation | None:
        """The latest result of compiling the solver."""
        return self.results.compilation

    @property
    def verification(self) -> Verification | None:
        """The latest result of verifying the solver."""
        return self.results.verification

    @property
    def timing(self) -> Timing | None:
        """The latest result of timing the solver."""
        return self.results.timing

    def compile(self, timeout: float = TIMEOUT) -> Compilation:
        """Calls CompileSolution in a worker, whether or not the solver applies.

        Args:
            timeout: the seconds that it may take.

        Returns:
            The outcome. A failure, a crash or a hang is its `status`, and raises nothing.
        """
        with self._new_runner(timeout) as runner:
            return self.compile_on(runner)

    def run(self, *operands: "Array", timeout: float = TIMEOUT) -> "Result":
        """Runs exactly this solver in a worker, with no check and no workaround, even if it is known to be wrong.

        It is for testing MIOpen. The result and the workspace start as NaN, so what is left unwritten shows.

        Args:
            operands: the two arrays of `problem.inputs`: x and w, dy and w, or dy and x. Any layout will do.
            timeout: the seconds that it may take.

        Returns:
            The array `problem.output`: on the device if an operand is there, and otherwise a NumPy array.

        Raises:
            ShapeError, DTypeError: if the operands are not the problem's.
            NoSolverError: if the solver does not apply.
            MIOpenError: if it does not compile or launch.
            WorkerError: if it crashes or hangs.
        """
        from pymiopen._ops.solvers.running import run

        if not self.applicable:
            raise NoSolverError(f"{self.name} cannot run {self.problem}: {self.reason}.")
        with self._new_runner(timeout) as runner:
            return run(runner, self.solver, operands)

    def verify(self, timeout: float = TIMEOUT) -> Verification:
        """Runs the solver in a worker on random data, and compares with `mi.reference`.

        Args:
            timeout: the seconds that it may take.

        Returns:
            The outcome. A wrong result or a crash is its `verdict`, and raises nothing.
        """
        with self._new_runner(timeout) as runner:
            return self.verify_on(runner)

    def shrink(self, timeout: float = TIMEOUT, *, file: TextIO | None = None) -> Problem:
        """Reduces a problem on which the solver is wrong or crashes, and prints a report to paste upstream.

        The report has the driver command, the versions, a short script and the variable that switches the solver off.

        Args:
            timeout: the seconds for all its runs. After that it gives the smallest that it has found.
            file: where the report goes; by default standard output.

        Returns:
            The smallest Problem found on which the solver fails in the same way, untransposed as MIOpen is given it.

        Raises:
            ArgumentError: if the solver does not apply, is right, or cannot run here.
        """
        from pymiopen._ops.solvers.fault_report import fault_report
        from pymiopen._ops.solvers.shrinking import shrink

        if not self.applicable:
            raise ArgumentError(f"There is nothing to shrink for {self.name} on {self.problem}: {self.reason}.")
        with self._new_runner(timeout) as runner:
            shrunk = shrink(runner, self.solver, runner.timeout)
        print(fault_report(shrunk, self.solver, runner.config), file=file)
        return shrunk.problem

    def _new_runner(self, timeout: float) -> "SolverRunner":
        from pymiopen._gpu.workers.targets import config_for_listing  # late, as plans never need the virtual device
        from pymiopen._ops.solvers.runner import SolverRunner

        return SolverRunner(config_for_listing(self.target, self.library), self.problem, seconds("timeout", timeout))

    def compile_on(self, runner: "SolverRunner") -> Compilation:
        """Compiles the solver in the worker of `runner`."""
        self.results.compilation = runner.compile(self.solver, self.applicable)
        return self.results.compilation

    def verify_on(self, runner: "SolverRunner") -> Verification:
        """Verifies the solver in the worker of `runner`."""
        absent = Verification(self.name, "cannot run here", None, self.reason)
        self.results.verification = runner.verify(self.solver) if self.in_build else absent
        return self.results.verification

    def time_on(self, runner: "SolverRunner", repeats: int = 10) -> Timing:
        """Times up to `repeats` runs in `runner`'s worker. Skips an inapplicable solver, which may do less work."""
        inapplicable = Timing(self.name, None, None, 0, f"Not timed: {self.reason}.")
        self.results.timing = runner.time(self.solver, repeats) if self.applicable else inapplicable
        return self.results.timing

    def __repr__(self) -> str:
        facts = [f"{self.name} (id {self.id}, {self.algorithm})"]
        if self.workspace_size is not None:
            facts.append(f"workspace {format_bytes(self.workspace_size)}")
        if self.time_ms is not None:
            facts.append(f"{self.time_text}, {self.basis}")
        if self.reason:
            facts.append(self.reason.partition(":")[0][:60])
        return f"<Solution {'; '.join(facts)}>"

    def __str__(self) -> str:
        lines = [f"{self.name} (id {self.id}, {self.algorithm})"]
        if self.workspace_size is not None:
            lines[0] += f", workspace {exact_bytes(self.workspace_size)}"
        if self.time_ms is not None:
            lines[0] += f", {self.time_text} ({self.basis})"
        lines += [f"  {self.reason}"] if self.reason else []
        lines += [f"  in {self.split}"] if self.split else []
        return "\n".join(lines + [f"  passed over {name}: {why}" for name, why in self.passed_over.items()])
