"""MIOpen's C objects, each with one owner."""

from collections import Counter
from typing import Any

from pymiopen.errors import DTypeError
from pymiopen.native.library import ffi, load, may_release
from pymiopen.native.status import call, explained_call
from pymiopen.spec.problem import Problem
from pymiopen.spec.tensor import TensorSpec

_DATA_TYPES = {"float16": "Half", "float32": "Float", "int32": "Int32", "int8": "Int8", "bfloat16": "BFloat16"}

alive: Counter[str] = Counter()


class Owned:
    """A C object, destroyed when its last reference goes: so never while a call is using it."""

    __slots__ = ("_destroy", "_kind", "handle")

    def __init__(self, kind: str, handle: Any, destroy: str | None = None) -> None:
        self._kind, self.handle = kind, handle
        self._destroy = getattr(load().lib, destroy or f"miopenDestroy{kind}")
        alive[kind] += 1

    @classmethod
    def create(cls, kind: str, *arguments: Any, c_type: str | None = None, creator: str | None = None) -> "Owned":
        result = ffi.new(f"miopen{c_type or kind}_t *")
        call(creator or f"miopenCreate{kind}", result, *arguments)
        return cls(kind, result[0])

    def __del__(self, may_release: Any = may_release) -> None:
        if may_release():
            self._destroy(self.handle)
            alive[self._kind] -= 1

    def __reduce__(self) -> Any:
        raise TypeError("MIOpen's objects cannot be copied or pickled.")


def create_handle() -> Owned:
    """A handle on HIP's current device and its null stream."""
    result = ffi.new("miopenHandle_t *")
    explained_call("miopenCreate", result)
    return Owned("Handle", result[0], "miopenDestroy")


def tensor_descriptor(spec: TensorSpec) -> Owned:
    if spec.dtype.name not in _DATA_TYPES:
        raise DTypeError(f"MIOpen has no use for {spec.dtype} here.")
    descriptor = Owned.create("TensorDescriptor")
    data_type = getattr(load().lib, "miopen" + _DATA_TYPES[spec.dtype.name])
    call("miopenSetTensorDescriptorV2", descriptor.handle, data_type, spec.ndim, spec.shape, spec.strides)
    return descriptor


def convolution_descriptor(plain: Problem) -> Owned:
    lib, descriptor = load().lib, Owned.create("ConvolutionDescriptor")
    handle, rank = descriptor.handle, len(plain.stride)
    call(
        "miopenInitConvolutionNdDescriptor",
        handle,
        rank,
        plain.padding,
        plain.stride,
        plain.dilation,
        lib.miopenConvolution,
    )
    call("miopenSetConvolutionGroupCount", handle, plain.groups)
    if plain.deterministic:
        call("miopenSetConvolutionAttribute", handle, lib.MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC, 1)
    return descriptor
