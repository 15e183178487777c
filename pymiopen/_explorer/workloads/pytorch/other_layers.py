"""Detects the norms and recurrent layers that PyTorch for ROCm runs through MIOpen. A sweep lists them, untimed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from pymiopen._explorer.workloads.norms import BATCH_NORM, COMPILES, INSTANCE_NORM, goes_to_miopen

_REUSES = "MIOpen runs it, with kernels that serve many shapes"
_RECURRENT = "MIOpen runs it, and compiles some kernels for each new batch size and length"


def reaching_miopen(
    function: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[str, str, tuple[int, ...]] | None:
    """Returns the operation's name, a note on its cost and its input's shape, if this torch call reaches MIOpen."""
    name = getattr(function, "__name__", "")
    if name not in ("batch_norm", "instance_norm", "lstm", "gru", "rnn_tanh", "rnn_relu"):
        return None
    x = arguments[0] if arguments else keywords.get("input")
    if not (isinstance(x, Tensor) and torch.backends.cudnn.enabled and x.dtype != torch.float64):
        return None
    if not name.endswith("norm"):
        return name.upper().partition("_")[0], _RECURRENT, tuple(x.shape)
    if function in (torch.batch_norm, torch.instance_norm):
        weight, bias, training = arguments[1], arguments[2], arguments[5]
    else:  # torch.nn.functional's, which pass these by keyword
        weight, bias = keywords.get("weight"), keywords.get("bias")
        training = keywords.get("training") or keywords.get("use_input_stats")
    dtype, weight_dtype = (None if each is None else str(each.dtype).removeprefix("torch.") for each in (x, weight))
    if not goes_to_miopen(x.dim(), str(dtype), weight_dtype, has_bias=bias is not None):
        return None
    if not training:
        return "batch norm in inference", _REUSES, tuple(x.shape)
    return INSTANCE_NORM if name == "instance_norm" else BATCH_NORM, COMPILES, tuple(x.shape)
