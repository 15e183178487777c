"""Reads a trace from PyTorch's profiler, made on any GPU or on the CPU, as a Workload."""

import io
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec

from pymiopen._core.descriptors.lowering import NEEDS_VARIABLE, SUGGEST_NHWC, AtenConvCall
from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.workloads import kernel_names
from pymiopen._explorer.workloads.norms import BATCH_NORM, INSTANCE_NORM, Norm, goes_to_miopen, leave_out_norms
from pymiopen._explorer.workloads.profiler_traces import (
    BATCH,
    FORWARD,
    INSTANCE,
    MIOPEN_BATCH,
    ProfilerTrace,
    read_trace,
)
from pymiopen._explorer.workloads.workload import Profile, Ran, Workload, reasons_left_out
from pymiopen._virtual.targets import TARGETS, find_target
from pymiopen.errors import ArgumentError, Error, ParseError

MEASURED = "measured in the trace"
_TYPES = {"float": "float32", "c10::Half": "float16", "c10::BFloat16": "bfloat16", "double": "float64"}
_NO_SHAPES = "Record them with torch.profiler.profile(record_shapes=True), in PyTorch 2.1 or later."
_SEARCHED = (
    "The trace has MIOpen's search for {} of the layers, which is left out of their times. Profile after a warm-up."
)

_UNREADABLE = (ValueError, LookupError, TypeError, RecursionError, msgspec.MsgspecError)

Kernels = list[tuple[str, float]]
_Numbers = tuple[Annotated[int, msgspec.Meta(ge=0, lt=2**63 - 1)], ...]


class _TimedCall(NamedTuple):
    solvers: tuple[str, ...]
    time_ms: float  # of one call
    calls: int


def read_profile(file: io.BufferedReader, name: str) -> Workload:
    trace = read_trace(file, name)
    found, gpu = Workload([name]), str(trace.device.get("name", "")) if trace.gpu_time else ""
    on_amd = "AMD" in gpu or "Radeon" in gpu
    runs: defaultdict[Problem, list[_TimedCall]] = defaultdict(list)
    by_solver = defaultdict[str, float](float)
    for operation in trace.operations:
        kernels = [kernel for kernel in operation.kernels if not kernel_names.is_pytorch_helper(kernel[0])]
        if operation.arguments is None:
            _count_by_solver(kernels, by_solver)
            found.leave_out(operation.name, f"its shapes were not recorded. {_NO_SHAPES}", missing=True)
            continue
        call, has_last, directions = _read_call(operation.name, operation.arguments, name)
        last = has_last and _stays_channels_last(kernels, on_amd)
        if last and not on_amd and NEEDS_VARIABLE not in found.notes:
            found.notes.append(NEEDS_VARIABLE)
        for direction, own in _by_direction(kernels, directions):
            lowered = _lowered(call, direction, last)
            plain = direction if isinstance(lowered, str) else next(iter(lowered)).plain.direction
            names, time_ms = [kernel for kernel, _ in own], sum(time for _, time in own) / 1000
            solvers = tuple(kernel_names.solvers_of(names, plain, is_2d=len(call.x) < 5, grouped=call.groups > 1))
            if own:
                by_solver[_label(solvers)] += time_ms
            if isinstance(lowered, str):
                found.leave_out(call.describe(direction), lowered, missing=not call.why_not_miopen())
                continue
            found.calls.update(lowered)
            for problem, calls in lowered.items() if own else ():
                runs[problem].append(_TimedCall(solvers, time_ms * problem.x.shape[0] / call.x[0], calls))
    _record_solvers(found, runs, on_amd)
    leave_out_norms(found, _norms(trace, on_amd, name))
    ranked = dict(sorted(by_solver.items(), key=lambda entry: -entry[1]))
    found.profile = Profile(gpu, _target(trace) if on_amd else None, trace.gpu_time / 1000, ranked)
    if any(map(kernel_names.is_solver_kernel, trace.time_by_kernel)):
        unattributed = sum(
            time for kernel, time in trace.time_by_kernel.items() if kernel_names.is_solver_kernel(kernel)
        )
        why = f"they take {unattributed / 1000:.3g} ms, and were launched by a graph, or by an unknown operator"
        found.leave_out("kernels of convolutions", why, calls=0, missing=True)
    return found


