"""Applies the GPU's autocast in a trace, whose tensors are on the CPU though the model is meant for a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pymiopen._core.descriptors.tensor import DType, as_dtype
from pymiopen._core.torch_private import gpu_autocast_available
from pymiopen.errors import ArgumentError


def initial_dtype(given: DType | bool | None) -> torch.dtype | None:
    """Returns the autocast type for a trace: the given one, or else the caller's. None means no autocast."""
    if given is None:
        return _callers_dtype()
    if isinstance(given, bool):
        return torch.float16 if given else None
    name = as_dtype(given).name
    if name not in ("float16", "bfloat16"):
        raise ArgumentError(f'autocast is "float16", "bfloat16" or False, not {name}.')
    return torch.float16 if name == "float16" else torch.bfloat16


def _callers_dtype() -> torch.dtype | None:
    for device in ("cuda", "cpu"):
        if torch.is_autocast_enabled(device):
            return torch.get_autocast_dtype(device)
    torch.autocast_increment_nesting()
    if torch.autocast_decrement_nesting() and not torch.cuda.is_available():
        raise ArgumentError(
            'The torch.autocast around this call is off. Where there is no GPU, PyTorch switches one for "cuda" off, '
            "and forgets whether it was enabled. Give mi.sweep autocast=torch.float16, torch.bfloat16 or False."
        )
    return None


def gpu_state() -> tuple[bool, torch.dtype]:
    """Returns whether the GPU's autocast is enabled, and its type."""
    return torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda")


@contextmanager
def as_if_on_gpu(dtype: torch.dtype | None) -> Iterator[None]:
    with (
        gpu_autocast_available(),
        torch.autocast("cpu", dtype, enabled=dtype is not None, cache_enabled=False),
        torch.autocast("cuda", dtype, enabled=dtype is not None),
    ):
        yield
