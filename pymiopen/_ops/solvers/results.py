"""The results of querying MIOpen and running its solvers, as plain values that reports store."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pymiopen._core.descriptors.sizes import format_bytes
from pymiopen._ops.solvers.find_modes import DEFAULT
from pymiopen._ops.solvers.table import PARTS

Failure = Literal["failed", "crashed", "timed out"]


@dataclass(frozen=True)
class Setup:
    """The library, device and database behind an answer.

    Args:
        library: the path of libMIOpen.
        version: MIOpen's version.
        package: the Debian package that the library is from, or empty.
        missing: the parts that this build lacks, of "ck", "mlir" and "assembly".
        device: the GPU's name.
        arch: its architecture, such as "gfx942".
        units: its number of compute units.
        memory: its memory in bytes.
        database: the file name of AMD's find-db for it; None if there is none.
        virtual: whether it is the virtual device.
        rocm: for a target, the release of ROCm that is answered for; otherwise empty.
        database_origin: the branch, tag or commit of a find-db that was fetched, and the day; otherwise empty.
        find_mode: the find mode that is answered for, such as "DYNAMIC_HYBRID", "FAST", "immediate" or "benchmark".
    """

    library: str
    version: str
    package: str
    missing: tuple[str, ...]
    device: str
    arch: str
    units: int
    memory: int
    database: str | None
    virtual: bool
    rocm: str = ""
    database_origin: str = ""
    find_mode: str = DEFAULT

    @property
    def has_ck(self) -> bool:
        """Whether this build has Composable Kernel."""
        return "ck" not in self.missing

    @property
    def lacks(self) -> str:
        """The missing parts that affect the choice of solver, in words. AMD's own builds lack none."""
        return " or ".join(PARTS[part] for part in self.missing if part != "mlir")

    @property
    def gpu(self) -> str:
        """The GPU's name alone, such as "MI300X"."""
        return self.device.partition(" (")[0].removeprefix("Virtual ")

    @property
    def records(self) -> str:
        """The find-db that answers, in words."""
        if not self.database:
            return f"none for {self.arch} with {self.units} compute units"
        return f"AMD's records in {self.database}" + (f" ({self.database_origin})" if self.database_origin else "")

    def __repr__(self) -> str:
        return f"<Setup: MIOpen {self.version} on {self.device}, {self.arch}>"

    def __str__(self) -> str:
        parts = f"not AMD's own build: it has no {self.lacks}" if self.lacks else "with Composable Kernel (CK)"
        if self.lacks and self.has_ck:
            parts += ", but has CK"
        return (
            f"Library: MIOpen {self.version}, {self.package or Path(self.library)}; {parts}.\n"
            f"Device: {self.device}, {self.arch}, {self.units} compute units, {format_bytes(self.memory)}.\n"
            f"Database: {self.records}."
        )


@dataclass(frozen=True)
class Compilation:
    """The result of compiling one solver. MIOpen compiles many solvers that do not apply.

    Args:
        solver: the solver's name.
        status: "compiled", "failed", "crashed" or "timed out".
        seconds: how long it took.
        message: what went wrong, or empty.
        applicable: whether the solver applies to the problem; None if MIOpen would not say.
    """

    solver: str
    status: Literal["compiled", Failure]
    seconds: float
    message: str
    applicable: bool | None

    @property
    def ok(self) -> bool:
        """Whether the solver both compiled and applies."""
        return self.status == "compiled" and self.applicable is True


@dataclass(frozen=True)
class Verification:
    """The result of checking one solver against the reference.

    Args:
        solver: the solver's name.
        verdict: "right", "wrong", "crashed" or "cannot run here".
        error: the largest error, relative to the typical output; None if it did not run or the error is not finite.
        message: what went wrong, or empty.
    """

    solver: str
    verdict: Literal["right", "wrong", "crashed", "cannot run here"]
    error: float | None
    message: str

    @property
    def ok(self) -> bool:
        """Whether the solver ran and was right."""
        return self.verdict == "right"

    @property
    def failed(self) -> bool:
        """Whether the solver was wrong or crashed. One that cannot run here has not failed."""
        return self.verdict in ("wrong", "crashed")


@dataclass(frozen=True)
class Timing:
    """The result of timing one solver.

    Args:
        solver: the solver's name.
        median_ms: the median of the runs; None if it was not timed.
        spread_ms: the slowest run less the fastest.
        runs: the number of runs timed.
        message: why there is no time, or empty.
    """

    solver: str
    median_ms: float | None
    spread_ms: float | None
    runs: int
    message: str


@dataclass
class Results:
    """The latest result of compiling, of verifying and of timing one solver."""

    compilation: Compilation | None = None
    verification: Verification | None = None
    timing: Timing | None = None


@dataclass(frozen=True)
class Search:
    """What MIOpen's search of a problem's solvers has found."""

    timings: dict[int, float] = field(default_factory=dict)  # milliseconds by solver
    lines: dict[str, str] = field(default_factory=dict)  # the lines written to a scratch database, by file name
    crashes: dict[int, str] = field(default_factory=dict)  # how each solver that was left out had crashed
    failure: str = ""  # why there are no timings
    dynamic_only: bool = False  # whether MIOpen searched only dynamic solvers, so that each one timed is dynamic


@dataclass(frozen=True)
class Tuning:
    """The result of having MIOpen search a layer's solvers.

    Args:
        status: "tuned", "skipped", "failed", "crashed" or "timed out".
        message: why it was not tuned, or empty.
        solver: the fastest solver's name.
        time_ms: that solver's time.
        lines: what MIOpen recorded, by the name of the database file.
    """

    status: Literal["tuned", "skipped", Failure]
    message: str = ""
    solver: str | None = None
    time_ms: float | None = None
    lines: dict[str, str] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        """Whether the search was made and gave nothing. A layer that is skipped has not failed."""
        return self.status not in ("tuned", "skipped")
