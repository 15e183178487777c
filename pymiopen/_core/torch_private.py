"""Every private PyTorch API that pymiopen uses. The import raises LibraryNotFoundError if PyTorch lacks one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn

from pymiopen.errors import LibraryNotFoundError

try:
    from torch._C import (
        DisableTorchFunction as DisableTorchFunction,
        DispatchKey,
        DispatchKeySet,
        _are_functorch_transforms_active as in_function_transform,
        _conv_determine_backend_memory_format,
        _current_autograd_node,
        _dispatch_has_computed_kernel_for_dispatch_key,
        _get_cudnn_benchmark as cudnn_benchmark,
        _get_cudnn_deterministic as cudnn_deterministic,
        _get_cudnn_enabled as cudnn_enabled,
        _get_deterministic_algorithms as deterministic_algorithms,
        _is_any_autocast_enabled as is_any_autocast_enabled,
        _is_fwd_grad_enabled as is_forward_grad_enabled,
        _select_conv_backend,
        _set_cudnn_enabled as set_cudnn_enabled,
    )
    from torch._C._autograd import _get_sequence_nr
    from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
    from torch._prims_common import suggest_memory_format as suggest_memory_format
    from torch._subclasses.fake_tensor import (
        DataDependentOutputException as DataDependentOutputException,
        DynamicOutputShapeException as DynamicOutputShapeException,
        FakeTensor as FakeTensor,
        FakeTensorMode as FakeTensorMode,
    )
    from torch.autograd import forward_ad
    from torch.autograd.graph import _engine_run_backward
    from torch.cuda.amp import common as amp_common
    from torch.nn.modules.batchnorm import _BatchNorm as BatchNormBase
    from torch.nn.modules.conv import _ConvNd as ConvBase
    from torch.nn.modules.instancenorm import _InstanceNorm as InstanceNormBase
    from torch.utils._python_dispatch import (
        TorchDispatchMode as TorchDispatchMode,
        _disable_current_modes as disable_current_modes,
    )
    from torch.utils._pytree import tree_leaves as tree_leaves, tree_map_only as tree_map_only

    for _owner, _name in (
        (forward_ad, "_current_level"),
        (amp_common, "amp_definitely_not_available"),
        (torch, "_convolution"),
        (torch.library, "get_kernel"),
        (torch.library.Library, "_destroy"),
    ):
        getattr(_owner, _name)
except (ImportError, AttributeError) as error:
    raise LibraryNotFoundError(
        f"PyTorch {torch.__version__} lacks a private API that pymiopen needs ({error}). "
        "pymiopen is tested with PyTorch 2.10, 2.13 and 2.14."
    ) from error

__all__ = [
    "BatchNormBase",
    "ConvBase",
    "InstanceNormBase",
    "cudnn_benchmark",
    "cudnn_deterministic",
    "cudnn_enabled",
    "deterministic_algorithms",
    "disable_current_modes",
    "in_function_transform",
    "is_any_autocast_enabled",
    "is_forward_grad_enabled",
    "set_cudnn_enabled",
]

# The function behind aten::convolution, with PyTorch's flags as four more arguments. It is the fastest fallback.
convolution_with_switches = torch._convolution

_overriding = threading.RLock()


def determinism_is_on() -> bool:
    """Returns whether cudnn.deterministic or torch.use_deterministic_algorithms is set."""
    return cudnn_deterministic() or deterministic_algorithms()


def in_forward_mode() -> bool:
    """Returns whether forward-mode autograd is active, as under torch.func.jvp."""
    return forward_ad._current_level >= 0


def latest_node_number() -> int:
    """Returns the sequence number of the autograd node that was created last."""
    return _get_sequence_nr() - 1


def running_node_number() -> int | None:
    """Returns the sequence number of the autograd node whose backward is running, or None."""
    node = _current_autograd_node()
    return node._sequence_nr() if node else None


def run_backward(ends: list[torch.Tensor], gradients: list[torch.Tensor]) -> None:
    """Runs torch.autograd.backward, but leaves any TorchFunctionMode on for a checkpoint's recomputation."""
    _engine_run_backward(tuple(ends), tuple(gradients), False, False, (), allow_unreachable=True, accumulate_grad=True)


def tensor_tables(module: nn.Module) -> list[Any]:
    """Returns the module's own writable tables of parameters and buffers. In TorchScript they are not dicts."""
    return [module._parameters, module._buffers]


def result_format(x: torch.Tensor, w: torch.Tensor, *geometry: Any) -> torch.memory_format:
    """Returns the memory format in which PyTorch's own convolution computes its result and gradients."""
    if x.dim() == 3:
        return torch.contiguous_format
    return _conv_determine_backend_memory_format(x, w, _select_conv_backend(x, w, None, *geometry))


def current_kernel(operator: str, device: str) -> Callable[..., Any] | None:
    """Returns the dispatcher's kernel for an aten operator on "CPU" or "CUDA", or None if this build has none.

    The kernel stays callable after another is registered in its place.
    """
    if not _dispatch_has_computed_kernel_for_dispatch_key(f"aten::{operator}", device):
        return None
    kernel = torch.library.get_kernel(f"aten::{operator}", device)
    return partial(kernel.call_boxed, DispatchKeySet(getattr(DispatchKey, device)))


def unregister(library: torch.library.Library) -> None:
    """Unregisters everything that a torch.library.Library has registered."""
    library._destroy()  # type: ignore[no-untyped-call]


def hide_from_compiler(function: Callable[..., Any]) -> None:
    """Keeps torch.compile from tracing a function and its callees, with no per-call overhead."""
    set_code_exec_strategy(function.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP))


@contextmanager
def gpu_autocast_available() -> Iterator[None]:
    """Lets this thread, and no other, enable torch.autocast("cuda") on a machine with no GPU.

    PyTorch has no switch for this. It ignores an autocast block that either of two checks refuses, so both are patched.
    """
    thread = threading.get_ident()

    def answering(answer: bool, real: Callable[..., bool]) -> Any:
        return lambda *given, **named: answer if threading.get_ident() == thread else real(*given, **named)

    with _overriding:
        unavailable, has_bfloat16 = amp_common.amp_definitely_not_available, torch.cuda.is_bf16_supported
        amp_common.amp_definitely_not_available = answering(False, unavailable)
        torch.cuda.is_bf16_supported = answering(True, has_bfloat16)
        try:
            yield
        finally:
            amp_common.amp_definitely_not_available, torch.cuda.is_bf16_supported = unavailable, has_bfloat16
