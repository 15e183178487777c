"""Host time per call of mi.torch.conv on GPU tensors, beside the bare cffi call.

pymiopen virtual run --skip-kernels -- python benchmarks/torch_overhead.py

PyTorch for ROCm needs a GPU, so the tensors are a TEST DOUBLE: plain CPU tensors, taken to be on GPU 0. Results
come from PyTorch's CPU allocator, and asking for the current stream costs only a Python call.
"""

import types
from unittest import mock

import torch
from timing import report

import pymiopen as mi
from pymiopen.torch._operators import convolution, launching

X, W = mi.TensorSpec((2, 8, 14, 14)), mi.TensorSpec((16, 8, 3, 3))
SOLVER = "ConvDirectNaiveConvFwd"  # one launch and no GEMM, so the least for MIOpen to do, and the hardest ratio


def main():
    stream = mi.Stream()
    owner = mi.Handle(stream=stream)
    current = types.SimpleNamespace(cuda_stream=stream.ptr)
    torch.cuda.current_stream, launching._one_device = lambda device: current, lambda tensors: 0
    conv = mi.Convolution(X, W, padding=1, solver=SOLVER, handle=owner)
    arrays = [[mi.empty(spec) for spec in (X, W, conv.y)] for _ in range(8)]
    pointers = [[mi.raw.pointer(array.ptr) for array in row] for row in arrays]
    tensors = [[torch.empty(spec.shape) for spec in (X, W)] for _ in range(8)]
    conv(*arrays[0][:2])
    descriptors = [mi.raw.tensor_descriptor(spec) for spec in (X, W, conv.y)]
    x_desc, w_desc, y_desc = (each.handle for each in descriptors)
    handle, conv_desc, null, solver = owner.raw, conv.raw, mi.raw.ffi.NULL, conv.solution().id
    immediate = mi.raw.lib.miopenConvolutionForwardImmediate

    def bare(calls):
        for x, w, y in calls:
            status = immediate(handle, w_desc, w, x_desc, x, conv_desc, y_desc, y, null, 0, solver)
        assert status == 0

    def whole(calls):
        for x, w in calls:
            mi.torch.conv(x, w, padding=1, solver=SOLVER)

    def undispatched(calls):
        with mock.patch.object(convolution, "_conv", convolution._conv._init_fn):
            whole(calls)

    loops = {
        "bare miopenConvolutionForwardImmediate": (bare, pointers),
        "mi.torch.conv, without PyTorch's dispatch": (undispatched, tensors),
        "mi.torch.conv": (whole, tensors),
    }
    report(loops)


if __name__ == "__main__":
    main()
