"""Checks that another library's array really is in this HIP runtime's memory, on the device that it claims."""

from functools import cache

from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.array import wrong_device
from pymiopen._gpu.device.runtime import api, call
from pymiopen._gpu.native.library import load
from pymiopen.errors import ArgumentError, HipError, LayoutError


@cache
def require_one_runtime(library: str) -> None:
    """Raises if `library` has loaded a second HIP runtime. The cache makes this one check for each library."""
    load().require_one_runtime()


def require_device_memory(address: int, spec: TensorSpec, name: str, device: int) -> None:
    try:
        attributes = call("hipPointerGetAttributes", address)
    except HipError:
        attributes = None
    if attributes is None or attributes.type == api().hipMemoryType.hipMemoryTypeUnregistered:
        raise ArgumentError(f"{name} points at {address:#x}, which is not this HIP runtime's memory.")
    if attributes.type == api().hipMemoryType.hipMemoryTypeDevice and attributes.device != device:
        raise wrong_device(name, attributes.device, device)
    if address % spec.dtype.itemsize:
        raise LayoutError(f"{name} starts at {address:#x}, which is not aligned for {spec.dtype}. Copy it.")