def nothing_in_the_trace(found: Workload) -> ParseError:
    causes = reasons_left_out(found) or " Profile with ProfilerActivity.CPU too."
    times = found.profile.time_by_solver if found.profile else {}
    rows = "".join(f"\n  {time:10.3f} ms  {solver}" for solver, time in times.items())
    table = f"\nGPU time by solver:{rows}" if rows else ""
    return ParseError(f"{found.sources[0]:.200} has no convolution to sweep.{causes}{table}")


@lru_cache(4096)
def _read_call(operator: str, arguments: tuple[str, ...], name: str) -> tuple[AtenConvCall, bool, tuple[str, ...]]:
    """Returns an operator's convolution, whether its x or w is channels-last, and the directions that it runs."""
    try:
        shapes, strides, types, texts = _decoded(arguments)
        x = 0 if operator == FORWARD else 1
        stride, padding, dilation, transposed, output_padding, groups = msgspec.json.decode(
            f"[{','.join(texts[x + 3 : x + 9]).lower()}]", type=tuple[_Numbers, _Numbers, _Numbers, bool, _Numbers, int]
        )
        spatial = len(shapes[x]) - 2
        stride, padding, dilation, output_padding = (
            numbers * spatial if len(numbers) == 1 else numbers
            for numbers in (stride, padding, dilation, output_padding)
        )
        if not len(stride) == len(padding) == len(dilation) == spatial > 0:
            raise ValueError("its settings do not fit its input's axes")
        tensors = shapes[x], shapes[x + 1], _TYPES.get(types[x], types[x])
        call = AtenConvCall(*tensors, stride, padding, dilation, transposed, output_padding, groups)
        last = any(_is_channels_last(shapes[at], strides[at]) for at in (x, x + 1)) if strides else False
        if not x:
            return call, last, ("forward",)
        due = zip(("backward_data", "backward_weights"), json.loads(texts[10].lower()), strict=False)
        return call, last, tuple(direction for direction, is_due in due if is_due)
    except _UNREADABLE as error:
        raise _unreadable(name, operator, error) from None


def _decoded(arguments: tuple[str, ...]) -> tuple[list[_Numbers], list[_Numbers] | None, list[str], list[str]]:
    """Returns the shapes, strides, types and values of a call's arguments, each checked for its type."""
    return msgspec.json.decode(
        f"[{','.join(arguments)}]", type=tuple[list[_Numbers], list[_Numbers] | None, list[str], list[str]]
    )


def _unreadable(name: str, operator: str, error: Exception) -> ParseError:
    return ParseError(f"{name:.200} has a call of {operator} that cannot be read ({error!r:.100}).")


def _norms(trace: ProfilerTrace, on_amd: bool, name: str) -> Counter[Norm]:
    """Counts the norms that MIOpen compiles. A ROCm trace shows them; for other traces `goes_to_miopen` decides."""
    calls = defaultdict[str, Counter[tuple[int, ...]]](Counter)
    for (operator, arguments), count in trace.norms.items():
        try:
            shapes, _, types, texts = _decoded(arguments)
            dtype, weight_dtype = (_TYPES.get(each) for each in types[:2])
            fits = goes_to_miopen(len(shapes[0]), str(dtype), weight_dtype, has_bias=bool(types[2]))
            if fits and texts[5] == "True" and texts[8:9] != ["False"]:  # training, and cudnn.enabled
                calls[operator][shapes[0]] += count
        except _UNREADABLE as error:
            raise _unreadable(name, operator, error) from None
    batch_norms, norms = calls[MIOPEN_BATCH if on_amd else BATCH], Counter[Norm]()
    for shape, count in calls[INSTANCE].items():  # instance norm calls batch norm with the batch folded into channels
        as_one_image = (1, shape[0] * shape[1], *shape[2:])
        norms[INSTANCE_NORM, shape] = min(count, batch_norms[as_one_image])
        batch_norms[as_one_image] -= norms[INSTANCE_NORM, shape]
    return norms + Counter({(BATCH_NORM, shape): count for shape, count in batch_norms.items()})


