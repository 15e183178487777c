import gc
import sys
import tracemalloc
from pathlib import Path

import pytest

import pymiopen as mi
from pymiopen._gpu.device.streams import _spare_events
from pymiopen._gpu.native import objects
from pymiopen._gpu.native.objects import Owned
from support import Producer, live, run, sample

X, W, BIAS = sample((2, 4, 7, 7)), sample((6, 4, 3, 3)), sample((6,))


def use_everything():
    with mi.Handle(stream=mi.Stream()) as handle:
        conv = mi.Convolution(X, W, solver=91, handle=handle)
        conv.backward_weights(conv.forward(Producer.of(X), W), X)
        mi.FusionPlan(X).conv(W).bias().compile(handle=handle)(mi.to_device(X), W, BIAS).__dlpack__()
        mi.conv(X, W, BIAS, activation="clamp", fuse=False, handle=handle)
        with pytest.raises(mi.UnsupportedFusionError):
            mi.FusionPlan(X).bias().compile(handle=handle)


def census():
    mi.clear_cache()
    for _ in range(2):  # letting go of one thing may queue the release of another
        gc.collect()
        mi.synchronize()
        _spare_events.clear()  # a bounded pool, whose size depends on earlier tests
        mi.synchronize()
    return live(), +objects.alive


@pytest.mark.virtual
def test_every_c_object_and_allocation_is_released():
    use_everything()
    before, handle = census(), mi.Handle()
    kept = mi.Convolution(X, W, solver=91, handle=handle)
    kept(X, W)
    assert census() != before
    kept.close()
    handle.close()
    use_everything()
    assert census() == before


@pytest.mark.virtual
def test_ten_thousand_calls_leave_memory_flat_and_make_no_descriptor(monkeypatch):
    x, w = mi.to_device(X[:1, :, :3, :3]), mi.to_device(W[:1])
    conv, foreign = mi.Convolution(x, w), Producer.of(W[:1])

    def calls(count):
        for _ in range(count // 4):
            conv(x, w), mi.conv(x, w), conv(x, w, stream=stream), mi.conv(x, foreign)
            foreign.exports.clear()
        peak = live()["allocations"]
        mi.synchronize()
        gc.collect()  # which empties Python's free lists
        return peak

    stream = mi.Stream()
    calls(100)
    monkeypatch.setattr(Owned, "create", lambda *_, **__: pytest.fail("made a descriptor"))
    before = live()
    tracemalloc.start()
    calls(1000)
    start = tracemalloc.get_traced_memory()[0]
    peak = calls(10_000)
    growth = tracemalloc.get_traced_memory()[0] - start
    tracemalloc.stop()
    assert live() | {"events": 0} == before | {"events": 0}
    assert live()["events"] <= before["events"] + 1024  # which are kept for reuse
    assert peak < before["allocations"] + 1500  # bounded by the length of the queues
    assert growth < 40_000


def test_use_after_close():
    x, w = mi.to_device(X), mi.to_device(W)
    handle, workspace, closed_array = mi.Handle(), mi.Workspace(), mi.to_device(X)
    conv, plan = mi.Convolution(x, w), mi.FusionPlan(x).conv(w).compile(fallback=True)
    on_handle, on_workspace = mi.Convolution(x, w, handle=handle), mi.Convolution(x, w, workspace=workspace)
    uses = [
        lambda: conv(x, w),
        lambda: plan(x, w),
        lambda: on_handle(x, w),
        lambda: on_workspace(x, w),
        lambda: mi.conv(x, w, handle=handle),
        lambda: mi.conv(x, w, workspace=workspace),
        lambda: mi.conv(closed_array, w),
        conv.solution,
        lambda: handle.raw,
        closed_array.numpy,
        lambda: closed_array.ptr,
        closed_array.__dlpack__,
    ]
    for use in uses:
        use()
    for each in (conv, plan, handle, workspace, closed_array) * 2:
        each.close()
    for use in uses:
        with pytest.raises(mi.StateError, match="closed"):
            use()


def test_exit_with_everything_alive_and_work_queued():
    assert run(sys.executable, Path(__file__).parent / "programs/exit_with_work_queued.py").stderr == ""
