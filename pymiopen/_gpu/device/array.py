"""DeviceArray: a tensor in device memory."""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from pymiopen._core.closing import Closing
from pymiopen._core.descriptors.tensor import TensorSpec, axis_order, cached_spec
from pymiopen._gpu.device import dlpack
from pymiopen._gpu.device.kernels import launch
from pymiopen._gpu.device.memory import Lease, Memory
from pymiopen._gpu.device.pool import allocate
from pymiopen._gpu.device.runtime import api, call
from pymiopen._gpu.device.streams import Stream, as_stream, null_stream, side_stream, synchronize
from pymiopen._gpu.device.typing import HostArray
from pymiopen._gpu.kernels import copying
from pymiopen._gpu.native.library import lock, pointer
from pymiopen.errors import ArgumentError, StateError


def array_key(spec: TensorSpec, device: int) -> str:
    """Returns a key that two arrays share exactly when a plan can take either one for the same operand."""
    return sys.intern(f"{device}:{spec.signature}")


class DeviceArray(Closing):
    """A tensor on a GPU, made by `mi.to_device`, `mi.empty` or an operation. It exports itself through DLPack."""

    __slots__ = (
        "__weakref__",
        "_device",
        "_end",
        "_key",
        "_lease",
        "_memory",
        "_pointer",
        "_reimport",
        "_spec",
        "_start",
    )

    def __init__(self, spec: TensorSpec, device: int, address: int, memory: Memory, lease: Lease) -> None:
        if not isinstance(memory, Memory):
            raise ArgumentError("Make a DeviceArray with mi.to_device(array) or mi.empty(spec).")
        self._spec, self._device, self._memory, self._lease = spec, device, memory, lease
        self._pointer = pointer(address)
        self._key: str | None = array_key(spec, device)  # None once closed
        self._start, self._end = address, address + spec.nbytes
        if not spec.packed:
            reaches = [
                (length - 1) * step * spec.dtype.itemsize for length, step in zip(spec.shape, spec.strides, strict=True)
            ]
            self._start += sum(reach for reach in reaches if reach < 0)
            self._end = address + sum(reach for reach in reaches if reach > 0) + spec.dtype.itemsize
        # For a view of another library's array. DLPack waits for the producer only at import, so each use re-imports.
        self._reimport: Callable[[Stream, str, bool], DeviceArray] | None = None

    @property
    def spec(self) -> TensorSpec:
        """The shape, type and strides."""
        return self._spec

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths, as N, C, (D,) H, W for a tensor of images."""
        return self._spec.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return self._spec.dtype

    @property
    def strides(self) -> tuple[int, ...]:
        """The strides, in elements."""
        return self._spec.strides

    @property
    def layout(self) -> str | None:
        """The layout's name, such as "NCHW"; None if the strides match no named layout."""
        return self._spec.layout

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._spec.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._spec.size

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return self._spec.nbytes

    @property
    def device(self) -> int:
        """The GPU's index."""
        return self._device

    @property
    def ptr(self) -> int:
        """The address of the first element."""
        self._require_open()
        spec = self._spec
        back = 0 if spec.packed else sum((n - 1) * s for n, s in zip(spec.shape, spec.strides, strict=True) if s < 0)
        return self._start - back * spec.dtype.itemsize

    def _require_open(self, name: str = "This DeviceArray") -> None:
        api()  # refuses a forked child
        if self._key is None:
            raise StateError(f"{name} has been closed.")

    def _ready_on(self, stream: Stream, name: str = "This DeviceArray", *, write: bool = False) -> "DeviceArray":
        """Returns the array after ordering the active `stream` behind the work that a read or write must wait for."""
        self._require_open(name)
        if self._device != stream.device:
            raise wrong_device(name, self._device, stream.device)
        if self._reimport:
            return self._reimport(stream, name, write)
        (self._memory.write if write else self._memory.read)(stream)
        return self

    def _move_to(self, address: int) -> None:
        """Points a packed view at another address, so that one view object can serve many tensors."""
        self._pointer, self._end, self._start = pointer(address), address + self._spec.nbytes, address

    def reshape(self, *shape: int | Sequence[int]) -> "DeviceArray":
        """Returns a view with another shape, as in NumPy. It raises LayoutError where a copy would be needed.

        Args:
            shape: the lengths, one by one or as a sequence. One may be -1, and is then worked out.
        """
        spec = self._spec.reshaped(shape[0] if len(shape) == 1 and not hasattr(shape[0], "__index__") else shape)
        with lock:
            self._require_open()
            view = view_of(self, spec)
            if reimport := self._reimport:
                view._reimport, view._key = lambda stream, name, write: view_of(reimport(stream, name, write), spec), ""
        return view

    def numpy(self) -> HostArray:
        """Returns a copy on the host, in the same layout, after waiting for the work that writes this array."""
        if self._key is not None and self._memory.untracked:
            synchronize(self._device)
        with lock:
            self._require_open()
            writer = self._memory.writer
            stream = side_stream(self._device) if writer.borrowed else writer
            with stream.active():
                spec = self._spec.like()
                packed = packed_as(self._ready_on(stream), spec, stream)
                source = view_of(packed, spec)  # a view survives a close() of this array
        stream.synchronize()  # without the lock, so that other threads go on
        with stream.active():
            return download(source, stream)

    def close(self) -> None:
        """Releases the memory, which is reused once queued work, views and DLPack consumers are done with it."""
        with lock:
            if self._key is not None:
                self._key = self._reimport = None
                del self._memory, self._lease

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ArgumentError("A DeviceArray cannot become a NumPy array without a copy.")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.ROCM, self._device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError(
                "A DeviceArray exports only its own memory, on its own device. numpy() copies to the host."
            )
        address = 0 if stream is None or stream == dlpack.NULL_STREAM else stream
        consumer = None if stream == dlpack.NO_WAIT else as_stream(address, self._device)
        with (consumer or null_stream(self._device)).active():
            self._require_open()
            if self._reimport:
                array = self._ready_on(consumer or null_stream(self._device))
            else:
                array = self._ready_on(consumer, write=True) if consumer else self
            # The consumer's later work can be waited for only on a stream that is sure to exist by then.
            array._memory.untracked |= consumer is None or consumer.borrowed
            return dlpack.produce(array.spec, array.ptr, self._device, array._lease, max_version)

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("A DeviceArray cannot be copied or pickled; its numpy() can.")

    def __repr__(self) -> str:
        state = ", closed" if self._key is None else ""
        return f"<DeviceArray {self._spec} on device {self._device}{state}>"


