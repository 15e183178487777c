"""The virtual device catches planted faults, as a GPU would."""

import ctypes
import gc
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._gpu.device.kernels import kernel
from pymiopen._gpu.device.runtime import api, call as hip, free_memory
from pymiopen._gpu.device.streams import null_stream
from pymiopen._virtual.install import install
from support import in_new_process, spec

pytestmark = pytest.mark.virtual

SOURCE = """
extern "C" __global__ void poke(int *to, long long index) { if (!threadIdx.x) to[index] = 7; }
extern "C" __global__ void poke_together(int *to, long long index) { __syncthreads(); to[index] = 7; }
struct Inner { int *to; };
struct Outer { Inner inner; long long index; };
extern "C" __global__ void poke_by_struct(Outer at) { if (!threadIdx.x) at.inner.to[at.index] = 7; }
extern "C" __global__ void reverse(int *data) {
    __shared__ int seen[256];
    seen[threadIdx.x] = blockIdx.x * 256 + threadIdx.x;
    __syncthreads();
    data[blockIdx.x * 256 + threadIdx.x] = seen[255 - threadIdx.x];
}
extern "C" __global__ void meet(volatile int *flags) {
    if (threadIdx.x) return;
    flags[blockIdx.x] = 1;
    for (long long i = 0; i < 4000000000 && !flags[1 - blockIdx.x]; i++) {}
    flags[2 + blockIdx.x] = flags[1 - blockIdx.x];
}
extern "C" __global__ void shuffle(int *data) { data[threadIdx.x] = __shfl_xor(data[threadIdx.x], 1); }
"""


def launch(name, *arguments, stream=None, blocks=1):
    kernel(SOURCE, name, "Pq"[: len(arguments)], 0)(stream or null_stream(0), blocks, *arguments)


def integers(count=4):
    array = mi.to_device(np.zeros(count, np.int32))
    mi.synchronize()
    return array


@pytest.fixture(autouse=True)
def new_memory():
    """A block from pymiopen's cache may be larger than was asked for, and holds old values."""
    gc.collect()
    mi.empty_cache()


def peek(array):
    """What the memory holds now, without waiting for anything."""
    return ctypes.c_int.from_address(array.ptr).value


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
def test_new_memory_is_aligned_and_full_of_nan(dtype):
    array = mi.empty(spec(7, dtype=dtype))
    assert array.ptr % 256 == 0
    assert np.isnan(array.numpy().astype(np.float64)).all()


def test_memory_is_finite():
    with pytest.raises(MemoryError, match="Cannot allocate"):
        mi.empty(spec(free_memory(0) + (1 << 30), dtype="uint8"))


@pytest.mark.parametrize("index", [4, -1, 100_000, -100_000])
def test_an_overrun_is_reported_by_the_next_wait(index):
    array = integers()
    launch("poke", array.ptr, index)
    with pytest.raises(mi.HipError, match="hipErrorIllegalAddress.*poke .*outside"):
        mi.synchronize()
    launch("poke", array.ptr, 3)
    assert array.numpy().tolist() == [0, 0, 0, 7]


def test_a_pointer_within_a_struct_is_watched_too():
    array = integers()
    launch("poke_by_struct", array.ptr, 4)
    with pytest.raises(mi.HipError, match="poke_by_struct .*outside"):
        mi.synchronize()


def overrun_and_wait_on_another_thread():
    array = integers()
    launch("poke_together", array.ptr, 0)
    mi.synchronize()
    launch("poke_together", array.ptr, 100_000)
    threading.stack_size(1 << 30)  # fits no gap, and so lies below the stacks of the kernel's own threads
    with pytest.raises(mi.HipError, match="outside"):
        ThreadPoolExecutor().submit(mi.synchronize).result()


@pytest.mark.slow
def test_an_overrun_is_reported_under_a_compiler_that_fortifies_as_ubuntus_does(tmp_path):
    (tmp_path / "cc").write_text(f'#!/bin/sh\nexec {shutil.which("cc")} -D_FORTIFY_SOURCE=2 "$@"\n')
    (tmp_path / "cc").chmod(0o755)
    variables = {"XDG_CACHE_HOME": str(tmp_path), "PATH": f"{tmp_path}:{os.defpath}"}
    in_new_process(overrun_and_wait_on_another_thread, device=("--rocm", install().prefix), env=variables)


def test_a_launch_refuses_foreign_pointers():
    on_host, elsewhere = np.zeros(4, np.int32), mi.empty(spec(4), device=1)
    with pytest.raises(mi.HipError, match="not allocated by HIP"):
        launch("poke", on_host.ctypes.data, 0)
    with pytest.raises(mi.HipError, match="is on device 1"):
        launch("poke", elsewhere.ptr, 0)


