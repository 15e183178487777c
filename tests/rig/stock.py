"""MIOpen called as PyTorch for ROCm calls it, by its Conv_miopen.cpp and BatchNorm_miopen.cpp: with no guards."""

import os
import threading
from functools import cache

import torch

import pymiopen as mi
from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.tensor import LAYOUTS
from pymiopen._gpu.native.convolution import NativeConvolution, plain_roles
from pymiopen._gpu.native.objects import create_handle
from pymiopen.raw import checked, ffi, pointer, tensor_descriptor

ONE, ZERO = ffi.new("float *", 1), ffi.new("float *", 0)
_turn = threading.RLock()  # PyTorch has a handle for each thread, and this has one for all
_handle = cache(create_handle)


def on_current_stream():
    mi.raw.lib.miopenSetStream(_handle().handle, pointer(torch.cuda.current_stream(0).cuda_stream))
    return _handle().handle


def address(tensor):
    return pointer(0 if tensor is None else tensor.data_ptr())


def empty(like, shape, strides=(1,), dtype=None):
    return like.new_empty_strided(shape, strides, dtype=dtype or like.dtype)


class Convolution:
    """One direction of one shape. The first call asks for the workspace and searches; later ones only run."""

    def __init__(self, problem):
        self.problem, self.roles, self.native = problem, plain_roles(problem), NativeConvolution(_handle(), problem)
        self.direction, self.algorithm, self.workspace_size = DIRECTIONS[problem.plain.direction], None, 0
        self.run = getattr(mi.raw.lib, f"miopenConvolution{self.direction.api}")

    def __call__(self, first, second):
        inputs = [self.packed(*pair) for pair in zip((first, second), self.problem.inputs, strict=True)]
        result = empty(first, self.problem.output.shape, self.problem.output.strides)
        given = dict(zip(self.roles, (*inputs, result), strict=True))
        a, b, out = (
            (self.native.tensors[role].handle, address(given[role]))
            for role in (*self.direction.reads, self.direction.writes)
        )
        conv = self.native.descriptor.handle
        with _turn:
            handle = on_current_stream()
            if self.algorithm is None:
                self.search(first, (handle, *a, *b, conv, *out))
            workspace = empty(first, (self.workspace_size,), dtype=torch.uint8)
            space = address(workspace), self.workspace_size
            if status := self.run(handle, ONE, *a, *b, conv, self.algorithm, ZERO, *out, *space):
                raise RuntimeError(f"miopenStatus {status}")
        return result

    @staticmethod
    def packed(tensor, spec):
        return tensor if tensor.stride() == spec.strides else empty(tensor, spec.shape, spec.strides).copy_(tensor)

    def search(self, like, operands):
        if torch.backends.cudnn.benchmark:
            mi.raw.lib.miopenSetConvolutionFindMode(
                self.native.descriptor.handle, mi.raw.lib.miopenConvolutionFindModeNormal
            )
        size, best, api = ffi.new("size_t *"), ffi.new("miopenConvAlgoPerf_t *"), self.direction.api
        getattr(checked, f"miopenConvolution{api}GetWorkSpaceSize")(*self.native._query, size)
        workspace, thorough = empty(like, (size[0],), dtype=torch.uint8), torch.backends.cudnn.benchmark
        find = getattr(checked, f"miopenFindConvolution{api}Algorithm")
        find(*operands, 1, ffi.new("int *"), best, address(workspace), size[0], thorough)
        self.algorithm, self.workspace_size = best.fwd_algo, best.memory  # the three directions share that field
        del workspace
        torch.cuda.empty_cache()


_convolutions = {}


def convolution(direction, x, w, geometry, deterministic):
    """The Convolution for aten's arguments; None where PyTorch would run a kernel of its own, or refuse them."""
    stride, padding, dilation, transposed, extra, groups = geometry
    last = os.environ.get("PYTORCH_MIOPEN_SUGGEST_NHWC") == "1" and x.dim() > 3 and 1 in (x.stride(1), w.stride(1))
    key = (direction, x.shape, w.shape, x.dtype, w.dtype, last, deterministic, transposed, groups)
    key += (*stride, *padding, *dilation, *extra)
    if key not in _convolutions:
        try:
            problem = mi.Problem(
                *(mi.TensorSpec(each.shape, each.dtype, LAYOUTS[x.dim()][last]) for each in (x, w)),
                stride=stride,
                padding=padding,
                dilation=dilation,
                groups=groups,
                transposed=transposed,
                output_padding=extra if transposed else 0,
                direction=direction,
                deterministic=deterministic,
            )
        except (mi.Error, KeyError):
            return None
        is_miopens = x.is_floating_point() and x.numel() and (groups == 1 or max(dilation) == 1)
        with _turn:
            _convolutions[key] = Convolution(problem) if is_miopens else None
    return _convolutions[key]


@cache
def _norm_descriptors(shape, dtype):
    shape = (*shape, 1, 1)[: max(len(shape), 4)]
    per_channel = mi.TensorSpec((1, shape[1], *[1] * (len(shape) - 2)))
    return tensor_descriptor(mi.TensorSpec(shape, dtype)), tensor_descriptor(per_channel)


def batch_norm(x, scale, shift, mean, variance, training, momentum, epsilon):
    """aten::miopen_batch_norm."""
    x, (of_x, per_channel) = x.contiguous(), _norm_descriptors(x.shape, x.dtype)
    y, saved = empty(x, x.shape, x.stride()), [empty(scale, (x.shape[1] if training else 0,)) for _ in range(2)]
    operands = (of_x, address(x), of_x, address(y), per_channel, address(scale), address(shift))
    with _turn:
        start = (on_current_stream(), mi.raw.lib.miopenBNSpatial, ONE, ZERO, *operands)
        if training:
            statistics = (momentum, address(mean), address(variance), epsilon, *map(address, saved))
            _call("miopenBatchNormalizationForwardTraining", *start, *statistics)
        else:
            _call("miopenBatchNormalizationForwardInference", *start, address(mean), address(variance), epsilon)
    return y, *saved


def batch_norm_backward(x, dy, scale, running_mean, running_variance, mean, inverse, epsilon):
    """aten::miopen_batch_norm_backward."""
    x, dy, (of_x, per_channel) = x.contiguous(), dy.contiguous(), _norm_descriptors(x.shape, x.dtype)
    dx, sums = empty(x, x.shape, x.stride()), [empty(scale, scale.shape) for _ in range(2)]
    tensors = (of_x, address(x), of_x, address(dy), of_x, address(dx), per_channel, *map(address, (scale, *sums)))
    with _turn:
        start = (on_current_stream(), mi.raw.lib.miopenBNSpatial, ONE, ZERO, ONE, ZERO)
        _call("miopenBatchNormalizationBackward", *start, *tensors, epsilon, address(mean), address(inverse))
    return dx, *sums


def _call(name, *arguments):
    """As `checked` calls, less its capture of stderr, which would be timed."""
    if status := getattr(mi.raw.lib, name)(*(getattr(argument, "handle", argument) for argument in arguments)):
        raise RuntimeError(f"{name} failed with status {status}")
