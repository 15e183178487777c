"""Reads an ONNX file as a Workload. The model is run only if its shapes depend on values, and examples are given."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pymiopen._core.descriptors.lowering import AtenConvCall
from pymiopen._core.descriptors.sizes import as_int
from pymiopen._core.extras import optional
from pymiopen._explorer.workloads.onnx_runs import shapes_in_a_run
from pymiopen._explorer.workloads.onnx_shapes import Shapes, parts_of, shapes_in
from pymiopen._explorer.workloads.workload import Workload, reasons_left_out
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.errors import WorkerKilledError, WorkerUnavailableError
from pymiopen._gpu.workers.process import Worker
from pymiopen.errors import ArgumentError, Error, ParseError, WorkerError

SECONDS = 120  # for reading a model, and again for running it
_TYPES = {1: "float32", 10: "float16", 16: "bfloat16", 11: "float64"}  # by TensorProto.DataType
_CONVOLUTIONS, _MATMULS = ("Conv", "ConvTranspose"), ("MatMul", "Gemm")
_CONV_IN_NAME = re.compile("conv(?!er)", re.IGNORECASE)  # matches QLinearConv, but not Convert
_UNKNOWN = "its shapes depend on values, or on an operator that ONNX does not know"
_FROM_A_RUN = "Some lengths depend on values. They are those of one run by onnxruntime on the example inputs."
_THROUGH_MIOPEN = (
    "This is for a runtime that hands MIOpen each convolution. MIGraphX fuses many, with kernels of its own."
)


def read_onnx(path: Path, inputs: object) -> Workload:
    """Reads a model. `inputs` has a length for each dynamic axis, or a shape or an example for each input, by name.

    A worker reads the file, as a damaged model can crash or hang the native code of both onnx and onnxruntime.
    """
    if not isinstance(inputs, Mapping | None):
        raise ArgumentError('For an ONNX file, inputs is a dict such as {"batch": 8} or {"image": (8, 3, 224, 224)}.')
    given = {str(name): _input_value(name, value) for name, value in (inputs or {}).items()}
    with Worker(WorkerConfig(variables={"ORT_DISABLE_TELEMETRY": "1"})) as worker:
        try:
            found, should_run = worker.call(SECONDS, _read, path.absolute(), given)
        except WorkerError as error:
            if isinstance(error, WorkerKilledError) or not isinstance(error, WorkerUnavailableError):
                raise ParseError(f"onnx cannot read {path}, which may be damaged. {error}") from None
            found, should_run = _read(path, given)
        if should_run:
            try:
                found, _ = worker.call(SECONDS, _read, path.absolute(), given, run=True)
            except Error as error:
                for left in (left for left in found.left_out if left.reason == _UNKNOWN):
                    left.reason += f". onnxruntime could not run the model: {error}"
    if not found.calls:
        raise ParseError(f"{path} has no convolution that MIOpen can run.{reasons_left_out(found)}")
    found.sources = [str(path)]
    return found


def _input_value(name: str, value: Any) -> Any:
    """Converts a value of `inputs` to a length, a shape or a NumPy example. Only an array on the CPU is an example."""
    if hasattr(value, "detach") and value.device.type == "cpu":
        with contextlib.suppress(TypeError, RuntimeError):  # NumPy has no bfloat16, and a fake tensor has no values
            value = value.detach().numpy()
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    shape = getattr(value, "shape", value)
    if isinstance(shape, Sequence):
        return tuple(as_int(f"The shape of {name} (an example must be an array)", length, 1, 2**62) for length in shape)
    return as_int(name, value, 1, 2**62)


def _read(path: Path, given: Mapping[str, Any], *, run: bool = False) -> tuple[Workload, bool]:
    """Returns the workload, and whether running the model on the given examples could find more of its shapes."""
    try:
        model = _with_fixed_inputs(path, given)
        shapes, types = shapes_in(model)
        nodes, notes = list(model.graph.node), [_THROUGH_MIOPEN]
        examples = {name: value for name, value in given.items() if isinstance(value, np.ndarray)}
        lacking = [each.name for each in _inputs_of(model.graph) if each.name not in examples]
        if run:
            shapes |= shapes_in_a_run(model, path, examples, _unshaped_tensors(nodes, _CONVOLUTIONS + _MATMULS, shapes))
            notes.append(_FROM_A_RUN)
        why = _UNKNOWN
        if lacking:
            why += (
                f". Give example values for {', '.join(lacking)}, as arrays in inputs= or with "
                f"--input {lacking[0]}=file.npy, and onnxruntime will find the shapes"
            )
        found = _workload(nodes, shapes, types, why)
        found.notes = notes
        return found, bool(examples and not lacking and _unshaped_tensors(nodes, _CONVOLUTIONS, shapes))
    except Error:
        raise
    except Exception as error:  # protobuf checks none of ONNX's rules, so any field may be absent or of a wrong type
        raise ParseError(f"{path} is not a valid ONNX model ({error!r:.200}).") from None


def _unshaped_tensors(nodes: Sequence[Any], operators: Sequence[str], shapes: Shapes) -> list[str]:
    """Returns the names of these operators' inputs and outputs whose shapes are unknown."""
    tensors = (name for node in nodes if _is_among(node, operators) for name in _tensors_of(node))
    return [name for name in dict.fromkeys(tensors) if name not in shapes]