# These functions check nothing, so they are not methods. The stream must be active, and the arrays ready on it.


def new_array(spec: TensorSpec, stream: Stream) -> DeviceArray:
    """Allocates a packed array, and leaves it uninitialised."""
    memory, lease = allocate(spec.nbytes, stream)
    return DeviceArray(on_device(spec, spec.layout), stream.device, memory.address, memory, lease)


def view_of(array: DeviceArray, spec: TensorSpec, offset: int = 0) -> DeviceArray:
    """Returns a view of the array's memory with another spec, starting `offset` elements in."""
    return DeviceArray(spec, array.device, array.ptr + offset * array.dtype.itemsize, array._memory, array._lease)


def box_of(array: DeviceArray, start: Sequence[int], shape: Sequence[int]) -> DeviceArray:
    """Returns the slice of the array that begins at the index `start` and has the given shape."""
    offset = sum(index * step for index, step in zip(start, array.strides, strict=True))
    return view_of(array, cached_spec(tuple(shape), array.dtype, array.strides, "device"), offset)


def memset(array: DeviceArray, byte: int, stream: Stream) -> None:
    call("hipMemsetAsync", array.ptr, byte, array.nbytes, stream.ptr)


def copy_into(target: DeviceArray, source: DeviceArray, stream: Stream) -> None:
    """Copies `source` into `target`. Their types must be equal, and their shapes too except for axes of length 1."""
    if target.size:
        launch(copying.copy(source.spec, target.spec), stream, source=source.ptr, target=target.ptr)


def packed_as(array: DeviceArray, spec: TensorSpec, stream: Stream) -> DeviceArray:
    """Returns the array packed in `spec`'s layout, copying only if it is not packed that way already."""
    if array.spec.fits(spec.layout):
        return array
    result = new_array(spec, stream)
    copy_into(result, array, stream)
    return result


def download(array: DeviceArray, stream: Stream) -> HostArray:
    """Copies a packed array to the host, waiting for the stream."""
    result, kind = empty_on_host(array.spec), api().hipMemcpyKind.hipMemcpyDeviceToHost
    call("hipMemcpyWithStream", result.ctypes.data, array.ptr, array.nbytes, kind, stream.ptr)
    return result


@lru_cache(maxsize=1024)
def on_device(spec: TensorSpec, layout: str | None) -> TensorSpec:
    return TensorSpec(spec.shape, spec.dtype, layout, origin="device")


def wrong_device(name: str, found: int, needed: int) -> ArgumentError:
    return ArgumentError(
        f"{name} is on device {found}, but this runs on device {needed}. Move it, or use mi.Handle(device={found})."
    )


def empty_on_host(spec: TensorSpec) -> HostArray:
    order = axis_order(spec.ndim, spec.layout)
    return np.empty([spec.shape[axis] for axis in order], spec.dtype).transpose(np.argsort(order))
