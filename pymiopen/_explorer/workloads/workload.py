"""Workload: a model's convolutions with their call counts, and everything else that its log or trace shows."""

from collections import Counter
from dataclasses import dataclass, field

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.find_db import Record


@dataclass(frozen=True)
class BadLine:
    """A line of a log that could not be read.

    Args:
        source: the log's name.
        line: the line's number, from 1.
        text: the start of the command or key on it.
        error: what is wrong with it.
    """

    source: str
    line: int
    text: str
    error: str


@dataclass
class LeftOut:
    """Calls that a report has no layer for.

    Args:
        what: the operation.
        reason: why it is left out.
        calls: how often it is called.
        names: the modules that call it, if a model was traced.
        missing: whether they are convolutions that could not be read, so that the report has no total.
        compiles: the number of its distinct shapes, if MIOpen compiles a kernel for each; otherwise 0.
        sizes: for such a norm, the most shapes that it has for one number of channels. A network of fixed size has a
            few, and inputs of changing length give many.
    """

    what: str
    reason: str
    calls: int = 0
    names: list[str] = field(default_factory=list)
    missing: bool = False
    compiles: int = 0
    sizes: int = 0

    def __str__(self) -> str:
        return f"{self.what}: {self.reason}"


@dataclass
class Message:
    """One kind of warning or error in a log.

    Args:
        kind: a fixed word, such as "workspace_search"; or "unknown".
        effect: "harmless", "slower" or "fails"; or "unknown".
        text: the first log line of this kind.
        where: the log's name and the number of that line.
        meaning: what has happened; empty if it is unknown.
        remedy: what to do.
        sources: the references for the meaning and the remedy.
        count: the number of log lines of this kind.
        layers: the first ten layers that the log shows it for.
        solvers: the first ten solvers that it names.
    """

    kind: str
    effect: str
    text: str
    where: str
    meaning: str = ""
    remedy: str = ""
    sources: list[str] = field(default_factory=list)
    count: int = 0
    layers: list[str] = field(default_factory=list)
    solvers: list[str] = field(default_factory=list)

    @property
    def matters(self) -> bool:
        """Whether the message means lost speed or a failed call, or is an error that pymiopen does not know."""
        return self.effect in ("slower", "fails") or (self.effect == "unknown" and not self.text.startswith("Warning"))


@dataclass(frozen=True)
class Ran:
    """A solver that a log or a trace shows to have run.

    Args:
        name: the solver's name.
        time_ms: its time, if the log has one.
        basis: the source of the time, such as "measured" or "recorded".
    """

    name: str
    time_ms: float | None = None
    basis: str = ""


@dataclass(frozen=True)
class Profile:
    """The GPU of a profiler's trace, and the times measured on it.

    Args:
        gpu: the GPU's name; empty for a trace with no GPU.
        target: pymiopen's name for the GPU, if it is a known AMD GPU.
        time_ms: the time of all its kernels and copies.
        time_by_solver: the milliseconds of the convolutions' kernels, by solver, largest first.
    """

    gpu: str
    target: str | None
    time_ms: float
    time_by_solver: dict[str, float]


@dataclass(repr=False)
class Workload:
    """The convolutions and other facts read from a log, a profiler's trace, a model or a list of problems.

    Args:
        sources: the names of the logs, or of the model's class.
        calls: how often each convolution is called, in the order of their first calls.
        names: the modules that call each problem, if a model was traced.
        ran: the solvers that ran, by problem; by None where the log does not show the layer.
        records: the lines of a find-db that the input has, by key.
        messages: each kind of warning or error, the worst first.
        left_out: the calls that are not MIOpen convolutions.
        bad_lines: the first 100 lines that could not be read.
        bad_count: the number of all such lines.
        notes: the assumptions that were made in reading the input.
        arch: the GPU's architecture, if the input names it.
        find_mode: the find mode that a log shows, such as "FAST" or "immediate"; None if it shows none.
        measured_ms: the mean GPU time of one call of each problem, in a profiler's trace.
        profile: the GPU and the overall times of such a trace.
        other_multiply_adds: the multiply-adds of a model's matrix products and attention, if they are known.
        converted: the part of `calls` that a traced model makes through pymiopen's own operators.
        enabled: whether a model was traced with `mi.torch.enable` in force.
    """

    sources: list[str] = field(default_factory=list)
    calls: Counter[Problem] = field(default_factory=Counter)
    names: dict[Problem, list[str]] = field(default_factory=dict)
    ran: dict[Problem | None, list[Ran]] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)
    bad_count: int = 0
    notes: list[str] = field(default_factory=list)
    arch: str | None = None
    find_mode: str | None = None
    measured_ms: dict[Problem, float] = field(default_factory=dict)
    profile: Profile | None = None
    other_multiply_adds: int | None = None
    converted: Counter[Problem] = field(default_factory=Counter)
    enabled: bool = False

    def add(self, problem: Problem, calls: int, name: str) -> None:
        """Adds `calls` calls of `problem`, made by the module `name`."""
        self.calls[problem] += calls
        if name not in self.names.setdefault(problem, []):
            self.names[problem].append(name)

    def leave_out(
        self, what: str, reason: str, name: str | None = None, calls: int = 1, *, missing: bool = False
    ) -> LeftOut:
        """Adds to `left_out` the `calls` of operation `what` by module `name`, for this `reason`. Returns the entry.

        `missing` marks the calls as convolutions that could not be read.
        """
        entry = next((entry for entry in self.left_out if (entry.what, entry.reason) == (what, reason)), None)
        if entry is None:
            self.left_out.append(entry := LeftOut(what, reason))
        entry.calls += calls
        entry.missing |= missing
        if name is not None and name not in entry.names:
            entry.names.append(name)
        return entry


def reasons_left_out(workload: Workload) -> str:
    """Returns the first ten `left_out` entries, each on a new line, for the error that there is no convolution."""
    return "".join(f"\n  {left}" for left in workload.left_out[:10])
