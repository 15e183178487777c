"""Launches the reference's kernels. Callers make `stream` active, and have every array ready on it."""

from collections.abc import Sequence

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec, axis_order, packed_strides
from pymiopen._gpu.device.array import DeviceArray, memset, new_array
from pymiopen._gpu.device.kernels import launch
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.kernels.calls import KernelCall, blocks_for
from pymiopen.reference.contraction import contraction, source_of


def convolve(
    problem: Problem, first: DeviceArray, second: DeviceArray, spec: TensorSpec, stream: Stream
) -> DeviceArray:
    result = new_array(spec, stream)
    if not problem.x.size:
        memset(result, 0, stream)
        return result
    plan = contraction(problem, first.spec, second.spec, spec)
    a, b = (second, first) if plan.swapped else (first, second)
    parts = new_array(TensorSpec((plan.splits, spec.size), "float64"), stream) if plan.splits > 1 else result
    nan_seen = new_array(TensorSpec((1,), "int32"), stream)
    memset(nan_seen, 0, stream)
    if plan.gaps:
        memset(parts, 0, stream)
    for call in plan.calls:
        launch(call, stream, a=a.ptr, b=b.ptr, out=parts.ptr, nan_seen=nan_seen.ptr)
    if parts is not result:
        launch(plan.add_splits, stream, parts=parts.ptr, out=result.ptr)
    return result


def evaluate(
    body: str, tensors: Sequence[DeviceArray], constants: Sequence[float], spec: TensorSpec, stream: Stream
) -> DeviceArray:
    """Returns a new array computed by the C statements `body` (see elementwise.hip). Axes of length 1 are broadcast."""
    result = new_array(spec, stream)
    over_elements(tensors, constants, spec, result, blocks_for(spec.size), stream, BODY=body, OUT=f"{spec.dtype}_")
    return result


def over_elements(
    tensors: Sequence[DeviceArray],
    constants: Sequence[float],
    spec: TensorSpec,
    out: DeviceArray,
    blocks: int,
    stream: Stream,
    **defines: str,
) -> None:
    def by_axis(numbers: Sequence[int], filler: int) -> list[int]:
        return [filler] * (5 - spec.ndim) + [numbers[axis] for axis in axis_order(spec.ndim, spec.layout)]

    def steps(tensor: DeviceArray) -> list[int]:
        return by_axis(
            [step if length > 1 else 0 for length, step in zip(tensor.shape, tensor.strides, strict=True)], 0
        )

    layout = {  # with a spare entry in each list, as C has no empty arrays
        "length": by_axis(spec.shape, 1),
        "index_step": by_axis(packed_strides(spec.shape, None), 0),
        "step": [*map(steps, tensors), [0] * 5],
        "c": [*constants, 0],
    }
    named = {f"t{number}": tensor for number, tensor in enumerate(tensors)}
    source = source_of(
        "elementwise.hip", TENSORS=len(tensors), STEPS=len(tensors) + 1, CONSTANTS=len(constants) + 1, **defines
    )
    source = source.replace(
        "PARAMETERS ", "".join(f"const {tensor.dtype}_ *{name}, " for name, tensor in named.items())
    )
    call = KernelCall(source, "evaluate", blocks, {"size": spec.size, "layout": layout})
    launch(call, stream, out=out.ptr, **{name: tensor.ptr for name, tensor in named.items()})