@lru_cache(4096)
def _lowered(call: AtenConvCall, direction: str, last: bool) -> Counter[Problem] | str:
    try:
        return call.lowered(direction, last)
    except (Error, KeyError) as error:
        return f"it is no convolution that MIOpen takes. {error}"


def _is_channels_last(shape: _Numbers, strides: _Numbers) -> bool:
    return len(shape) > 3 and shape[1] > 1 and strides[1] == 1 and strides[-1] > 1


def _stays_channels_last(kernels: Kernels, on_amd: bool) -> bool:
    """Whether MIOpen gets channels-last tensors. On AMD, a transpose or im2col kernel means channels-first."""
    if on_amd:
        return not any(kernel_names.takes_channels_first(kernel) for kernel, _ in kernels)
    return os.environ.get(SUGGEST_NHWC) != "0"


def _by_direction(kernels: Kernels, directions: tuple[str, ...]) -> Iterator[tuple[str, Kernels]]:
    end = kernel_names.end_of_data_gradient([kernel for kernel, _ in kernels]) if len(directions) > 1 else len(kernels)
    return zip(directions, (kernels[:end], kernels[end:]), strict=False)


def _count_by_solver(kernels: Kernels, by_solver: dict[str, float]) -> None:
    """Adds to `by_solver` the time of a call with no recorded arguments. Its kernels' names give its directions."""
    shown = {kernel_names.direction_of(kernel) for kernel, _ in kernels if kernel_names.is_compute_kernel(kernel)}
    directions = tuple(each for each in ("backward_data", "backward_weights") if each in shown) or ("forward",)
    for direction, own in _by_direction(kernels, directions):
        if own:
            solvers = kernel_names.solvers_of([kernel for kernel, _ in own], direction)
            by_solver[_label(solvers)] += sum(time for _, time in own) / 1000


def _record_solvers(found: Workload, runs: dict[Problem, list[_TimedCall]], on_amd: bool) -> None:
    """Sets each problem's solvers and mean times. A call with several MIOpen solvers was a search, and is omitted."""
    searched = 0
    for problem, every in runs.items():
        steady = [run for run in every if len(run.solvers) <= 1 or not on_amd]
        searched += len(steady) < len(every)
        if steady:
            found.measured_ms[problem] = _mean(steady)
            found.ran[problem] = [
                Ran(_label(solvers), _mean([run for run in steady if run.solvers == solvers]), MEASURED)
                for solvers in dict.fromkeys(run.solvers for run in steady)
            ]
    if searched:
        found.notes.append(_SEARCHED.format(searched))


def _label(solvers: Sequence[str]) -> str:
    return " and ".join(solvers) or "unknown" if len(solvers) < 3 else "a search"


def _mean(runs: list[_TimedCall]) -> float:
    return sum(time * calls for _, time, calls in runs) / sum(calls for _, _, calls in runs)


def _target(trace: ProfilerTrace) -> str | None:
    """Returns the target of the trace's GPU, by name or else by gfx version and CUs: many are "AMD Radeon Graphics"."""
    device = trace.device
    try:
        return find_target(str(device["name"])).product
    except ArgumentError:
        version = f"gfx{device.get('computeMajor')}{device.get('computeMinor')}"
        alike = (
            target for target in TARGETS if target.arch.startswith(version) and target.units == device.get("numSms")
        )
        return next((target.product for target in alike), None)
