"""Plan: the guards and stream bookkeeping between a user's arrays and a launch, shared by everything that runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymiopen.device.array import DeviceArray
from pymiopen.device.exchange import Accepted, accept, choose_stream, hand_back, placed
from pymiopen.device.runtime import device_count
from pymiopen.device.streams import Stream, collect, retired
from pymiopen.device.typing import Array, StreamLike
from pymiopen.device.workspace import Workspace
from pymiopen.errors import ArgumentError, LayoutError
from pymiopen.native.library import ffi, load, lock, process
from pymiopen.native.lifetimes import dropped
from pymiopen.runtime.explanation import Explanation, explanation
from pymiopen.runtime.handle import Handle
from pymiopen.runtime.operation import Access, Operand, Operation, Policy
from pymiopen.runtime.short_way import short_way
from pymiopen.runtime.typing import Result
from pymiopen.spec.tensor import TensorSpec, is_torch

Arrays = Sequence[Any]
"""What a caller passes for each operand, not yet checked; None for a result that is to be allocated."""
Out = Array | tuple[Array | None, ...] | None
"""Where several results go: an array for the first, or a tuple for all."""


class Plan:
    """An operation, prepared on a handle. With `converts`, the strides of its arrays need not be as planned."""

    def __init__(self, operation: Operation, handle: Handle, policy: Policy, *, converts: bool = False) -> None:
        self.operation, self.handle, self._converts = operation, handle, converts
        self.launcher = operation.prepare(handle, policy)
        self._context, self._launch, self._device = self.launcher.context, self.launcher.launch, handle.device
        self._ask_device = load().hip.hipGetDevice if device_count() > 1 else None
        self._current = ffi.new("int *")
        self._usual_stream = self._if_usual(handle.stream)
        self._as_planned = short_way(operation, handle.device)

    def _if_usual(self, stream: object) -> Stream | None:
        return stream if type(stream) is Stream and stream.device == self._device and not stream.borrowed else None

    def run(self, arrays: Arrays, stream: StreamLike | None, workspace: Workspace) -> Sequence[Result]:
        """Gives `arrays` back, with the results in place of each None.

        Our own arrays, exactly as planned, go the short way. Whatever is in doubt goes the long way.
        """
        chosen = self._usual_stream if stream is None else self._if_usual(stream)
        with lock:
            if not (
                chosen is None
                or self.handle._closed
                or process.forked
                or workspace._unusual
                or (self._ask_device and (self._ask_device(self._current) or self._current[0] != self._device))
            ) and (ready := self._as_planned(arrays, chosen)):
                if self._context.stream is not chosen:
                    self._context.use(chosen)
                self._launch(ready, chosen, workspace)
                if retired or dropped:
                    collect()
                return ready
        results = self._the_long_way(arrays, stream, workspace)
        collect()
        return results

    def _the_long_way(self, arrays: Arrays, stream: StreamLike | None, workspace: Workspace) -> Arrays:
        self.handle._require_open()
        operands, chosen = self.operation.operands, choose_stream(arrays, stream, self.handle.stream)
        collect()
        with chosen.active():
            workspace._require_open()
            given = {
                operand: self._accept(array, operand, chosen)
                for array, operand in zip(arrays, operands, strict=True)
                if array is not None or operand.access is not Access.WRITE
            }
            self._require_apart(given, workspace)
            ready = [_for_launch(given.get(operand), operand, chosen) for operand in operands]
            self._context.use(chosen)
            self._launch(ready, chosen, workspace)
            for operand, result in zip(operands, ready, strict=True):
                target = given.get(operand)
                if operand.access is not Access.READ and isinstance(target, DeviceArray) and target is not result:
                    target._copy_from(result, chosen)

        on_host = not any(isinstance(given[operand], DeviceArray) for operand in self.operation.inputs)
        returned = list(arrays)
        for index, (operand, result) in enumerate(zip(operands, ready, strict=True)):
            target = given.get(operand)
            if operand.access is Access.READ:
                continue
            if target is None:
                returned[index] = result.numpy() if on_host else result
                continue
            if isinstance(target, np.ndarray):
                target[...] = result.numpy().reshape(target.shape)
            hand_back(arrays[index], chosen)
        return returned

    def _name(self, operand: Operand) -> str:
        if operand.access is not Access.WRITE:
            return operand.name
        return "out" if len(self.operation.results) == 1 else f"out's {operand.name}"

    def _accept(self, array: object, operand: Operand, stream: Stream) -> Accepted:
        name, written = self._name(operand), operand.access is not Access.READ
        accepted = accept(array, name, stream, write=written)
        spec = TensorSpec.of(array if is_torch(array) else accepted, name)
        if spec.signature != operand.spec.signature:
            self.operation.require_fit(operand, spec, any_strides=self._converts, name=name)
            if written and _overlaps_itself(spec):
                raise LayoutError(f"{name} has strides {spec.strides}, with which its elements share memory.")
        return accepted

    def _require_apart(self, given: dict[Operand, Accepted], workspace: Workspace) -> None:
        """Kernels read their inputs while they write, and do not check."""
        for operand, array in given.items():
            if isinstance(array, DeviceArray) and _meet(array, workspace.ptr, workspace.ptr + workspace.size):
                raise _overlap("the workspace", self._name(operand))
            for other, another in given.items():
                if operand.access is Access.READ or other is operand:
                    continue
                if isinstance(array, DeviceArray) and isinstance(another, DeviceArray):
                    in_place = array._start == another._start and array.spec.signature == another.spec.signature
                    clash = _meet(array, another._start, another._end) and not (self.operation.elementwise and in_place)
                else:  # inputs are uploaded first, so only results can spoil each other
                    on_host = isinstance(array, np.ndarray) and isinstance(another, np.ndarray)
                    clash = on_host and other.access is not Access.READ and np.shares_memory(array, another)
                if clash:
                    raise _overlap(self._name(operand), self._name(other))

    def explain(self, conversions: Sequence[str] | None = None) -> Explanation:
        self.handle._require_open()
        device = f"{self.handle.name}, {self.handle.arch}"
        return explanation(self.operation, device, self.launcher.account(), conversions)


def spread(out: object, count: int) -> Arrays:
    """An entry for each result. An earlier call's TrainingResult serves, and its running statistics are left out."""
    if type(out) is tuple and len(out) == count:
        return out
    if not isinstance(out, tuple):
        return (out, *[None] * (count - 1))
    if len(out) < count or type(out) is tuple:
        raise ArgumentError(f"out must be one array, or a tuple of {count}, but has {len(out)} entries.")
    return out[:count]


def _for_launch(given: Accepted | None, operand: Operand, stream: Stream) -> DeviceArray:
    if given is not None and operand.access is not Access.WRITE:
        return placed(given, operand.spec, stream)
    if isinstance(given, DeviceArray) and given.spec.fits(operand.spec.layout):
        return given
    return DeviceArray._empty(operand.spec, stream)


def _overlaps_itself(spec: TensorSpec) -> bool:
    reach = 0
    for step, length in sorted((abs(step), length) for step, length in zip(spec.strides, spec.shape, strict=True)):
        if length > 1 and step <= reach and spec.size:
            return True
        reach += step * (length - 1)
    return False


def _meet(array: DeviceArray, start: int, end: int) -> bool:
    return max(array._start, start) < min(array._end, end)


def _overlap(written: str, other: str) -> ArgumentError:
    return ArgumentError(f"{written} overlaps {other} in memory, which gives wrong results. Use a separate array.")