def _is_among(node: Any, operators: Sequence[str]) -> bool:
    return not node.domain and node.op_type in operators


def _tensors_of(node: Any) -> tuple[str, str, str]:
    return node.input[0], node.input[1], node.output[0]


def _workload(nodes: Sequence[Any], shapes: Shapes, types: Mapping[str, int], why_unknown: str) -> Workload:
    found = Workload(other_multiply_adds=0)

    def miss(operator: Any, why: str, name: str) -> None:
        what = f"{operator.domain}.{operator.op_type}".removeprefix(".")
        found.leave_out(what, why, name, missing=True)

    for node in nodes:
        name = str(node.name or next(iter(node.output), node.op_type))
        if _is_among(node, _CONVOLUTIONS):
            kind = next((types[tensor] for tensor in _tensors_of(node) if tensor in types), None)
            if kind and all(tensor in shapes for tensor in _tensors_of(node)):
                _add_convolution(node, name, shapes, _TYPES.get(kind, f"ONNX's type {kind}"), found)
            else:
                miss(node, why_unknown, name)
        elif _CONV_IN_NAME.search(str(node.op_type)):
            miss(node, "pymiopen reads only ONNX's own Conv and ConvTranspose", name)
        elif _is_among(node, _MATMULS) and found.other_multiply_adds is not None:
            products = _multiply_adds(node, shapes)
            found.other_multiply_adds = None if products is None else found.other_multiply_adds + products
        for inner in parts_of(node, type(node)):
            if _CONV_IN_NAME.search(str(inner.op_type)):
                miss(inner, f"it is within {node.op_type}, which runs it as often as values decide", name)
    return found


def _with_fixed_inputs(path: Path, inputs: Mapping[str, Any]) -> Any:
    onnx, inliner = optional("onnx", "onnx"), optional("onnx.inliner", "onnx")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise ArgumentError(f"Cannot read {path}: {error.strerror}.") from None
    except Exception as error:  # protobuf's own errors
        raise ParseError(f"{path} is not an ONNX model, or is cut short ({error}).") from None
    if not model.graph.node:
        raise ParseError(f"{path} is not an ONNX model: it has no graph.")
    _fix_axes(model.graph, inputs, path)
    for part in parts_of(model, (onnx.NodeProto, onnx.OperatorSetIdProto, onnx.FunctionProto)):
        if part.domain == "ai.onnx":
            part.domain = ""
    # The inliner skips a function that imports another version of an opset. In a valid model the function's
    # operators are the same in both versions, so the function is given the model's version.
    versions = {each.domain: each.version for each in model.opset_import}
    for imported in (each for function in model.functions for each in function.opset_import):
        if imported.domain not in versions:
            model.opset_import.append(imported)
        imported.version = versions.setdefault(imported.domain, imported.version)
    return inliner.inline_local_functions(model) if model.functions else model


def _inputs_of(graph: Any) -> list[Any]:
    """Returns the inputs that have no default. Older exporters list the weights as inputs too."""
    constants = {weights.name for weights in graph.initializer}
    return [each for each in graph.input if each.name not in constants]


