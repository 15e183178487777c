"""The reference convolutions: on the device if any operand is there, and otherwise in NumPy."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.geometry import Padding, PerAxis
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import FLOATS, DType, TensorSpec, as_dtype
from pymiopen._gpu.device.array import DeviceArray, empty_on_host, packed_as, view_of
from pymiopen._gpu.device.exchange import accept, choose_stream, describe, device_of, on_host, packed_on_device
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, HostArray, StreamLike
from pymiopen._gpu.runtime.typing import Result
from pymiopen.errors import ArgumentError, DTypeError, ShapeError
from pymiopen.reference import cpu, gpu
from pymiopen.reference.operations import Combination, OutputOp, as_output_ops

ELEMENT_TYPES = (*FLOATS, "float64", "int8", "int32")


class ReferenceOptions(TypedDict, total=False):
    """Geometry as for `mi.Convolution`; `then`, the output operations in order; and the `dtype` to round to."""

    stride: PerAxis
    padding: Padding
    dilation: PerAxis
    groups: int
    transposed: bool
    output_padding: PerAxis
    then: Sequence[OutputOp]
    dtype: "DType | None"
    stream: StreamLike | None


def conv(x: Array | Combination, w: Array | Combination, **options: Unpack[ReferenceOptions]) -> Result:
    """The forward convolution, summed in float64 and rounded once.

    Args:
        x: the input, (N, C, ...) with 1 to 3 spatial axes.
        w: the filters, (K, C / groups, ...).
        options: the keywords that follow.
        stride: the step between outputs: one number, or one for each spatial axis.
        padding: the zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
        dilation: the step between the filter's taps: one number, or one for each spatial axis.
        groups: the number of groups that the channels are split into.
        transposed: whether it is a transposed convolution, whose w is (C, K / groups, ...).
        output_padding: what a transposed convolution adds to the end of each spatial axis of y.
        then: output operations, applied in order before rounding, such as [bias(b), relu()].
        dtype: the element type to round to; by default the first operand's, or int32 for int8.
        stream: the stream to work on; by default the one that the arrays are on.

    Either operand may come from `scale` or `scale_add`. The result is a DeviceArray if any array is on the device, and
    otherwise a NumPy array.
    """
    return _convolve("forward", x, w, None, options)


def conv_transpose(x: Array | Combination, w: Array | Combination, **options: Unpack[ReferenceOptions]) -> Result:
    """The transposed convolution, summed in float64 and rounded once.

    Args:
        x: the input, (N, C, ...) with 1 to 3 spatial axes.
        w: the filters, (C, K / groups, ...).
        options: the keywords that follow.
        stride: the step between outputs: one number, or one for each spatial axis.
        padding: the zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
        dilation: the step between the filter's taps: one number, or one for each spatial axis.
        groups: the number of groups that the channels are split into.
        output_padding: what a transposed convolution adds to the end of each spatial axis of y.
        then: output operations, applied in order before rounding, such as [bias(b), relu()].
        dtype: the element type to round to; by default the first operand's, or int32 for int8.
        stream: the stream to work on; by default the one that the arrays are on.

    Either operand may come from `scale` or `scale_add`. The result is a DeviceArray if any array is on the device, and
    otherwise a NumPy array.
    """
    return _convolve("forward", x, w, None, {**options, "transposed": True})


def conv_backward_data(
    dy: Array | Combination, w: Array | Combination, *, x_shape: Sequence[int], **options: Unpack[ReferenceOptions]
) -> Result:
    """The gradient of x, summed in float64 and rounded once.

    Args:
        dy: the gradient of the output, (N, K, ...).
        w: the filters, (K, C / groups, ...).
        x_shape: the shape of x, and so of the result.
        options: the keywords that follow.
        stride: the step between outputs: one number, or one for each spatial axis.
        padding: the zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
        dilation: the step between the filter's taps: one number, or one for each spatial axis.
        groups: the number of groups that the channels are split into.
        transposed: whether it is a transposed convolution, whose w is (C, K / groups, ...).
        output_padding: what a transposed convolution adds to the end of each spatial axis of y.
        then: output operations, applied in order before rounding, such as [bias(b), relu()].
        dtype: the element type to round to; by default the first operand's, or int32 for int8.
        stream: the stream to work on; by default the one that the arrays are on.

    Either operand may come from `scale` or `scale_add`. The result is a DeviceArray if any array is on the device, and
    otherwise a NumPy array.
    """
    return _convolve("backward_data", dy, w, x_shape, options)


def conv_backward_weights(
    dy: Array | Combination, x: Array | Combination, *, w_shape: Sequence[int], **options: Unpack[ReferenceOptions]
) -> Result:
    """The gradient of w, summed in float64 and rounded once.

    Args:
        dy: the gradient of the output, (N, K, ...).
        x: the input, (N, C, ...) with 1 to 3 spatial axes.
        w_shape: the shape of w, and so of the result.
        options: the keywords that follow.
        stride: the step between outputs: one number, or one for each spatial axis.
        padding: the zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
        dilation: the step between the filter's taps: one number, or one for each spatial axis.
        groups: the number of groups that the channels are split into.
        transposed: whether it is a transposed convolution, whose w is (C, K / groups, ...).
        output_padding: what a transposed convolution adds to the end of each spatial axis of y.
        then: output operations, applied in order before rounding, such as [bias(b), relu()].
        dtype: the element type to round to; by default the first operand's, or int32 for int8.
        stream: the stream to work on; by default the one that the arrays are on.

    Either operand may come from `scale` or `scale_add`. The result is a DeviceArray if any array is on the device, and
    otherwise a NumPy array.
    """
    return _convolve("backward_weights", dy, x, w_shape, options)


def run(
    problem: Problem,
    *operands: Array,
    then: Sequence[OutputOp] = (),
    dtype: "DType | None" = None,
    stream: StreamLike | None = None,
) -> Result:
    """A problem's direction with its geometry, summed in float64 and rounded once.

    Args:
        problem: the convolution.
        operands: the two arrays of `problem.inputs`: x and w, dy and w, or dy and x. Any layout will do.
        then: output operations, applied in order before rounding, such as [bias(b), relu()].
        dtype: the element type to round to; by default that of `problem.output`.
        stream: the stream to work on; by default the one that the arrays are on.

    The result is a DeviceArray if any array is on the device, and otherwise a NumPy array.
    """
    if not isinstance(problem, Problem):
        raise ArgumentError(f"problem must be an mi.Problem, not {problem!r:.60}.")
    require_inputs(problem, operands)
    data = problem.to_dict()
    options: Any = {name: data[name] for name in ReferenceOptions.__annotations__ if name in data}
    options |= {"then": then, "dtype": problem.output.dtype if dtype is None else dtype, "stream": stream}
    return _convolve(problem.direction, operands[0], operands[1], problem.output.shape, options)


def require_inputs(problem: Problem, operands: Sequence[Array]) -> None:
    names = DIRECTIONS[problem.direction].labels
    if len(operands) != 2:
        raise ArgumentError(f"{problem} takes two arrays, {' and '.join(names)}, and was given {len(operands)}.")
    for name, operand, wanted in zip(names, operands, problem.inputs, strict=True):
        given = describe(operand, name)
        if given.shape != wanted.shape:
            raise ShapeError(f"{name} has shape {given.shape}, but {problem} takes {wanted.shape}.")
        if given.dtype != wanted.dtype:
            raise DTypeError(f"{name} is {given.dtype}, but {problem} takes {wanted.dtype}.")


def checked_spec(array: ArrayOrSpec, name: str) -> TensorSpec:
    spec = describe(array, name)
    if spec.dtype.name not in ELEMENT_TYPES:
        raise DTypeError(f"{name} is {spec.dtype}, and the reference takes {', '.join(ELEMENT_TYPES)}.")
    return spec


def on_device(array: Array, name: str, stream: Stream) -> DeviceArray:
    """Returns a device array as it is, with any strides, or uploads a host array."""
    operand = accept(array, name, stream)
    return (
        operand
        if isinstance(operand, DeviceArray)
        else packed_on_device(operand, TensorSpec.of(operand).like(), stream)
    )


def _convolve(
    direction: str,
    first: Array | Combination,
    second: Array | Combination,
    shape: Sequence[int] | None,
    options: ReferenceOptions,
) -> Result:
    for unknown in options.keys() - ReferenceOptions.__annotations__:
        raise ArgumentError(f"The reference takes {', '.join(ReferenceOptions.__annotations__)}, not {unknown}.")
    geometry: dict[str, Any] = {
        name: value for name, value in options.items() if name not in ("then", "dtype", "stream")
    }
    table, ops = DIRECTIONS[direction], as_output_ops(options.get("then"))
    inputs = {name: Combination.of(operand) for name, operand in zip(table.labels, (first, second), strict=True)}
    specs = [_shared_spec(combination, name) for name, combination in inputs.items()]
    shapes = {role: spec.shape for role, spec in zip(table.reads, specs, strict=True)}
    x, w = (TensorSpec(shapes.get(role, shape)) for role in "xw")  # type: ignore[arg-type]
    problem = Problem(x, w, direction=direction, **geometry)
    if shapes.get("y", problem.y.shape) != problem.y.shape:
        raise ShapeError(f"dy has shape {shapes['y']}, but x {x.shape} and w {w.shape} give {problem.y.shape}.")
    default = "int32" if specs[0].dtype == "int8" else specs[0].dtype
    dtype = as_dtype(default if options.get("dtype") is None else options["dtype"])
    result = checked_spec(specs[0].like(problem.output.shape, dtype), "dtype")
    views = [[_broadcast_shape(checked_spec(tensor, op.name), result, op.name) for tensor in op.tensors] for op in ops]

    arrays = [tensor for array in inputs.values() for _, tensor in array.terms]
    arrays += [tensor for op in ops for tensor in op.tensors]
    if all(device_of(array) is None for array in arrays):
        return _convolve_on_host(problem, inputs, ops, views, result)
    stream = choose_stream(arrays, options.get("stream"))
    with stream.active():
        return _convolve_on_device(problem, inputs, ops, views, result, stream)


def _shared_spec(combination: Combination, name: str) -> TensorSpec:
    first, *rest = (checked_spec(tensor, name) for _, tensor in combination.terms)
    for other in rest:
        if other.shape != first.shape:
            raise ShapeError(f"The tensors added to make {name} have shapes {first.shape} and {other.shape}.")
    return first


def _broadcast_shape(given: TensorSpec, result: TensorSpec, name: str) -> tuple[int, ...]:
    if given.ndim in (1, 2) and given.size == result.shape[1]:
        return (1, given.size, *[1] * (result.ndim - 2))
    if given.ndim == result.ndim and all(n in (1, full) for n, full in zip(given.shape, result.shape, strict=True)):
        return given.shape
    raise ShapeError(
        f"{name} has a tensor of shape {given.shape}. For an output of shape {result.shape} it needs that shape, "
        f"({result.shape[1]},) or (groups, {result.shape[1]} / groups)."
    )


_Views = list[list[tuple[int, ...]]]


def _convolve_on_host(
    problem: Problem, inputs: dict[str, Combination], ops: list[OutputOp], views: _Views, spec: TensorSpec
) -> HostArray:
    def wide(array: Array, name: str) -> HostArray:
        return on_host(array, name).astype(np.float64)

    with np.errstate(all="ignore"):
        first, second = (
            np.asarray(sum(k * wide(tensor, name) for k, tensor in array.terms)) for name, array in inputs.items()
        )
        values = cpu.convolve(problem, first, second)
        for op, shapes in zip(ops, views, strict=True):
            tensors = (wide(tensor, op.name).reshape(shape) for tensor, shape in zip(op.tensors, shapes, strict=True))
            values = op.numpy_function(values, *tensors, *op.constants)
        result = empty_on_host(spec)
        result[...] = cpu.rounded(values, spec.dtype)
    return result


def _convolve_on_device(
    problem: Problem,
    inputs: dict[str, Combination],
    ops: list[OutputOp],
    views: _Views,
    spec: TensorSpec,
    stream: Stream,
) -> DeviceArray:
    operands = []
    for name, combination in inputs.items():
        weights = [weight for weight, _ in combination.terms]
        tensors = [on_device(array, name, stream) for _, array in combination.terms]
        if weights != [1]:
            body = "".join(f"v += c[{n}] * at({n});" for n in range(len(tensors)))
            tensors = [gpu.evaluate(body, tensors, weights, tensors[0].spec.like(dtype="float64"), stream)]
        operands.append(tensors[0])
    sums = gpu.convolve(problem, operands[0], operands[1], spec.like(dtype="float64") if ops else spec, stream)
    if not ops:
        return sums
    body, tensors, constants = "v = at(0);", [sums], list[float]()
    for op, shapes in zip(ops, views, strict=True):
        words = [f"at({len(tensors) + n})" for n in range(len(shapes))]
        words += [f"c[{len(constants) + n}]" for n in range(len(op.constants))]
        body += f" v = {op.formula.format(*words)};"
        constants += op.constants
        for tensor, shape in zip(op.tensors, shapes, strict=True):
            array = on_device(tensor, op.name, stream)
            if array.shape != shape:
                array = view_of(packed_as(array, array.spec.like(), stream), TensorSpec(shape, array.dtype))
            tensors.append(array)
    return gpu.evaluate(body, tensors, constants, spec, stream)
