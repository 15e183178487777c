"""Finds an ONNX graph's shapes by running it in onnxruntime. A damaged model can crash that, so use a worker."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pymiopen._core.extras import optional
from pymiopen._explorer.workloads.onnx_shapes import Shapes, parts_of
from pymiopen.errors import ArgumentError


def shapes_in_a_run(model: Any, path: Path, examples: Mapping[str, Any], wanted: Sequence[str]) -> Shapes:
    """Returns the shapes of the wanted tensors, by running the model on the CPU up to the last. Modifies `model`."""
    onnx, runtime, graph = optional("onnx", "onnx"), optional("onnxruntime", "onnx"), model.graph
    outputs = {name: f"pymiopen/shape/{number}" for number, name in enumerate(wanted)}
    last = max((at for at, node in enumerate(graph.node) if outputs.keys() & set(node.output)), default=-1)
    del graph.node[last + 1 :], graph.output[:], graph.value_info[:]
    for name, shape in outputs.items():
        graph.node.append(onnx.helper.make_node("Shape", [name], [shape]))
        graph.output.append(onnx.helper.make_tensor_value_info(shape, onnx.TensorProto.INT64, [None]))
    for tensor in parts_of(model, onnx.TensorProto):
        if onnx.external_data_helper.uses_external_data(tensor):
            _embed(tensor, path)
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    runtime.disable_telemetry_events()
    runtime.set_seed(0)  # Piper draws its durations at random
    feed = dict(_in_the_models_types(examples, graph))
    try:
        session = runtime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        shapes = session.run(list(outputs.values()), feed)
    except Exception as error:  # onnxruntime's errors have no common base class
        raise ArgumentError(f"{' '.join(str(error).split()):.400}") from None
    return {name: tuple(shape.tolist()) for name, shape in zip(outputs, shapes, strict=True)}


def _in_the_models_types(examples: Mapping[str, Any], graph: Any) -> Iterator[tuple[str, Any]]:
    """Yields each example by name. NumPy's default float64 is cast to float32, but no float is cast to an integer."""
    for each in graph.input:
        if (example := examples.get(each.name)) is not None:
            dtype = optional("onnx", "onnx").helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
            if not np.can_cast(example.dtype, dtype, "same_kind"):
                raise ArgumentError(f"{each.name} must be {dtype}, not {example.dtype}.")
            yield each.name, np.array(example, dtype, order="C")


def _embed(tensor: Any, model: Path) -> None:
    """Reads a tensor's external data into it, so that onnxruntime opens no file.

    A hub's cache links both the model and its data into another folder, so the link target's folder is allowed too.
    """
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    path = Path(os.path.realpath(model.parent / location))
    if not any(path.is_relative_to(folder) for folder in (model.parent.resolve(), model.resolve().parent)):
        raise ArgumentError(f"Its weights in {location!r:.100} are outside the model's folder, and are not read.")
    if not path.is_file():
        raise ArgumentError(f"Its weights in {location!r:.100} are not there.")
    with path.open("rb") as file:
        file.seek(int(entries.get("offset", 0)))
        tensor.raw_data = file.read(int(entries.get("length", -1)))
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
