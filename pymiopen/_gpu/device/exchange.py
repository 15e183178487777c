"""Takes in the arrays that users pass: NumPy's, PyTorch's, DeviceArrays, and any ROCm array that supports DLPack."""

import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from pymiopen._core.descriptors.tensor import TensorSpec, as_dtype, as_layout, axis_order, is_torch
from pymiopen._gpu.device import dlpack
from pymiopen._gpu.device.array import DeviceArray, new_array, packed_as, view_of, wrong_device
from pymiopen._gpu.device.capture import not_capturable
from pymiopen._gpu.device.frameworks import framework_of
from pymiopen._gpu.device.memory import Lease, Memory, external_memory
from pymiopen._gpu.device.pointers import require_device_memory, require_one_runtime
from pymiopen._gpu.device.runtime import api, as_device, call
from pymiopen._gpu.device.streams import Stream, as_stream, null_stream
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, HostArray, StreamLike
from pymiopen.errors import ArgumentError, DTypeError

Accepted = DeviceArray | HostArray


def device_of(array: Any, name: str = "An operand") -> int | None:
    """Returns the index of the GPU that an array is on; None for a host array, and for anything that is no array."""
    if type(array) is DeviceArray:
        return array._device
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return None
    try:
        kind, index = array.__dlpack_device__()
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"{name} is on no device that pymiopen can reach: {error}") from error
    if kind != dlpack.ROCM and kind not in dlpack.HOST:
        raise ArgumentError(f"{name} is on a device of DLPack type {int(kind)}, which is neither the host nor ROCm.")
    return int(index) if kind == dlpack.ROCM else None


def choose_stream(arrays: Iterable[object], stream: StreamLike | None, default: Stream | None = None) -> Stream:
    """Returns a call's stream: `stream`, else PyTorch's or CuPy's current one for their arrays, else the default."""
    on_gpu = [(array, device) for array in arrays if (device := device_of(array)) is not None]
    device = default.device if default else on_gpu[0][1] if on_gpu else None
    if stream is not None:
        return as_stream(stream, device)
    device = as_device(device)
    framework = next(filter(None, (framework_of(type(array)) for array, _ in on_gpu)), None)
    return framework.current_stream(device) if framework else default or null_stream(device)


def describe(array: object, name: str) -> TensorSpec:
    """Returns the TensorSpec of any array (or TensorSpec), without reading its data."""
    if type(array) is DeviceArray:
        array._require_open(name)
    if isinstance(array, TensorSpec | DeviceArray | np.ndarray) or is_torch(array):
        return TensorSpec.of(array, name)
    if device_of(array, name) is None:
        return TensorSpec.of(on_host(array, name))
    # JAX treats every number as a stream, and would try to wait on NO_WAIT.
    return dlpack.consume(array, name, 0 if dlpack.is_jax(array) else dlpack.NO_WAIT, "device").spec


def _detached(tensor: Any, name: str) -> Any:
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ArgumentError(
            f"{name} requires grad, and pymiopen would cut it from its graph. Call inside torch.no_grad(), pass "
            f"{name}.detach(), or use mi.torch, whose functions have gradients."
        )
    if tensor.is_neg():
        raise ArgumentError(f"{name} is a lazily negated view. Pass {name}.resolve_neg().")
    TensorSpec.of(tensor, name)
    return tensor.detach() if tensor.requires_grad else tensor


def on_host(array: Any, name: str) -> HostArray:
    """Returns a NumPy view of any library's host array."""
    if isinstance(array, np.ma.MaskedArray):
        raise DTypeError(f"{name} is a masked array, and MIOpen would ignore the mask. Pass {name}.filled(0).")
    if isinstance(array, np.ndarray):
        return np.asarray(array)
    if isinstance(array, TensorSpec):
        raise DTypeError(
            f"{name} is a TensorSpec, which has no data. Pass an array, such as mi.testing.random({name})."
        )
    if is_torch(array):
        torch, tensor = sys.modules["torch"], _detached(array, name)
        is_bfloat16 = tensor.dtype == torch.bfloat16
        return np.asarray(
            tensor.view(torch.int16).numpy().view(as_dtype("bfloat16")) if is_bfloat16 else tensor.numpy()
        )
    if not hasattr(array, "__dlpack__"):
        TensorSpec.of(array, name)  # raises
    try:
        return np.from_dlpack(array)
    except (BufferError, RuntimeError, TypeError) as error:
        raise DTypeError(f"{name} cannot be read through DLPack ({error}). Pass np.asarray({name}).") from error


def _consume_checked(array: Any, device: int, stream: int, name: str, write: bool) -> dlpack.Imported:
    require_one_runtime(type(array).__module__)
    origin = "torch" if is_torch(array) else "device"
    found = dlpack.consume(_detached(array, name) if origin == "torch" else array, name, stream, origin)
    if write and not found.writable:
        raise ArgumentError(f"{name} is read-only, or was exported as a copy, so it cannot take a result.")
    if found.spec.size:
        require_device_memory(found.address, found.spec, name, device)
    return found


