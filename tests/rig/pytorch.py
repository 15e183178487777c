"""Kernels that send PyTorch's convolutions and batch norms to MIOpen, where its build for CUDA has cuDNN."""

import contextlib
import warnings
from functools import partial

import torch

from rig import stock

_libraries = []


def cudnns_format(x, w, geometry):
    """Results keep the layout that PyTorch's compiler expects of this build."""
    if x.dim() == 3:
        return torch.contiguous_format
    return torch._C._conv_determine_backend_memory_format(x, w, torch._C._select_conv_backend(x, w, None, *geometry))


def convolution(theirs, x, w, bias, *rest):
    geometry, (benchmark, deterministic, enabled, tf32) = rest[:6], rest[6:]
    fits = w.is_cuda and (bias is None or (bias.dtype, bias.device, bias.dim()) == (x.dtype, x.device, 1))
    layer = enabled and fits and stock.convolution("forward", x, w, geometry, deterministic)
    if not layer or (bias is not None and len(bias) != layer.problem.y.shape[1]):
        return theirs(x, w, bias, *geometry, benchmark, deterministic, False, tf32)
    y = layer(x, w).contiguous(memory_format=cudnns_format(x, w, geometry))
    return y if bias is None else y.add_(bias.view(-1, *[1] * (y.dim() - 2)))


def convolution_backward(theirs, dy, x, w, bias_shape, *rest):
    geometry, wanted, enabled = rest[:6], rest[6], torch._C._get_cudnn_enabled()
    deterministic = torch._C._get_cudnn_deterministic() or torch.are_deterministic_algorithms_enabled()
    layer = partial(stock.convolution, x=x, w=w, geometry=geometry, deterministic=deterministic)
    if not (enabled and layer("backward_data")):
        torch._C._set_cudnn_enabled(False)
        try:
            return theirs(dy, x, w, bias_shape, *rest)
        finally:
            torch._C._set_cudnn_enabled(enabled)
    memory_format = cudnns_format(x, w, geometry)
    return (
        layer("backward_data")(dy, w).contiguous(memory_format=memory_format) if wanted[0] else None,
        layer("backward_weights")(dy, x).contiguous(memory_format=memory_format) if wanted[1] else None,
        dy.sum([0, *range(2, dy.dim())]) if wanted[2] else None,
    )


def is_miopens(x):
    return x.dim() > 2 and x.dtype != torch.float64 and x.is_contiguous()


def cudnn_batch_norm(x, *rest):
    results = (torch.miopen_batch_norm if is_miopens(x) else torch.native_batch_norm)(x, *rest)
    return *results, x.new_empty(0, dtype=torch.uint8)


def cudnn_batch_norm_backward(x, dy, *rest):
    *parameters, epsilon, _ = rest
    if is_miopens(x):
        return torch.ops.aten.miopen_batch_norm_backward(x, dy, *parameters, epsilon)
    return torch.ops.aten.native_batch_norm_backward(dy, x, *parameters, True, epsilon, [True] * 3)


def register():
    def theirs(operator):
        keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
        return partial(torch.library.get_kernel(f"aten::{operator}", "CUDA").call_boxed, keys)

    kernels = {
        "_convolution": partial(convolution, theirs("_convolution")),
        "convolution_backward": partial(convolution_backward, theirs("convolution_backward")),
        "cudnn_batch_norm": cudnn_batch_norm,
        "cudnn_batch_norm_backward": cudnn_batch_norm_backward,
        "miopen_batch_norm": stock.batch_norm,
        "miopen_batch_norm_backward": stock.batch_norm_backward,
    }
    _libraries.append(torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings(action="ignore"):
        for operator, kernel in kernels.items():
            _libraries[0].impl(operator, kernel, "CUDA", allow_override=True)


@contextlib.contextmanager
def with_cudnn():
    """Gives PyTorch its own kernels back for a block, to compare with cuDNN."""
    _libraries.pop()._destroy()
    try:
        yield
    finally:
        register()
