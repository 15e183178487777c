"""The loaded library, and the process-wide rules for calling it: one lock, one HIP runtime, no fork."""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from pymiopen._core import discovery
from pymiopen._core.interrupts import Lock
from pymiopen._core.log import INFO, timed
from pymiopen._gpu.native._ffi import ffi as _ffi
from pymiopen._gpu.native._hip_ffi import ffi as _hip_ffi
from pymiopen.errors import LibraryNotFoundError, StateError

CData: TypeAlias = Any  # a C pointer or array, or a library: cffi makes their types at run time

ffi: CData = _ffi
NULL = ffi.NULL
_VOID_POINTER = ffi.typeof("void *")

# MIOpen's handles have no locks, and ordering a stream and launching on it must be one step.
lock = Lock()


class _Process:
    library: "Library | None" = None
    forked = False


process = _Process()


@dataclass(frozen=True)
class Library:
    lib: CData
    hip: CData  # the few calls in cdefs/hip.h
    path: Path
    found_by: str
    hip_path: Path
    hiprtc_path: Path | None

    @property
    def version(self) -> str:
        numbers = ffi.new("size_t[3]")
        self.lib.miopenGetVersion(numbers, numbers + 1, numbers + 2)
        return ".".join(map(str, numbers))

    def has(self, function: str) -> bool:
        """Whether this MIOpen exports a function that pymiopen declares."""
        try:
            getattr(self.lib, function)
        except (AttributeError, ffi.error):
            return False
        return True

    def require_one_runtime(self) -> None:
        """Raises if the process has mapped two HIP runtimes, which cannot share streams or pointers."""
        runtimes = discovery.mapped("libamdhip64")
        if len(runtimes) > 1:
            raise LibraryNotFoundError(
                f"This process has loaded more than one HIP runtime: {' and '.join(map(str, runtimes))}. "
                f"MIOpen ({self.path}) links to {self.hip_path}. Set PYMIOPEN_LIBRARY to the MIOpen of the other "
                "(PYMIOPEN_LIBRARY=torch for PyTorch's), and use pymiopen before calling hip-python yourself."
            )


def load() -> Library:
    if process.forked:
        raise StateError(
            "HIP cannot be used after fork(), and this process was forked from one that had used it. "
            'Start processes with multiprocessing.get_context("spawn").'
        )
    if process.library is None:
        with lock:
            if process.library is None:
                with timed(INFO, "Loading MIOpen") as step:
                    process.library = found = _open_first()
                    step.outcome = (
                        f"{found.version} from {found.path} (found by: {found.found_by}), on {found.hip_path}"
                    )
    return process.library


def pointer(address: int) -> CData:
    """Returns an address as a cffi `void *`.

    Args:
        address: such as a DeviceArray's `ptr`.
    """
    return ffi.cast(_VOID_POINTER, address)


def _open_first() -> Library:
    attempts = []
    for reason, path in discovery.candidates():
        if path.is_absolute() and not path.exists():
            attempts.append(f"{path} ({reason}): no such file")
            continue
        try:
            handle = ctypes.CDLL(str(path), os.RTLD_NOW | os.RTLD_NODELETE)
        except OSError as error:
            attempts.append(f"{path} ({reason}): {error}")
            continue
        miopen, hip = _file_defining(handle, "miopenCreate"), _file_defining(handle, "hipMalloc")
        if miopen is None or hip is None:
            attempts.append(f"{path} ({reason}): not a MIOpen built for HIP")
            continue
        beside = sorted(hip.parent.glob("libhiprtc.so*"))
        hiprtc = _file_defining(handle, "hiprtcCreateProgram") or next(iter(beside), None)
        opened = pointer(handle._handle)
        library = Library(
            ffi.dlopen(opened), _hip_ffi.dlopen(opened), path if path.is_absolute() else miopen, reason, hip, hiprtc
        )
        library.require_one_runtime()
        return library
    raise discovery.not_found(attempts)


def _file_defining(handle: ctypes.CDLL, symbol: str) -> Path | None:
    """Returns the file, among a library and its dependencies, that defines a symbol."""
    if not hasattr(handle, symbol):
        return None
    info = (ctypes.c_char_p * 4)()  # Dl_info, which starts with the file's name
    ctypes.CDLL(None).dladdr(getattr(handle, symbol), info)
    return Path(os.fsdecode(info[0] or b""))


def _after_fork() -> None:
    process.forked = process.library is not None
    lock._at_fork_reinit()  # type: ignore[attr-defined]


os.register_at_fork(after_in_child=_after_fork)
