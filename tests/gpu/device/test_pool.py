"""The cache of hipMalloc blocks."""

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._gpu.device import pool
from pymiopen._gpu.device.runtime import call as hip
from support import agree, in_new_process, live, sample, spec, torch_conv

X, W = sample((2, 3, 7, 13)), sample((4, 3, 3, 3))


@pytest.fixture(autouse=True)
def empty():
    mi.synchronize()
    mi.empty_cache()


def test_a_block_is_reused_at_once_on_its_own_stream():
    x, w, stream = mi.to_device(X), mi.to_device(W), mi.Stream()
    assert len({mi.conv(x, w, stream=stream).ptr for _ in range(20)}) == 1


@pytest.mark.virtual
def test_another_stream_gets_it_only_once_the_work_is_done():
    w, one, other = mi.to_device(W), mi.Stream(), mi.Stream()
    mi.conv(X, w)
    mi.empty_cache()
    x = mi.to_device(X, stream=one)
    address, y = x.ptr, mi.conv(x, w, stream=one)
    del x
    early = mi.to_device(np.full_like(X, np.nan), stream=other)
    assert early.ptr != address
    agree(y, torch_conv(X, W))
    assert mi.empty(X, stream=other).ptr == address


@pytest.mark.virtual
def test_empty_cache_gives_back_all_that_is_unused():
    before = live()["allocations"]
    kept, *dropped = (mi.empty(spec(size)) for size in (1001, 2001, 4001))
    dropped.clear()
    assert live()["allocations"] == before + 3
    mi.empty_cache()
    assert live()["allocations"] == before + 1
    assert kept.numpy().shape == (1001,)


def fill_the_device():
    pool._IDLE_SHARE = 1e9  # so that only running out empties the cache
    for mebibytes in 6, 7, 4, 9, 3, 8:
        mi.empty(mi.TensorSpec((mebibytes << 20,), "uint8"))
    with pytest.raises(mi.OutOfMemoryError):
        mi.empty(mi.TensorSpec((11 << 20,), "uint8"))
    workspace, w = mi.Workspace(), np.ones((1, 16, 3, 3, 3), "f")
    for depth in 10, 12:
        x = np.ones((1, 16, depth, 24, 24), "f")
        assert (mi.conv(x, w, solver="GemmFwdRest", workspace=workspace) == 432).all()
        print(workspace.size)


@pytest.mark.virtual
def test_the_cache_and_the_old_workspace_make_room_before_memory_runs_out():
    sizes = in_new_process(fill_the_device, device=("--memory", "10 MiB")).stdout.split()
    assert sum(map(int, sizes)) > 10 << 20


@pytest.mark.virtual
def test_a_failure_that_we_report_is_not_left_for_pytorch_to_find():
    with pytest.raises(mi.MIOpenError, match="lockstep"):
        mi.conv(sample((2, 32, 14, 14)), sample((32, 32, 5, 5)), padding=2, solver="fft")
    hip("hipPeekAtLastError")
    with pytest.raises(mi.OutOfMemoryError):
        mi.empty(spec(1 << 42))
    hip("hipPeekAtLastError")
