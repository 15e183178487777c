"""The guards and stream bookkeeping between a user's arrays and a launch, shared by everything that runs."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from pymiopen.device.array import DeviceArray, array_key
from pymiopen.device.exchange import Operand, accept, choose_stream, hand_back, placed
from pymiopen.device.runtime import api, device_count
from pymiopen.device.streams import Stream, collect, retired
from pymiopen.device.workspace import Workspace
from pymiopen.errors import ArgumentError, LayoutError
from pymiopen.native.library import lock, process
from pymiopen.ops.handle import Context, Handle
from pymiopen.spec.advice import require_like
from pymiopen.spec.tensor import TensorSpec, is_torch


class Runner(Protocol):
    context: Context

    def launch(self, arrays: Sequence[DeviceArray], out: DeviceArray, stream: Stream, workspace: Workspace) -> None:
        """Queues the work. The arrays are as planned and ready on `stream`, to which `context` is set."""


class Operation:
    """Runs a Runner on any arrays that match its specs. With `converts`, their strides need not match.

    `extras` are further results. They are allocated here, follow the operands in `launch`, and are returned in a list
    after the main one.
    """

    def __init__(
        self,
        handle: Handle,
        runner: Runner,
        operands: dict[str, TensorSpec],
        result: TensorSpec,
        *,
        converts: bool = False,
        extras: Sequence[TensorSpec] = (),
    ) -> None:
        self.handle, self.runner, self.operands, self.result = handle, runner, operands, result
        self._converts, self._extras = converts, extras
        self._context, self._launch, self._device = runner.context, runner.launch, handle.device
        self._current_device = api().hipGetDevice if device_count() > 1 else None
        # A vector may also be given as (1, K, 1, 1).
        shapes = (
            [spec] + [spec.like((1, spec.size, *[1] * (result.ndim - 2)))] * (spec.ndim == 1)
            for spec in operands.values()
        )
        self._keys = [frozenset(array_key(spec, self._device) for spec in forms) for forms in shapes]
        self._out_key = array_key(result, self._device)
        self._usual_stream = self._if_usual(handle.stream)

    def _if_usual(self, stream: Any) -> Stream | None:
        usual = type(stream) is Stream and stream.device == self._device and not (stream.borrowed or self._extras)
        return stream if usual else None

    def run(self, arrays: Sequence[Any], out: Any, stream: Any, workspace: Workspace) -> Any:
        """`arrays` has one entry for each operand.

        This is the short way, for our own arrays, exactly as planned. Whatever is in doubt goes the long way.
        """
        chosen = self._usual_stream if stream is None else self._if_usual(stream)
        with lock:
            if (
                chosen is not None
                and not (self.handle._closed or process.forked or workspace._unusual)
                and (out is None or (type(out) is DeviceArray and out._key == self._out_key))
                and (self._current_device is None or self._current_device()[1] == self._device)
            ):
                start, end = (0, 0) if out is None else (out._start, out._end)
                keys, index = self._keys, 0
                for array in arrays:
                    if type(array) is not DeviceArray or array._key not in keys[index]:
                        break
                    if start < array._end and array._start < end:
                        break
                    if chosen not in array._memory.streams:
                        array._memory.read(chosen)
                    index += 1  # noqa: SIM113 (enumerate is slower)
                else:
                    if out is None:
                        out = DeviceArray._empty(self.result, chosen)
                    elif out._memory.sole is not chosen:
                        out._memory.write(chosen)
                    if self._context.stream is not chosen:
                        self._context.use(chosen)
                    self._launch(arrays, out, chosen, workspace)
                    if retired:
                        collect()
                    return out
        return self._the_long_way(arrays, out, stream, workspace)

    def _the_long_way(self, arrays: Sequence[Any], out: Any, stream: Any, workspace: Workspace) -> Any:
        self.handle._require_open()
        chosen = choose_stream([*arrays, out], stream, self.handle._stream)
        collect()
        with chosen.active():
            workspace._require_open()
            given = {
                name: self._accept(array, name, spec, chosen)
                for array, (name, spec) in zip(arrays, self.operands.items(), strict=True)
            }
            target = None if out is None else self._accept(out, "out", self.result, chosen)
            _require_apart(given, target, workspace)
            ready = [placed(operand, self.operands[name], chosen) for name, operand in given.items()]
            if isinstance(target, DeviceArray) and target.spec.fits(self.result.layout):
                result = target
            else:
                result = DeviceArray._empty(self.result, chosen)
            extras = [DeviceArray._empty(spec, chosen) for spec in self._extras]
            self._context.use(chosen)
            self._launch(ready + extras, result, chosen, workspace)
            if isinstance(target, DeviceArray) and result is not target:
                target._copy_from(result, chosen)

        on_host = not any(isinstance(operand, DeviceArray) for operand in given.values())
        if isinstance(target, np.ndarray):
            target[...] = result.numpy()
        if out is None:
            out = result.numpy() if on_host else result
        else:
            hand_back(out, chosen)
        return [out, *(extra.numpy() if on_host else extra for extra in extras)] if extras else out

    def _accept(self, array: Any, name: str, wanted: TensorSpec, stream: Stream) -> Operand:
        operand = accept(array, name, stream, write=name == "out")
        spec = TensorSpec.of(array if is_torch(array) else operand, name)
        if spec.signature != wanted.signature:
            require_like(name, spec, wanted, self.result.ndim, any_strides=self._converts)
            if name == "out" and _overlaps_itself(spec):
                raise LayoutError(f"out has strides {spec.strides}, with which its elements share memory.")
        return operand


def _overlaps_itself(spec: TensorSpec) -> bool:
    reach = 0
    for step, length in sorted((abs(step), length) for step, length in zip(spec.strides, spec.shape, strict=True)):
        if length > 1 and step <= reach and spec.size:
            return True
        reach += step * (length - 1)
    return False


def _require_apart(given: dict[str, Operand], target: Operand | None, workspace: Workspace) -> None:
    """MIOpen's kernels read their inputs while they write, and do not check."""
    spans = {
        name: (each._start, each._end)
        for name, each in {**given, "out": target}.items()
        if isinstance(each, DeviceArray)
    }
    spans["the workspace"] = (workspace.ptr, workspace.ptr + workspace.size)
    for written in spans.keys() & {"out", "the workspace"}:
        for name, (start, end) in spans.items():
            if name != written and max(start, spans[written][0]) < min(end, spans[written][1]):
                raise ArgumentError(
                    f"{written} overlaps {name} in memory, which gives wrong results. Use a separate array."
                )
