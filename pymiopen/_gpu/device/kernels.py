"""Compiles pymiopen's own kernels with hipRTC, and launches them."""

import contextlib
import ctypes
import hashlib
import os
import struct
from functools import cache

from pymiopen._core.caches import cache_entry
from pymiopen._core.files import replace_file
from pymiopen._core.interrupts import uninterrupted
from pymiopen._core.log import DEBUG, timed
from pymiopen._gpu.device.runtime import DeviceGuard, api, call, device_info, failure
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.kernels.calls import BLOCK, KernelCall
from pymiopen._gpu.native.library import load, lock
from pymiopen.errors import HipError, LibraryNotFoundError


class Kernel:
    """A loaded kernel with BLOCK threads per block. `signature` is the `struct` format of its arguments."""

    def __init__(self, source: str, name: str, signature: str, device: int) -> None:
        self.function = int(call("hipModuleGetFunction", _module(source, device), name.encode()))
        self._layout = struct.Struct("@" + signature + "0q")
        self._arguments = Arguments(self._layout.size)
        self._launch = load().hip.hipModuleLaunchKernel

    def __call__(self, stream: Stream, blocks: int, *arguments: float) -> None:
        """Launches on `stream`, which must be active."""
        if not blocks:
            return
        self._layout.pack_into(self._arguments.buffer, 0, *arguments)
        if status := self._launch(self.function, blocks, 1, 1, BLOCK, 1, 1, 0, stream.ptr, 0, self._arguments.extra):
            raise failure("hipModuleLaunchKernel", status)

    def packed(self, *arguments: float) -> "Arguments":
        """Packs the arguments into a new buffer, for a caller that launches `function` itself."""
        packed = Arguments(self._layout.size)
        self._layout.pack_into(packed.buffer, 0, *arguments)
        return packed


class Arguments:
    """A kernel's arguments as one buffer, which HIP copies before a launch returns."""

    def __init__(self, size: int) -> None:
        self.buffer, self._size = ctypes.create_string_buffer(size), ctypes.c_size_t(size)
        # HIP_LAUNCH_PARAM_BUFFER_POINTER, _BUFFER_SIZE and _END.
        self._list = (ctypes.c_size_t * 5)(1, ctypes.addressof(self.buffer), 2, ctypes.addressof(self._size), 3)
        self.view = memoryview(self.buffer).cast("B")  # faster to write to than `buffer`
        self.extra = ctypes.addressof(self._list)


# Sizes are run-time arguments, so there are few kernels, and they stay loaded. All kernels of a source are compiled
# together, so a new size that needs another of them compiles nothing.
kernel = cache(Kernel)


def kernel_of(work: KernelCall, device: int) -> Kernel:
    return kernel(work.source, work.name, work.declaration.signature, device)


def launch(work: KernelCall, stream: Stream, /, **addresses: int) -> None:
    """Launches a kernel on the active `stream`. A pointer parameter that `addresses` omits is null."""
    pointers = [addresses.get(name, 0) for name in work.declaration.pointers]
    kernel_of(work, stream.device)(stream, work.blocks, *pointers, *work.constants)


_modules: dict[tuple[str, int], object] = {}


def _module(source: str, device: int) -> object:
    with uninterrupted, lock, DeviceGuard(device):
        if (source, device) not in _modules:
            _modules[source, device] = call("hipModuleLoadData", _code(source, device_info(device).target_id))
        return _modules[source, device]


@cache  # HIP may read the code object again when a kernel is first used
def _code(source: str, target_id: str) -> bytes:
    compiler = load().hiprtc_path
    identity = (source, target_id, compiler, compiler and compiler.stat().st_mtime)
    options = os.environ.get("HIPRTC_COMPILE_OPTIONS_APPEND")
    path = cache_entry("kernels", hashlib.sha256(repr((identity, options)).encode()).hexdigest())
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # a damaged code object would crash HIP
            return stored[32:]
    with timed(DEBUG, "Compiling a kernel of pymiopen's for %s, as %s is not there", target_id, path):
        code = _compile(source, target_id)
    with contextlib.suppress(OSError):  # with no cache, the next process compiles again
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, hashlib.sha256(code).digest() + code)
    return code


def _compile(source: str, target_id: str) -> bytes:
    api()
    from rocm.bindings import hiprtc

    try:
        status, program = hiprtc.hiprtcCreateProgram(source.encode(), b"pymiopen.hip", 0, [], [])
    except RuntimeError as error:
        raise LibraryNotFoundError(
            f"hipRTC, which compiles pymiopen's own kernels, cannot be loaded: {error}"
        ) from None
    try:
        options = [f"--offload-arch={target_id}".encode(), b"-O3", b"-std=c++17"]
        (status,) = hiprtc.hiprtcCompileProgram(program, len(options), options)
        if status:
            log = bytearray(hiprtc.hiprtcGetProgramLogSize(program)[1] + 1)
            hiprtc.hiprtcGetProgramLog(program, log)
            raise HipError(f"hiprtcCompileProgram failed with {status.name}: {log.decode(errors='replace')[:3000]}")
        code = bytearray(hiprtc.hiprtcGetCodeSize(program)[1])
        hiprtc.hiprtcGetCode(program, code)
        return bytes(code)
    finally:
        hiprtc.hiprtcDestroyProgram(program.createRef())
