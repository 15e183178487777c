"""Runs a model on fake tensors, and returns its convolutions as a Workload."""

import os
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from types import FrameType, FunctionType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode

from pymiopen._core.descriptors.lowering import NEEDS_VARIABLE, SUGGEST_NHWC
from pymiopen._core.descriptors.tensor import DType
from pymiopen._core.torch_private import (
    ConvBase,
    DataDependentOutputException,
    DynamicOutputShapeException,
    FakeTensorMode,
    run_backward,
    tree_map_only,
)
from pymiopen._explorer.workloads.norms import COMPILES, count_shapes
from pymiopen._explorer.workloads.pytorch import autocasting
from pymiopen._explorer.workloads.pytorch.fake_tensors import (
    ARRAYS,
    FakeTensors,
    require_initialised,
    with_fake_weights,
)
from pymiopen._explorer.workloads.pytorch.other_layers import reaching_miopen
from pymiopen._explorer.workloads.pytorch.recording import Recorder, Recording, is_channels_last
from pymiopen._explorer.workloads.pytorch.snapshots import Snapshot, attributes_of, members_of, slots_of
from pymiopen._explorer.workloads.pytorch.traceables import Traceable
from pymiopen._explorer.workloads.workload import Workload, reasons_left_out
from pymiopen.errors import ArgumentError, TraceError

_CPU = torch.device("cpu")
_NEEDS_VALUES = (DataDependentOutputException, DynamicOutputShapeException)
_RAND_VALUES, _MOST_RUNS = (0.5, 0.0, 0.999999), 12
_NO_SEARCH = (
    "torch.backends.miopen.immediate is on, so MIOpen will not search. A layer that has no record gets MIOpen's "
    "guess of a solver, and may take longer than its estimate. Switch it off for one run, whose records then stay."
)
_DROPS_LAYERS = "The model chooses its layers at random. This report has every layer that ran in any of {} runs."


class _GpuEmulationMode(TorchFunctionMode):
    """Runs before autocast and autograd. It mirrors autocast, fakes unregistered tensors, and keeps all on the CPU."""

    def __init__(self, fakes: FakeTensors, recorder: Recorder, snapshot: Snapshot, outermost: FrameType) -> None:
        super().__init__()
        self._fakes, self._recorder, self._snapshot, self._outermost = fakes, recorder, snapshot, outermost
        self._autocast = autocasting.gpu_state()

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        arguments: Sequence[Any] = (),
        keywords: Mapping[str, Any] | None = None,
    ) -> Any:
        self._snapshot.watch_globals(sys._getframe(), self._outermost)
        if (state := autocasting.gpu_state()) != self._autocast:  # copy each change of the GPU's autocast to the CPU's
            self._autocast = state
            torch.set_autocast_enabled("cpu", state[0])
            torch.set_autocast_dtype("cpu", state[1])
        arguments, named = tree_map_only(Tensor, self._fakes.of, (arguments, keywords or {}))
        if other := reaching_miopen(function, arguments, named):
            what, cost, shape = other
            self._recorder.recording.left_out[what, cost, self._recorder.module_stack[-1]] += 1
            if cost == COMPILES:
                self._recorder.recording.norms.add((what, shape))
        if function is Tensor.cuda:
            return arguments[0]
        if function is Tensor.to:
            arguments = [_CPU if isinstance(argument, str | torch.device) else argument for argument in arguments]
        return function(*arguments, **named | ({"device": _CPU} if "device" in named else {}))


def trace(given: object, inputs: object, training: bool, autocast: DType | bool | None) -> Workload:
    """Returns a model's Workload. A model that skips convolutions at random is rerun with other random numbers."""
    traceable, dtype = Traceable.of(given, inputs), autocasting.initial_dtype(autocast)
    recording, runs = _run(traceable, training, dtype, 0), 1
    reached = len(recording.calls)
    while recording.used_randomness and _uncalled_convolutions(traceable, recording) and runs < _MOST_RUNS:
        recording |= _run(traceable, training, dtype, runs)
        runs += 1
        if runs == len(_RAND_VALUES) + 1 and len(recording.calls) == reached:
            break

    found = Workload([traceable.name], other_multiply_adds=recording.other_multiply_adds, enabled=_enable_is_in_force())
    for (problem, name), calls in recording.calls.items():
        found.add(problem, calls, name)
    for (problem, _), calls in recording.converted.items():
        found.converted[problem] += calls
    for (what, reason, name), calls in recording.left_out.items():
        found.leave_out(what, reason, name, calls, missing=(what, reason) in recording.missing)
    count_shapes(found, recording.norms)
    if not found.calls:
        reasons = reasons_left_out(found)
        raise ArgumentError(f"{traceable.name} has no convolution that reaches MIOpen for these inputs.{reasons}")
    for name in _uncalled_convolutions(traceable, recording) if recording.used_randomness else ():
        found.leave_out("convolution", f"it ran in none of {runs} runs with different random numbers", name, calls=0)
    order = {name: number for number, name in enumerate(traceable.names.values())}
    for names in (*found.names.values(), *(left.names for left in found.left_out)):
        names.sort(key=lambda name: order.get(name, 0))
    if len(recording.calls) > reached:
        found.notes.append(_DROPS_LAYERS.format(runs))
    if recording.needs_suggest_nhwc and os.environ.get(SUGGEST_NHWC) != "1":
        found.notes.append(NEEDS_VARIABLE)
    if getattr(getattr(torch.backends, "miopen", None), "immediate", False):
        found.notes.append(_NO_SEARCH)
    return found


