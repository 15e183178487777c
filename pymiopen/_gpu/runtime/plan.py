"""Plan: the guards and stream bookkeeping between a user's arrays and a launch, shared by everything that runs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pymiopen._core.descriptors.tensor import TensorSpec, is_torch
from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.device.array import DeviceArray, copy_into, new_array
from pymiopen._gpu.device.capture import capture_under_way, is_capturing, not_capturable, refuse_during_capture
from pymiopen._gpu.device.exchange import (
    Accepted,
    accept,
    accept_for_graph,
    choose_stream,
    note_write,
    packed_on_device,
    sync_with_owner,
)
from pymiopen._gpu.device.frameworks import framework_of
from pymiopen._gpu.device.runtime import DeviceGuard, device_count
from pymiopen._gpu.device.streams import Stream, as_stream, collect, deferred_releases, keep_alive
from pymiopen._gpu.device.typing import Array, StreamLike
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.native.library import ffi, load, lock, process
from pymiopen._gpu.native.lifetimes import dropped
from pymiopen._gpu.runtime import guards
from pymiopen._gpu.runtime.explanation import Explanation, explanation
from pymiopen._gpu.runtime.fast_path import fast_path
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Access, Operand, Operation, Policy
from pymiopen._gpu.runtime.typing import Result
from pymiopen.errors import ArgumentError

Arrays = Sequence[Any]
"""What a caller passes for each operand, not yet checked; None for a result that is to be allocated."""
Out = Array | tuple[Array | None, ...] | None
"""Where several results go: an array for the first, or a tuple for all."""


class Plan:
    """An operation that is prepared on a handle. With `converts`, it accepts arrays with other strides than planned."""

    def __init__(
        self, operation: Operation, handle: Handle, policy: Policy, stream: Stream, *, converts: bool = False
    ) -> None:
        refuse_during_capture("Planning", handle.stream.ptr, stream.ptr)
        self.operation, self.handle, self._converts = operation, handle, converts
        self.launcher = operation.prepare(handle, policy)
        self._context, self._device = self.launcher.context, handle.device
        self._launch = self.launcher.launch  # what the fast path calls, once a workspace is warmed up
        self._get_device = load().hip.hipGetDevice if device_count() > 1 else None
        self._current = ffi.new("int *")
        self._null_stream = None if handle.stream.ptr else handle.stream
        self._as_planned = fast_path(operation, handle.device)
        self._written = [at for at, operand in enumerate(operation.operands) if operand.access is not Access.READ]
        self._nbytes = sum(operand.spec.nbytes for operand in operation.operands)
        self.reset_warm_up()

    def reset_warm_up(self) -> None:
        """Sends the next run down the general path, by replacing the token that warmed-up workspaces remember."""
        self._token = object()

    def run(self, arrays: Arrays, stream: StreamLike | None, workspace: Workspace) -> Sequence[Result]:
        """Runs the plan, and returns `arrays` with each None replaced by its result.

        After a first run, arrays that are exactly as planned take the fast path. All others take the general path.
        """
        with lock:
            if self._token in workspace._fast_launches and not (
                self.handle._closed
                or process.forked
                or (self._get_device and (self._get_device(self._current) or self._current[0] != self._device))
                or capture_under_way()
            ):
                chosen = (stream is None and self._null_stream) or self._own_stream(stream)
                if chosen and (ready := self._as_planned(arrays, chosen)):
                    if self._context.stream is not chosen:
                        self._context.use(chosen)
                    self._launch(ready, chosen, workspace)
                    if deferred_releases or dropped:
                        collect()
                    return ready
                if returned := self._framework_fast_path(arrays, stream, workspace):
                    return returned
        return self._general_path(arrays, stream, workspace)

    def run_unchecked(self, arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        """Launches with no guards. The caller holds the lock, has the arrays as planned, and orders their streams."""
        if self._token in workspace._warmed_up and not (
            process.forked or (self._get_device and self._on_other_device())
        ):
            if self._context.stream is not stream:
                self._context.use(stream)
            return self.launcher.launch(arrays, stream, workspace)
        with stream.active():
            self._context.use(stream)
            self.launcher.launch(arrays, stream, workspace)
            workspace._warmed_up.remember(self._token, None)
        return None

    def _on_other_device(self) -> bool:
        return bool(self._get_device and (self._get_device(self._current) or self._current[0] != self._device))

    def _own_stream(self, stream: object) -> Stream | None:
        stream = self.handle.stream if stream is None else stream
        if type(stream) is not Stream or stream.device != self._device or stream.borrowed:
            return None
        return stream

    def _framework_fast_path(self, arrays: Arrays, stream: StreamLike | None, workspace: Workspace) -> Arrays | None:
        """Runs CuPy's or PyTorch's arrays on that library's current stream; returns None if they are off plan."""
        views, framework = list(arrays), None
        for at, array in enumerate(arrays):
            if array is not None and type(array) is not DeviceArray:
                found = framework_of(type(array))
                if found is None or (framework and found is not framework) or not (view := found.view(array)):
                    return None
                framework, views[at] = found, view
        if framework is None:
            return None
        chosen = framework.current_stream(self._device)
        if stream is not None and as_stream(stream, None) is not chosen:
            return None
        if not (ready := self._as_planned(views, chosen)):
            return None
        returned = list(arrays)
        for at in self._written:
            for index, other in enumerate(ready):
                if index != at and guards.conflicts(self.operation, ready[at], other):
                    return None
            if arrays[at] is None:
                returned[at] = ready[at]
            elif arrays[at] is not ready[at]:
                framework.note_write(arrays[at])
        due = keep_alive(chosen, arrays, self._nbytes)
        if self._context.stream is not chosen:
            self._context.use(chosen)
        if chosen.borrowed:
            with uninterrupted:
                try:
                    self._launch(ready, chosen, workspace)
                finally:
                    chosen._mark_if_borrowed()
        else:
            self._launch(ready, chosen, workspace)
        if due:
            collect()
        return returned

    def _general_path(self, arrays: Arrays, stream: StreamLike | None, workspace: Workspace) -> Arrays:
        self.handle._require_open()
        operands, chosen = self.operation.operands, choose_stream(arrays, stream, self.handle.stream)
        if is_capturing(chosen.ptr):
            return self._capture_path(arrays, chosen, workspace)
        collect()
        with chosen.active():
            workspace._require_open()
            given = {
                operand: self._accept(array, operand, partial(accept, stream=chosen))
                for array, operand in zip(arrays, operands, strict=True)
                if array is not None or operand.access is not Access.WRITE
            }
            guards.require_apart(self.operation, given, workspace)
            ready = [_for_launch(given.get(operand), operand, chosen) for operand in operands]
            if workspace._captured_on is not None:
                workspace.release()
            self._context.use(chosen)
            self.launcher.launch(ready, chosen, workspace)
            if (warmed_up := getattr(self.launcher, "warmed_up", self._launch)) is not self._launch:
                self._launch = warmed_up or self.launcher.launch
                self.reset_warm_up()
            workspace._warmed_up.remember(self._token, None)
            for operand, result in zip(operands, ready, strict=True):
                target = given.get(operand)
                if operand.access is not Access.READ and isinstance(target, DeviceArray) and target is not result:
                    copy_into(target, result, chosen)

        on_host = not any(isinstance(given[operand], DeviceArray) for operand in self.operation.inputs)
        returned = list(arrays)
        for at in self._written:
            target, result = given.get(operands[at]), ready[at]
            if target is None:
                returned[at] = result.numpy() if on_host else result
                continue
            if isinstance(target, np.ndarray):
                target[...] = result.numpy().reshape(target.shape)
            sync_with_owner(arrays[at], chosen)
        del given, ready, target, result  # so that other libraries' arrays can be released
        collect()
        return returned

    def _capture_path(self, arrays: Arrays, stream: Stream, workspace: Workspace) -> Arrays:
        """Launches into a graph capture. It neither allocates nor waits, as that would invalidate the capture."""
        with uninterrupted, lock, DeviceGuard(self._device):
            workspace._require_open()
            if self._token not in workspace._warmed_up:
                raise not_capturable("A plan's first run with this workspace")
            given: dict[Operand, Accepted] = {}
            for array, operand in zip(arrays, self.operation.operands, strict=True):
                if array is None:
                    raise not_capturable(f"Allocating {operand.name}")
                given[operand] = self._accept(array, operand, partial(accept_for_graph, stream=stream))
                if not TensorSpec.of(given[operand]).fits(operand.spec.layout):
                    raise not_capturable(f"Converting the layout of {operand.name}")
            guards.require_apart(self.operation, given, workspace)
            workspace._lend_to_graph(stream)
            self._context.use(stream)
            self._launch([_for_launch(array, operand, stream) for operand, array in given.items()], stream, workspace)
        for at in self._written:
            note_write(arrays[at])
        return arrays

    def _accept(self, array: object, operand: Operand, take: Callable[..., Accepted]) -> Accepted:
        name = guards.name_in_call(self.operation, operand)
        accepted = take(array, name, write=operand.access is not Access.READ)
        spec = TensorSpec.of(array if is_torch(array) else accepted, name)
        guards.require_fit(self.operation, operand, spec, any_strides=self._converts)
        return accepted

    def explain(self, conversions: Sequence[str] | None = None) -> Explanation:
        self.handle._require_open()
        device = f"{self.handle.name}, {self.handle.arch}"
        return explanation(self.operation, device, self.launcher.info(), conversions)


def expand_out(out: object, count: int) -> Arrays:
    """Expands `out` to one entry per result. An earlier TrainingResult is accepted, less its running statistics."""
    if type(out) is tuple and len(out) == count:
        return out
    if not isinstance(out, tuple):
        return (out, *[None] * (count - 1))
    if len(out) < count or type(out) is tuple:
        raise ArgumentError(f"out must be one array, or a tuple of {count}, but has {len(out)} entries.")
    return out[:count]


def _for_launch(given: Accepted | None, operand: Operand, stream: Stream) -> DeviceArray:
    if given is not None and operand.access is not Access.WRITE:
        return packed_on_device(given, operand.spec, stream)
    if isinstance(given, DeviceArray) and given.spec.fits(operand.spec.layout):
        return given
    return new_array(operand.spec, stream)
