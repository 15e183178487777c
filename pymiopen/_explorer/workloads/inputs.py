"""Detects the kind of a sweep's input, and reads the input as a Workload."""

import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from pymiopen._core.descriptors.sizes import as_bool
from pymiopen._core.descriptors.tensor import DType
from pymiopen._explorer.workloads.log_sources import Logs, is_text
from pymiopen._explorer.workloads.logs import read_convolutions
from pymiopen._explorer.workloads.workload import Workload
from pymiopen.errors import ArgumentError

if TYPE_CHECKING:
    import torch

Source: TypeAlias = "Logs | Callable[..., Any] | torch.export.ExportedProgram"

_RUNS_CODE = {
    (".pt2",): "mi.sweep(torch.export.load({path!r}), target=...)",
    (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin"): (
        "mi.sweep(torch.load({path!r}, weights_only=False), inputs=..., target=...), or build the model and sweep that"
    ),
}


def read_workload(what: Source, inputs: object, training: bool, autocast: DType | bool | None) -> Workload:
    if is_pytorch(what):
        from pymiopen._explorer.workloads.pytorch.trace import trace

        return trace(what, inputs, as_bool("training", training), autocast)
    path = _onnx_path(what)
    if training or autocast is not None or (inputs is not None and path is None):
        raise ArgumentError(
            "training and autocast are for a torch.nn.Module or a function; inputs also for an ONNX file."
        )
    if path:
        from pymiopen._explorer.workloads.onnx_models import read_onnx

        return read_onnx(path, inputs)
    logs: Any = what
    return read_convolutions(logs)


def is_pytorch(given: object) -> bool:
    export = sys.modules.get("torch.export")
    return callable(given) or (export is not None and isinstance(given, export.ExportedProgram))


def is_model_or_file(given: object) -> bool:
    """Whether the input is a model or a file, and not just Problems or pasted text."""
    if isinstance(given, list | tuple):
        return any(map(is_model_or_file, given))
    return is_pytorch(given) or _is_path(given) or isinstance(given, io.IOBase)


def _is_path(given: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(given, os.PathLike) or (isinstance(given, str) and not is_text(given))


def _onnx_path(given: object) -> Path | None:
    """Returns the path if the input is an ONNX file. Refuses any file that cannot be opened without running code."""
    every = given if isinstance(given, list | tuple) else [given]
    for path in map(Path, filter(_is_path, every)):
        for endings, python in _RUNS_CODE.items():
            if path.suffix.lower() in endings:
                raise ArgumentError(
                    f"Opening {path} could run code from it, so pymiopen does not. If you trust it, use Python: "
                    f"{python.format(path=str(path))}."
                )
        if path.suffix.lower() == ".onnx":
            if len(every) > 1:
                raise ArgumentError(f"{path} is a whole model, so sweep it alone.")
            return path
    return None
