"""Infers the shape of each tensor of an ONNX graph whose inputs have fixed shapes.

ONNX's own inference stops at most arithmetic on shapes, so small constants are evaluated along the way.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pymiopen._core.extras import optional

Shapes = dict[str, tuple[int, ...]]

_LARGEST = 64  # the most elements of a constant that is evaluated, as it may decide a shape
_ARITHMETIC = (
    *("Add", "Sub", "Mul", "Div", "Mod", "Neg", "Floor", "Ceil", "Min", "Max", "Sqrt", "Equal", "Not", "Where"),
    *("Cast", "Concat", "Gather", "Slice", "Squeeze", "Unsqueeze", "Reshape", "Transpose", "Identity", "Expand"),
    *("Constant", "ConstantOfShape", "ReduceProd", "Shape"),
)


def parts_of(message: Any, kind: type | tuple[type, ...]) -> Iterator[Any]:
    """Yields every protobuf message of this class within `message`, including those in subgraphs and functions."""
    for field in message.DESCRIPTOR.fields:
        if field.message_type is not None:
            value = getattr(message, field.name)
            is_single = hasattr(value, "DESCRIPTOR")
            for part in [value] * message.HasField(field.name) if is_single else value:
                if isinstance(part, kind):
                    yield part
                yield from parts_of(part, kind)


def shapes_in(model: Any) -> tuple[Shapes, dict[str, int]]:
    """Returns the tensors' shapes, as far as the input shapes decide them, and their types as TensorProto.DataType."""
    onnx, evaluator = optional("onnx", "onnx"), optional("onnx.reference", "onnx").ReferenceEvaluator
    graph, versions = model.graph, {each.domain: each.version for each in model.opset_import}
    types = {each.name: each.type for each in graph.input}
    types |= {each.name: onnx.helper.make_tensor_type_proto(each.data_type, each.dims) for each in graph.initializer}
    values = {
        each.name: each
        for each in graph.initializer
        if math.prod(each.dims) <= _LARGEST and not onnx.external_data_helper.uses_external_data(each)
    }
    for node in graph.node:
        inputs = [name for name in node.input if name]
        # An operator that is unknown, or that does not fit its inputs, leaves the shapes after it unknown.
        with contextlib.suppress(Exception):
            schema = onnx.defs.get_schema(node.op_type, versions[node.domain], node.domain)
            known = {name: values[name] for name in inputs if name in values}
            given = {name: types[name] for name in inputs}
            types |= onnx.shape_inference.infer_node_outputs(
                schema, node, given, known, opset_imports=model.opset_import
            )
            shape = _fixed(types[node.output[0]])
            if node.op_type not in _ARITHMETIC or shape is None or math.prod(shape) > _LARGEST:
                continue
            if node.op_type == "Shape":  # only the input's shape matters, so a broadcast scalar stands in
                arrays = {inputs[0]: np.broadcast_to(np.int8(0), [*_fixed(types[inputs[0]])])}  # type: ignore[misc]
            else:
                arrays = {name: onnx.numpy_helper.to_array(values[name]) for name in inputs}
            (result,) = evaluator(node, opsets=versions).run(None, arrays)
            values[node.output[0]] = onnx.numpy_helper.from_array(np.asarray(result), node.output[0])
    shapes = {name: shape for name, kind in types.items() if (shape := _fixed(kind)) is not None}
    return shapes, {name: kind.tensor_type.elem_type for name, kind in types.items() if kind.tensor_type.elem_type}


def _fixed(kind: Any) -> tuple[int, ...] | None:
    axes = kind.tensor_type.shape.dim
    is_known = kind.tensor_type.HasField("shape") and all(axis.HasField("dim_value") for axis in axes)
    return tuple(axis.dim_value for axis in axes) if is_known else None
