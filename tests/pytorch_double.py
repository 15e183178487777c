"""A test double for PyTorch on ROCm, which needs a GPU. The MIOpen beneath it is the real one.

Its tensors are CPU tensors over the virtual device's memory that say they are on the GPU. Like PyTorch's caching
allocator, it hands a block out again as soon as it is let go, to the same stream only.
"""

import ctypes
import types
import weakref
from collections import defaultdict

import torch

import pymiopen as mi
from pymiopen._core.torch_private import current_kernel
from pymiopen.torch._enable import enabling

# PyTorch's CPU build has no kernels for MIOpen's batch norm. Its own batch norm stands in for them.
_aten = torch.library.Library("aten", "IMPL")
_forward, _backward = (current_kernel(f"native_batch_norm{suffix}", "CPU") for suffix in ("", "_backward"))
_aten.impl("miopen_batch_norm", _forward, "CPU")
_aten.impl(
    "miopen_batch_norm_backward", lambda x, dy, *rest: _backward(dy, x, *rest[:-1], True, rest[-1], [True] * 3), "CPU"
)


class Gpu:
    def __init__(self, setattr):
        self.streams, self.idle, self.sizes, self.most = [mi.Stream()], defaultdict(list), [], float("inf")
        self.blocks, self.current = [], types.SimpleNamespace(cuda_stream=self.streams[0].ptr)
        setattr(torch.version, "hip", "7.0")
        setattr(torch.cuda, "current_stream", lambda device: self.current)
        setattr(enabling, "GPU", "CPU")
        GpuTensor.gpu = self

    def switch_stream(self):
        self.streams.append(mi.Stream())
        self.current = types.SimpleNamespace(cuda_stream=self.streams[-1].ptr)

    def wait(self):
        self.streams[-1].synchronize()

    def empty(self, shape, strides, dtype):
        nbytes = max(torch.Size(shape).numel() * dtype.itemsize, dtype.itemsize)
        if nbytes > self.most:
            raise torch.OutOfMemoryError("HIP out of memory.")
        self.sizes.append(nbytes)
        idle = self.idle[self.current.cuda_stream, nbytes]
        if not idle:
            self.blocks.append(mi.empty(mi.TensorSpec((nbytes,), "uint8")))
            idle.append(self.blocks[-1].ptr)
        memory = (ctypes.c_char * nbytes).from_address(idle.pop())
        weakref.finalize(memory, idle.append, ctypes.addressof(memory))
        return torch.frombuffer(memory, dtype=dtype).as_strided(shape, strides).as_subclass(GpuTensor)

    def upload(self, tensor):
        return self.empty(tensor.shape, tensor.stride(), tensor.dtype).copy_(tensor)


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cuda = torch.device("cuda", 0), True

    def new_empty_strided(self, shape, strides, dtype=None):
        return self.gpu.empty(shape, strides, dtype or self.dtype)

    def copy_(self, source):
        """It would be queued on the stream."""
        self.gpu.wait()
        return super().copy_(source)