def _fix_axes(graph: Any, given: Mapping[str, Any], path: Path) -> None:
    inputs = {each.name: each.type.tensor_type.shape.dim for each in _inputs_of(graph)}
    names = [*inputs, *(axis.dim_param for axes in inputs.values() for axis in axes if axis.dim_param)]
    if unknown := [name for name in given if name not in names]:
        raise ArgumentError(
            f"{path} has no input or dynamic axis {unknown[0]!r}. It has {', '.join(dict.fromkeys(names))}."
        )
    lengths = {name: value for name, value in given.items() if name not in inputs}
    for name in inputs.keys() & given.keys():
        shape = getattr(given[name], "shape", given[name])
        if not isinstance(shape, Sequence) or len(shape) != len(inputs[name]):
            raise ArgumentError(f"{name} has {len(inputs[name])} axes, so its shape cannot be {shape!r:.60}.")
        for axis, length in zip(inputs[name], shape, strict=True):
            if axis.dim_value > 0 and axis.dim_value != length:
                raise ArgumentError(f"An axis of {name} is fixed at {axis.dim_value}, and cannot be {length!r:.30}.")
            if axis.dim_param and lengths.setdefault(axis.dim_param, length) != length:
                raise ArgumentError(f"{axis.dim_param} cannot be both {lengths[axis.dim_param]} and {length!r:.30}.")
            axis.dim_value = as_int(f"The shape of {name}", length, 1, 2**62)
    unfixed = []
    for name, axes in inputs.items():
        for axis in (axis for axis in axes if axis.dim_value <= 0):
            if axis.dim_param and axis.dim_param in lengths:
                axis.dim_value = as_int(axis.dim_param, lengths[axis.dim_param], 1, 2**62)
            else:
                unfixed.append(axis.dim_param or name)
    if unfixed:
        example = f"{unfixed[0]}=1x3x224x224" if unfixed[0] in inputs else f"{unfixed[0]}=1"
        raise ArgumentError(
            f"{path} has dynamic axes: {', '.join(dict.fromkeys(unfixed))}. Give each a length, or its input a shape, "
            f"with inputs= or as in --input {example}."
        )


def _attributes(node: Any) -> dict[str, Any]:
    return {each.name: optional("onnx", "onnx").helper.get_attribute_value(each) for each in node.attribute}


def _add_convolution(node: Any, name: str, shapes: Shapes, dtype: str, found: Workload) -> None:
    x, w, y = (shapes[tensor] for tensor in _tensors_of(node))
    call = _call(node, x, w, y, dtype)
    try:
        found.add(call.problem("forward", last=False), 1, name)
    except (Error, KeyError) as error:
        found.leave_out(call.describe("forward"), f"MIOpen cannot take it. {error}", name, missing=0 not in x)


def _call(node: Any, x: tuple[int, ...], w: tuple[int, ...], y: tuple[int, ...], dtype: str) -> AtenConvCall:
    """Returns a node's convolution. MIOpen pads evenly, so runtimes pad x first or, if transposed, crop y."""
    settings, spatial, transposed = _attributes(node), len(x) - 2, node.op_type == "ConvTranspose"
    strides, dilations = (settings.get(name, [1] * spatial) for name in ("strides", "dilations"))
    pads, lengths, padding, extra = settings.get("pads", [0] * 2 * spatial), [], [], []
    for axis, (stride, dilation) in enumerate(zip(strides, dilations, strict=False)):
        length, result, extent = x[2 + axis], y[2 + axis], (w[2 + axis] - 1) * dilation + 1
        total = pads[axis] + pads[axis + spatial]
        if transposed:
            cut = (length - 1) * stride + extent - result
            pad = min(pads[axis], pads[axis + spatial]) if "pads" in settings else max(cut, 0) // 2
            extra.append(max(2 * pad - cut, 0))
        elif settings.get("auto_pad", b"").startswith(b"SAME"):
            total = max((result - 1) * stride + extent - length, 0)
            pad = total // 2
        else:
            pad = min(pads[axis], pads[axis + spatial])
        lengths.append(length if transposed else length + total - 2 * pad)
        padding.append(pad)
    return AtenConvCall(
        (*x[:2], *lengths), w, dtype, strides, padding, dilations, transposed, extra, settings.get("group", 1)
    )


def _multiply_adds(node: Any, shapes: Shapes) -> int | None:
    if node.input[0] not in shapes or node.output[0] not in shapes:
        return None
    return math.prod(shapes[node.output[0]]) * shapes[node.input[0]][0 if _attributes(node).get("transA") else -1]
