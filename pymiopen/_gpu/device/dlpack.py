"""Reads and writes DLPack capsules for ROCm memory."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from pymiopen._core.descriptors.tensor import TensorSpec, cached_spec
from pymiopen.errors import ArgumentError, DTypeError

ROCM = 10
HOST = (1, 3, 11)  # the device types of ordinary and pinned host memory
NULL_STREAM, NO_WAIT = 0, -1  # special values of __dlpack__'s `stream`
_READ_ONLY_OR_COPIED = 3
_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("owner", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_is_valid = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _open(capsule: object, name: str) -> tuple[_Tensor, int]:
    if _capsule_is_valid(capsule, b"dltensor"):
        return _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), 0
    if not _capsule_is_valid(capsule, b"dltensor_versioned"):
        raise ArgumentError(f"{name}.__dlpack__() gave {capsule!r:.80}, not an unused DLPack capsule.")
    managed = _Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    if managed.version[0] != 1:
        raise ArgumentError(f"{name} uses DLPack {managed.version[0]}, and pymiopen reads only version 1.")
    return managed.tensor, managed.flags


class Imported(NamedTuple):
    spec: TensorSpec
    address: int
    writable: bool
    capsule: object  # left unconsumed, so that it keeps the memory alive


def is_jax(array: object) -> bool:
    return type(array).__module__.startswith("jax")


def consume(array: Any, name: str, stream: int, origin: str) -> Imported:
    """Imports a producer's array. The producer makes later work on `stream` wait for its own."""
    stream = stream or NULL_STREAM
    try:
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            capsule = array.__dlpack__(stream=stream)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"{name} cannot be exported through DLPack: {error}") from error
    tensor, flags = _open(capsule, name)
    kind = next((kind for kind, code in _CODES.items() if code == tensor.code), None)
    if kind is None or tensor.lanes != 1:
        raise DTypeError(f"{name} has DLPack type {tensor.code} with {tensor.lanes} lanes, which MIOpen cannot take.")
    if tensor.device_type != ROCM:
        raise ArgumentError(
            f"{name} says it is on a ROCm device, but its capsule has device type {tensor.device_type}."
        )
    strides, size = None, tensor.bits // 8 or 1
    if tensor.strides:  # CuPy divides a negative step in bytes as if it had no sign
        strides = tuple(ctypes.c_int64(step * size).value // size for step in tensor.strides[: tensor.ndim])
    spec = cached_spec(tuple(tensor.shape[: tensor.ndim]), f"{kind}{tensor.bits}", strides, origin)
    # JAX's arrays are immutable, but their capsules cannot say so.
    writable = not flags & _READ_ONLY_OR_COPIED and not is_jax(array)
    return Imported(spec, tensor.data + tensor.byte_offset, writable, capsule)


class _FakeHostArray:
    """Presents device memory as a host array, so that NumPy's C code makes the capsule and runs its deleter."""

    def __init__(self, spec: TensorSpec, address: int, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": spec.shape,
            "strides": tuple(step * spec.dtype.itemsize for step in spec.strides),
            "typestr": "<u2" if spec.dtype.kind == "V" else spec.dtype.str,
        }


def produce(spec: TensorSpec, address: int, device: int, owner: object, max_version: tuple[int, int] | None) -> object:
    """Returns a capsule for device memory, which keeps `owner` alive until the consumer is done."""
    capsule = np.asarray(_FakeHostArray(spec, address, owner)).__dlpack__(max_version=max_version)
    tensor, _ = _open(capsule, "array")
    tensor.device_type, tensor.device = ROCM, device
    if spec.dtype.kind == "V":  # bfloat16, which NumPy does not export
        tensor.code = _CODES["bfloat"]
    return capsule
