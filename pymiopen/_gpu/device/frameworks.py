"""PyTorch's and CuPy's current streams, and views of their arrays that bypass DLPack's per-call overhead."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.descriptors.tensor import TensorSpec, cached_spec
from pymiopen._gpu.device.array import DeviceArray
from pymiopen._gpu.device.memory import Lease, Memory
from pymiopen._gpu.device.pointers import require_device_memory, require_one_runtime
from pymiopen._gpu.device.runtime import is_built_for_hip
from pymiopen._gpu.device.streams import Stream, as_stream, null_stream
from pymiopen._gpu.native.library import lock
from pymiopen.errors import Error, LayoutError

_ViewKey = tuple[int, int, object, object, object]  # the address, device, shape, strides and type


class _Unordered(Memory):
    """Memory that needs no stream tracking, because all work on it goes on its owner's current stream."""

    def read(self, stream: Stream) -> None:
        pass

    write = read


def unordered_view(spec: TensorSpec, device: int, address: int, owner: Any = None) -> DeviceArray:
    """Returns a view of another library's memory, with no stream tracking. All views of it keep `owner` alive."""
    lease = Lease() if owner is None else owner
    return DeviceArray(spec, device, address, _Unordered(address, null_stream(device)), lease)


class Framework(ABC):
    def __init__(self, module: Any) -> None:
        self._module = module
        self._views: BoundedCache[_ViewKey, DeviceArray] = BoundedCache(4096)  # reused for any array with the same key

    @abstractmethod
    def current_stream(self, device: int) -> Stream: ...

    @abstractmethod
    def view(self, array: Any) -> DeviceArray | None:
        """Returns a view that neither holds the array nor orders work; None if the array needs the general path."""

    @abstractmethod
    def _spec(self, array: Any) -> TensorSpec: ...

    def note_write(self, array: Any) -> None:  # noqa: B027
        """Tells the library that an array's values have changed."""

    def _new_view(self, array: object, key: _ViewKey) -> DeviceArray | None:
        address, device = key[:2]
        try:
            require_one_runtime(self._module.__name__)
            spec = self._spec(array)
            require_device_memory(address, spec, "The array", device)
        except Error:
            return None
        with lock:
            return self._views.remember(key, unordered_view(spec, device, address))


class _CuPy(Framework):
    _latest: tuple[object, Stream | None] = (None, None)

    def current_stream(self, device: int) -> Stream:
        stream = self._module.cuda.get_current_stream(device)
        if not stream.ptr:
            return null_stream(device)
        theirs, ours = self._latest
        if theirs is not stream or ours is None or ours.device != device:
            ours = as_stream(stream, device)
            self._latest = stream, ours
        return ours

    def view(self, array: Any) -> DeviceArray | None:
        data = array.data
        key = (data.ptr, data.device_id, array.shape, array.strides, array.dtype)
        return self._views.get(key) or self._new_view(array, key)

    def _spec(self, array: Any) -> TensorSpec:
        if any(step % array.itemsize for step in array.strides):
            raise LayoutError("The strides are not whole elements.")
        return cached_spec(array.shape, array.dtype, tuple(step // array.itemsize for step in array.strides), "device")


class _PyTorch(Framework):
    def current_stream(self, device: int) -> Stream:
        return _pooled(device, self._module.cuda.current_stream(device).cuda_stream)

    def view(self, array: Any) -> DeviceArray | None:
        torch = self._module
        if not (array.is_cuda and is_built_for_hip(torch) and array.layout is torch.strided) or array.is_neg():
            return None
        if array.requires_grad and torch.is_grad_enabled():
            return None
        try:
            key = (array.data_ptr(), array.get_device(), array.shape, array.stride(), array.dtype)
        except RuntimeError:  # a tensor with no storage of its own
            return None
        return self._views.get(key) or self._new_view(array, key)

    def _spec(self, array: Any) -> TensorSpec:
        return TensorSpec.of(array)

    def note_write(self, array: Any) -> None:
        if not array.is_inference():
            self._module.autograd.graph.increment_version(array)


@cache
def _pooled(device: int, ptr: int) -> Stream:
    """Wraps one of PyTorch's streams. They come from a small pool, so each is checked once and cached."""
    return as_stream(ptr, device)


@cache
def framework_named(name: str) -> Framework:
    return {"cupy": _CuPy, "torch": _PyTorch}[name](sys.modules[name])


def _framework_of(kind: type) -> Framework | None:
    """Returns the Framework for an array type of PyTorch's or CuPy's; None for any other type."""
    cupy: Any = sys.modules.get("cupy")
    if issubclass(kind, getattr(cupy, "ndarray", ())) and is_built_for_hip(cupy):
        return framework_named("cupy")
    return framework_named("torch") if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())) else None


framework_of: Callable[[type], Framework | None] = lru_cache(maxsize=256)(_framework_of)