def _import(array: Any, stream: Stream, name: str, write: bool) -> DeviceArray:
    found = _consume_checked(array, stream.device, stream.ptr, name, write)
    # A caching allocator reuses a block as soon as it is released, so the capsule is held until our work is done.
    return DeviceArray(
        found.spec, stream.device, found.address, *external_memory(found.address, stream, lambda: found.capsule)
    )


def accept_for_graph(array: Any, name: str, stream: Stream, *, write: bool) -> DeviceArray:
    """Like `accept`, during a capture, where nothing may wait. Whoever replays the graph orders and holds the array."""
    device = device_of(array, name)
    if device is None:
        raise not_capturable(f"Using the host's memory for {name}")
    if device != stream.device:
        raise wrong_device(name, device, stream.device)
    if type(array) is DeviceArray:
        array._require_open(name)
        array._memory.untracked = True
        return array
    found = _consume_checked(array, device, dlpack.NO_WAIT, name, write)
    return DeviceArray(found.spec, device, found.address, Memory(found.address, stream), Lease())


def accept(array: Any, name: str, stream: Stream, *, write: bool = False) -> Accepted:
    """Returns a NumPy view of a host array, or a DeviceArray that is ready on the active `stream`. Never copies."""
    if type(array) is DeviceArray:
        return array._ready_on(stream, name, write=write)
    device = device_of(array, name)
    if device is None:
        view = on_host(array, name)
        if write and not view.flags.writeable:
            raise ArgumentError(f"{name} is read-only, so it cannot take a result.")
        return view
    if device != stream.device:
        raise wrong_device(name, device, stream.device)
    return _import(array, stream, name, write)


def sync_with_owner(array: Any, stream: Stream) -> None:
    """Makes the library that owns `array` wait for pymiopen's write into it, which DLPack does not arrange."""
    note_write(array)
    if device_of(array) is None or (type(array) is DeviceArray and not array._reimport):
        return
    framework = framework_of(type(array))
    if framework is None:
        stream.synchronize()  # the owner's stream is unknown
    elif (current := framework.current_stream(stream.device)) is not stream:
        with current.active():
            current.wait_for(stream)


def note_write(array: object) -> None:
    if framework := framework_of(type(array)):
        framework.note_write(array)


def packed_on_device(operand: Accepted, spec: TensorSpec, stream: Stream) -> DeviceArray:
    """Returns an accepted operand on the device, packed in `spec`'s layout. It uploads or copies only if needed."""
    if isinstance(operand, DeviceArray):
        return packed_as(operand, spec, stream)
    result = new_array(spec, stream)
    data = np.ascontiguousarray(operand.reshape(spec.shape).transpose(axis_order(spec.ndim, spec.layout)), spec.dtype)
    kind = api().hipMemcpyKind.hipMemcpyHostToDevice
    call("hipMemcpyWithStream", result.ptr, data.ctypes.data, spec.nbytes, kind, stream.ptr)
    return result


def first_device(*arrays: object) -> int | None:
    return next((device for device in map(device_of, arrays) if device is not None), None)


def stream_on(arrays: Iterable[object], stream: StreamLike | None, device: int | None) -> Stream:
    return choose_stream(arrays, stream, None if device is None else null_stream(as_device(device)))


def to_device(
    array: Array, layout: str | None = None, *, device: int | None = None, stream: StreamLike | None = None
) -> DeviceArray:
    """Puts an array on the GPU, packed in one layout. An array that is already there in that layout is not copied.

    Args:
        array: any host or device array, with any strides.
        layout: such as "NHWC" or "channels_last"; by default the array's own.
        device: the GPU's index; by default the array's, the stream's or HIP's current one.
        stream: where the copy is queued.

    Returns:
        A DeviceArray.

    Raises:
        LayoutError: if the layout is not one for an array of this rank.
        OutOfMemoryError: if the GPU has no room for it.

    Examples:
        >>> x = mi.to_device(np.ones((1, 2, 4, 4), np.float32), layout="NHWC")
        >>> x.shape, x.strides
        ((1, 2, 4, 4), (32, 1, 8, 2))
    """
    chosen = stream_on([array], stream, device)
    with chosen.active():
        operand = accept(array, "array", chosen)
        given = TensorSpec.of(operand)
        spec = given.like(layout=None if layout is None else as_layout(layout, given.ndim))
        result = packed_on_device(operand, spec, chosen)
        if result is not operand or (result is array and result.layout == spec.layout):
            return result
        view = view_of(result, TensorSpec(spec.shape, spec.dtype, spec.layout, origin="device"))
        if result is not array:
            view._reimport = array._reimport if type(array) is DeviceArray else partial(_import, array)
            view._key = ""  # matches no plan, so every call takes the general path and re-imports
        return view


def empty(spec: ArrayOrSpec, *, device: int | None = None, stream: StreamLike | None = None) -> DeviceArray:
    """Allocates a packed device array, and leaves it uninitialised.

    Args:
        spec: a TensorSpec, or an array to be like.
        device: the GPU's index; by default the array's, the stream's or HIP's current one.
        stream: the stream that will use it first.
    """
    chosen = stream_on([spec], stream, device)
    with chosen.active():
        return new_array(describe(spec, "spec").like(), chosen)
