"""Running pymiopen's KernelCalls on an NVIDIA GPU, from the same sources, and timing work there."""

import ctypes
import re
import statistics
import struct
from functools import cache
from pathlib import Path

import torch
from cuda.bindings import nvrtc

from pymiopen._gpu.kernels.calls import BLOCK, INCLUDE_PATH

INCLUDE_PATH.insert(0, Path(__file__).with_name("cuda"))
DRIVER = ctypes.CDLL("libcuda.so.1")


def drive(name, *arguments):
    if status := getattr(DRIVER, name)(*arguments):
        raise RuntimeError(f"{name} failed with status {status}")


@cache
def compiled(source):
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"pymiopen.cu", 0, [], [])
    options = [b"-std=c++17", "-arch=sm_{}{}".format(*torch.cuda.get_device_capability()).encode()]
    if int(nvrtc.nvrtcCompileProgram(program, len(options), options)[0]):
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        raise RuntimeError(log.decode())
    code = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, code)
    return bytes(code)


@cache
def kernel(source, name):
    """The function, and the offset of each of its parameters."""
    module, function, offsets = ctypes.c_void_p(), ctypes.c_void_p(), []
    drive("cuModuleLoadData", ctypes.byref(module), compiled(source))
    drive("cuModuleGetFunction", ctypes.byref(function), module, name.encode())
    offset, size = ctypes.c_size_t(), ctypes.c_size_t()
    for index in range(re.search(rf"KERNEL\S* {name}\((.*?)\)", source, re.DOTALL)[1].count(",") + 1):
        drive("cuFuncGetParamInfo", function, ctypes.c_size_t(index), ctypes.byref(offset), ctypes.byref(size))
        offsets.append(offset.value)
    return function, offsets


def launcher(calls, tensors):
    """A function that launches the calls on PyTorch's current stream."""
    sizes = {name: max(each.scratch.get(name, 0) for each in calls) for call in calls for name in call.scratch}
    scratch = {name: torch.empty(nbytes, dtype=torch.uint8, device="cuda") for name, nbytes in sizes.items()}

    def launch():
        for call in calls:
            given = tensors | {name: scratch[name] for name in call.scratch}
            pointers = [given[name].data_ptr() if name in given else 0 for name in call.declaration.pointers]
            packed = ctypes.create_string_buffer(struct.pack(call.declaration.signature, *pointers, *call.constants))
            function, offsets = kernel(call.source, call.name)
            parameters = (ctypes.c_void_p * len(offsets))(*(ctypes.addressof(packed) + offset for offset in offsets))
            stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
            drive("cuLaunchKernel", function, call.blocks, 1, 1, BLOCK, 1, 1, 0, stream, parameters, None)

    return launch


@cache
def graph_memory():
    """A graph that keeps one pool alive for all, as giving memory back to the driver disturbs the next timing."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    torch.zeros(1, device="cuda")
    graph.capture_end()
    return graph


def microseconds(works):
    """The median time of one of `works`. They are replayed from a graph, so the host's time does not count."""
    works[0]()
    pool = graph_memory().pool()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    stream.synchronize()
    graph.capture_begin(pool=pool)
    try:
        results = [work() for work in works]  # kept, so that each has memory of its own
    finally:
        graph.capture_end()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(12)]
    for event in events:
        graph.replay()
        event.record()
    stream.synchronize()
    del results
    return statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:])) * 1000 / len(works)
