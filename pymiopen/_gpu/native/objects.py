"""MIOpen's C objects, each with one owner."""

from collections import Counter
from functools import cache, partial
from typing import NoReturn

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.native.library import CData, ffi, load
from pymiopen._gpu.native.lifetimes import on_drop, release_dropped
from pymiopen._gpu.native.status import call, explained, explained_call
from pymiopen.errors import DTypeError, MIOpenError

_DATA_TYPES = {"float16": "Half", "float32": "Float", "int32": "Int32", "int8": "Int8", "bfloat16": "BFloat16"}

alive: Counter[str] = Counter()


class Owned:
    """Owns the C object `handle`, and destroys it after the last reference goes, so never during a call on it."""

    __slots__ = ("__weakref__", "handle")

    def __init__(self, kind: str, handle: CData, destroyer: str | None = None) -> None:
        self.handle = handle
        on_drop(self, partial(_destroy, kind, destroyer or f"miopenDestroy{kind}", handle))
        alive[kind] += 1

    @classmethod
    def create(
        cls,
        kind: str,
        *arguments: object,
        c_type: str | None = None,
        creator: str | None = None,
        destroyer: str | None = None,
    ) -> "Owned":
        release_dropped()
        result = ffi.new(f"miopen{c_type or kind}_t *")
        with uninterrupted:
            call(creator or f"miopenCreate{kind}", result, *arguments)
            return cls(kind, result[0], destroyer)

    def __reduce__(self) -> NoReturn:
        raise TypeError("MIOpen's objects cannot be copied or pickled.")


def _destroy(kind: str, destroyer: str, handle: CData) -> None:
    getattr(load().lib, destroyer)(handle)
    alive[kind] -= 1


def create_handle() -> Owned:
    """Creates a miopenHandle_t on HIP's current device and its null stream."""
    with explained():
        return Owned.create("Handle", creator="miopenCreate", destroyer="miopenDestroy")


def tensor_descriptor(spec: TensorSpec) -> Owned:
    """Returns an object whose `handle` is a miopenTensorDescriptor_t, valid for as long as the object lives.

    Args:
        spec: the shape, type and strides.
    """
    if spec.dtype.name not in _DATA_TYPES:
        raise DTypeError(f"MIOpen has no use for {spec.dtype} here.")
    descriptor = Owned.create("TensorDescriptor")
    data_type = getattr(load().lib, "miopen" + _DATA_TYPES[spec.dtype.name])
    call("miopenSetTensorDescriptorV2", descriptor.handle, data_type, spec.ndim, spec.shape, spec.strides)
    return descriptor


@cache
def _has_math_type() -> bool:
    """Whether convolution descriptors have the math-type attribute. Up to ROCm 7.2 they have neither it nor TF32."""
    probe = Owned.create("ConvolutionDescriptor")
    try:
        explained_call("miopenSetConvolutionAttribute", probe.handle, *_no_tf32())
    except MIOpenError:
        return False
    return True


def _no_tf32() -> tuple[int, int]:
    return load().lib.MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE, load().lib.miopenMathPedantic


def convolution_descriptor(plain: Problem) -> Owned:
    lib, descriptor = load().lib, Owned.create("ConvolutionDescriptor")
    geometry = (len(plain.stride), plain.padding, plain.stride, plain.dilation)
    call("miopenInitConvolutionNdDescriptor", descriptor.handle, *geometry, lib.miopenConvolution)
    call("miopenSetConvolutionGroupCount", descriptor.handle, plain.groups)
    if _has_math_type():  # or MIOPEN_TF32_OVERRIDE would round float32 factors to 11 bits, and change the find-db key
        call("miopenSetConvolutionAttribute", descriptor.handle, *_no_tf32())
    if plain.deterministic:
        call("miopenSetConvolutionAttribute", descriptor.handle, lib.MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC, 1)
    return descriptor
