"""What the explorer finds out, as plain values that reports store."""

from dataclasses import dataclass
from pathlib import Path

from pymiopen.spec.sizes import format_bytes
from pymiopen.spec.solvers import PARTS


@dataclass(frozen=True)
class Setup:
    """The library, device and database behind an answer."""

    library: str
    version: str
    package: str
    missing: tuple[str, ...]  # keys of PARTS
    device: str
    arch: str
    units: int
    memory: int
    database: str | None
    virtual: bool

    @property
    def has_ck(self) -> bool:
        return "ck" not in self.missing

    @property
    def lacks(self) -> str:
        """What matters to the choice of solver; AMD's own builds have all of it."""
        return " or ".join(PARTS[part] for part in self.missing if part != "mlir")

    def __str__(self) -> str:
        parts = f"not AMD's own build: it has no {self.lacks}" if self.lacks else "with Composable Kernel (CK)"
        if self.lacks and self.has_ck:
            parts += ", but has CK"
        records = f"AMD's records in {self.database}" if self.database else f"none installed for {self.arch}"
        return (
            f"Library: MIOpen {self.version}, {self.package or Path(self.library)}; {parts}.\n"
            f"Device: {self.device}, {self.arch}, {self.units} compute units, {format_bytes(self.memory)}.\n"
            f"Database: {records}."
        )


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    remedy: str  # for a PyTorch user

    def __str__(self) -> str:
        return f"{self.text} In PyTorch: {self.remedy}"


@dataclass(frozen=True)
class Compilation:
    """`status` is "compiled", "failed", "crashed" or "timed out". MIOpen compiles many solvers that do not apply."""

    solver: str
    status: str
    seconds: float
    message: str
    applicable: bool | None

    @property
    def ok(self) -> bool:
        return self.status == "compiled" and self.applicable is True


@dataclass(frozen=True)
class Verification:
    """`verdict` is "right", "wrong", "crashed" or "cannot run here". `error` is relative to the typical output."""

    solver: str
    verdict: str
    error: float | None
    message: str

    @property
    def ok(self) -> bool:
        return self.verdict == "right"

    @property
    def failed(self) -> bool:
        return self.verdict in ("wrong", "crashed")


@dataclass(frozen=True)
class Timing:
    """`spread_ms` is the slowest run less the fastest. With no `median_ms`, `message` says why."""

    solver: str
    median_ms: float | None
    spread_ms: float | None
    runs: int
    message: str
