"""Every error that pymiopen raises, and its warnings."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

_SIGNIFICANT = re.compile(r"\d|fwd|bwd|wrw")  # changing one of these parts gives a different name, not a typo


class Error(Exception):
    """The base of all pymiopen's errors."""


class ArgumentError(Error, ValueError, TypeError):
    """An argument of the wrong kind, or out of range."""


class LayoutError(Error, ValueError):
    """Strides that MIOpen cannot take, or that differ between operands."""


class ShapeError(Error, ValueError):
    """Shapes or convolution parameters that do not fit together."""


class DTypeError(Error, TypeError):
    """An element type that MIOpen cannot take, or that differs between operands."""


class ParseError(Error, ValueError):
    """Text that is not a problem or a report, or a problem that has no such text."""


class TraceError(Error):
    """A PyTorch model cannot be run on fake tensors."""


class StateError(Error):
    """An object used after `close()` or `fork`, or a plan changed once compiled."""


class WorkspaceError(Error):
    """The workspace needed is over the limit, or cannot be allocated."""


class NoSolverError(Error):
    """No solver, or not the one named, can run this problem."""

    def __str__(self) -> str:
        return _with_advice(super().__str__())


class UnsupportedFusionError(Error):
    """MIOpen cannot run this plan fused, or would run it wrongly."""


class LibraryNotFoundError(Error):
    """MIOpen, a GPU or an optional package is missing, or the libraries found do not belong together."""


class SetupError(Error):
    """The virtual device cannot be installed or started."""


class WorkerError(Error):
    """A worker process crashed, hung or gave no usable answer."""


class MismatchError(Error, AssertionError):
    """Two tensors differ by more than the tolerance."""


class HipError(Error):
    """A HIP or hipRTC call failed."""


class OutOfMemoryError(HipError, MemoryError):
    """Device memory ran out."""


class MIOpenError(Error):
    """A MIOpen call failed: `call` names it, `status` is its result, `text` what MIOpen wrote to stderr."""

    STATUSES = (
        "Success NotInitialized InvalidValue BadParm AllocFailed InternalError NotImplemented UnknownError "
        "UnsupportedOp GpuOperationsSkipped VersionMismatch"
    )

    def __init__(self, call: str, status: int, text: str = "") -> None:
        name = dict(enumerate(self.STATUSES.split())).get(status, "unknown")
        super().__init__(f"{call} failed with status {status} ({name})" + (f": {text}" if text else ""))
        self.call, self.status, self.text = call, status, text

    def __str__(self) -> str:
        return _with_advice(super().__str__())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.call, self.status, self.text)


class PerformanceWarning(RuntimeWarning):
    """The result is right, but comes from MIOpen's slowest solver."""


class SolverWarning(RuntimeWarning):
    """A solver was found to be wrong or to crash on this GPU, so the result comes from another."""


def _with_advice(text: str) -> str:
    from pymiopen._core.messages.known import advice  # imported late, as it reads a file

    return text + advice(text)


def suggestion(word: object, known: Iterable[str]) -> str:
    """Returns " Did you mean X?" if `word` is a typo of exactly one known name, and otherwise ""."""
    typos = {name: _count_typos(_normalise(str(word)[:100]), _normalise(name)) for name in known}
    fewest = min((count for count in typos.values() if count is not None), default=-1)
    meant = [name for name, count in typos.items() if count == fewest]
    return f" Did you mean {meant[0]}?" if len(meant) == 1 else ""


def _normalise(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _count_typos(typed: str, name: str) -> int | None:
    """Counts the typos from `name` to `typed`. Returns None if `typed` may be another name, as selu is beside elu."""
    if sorted(_SIGNIFICANT.findall(typed)) != sorted(_SIGNIFICANT.findall(name)) and _SIGNIFICANT.search(typed):
        return None
    if len(typed) == len(name) and sorted(typed) == sorted(name) and sum(map(str.__ne__, typed, name)) <= 2:
        return int(typed != name)  # two letters are exchanged
    changes = difflib.SequenceMatcher(None, typed, name).get_opcodes()
    count = sum(max(end - start, stop - begin) for kind, start, end, begin, stop in changes if kind != "equal")
    shorter = min(len(typed), len(name))
    return count if count <= (0 if shorter < 5 else 1 if shorter < 12 else 2) else None
