import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._gpu.device.runtime import call as hip
from support import agree, in_new_process, sample, spec, torch_conv

X, W = sample((2, 3, 6, 6)), sample((3, 3, 3, 3))
ONCE = torch_conv(X, W, padding=1)


@pytest.fixture
def conv():
    return mi.Convolution(X, W, padding=1, solver="GemmFwdRest")


def test_a_result_is_read_on_another_stream_after_it_is_written(conv):
    x, w = mi.to_device(X), mi.to_device(W)
    agree(conv(conv(x, w, stream=mi.Stream()), w, stream=mi.Stream()), torch_conv(ONCE, W, padding=1))


def test_an_array_is_overwritten_only_after_it_is_read():
    x, w, conv = mi.to_device(X), mi.to_device(W), mi.Convolution(X, W, padding=1, solver=85)
    y = conv(x, w, stream=mi.Stream())
    conv(mi.to_device(2 * X), w, out=x, stream=mi.Stream())
    agree(x, 2 * ONCE)
    agree(y, ONCE)


def test_inputs_and_plans_may_be_dropped_while_work_is_queued():
    handle = mi.Handle(stream=mi.Stream())
    with mi.Convolution(X, W, padding=1, solver=91, handle=handle) as conv:
        y = conv(mi.to_device(X), mi.to_device(W))
    mi.to_device(X).numpy()  # the null stream runs, with whatever was freed on it
    agree(y, ONCE)


@pytest.mark.virtual
def test_dropping_a_result_waits_for_nothing(conv):
    x, w, stream = mi.to_device(X), mi.to_device(W), mi.Stream()
    conv(x, w)
    conv(x, w, stream=stream)
    with pytest.raises(mi.HipError, match="NotReady"):
        hip("hipStreamQuery", stream.ptr)


@pytest.mark.parametrize("spelling", [lambda stream: stream, int])
def test_a_borrowed_stream_may_be_destroyed_after_the_call(conv, spelling):
    stream = hip("hipStreamCreateWithFlags", 1)
    x = mi.to_device(X, stream=spelling(stream))
    y = conv(x, W, stream=spelling(stream))
    hip("hipStreamDestroy", stream)
    agree(conv(y, W), torch_conv(ONCE, W, padding=1))
    agree(y, ONCE)


@pytest.mark.parametrize("stream", [1, 2, -1, 1.0, "0", True])
def test_what_is_not_a_stream(conv, stream):
    with pytest.raises(mi.ArgumentError, match="stream"):
        conv(X, W, stream=stream)


@pytest.mark.virtual
def test_the_second_device():
    x, w = mi.to_device(X, device=1), mi.to_device(W, device=1)
    for y in (mi.conv(x, w, padding=1, activation="identity", fuse=False), mi.Convolution(x, w, padding=1)(x, w)):
        assert (y.device, hip("hipGetDevice")) == (1, 0)
        agree(y, ONCE)
    agree(mi.conv(X, W, padding=1, handle=mi.Handle(device=1)), ONCE)
    workspace = mi.Workspace()
    mi.conv(X, W, solver=91, workspace=workspace)
    for misuse in (
        lambda: mi.conv(x, mi.to_device(W)),
        lambda: mi.Convolution(X, W)(x, w),
        lambda: mi.conv(x, w, stream=mi.Stream(0)),
        lambda: mi.conv(x, w, solver=91, workspace=workspace),
        lambda: mi.Handle(device=2),
    ):
        with pytest.raises(mi.ArgumentError, match="device"):
            misuse()


def test_threads_share_plans_and_a_workspace(conv):
    w, bias = mi.to_device(W), sample((3,))
    fused = mi.FusionPlan(X).conv(W, padding=1).bias().compile(fallback=True, workspace=conv.workspace)

    def work(seed):
        x, stream = sample(X.shape, seed=seed), mi.Stream()
        on_device, own_bias = mi.to_device(x), mi.to_device(bias * seed)
        for _ in range(30):
            results = (
                conv(on_device, w, stream=stream),
                fused(on_device, w, own_bias, stream=stream),
                mi.conv(x, W, padding=1),
            )
        for got, factor in zip(results, (0, seed, 0), strict=True):
            agree(got, torch_conv(x, W, bias * factor, padding=1))

    with ThreadPoolExecutor(6) as pool:
        assert len(list(pool.map(work, range(12)))) == 12


def use_after_fork():
    x = mi.to_device(np.ones((1, 1, 3, 3), "f"))
    conv = mi.Convolution(x, x)
    y = conv(x, x)
    mi.conv(x, x)
    if not (child := os.fork()):
        refused = 0
        for use in (lambda: conv(x, x, out=y), lambda: mi.conv(x, x), y.numpy, mi.Handle, conv.solution):
            try:
                use()
            except mi.StateError as error:
                refused += "fork" in str(error)
        x = y = conv = None  # the child must not release what they own
        sys.exit(refused)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5
    assert y.numpy().item() == 9


def test_use_after_fork_is_an_error_and_leaves_the_parent_whole():
    in_new_process(use_after_fork)


def test_a_users_allocator_gets_memory_back_only_when_work_is_done(conv):
    held = set()

    def allocate(nbytes, device, stream):
        held.add(address := int(hip("hipMalloc", nbytes)))
        return address

    def free(address):
        hip("hipMemsetAsync", address, 0xFF, 4, 0)  # as if handed to someone else
        hip("hipStreamSynchronize", 0)
        held.remove(address)
        hip("hipFree", address)

    conv.solution()
    mi.set_allocator(allocate, free)
    try:
        y = conv(mi.to_device(X), mi.to_device(W), stream=mi.Stream())
        assert y.ptr in held
        agree(y, ONCE)
        y.close()
        conv.close()
        mi.synchronize()
        assert not held
        mi.set_allocator(lambda *_: 0, free)
        with pytest.raises(mi.OutOfMemoryError):
            mi.empty(spec(4))
    finally:
        mi.set_allocator(None)
    np.testing.assert_array_equal(mi.to_device(X).numpy(), X)
