"""Checks the shapes, strides and overlaps of the arrays that do not take the fast path."""

import numpy as np

from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.array import DeviceArray
from pymiopen._gpu.device.exchange import Accepted
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.runtime.operation import Access, Operand, Operation
from pymiopen.errors import ArgumentError, LayoutError


def name_in_call(operation: Operation, operand: Operand) -> str:
    if operand.access is not Access.WRITE:
        return operand.name
    return "out" if len(operation.results) == 1 else f"out's {operand.name}"


def require_fit(operation: Operation, operand: Operand, spec: TensorSpec, *, any_strides: bool) -> None:
    if spec.signature != operand.spec.signature:
        name = name_in_call(operation, operand)
        operation.require_fit(operand, spec, any_strides=any_strides, name=name)
        if operand.access is not Access.READ and _overlaps_itself(spec):
            raise LayoutError(f"{name} has strides {spec.strides}, with which its elements share memory.")


def require_apart(operation: Operation, given: dict[Operand, Accepted], workspace: Workspace) -> None:
    """Raises if a written array overlaps another array, or any array the workspace. Kernels do not check this."""
    for operand, array in given.items():
        name = name_in_call(operation, operand)
        if isinstance(array, DeviceArray) and _intersects(array, workspace.ptr, workspace.ptr + workspace.size):
            raise _overlap("the workspace", name)
        for other, another in given.items():
            if operand.access is Access.READ or other is operand:
                continue
            if isinstance(array, DeviceArray) and isinstance(another, DeviceArray):
                spoilt = conflicts(operation, array, another)
            else:  # inputs are uploaded first, so only results can overwrite each other
                on_host = isinstance(array, np.ndarray) and isinstance(another, np.ndarray)
                spoilt = on_host and other.access is not Access.READ and np.shares_memory(array, another)
            if spoilt:
                raise _overlap(name, name_in_call(operation, other))


def conflicts(operation: Operation, written: DeviceArray, other: DeviceArray) -> bool:
    """Whether two arrays overlap, other than as the exact in-place pair that an element-wise operation allows."""
    if written._end <= other._start or other._end <= written._start or not (written.size and other.size):
        return False
    in_place = written._start == other._start and written.spec.signature == other.spec.signature
    return not (operation.elementwise and in_place)


def _overlaps_itself(spec: TensorSpec) -> bool:
    reach = 0
    for step, length in sorted((abs(step), length) for step, length in zip(spec.strides, spec.shape, strict=True)):
        if length > 1 and step <= reach and spec.size:
            return True
        reach += step * (length - 1)
    return False


def _intersects(array: DeviceArray, start: int, end: int) -> bool:
    return max(array._start, start) < min(array._end, end)


def _overlap(written: str, other: str) -> ArgumentError:
    return ArgumentError(f"{written} overlaps {other} in memory, which gives wrong results. Use a separate array.")