def test_gemm_refuses_host_pointers_and_short_buffers():
    conv, handle = mi.Convolution(spec(1, 4, 5, 5), spec(4, 4, 1, 1)), mi.Handle()
    x, w, y = (mi.raw.tensor_descriptor(conv.problem.tensor(role)) for role in "xwy")
    good, other, short, on_host = mi.empty(conv.y), mi.empty(conv.y), mi.empty(spec(99)), np.zeros(100, np.float32)

    def status(address):
        given, out = mi.raw.pointer(good.ptr), mi.raw.pointer(address)
        forward = mi.raw.lib.miopenConvolutionForwardImmediate
        return forward(handle.raw, w.handle, given, x.handle, given, conv.raw, y.handle, out, mi.raw.ffi.NULL, 0, 88)

    assert [bool(status(address)) for address in (other.ptr, on_host.ctypes.data, short.ptr)] == [False, True, True]


@pytest.mark.parametrize("grid, block, shared", [(1 << 24, 256, 0), (0, 1, 0), (1, 1025, 0), (1, 64, 65537)])
def test_launch_limits(grid, block, shared):
    function = kernel(SOURCE, "poke", "Pq", 0).function
    with pytest.raises(mi.HipError, match="launch limits"):
        hip("hipModuleLaunchKernel", function, grid, 1, 1, block, 1, 1, shared, 0, None, None)


def test_there_are_two_devices():
    assert hip("hipGetDeviceCount") == 2


def test_work_waits_until_something_synchronises_with_its_stream():
    array, stream, other = integers(), mi.Stream(), mi.Stream()
    launch("poke", array.ptr, 0, stream=stream)
    other.synchronize()
    assert array.numpy()[0] == 0  # the planted fault: the null stream does not wait for a non-blocking one
    assert api().hipStreamQuery(stream.ptr)[0].name == "hipErrorNotReady"
    other.wait_for(stream)
    assert peek(array) == 0
    other.synchronize()
    assert peek(array) == 7


def test_the_null_stream_and_blocking_streams_wait_for_each_other():
    first, second, blocking = integers(), integers(), hip("hipStreamCreate")
    hip("hipMemsetAsync", first.ptr, 0xFF, 4, blocking)
    hip("hipStreamSynchronize", 0)
    hip("hipMemsetAsync", second.ptr, 0xFF, 4, 0)
    assert (peek(first), peek(second)) == (-1, 0)
    hip("hipMemsetAsync", first.ptr, 0, 4, blocking)
    hip("hipStreamSynchronize", blocking)
    assert (peek(first), peek(second)) == (0, -1)
    hip("hipStreamDestroy", blocking)


def test_memory_that_was_freed_is_refused():
    address = int(hip("hipMalloc", 16))
    hip("hipFree", address)
    with pytest.raises(mi.HipError, match="was freed"):
        launch("poke", address, 0)


@pytest.mark.parametrize("forbidden", ["hipDeviceSynchronize", "hipMalloc", "hipEventQuery", "hipEventRecord"])
def test_a_capture_is_spoilt_by_what_hip_forbids(forbidden):
    stream, event = mi.Stream(), hip("hipEventCreate")
    arguments = {"hipMalloc": [16], "hipEventQuery": [event], "hipEventRecord": [event, stream.ptr]}
    hip("hipStreamBeginCapture", stream.ptr, api().hipStreamCaptureMode.hipStreamCaptureModeGlobal)
    with pytest.raises(mi.HipError, match="not permitted"):
        hip(forbidden, *arguments.get(forbidden, []))
    with pytest.raises(mi.HipError, match="spoilt"):
        hip("hipStreamEndCapture", stream.ptr)
    hip("hipEventDestroy", event)


def test_barriers_and_shared_memory():
    array = integers(256 * 5)
    launch("reverse", array.ptr, blocks=5)
    np.testing.assert_array_equal(array.numpy().reshape(5, 256)[:, ::-1].ravel(), np.arange(256 * 5))


def test_blocks_run_on_several_cores_at_once():
    flags = integers()
    launch("meet", flags.ptr, blocks=2)
    assert flags.numpy().sum() == (4 if len(os.sched_getaffinity(0)) > 1 else 3)


def test_a_kernel_that_cannot_be_translated_fails_its_launch():
    array = integers(256)
    with pytest.raises(mi.HipError, match="cannot run kernel shuffle: it uses the GPU instruction"):
        launch("shuffle", array.ptr)


def poke_and_print():
    array = integers()
    launch("poke", array.ptr, 1)
    print(array.numpy())


@pytest.mark.slow
def test_translated_kernels_are_cached_on_disk():
    in_new_process(poke_and_print)
    assert in_new_process(poke_and_print, env={"PYMIOPEN_VIRTUAL_TRANSLATOR": "/no/such/file"}).stdout == "[0 7 0 0]\n"
    assert in_new_process(poke_and_print, env={"PYMIOPEN_VIRTUAL_SKIP_KERNELS": "1"}).stdout == "[0 0 0 0]\n"
