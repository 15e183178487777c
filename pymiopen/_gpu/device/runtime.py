"""Binds hip-python to the HIP runtime that MIOpen links to, and describes that runtime's devices."""

import os
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pymiopen._core.descriptors.sizes import as_int
from pymiopen._core.discovery import NO_GPU_ADVICE
from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.native.library import ffi, load, process
from pymiopen.errors import ArgumentError, HipError, LibraryNotFoundError, OutOfMemoryError

_OUT_OF_MEMORY = 2
_VISIBILITY = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")


@cache
def visibility() -> dict[str, str | None]:
    """Returns the variables that select GPUs, as they were at pymiopen's first HIP call. HIP reads them only once."""
    return {name: os.environ.get(name) for name in _VISIBILITY}


@cache
def _bind() -> tuple[Any, int]:
    library = load()
    visibility()
    from rocm.bindings import hip
    from rocm.bindings.util import paths

    # hip-python would prefer /opt/rocm to what is loaded. It asks this function once, on its first call.
    ours, search = {"amdhip64": library.hip_path, "hiprtc": library.hiprtc_path}, paths.get_library_path
    paths.get_library_path = lambda name, *rest: os.fsencode(path) if (path := ours.get(name)) else search(name, *rest)
    hip.hipError_t._missing_ = classmethod(_newer_status)
    status, count = hip.hipGetDeviceCount()
    library.require_one_runtime()
    if status or not count:
        raise LibraryNotFoundError(
            f"MIOpen was found ({library.path}), but its HIP runtime ({library.hip_path}) sees no AMD GPU: "
            f"{status.name}. Check access to /dev/kfd (/dev/dxg on WSL), and HIP_VISIBLE_DEVICES.\n{NO_GPU_ADVICE}"
        )
    return hip, count


def _newer_status(statuses: Any, number: int) -> Any:
    """Makes an enum member for a status that hip-python does not know, for which it would raise ValueError."""
    member = int.__new__(statuses, number)
    member._name_, member._value_ = f"status {number}", number
    return member


def api() -> Any:
    """Returns hip-python's `hip` module, bound to MIOpen's HIP runtime."""
    load()  # refuses a forked child
    return _bind()[0]


def call(name: str, *arguments: object) -> Any:
    """Calls a HIP function, raises if it fails, and returns its outputs without the status."""
    hip = api()
    status, *results = getattr(hip, name)(*arguments)
    if status:
        raise failure(name, status)
    return results[0] if len(results) == 1 else results


def failure(name: str, status: int) -> HipError:
    hip = api()
    hip.hipGetLastError()  # clears the sticky error, which PyTorch would raise later
    code = hip.hipError_t(status)
    kind = OutOfMemoryError if status == _OUT_OF_MEMORY else HipError
    return kind(f"{name} failed with {code.name}: {hip.hipGetErrorString(code)[1]}")


def is_built_for_hip(library: Any) -> bool:
    """Whether `library`, which is the torch or cupy module, is a ROCm build."""
    return bool(library.version.hip if library.__name__ == "torch" else library.cuda.runtime.is_hip)


def hip_version() -> tuple[int, int, int]:
    number = int(call("hipRuntimeGetVersion"))
    return number // 10**7, number // 10**5 % 100, number % 10**5


def has_gpu_in_use() -> bool:
    """Whether this process has found a GPU and may use it. It loads nothing."""
    return bool(_bind.cache_info().currsize) and not process.forked


def device_count() -> int:
    api()
    return _bind()[1]


def current_device() -> int:
    api()
    found = ffi.new("int *")
    load().hip.hipGetDevice(found)
    return int(found[0])


def as_device(device: int | None) -> int:
    """Returns a validated device index, or HIP's current device for None."""
    if device is None:
        return current_device()
    index = as_int("device", device, 0, 2**31)
    if index >= device_count():
        raise ArgumentError(f"There is no device {index}: HIP sees {device_count()}, numbered from 0.")
    return index


class DeviceGuard:
    """Makes a device current within a `with` block. The null stream and MIOpen both act on the current device."""

    __slots__ = ("device", "previous")

    def __init__(self, device: int) -> None:
        self.device = device

    def __enter__(self) -> None:
        self.previous = self.device if device_count() == 1 else current_device()
        if self.previous != self.device:
            uninterrupted.__enter__()
            api().hipSetDevice(self.device)

    def __exit__(self, *_: object) -> None:
        if self.previous != self.device:
            api().hipSetDevice(self.previous)
            uninterrupted.__exit__()


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    target_id: str  # the architecture with its features, as compilers take it
    units: int  # compute units
    memory: int
    bus: str = field(compare=False)  # the PCI address; unlike the index, it is the same in every process

    @property
    def arch(self) -> str:
        return self.target_id.partition(":")[0]


@cache
def device_info(device: int) -> DeviceInfo:
    found = call("hipGetDeviceProperties", device)
    bus = f"{found.pciDomainID:x}-{found.pciBusID:x}-{found.pciDeviceID:x}"
    return DeviceInfo(found.name, found.gcnArchName, found.multiProcessorCount, found.totalGlobalMem, bus)


def free_memory(device: int) -> int:
    with DeviceGuard(device):
        return int(call("hipMemGetInfo")[0])


def compute_units(device: int) -> int:
    return device_info(device).units