def _uncalled_convolutions(traceable: Traceable, recording: Recording) -> list[str]:
    called = recording.ran | {name for _, _, name in recording.left_out}
    return [name for module, name in traceable.names.items() if isinstance(module, ConvBase) and name not in called]


def _run(traceable: Traceable, training: bool, dtype: torch.dtype | None, number: int) -> Recording:
    """Records one forward pass, and its backward pass if `training`. `number` seeds the model's random numbers."""
    fakes, snapshot = FakeTensors(), Snapshot()
    recorder = Recorder(traceable.names, _RAND_VALUES[number % len(_RAND_VALUES)])

    def enter(module: nn.Module, *_: object) -> None:
        if traceable.model is None and len(recorder.module_stack) == 1:  # a function has called a module
            require_initialised(module)
            snapshot.save(module)
            for name, inner in module.named_modules(prefix=type(module).__name__):
                traceable.names.setdefault(inner, name)
            recorder.keeps_channels_last |= _keeps_channels_last(list(module.parameters()))
        recorder.enter(module)

    with ExitStack() as stack:
        stack.callback(snapshot.restore)
        used_generators = _seeded(stack, number)
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.set_grad_enabled(training))
        stack.enter_context(_CPU)
        stack.enter_context(FakeTensorMode(allow_non_fake_inputs=True))
        if traceable.model is not None:
            require_initialised(traceable.model)
            snapshot.save(traceable.model)
            stack.enter_context(with_fake_weights(traceable.model, fakes, training))
        snapshot.save(traceable.inputs)
        snapshot.watch(traceable.function)
        inputs = dict(traceable.inputs) if isinstance(traceable.inputs, Mapping) else traceable.inputs
        inputs = tree_map_only(ARRAYS, fakes.of, inputs)
        weights = traceable.model.parameters() if traceable.model is not None else ()
        recorder.keeps_channels_last = _keeps_channels_last([*weights, *_tensors_in(inputs)])
        stack.enter_context(recorder)
        stack.enter_context(register_module_forward_pre_hook(enter))
        stack.enter_context(register_module_forward_hook(recorder.leave, always_call=True))
        try:
            with autocasting.as_if_on_gpu(dtype), _GpuEmulationMode(fakes, recorder, snapshot, sys._getframe()):
                outputs = traceable.call(inputs, recorder.module_stack)
                if training:
                    _backward(outputs)
        except Exception as error:
            raise _trace_error(traceable, error) from error
        recorder.recording.used_randomness |= used_generators()
    return recorder.recording


def _seeded(stack: ExitStack, seed: int) -> Callable[[], bool]:
    """Seeds Python's and NumPy's generators until `stack` ends. Returns a function that says if either was used."""

    def states() -> object:
        _, key, position, *_ = np.random.get_state()
        return random.getstate(), bytes(key), position  # type: ignore[arg-type]

    stack.callback(random.setstate, random.getstate())
    stack.callback(np.random.set_state, np.random.get_state())
    random.seed(seed)
    np.random.seed(seed)
    first = states()
    return lambda: states() != first


def _keeps_channels_last(given: list[Tensor]) -> bool:
    """Whether PYTORCH_MIOPEN_SUGGEST_NHWC is on. If unset here, channels-last tensors imply it on the GPU's machine."""
    setting = os.environ.get(SUGGEST_NHWC)
    return setting == "1" if setting in ("0", "1") else any(map(is_channels_last, given))


def _tensors_in(root: object) -> Iterator[Tensor]:
    """Yields the tensors in containers and in the attributes of objects such as distributions, but not in modules."""
    pending, seen = [root], dict[int, object]()
    while pending:
        value = pending.pop()
        if id(value) in seen or isinstance(value, nn.Module):
            continue
        seen[id(value)] = value
        if isinstance(value, Tensor):
            yield value
        attributes = vars(value) if isinstance(value, torch.distributions.Distribution) else attributes_of(value)
        slots = [] if isinstance(value, FunctionType) else [slot.get() for slot in slots_of(value)]
        pending += [*members_of(value), *attributes.values(), *slots]


def _backward(outputs: object) -> None:
    """Runs the backward pass. The GPU's autocast is left alone, so a checkpointed block is seen to change it again."""
    ends = [tensor for tensor in _tensors_in(outputs) if tensor.requires_grad]
    if not ends:
        raise ArgumentError("training=True, but none of the tensors that it returns requires grad.")
    gradients = [torch.empty_like(end) for end in ends]
    with torch.autocast("cpu", enabled=False):
        run_backward(ends, gradients)


def _trace_error(traceable: Traceable, error: Exception) -> TraceError:
    names = {id(module): f"{name} ({type(module).__name__})" for module, name in traceable.names.items() if name}
    callers = [id(frame.f_locals.get("self")) for frame, _ in traceback.walk_tb(error.__traceback__)]
    place = next((f", in {names[caller]}" for caller in reversed(callers) if caller in names), "")
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, _NEEDS_VALUES) or "numpy()" in str(error):
        cause = (
            f"it needs a tensor's values ({error}), and a trace has only shapes. Sweep a part of the model that does "
            "not, a trace from PyTorch's profiler, or a log from MIOPEN_ENABLE_LOGGING_CMD=1."
        )
    return TraceError(f"{traceable.name} cannot be traced{place}: {cause}")


def _enable_is_in_force() -> bool:
    """Whether mi.torch.enable() is in force. Its module is slow to import, and is already loaded if so."""
    enabling = sys.modules.get("pymiopen.torch._enable.enabling")
    return bool(enabling and enabling.in_force)
