"""Calls Find as PyTorch does for each problem on standard input, and leaves MIOpen's log on standard error.

It is for the virtual device with its kernels skipped, so one small buffer stands for every tensor.
"""

import json
import sys

import pymiopen as mi
from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._gpu.native.convolution import NativeConvolution
from pymiopen._gpu.native.objects import create_handle
from pymiopen.raw import ffi, lib, pointer

handle, memory = create_handle(), mi.empty(mi.TensorSpec((1 << 26,), "uint8"))
for number, problem in enumerate(map(mi.Problem.from_dict, json.load(sys.stdin))):
    native, direction = NativeConvolution(handle, problem), DIRECTIONS[problem.plain.direction]
    size, buffer = ffi.new("size_t *"), pointer(memory.ptr)
    getattr(lib, f"miopenConvolution{direction.api}GetWorkSpaceSize")(*native._query, size)
    print(f"problem {number} has workspace {size[0]}", file=sys.stderr, flush=True)
    first, second, output = ((native.tensors[role].handle, buffer) for role in (*direction.reads, direction.writes))
    operands = (*first, *second, native.descriptor.handle, *output)
    results = (1, ffi.new("int *"), ffi.new("miopenConvAlgoPerf_t *"))
    find = getattr(lib, f"miopenFindConvolution{direction.api}Algorithm")
    find(handle.handle, *operands, *results, buffer if size[0] else ffi.NULL, size[0], False)
