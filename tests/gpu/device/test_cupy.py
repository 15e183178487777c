"""The real CuPy for ROCm. Its own kernels need hipcc, so these use its arrays, views, pool, streams and copies."""

import gc
import weakref

import cupy
import numpy as np
import pytest
import torch

import pymiopen as mi
from pymiopen._gpu.runtime.plan import Plan
from support import F, agree, sample, torch_conv, wide

X, W = sample((2, 3, 6, 6)), sample((4, 3, 3, 3))
WANTED = torch_conv(X, W)


@pytest.fixture(params=["null", "blocking", "non-blocking"])
def current(request):
    stream = cupy.cuda.Stream(null=request.param == "null", non_blocking=request.param == "non-blocking")
    with stream:
        yield stream
    mi.synchronize()


def queue_copy(target, values):
    """An upload that is left on CuPy's current stream."""
    source = np.ascontiguousarray(values)
    target.data.copy_from_host_async(source.ctypes.data, source.nbytes, cupy.cuda.get_current_stream())
    return source


@pytest.fixture
def general_paths(monkeypatch):
    calls, real = [], Plan._general_path
    monkeypatch.setattr(Plan, "_general_path", lambda *given: calls.append(None) or real(*given))
    return calls


@pytest.mark.parametrize("planned", [True, False])
def test_calls_are_in_order_with_cupys_own_work(current, general_paths, planned):
    x, w, out = cupy.asarray(X), cupy.asarray(W), cupy.empty(WANTED.shape, "float32")
    conv = mi.Convolution(x, w) if planned else mi.conv
    conv(x, w, out=out)
    general_paths.clear()
    for factor in range(2, 40):
        source = queue_copy(x, factor * X)
        assert conv(x, w, out=out) is out
        agree(out.get(), factor * WANTED)
        y = conv(x, w)
        x.data.memset_async(0xFF, x.nbytes, current)
        agree(cupy.from_dlpack(y).get(), factor * WANTED)
        del source
    assert general_paths == []


@pytest.mark.parametrize("stream", [mi.Stream, lambda: cupy.cuda.Stream(non_blocking=True)])
def test_another_stream_waits_for_cupys_and_the_reverse(current, stream):
    x, w, out, other = cupy.asarray(X), cupy.asarray(W), cupy.empty(WANTED.shape, "float32"), stream()
    for factor in 2, 3:
        source = queue_copy(x, factor * X)
        mi.conv(x, w, out=out, stream=other)
        agree(out.get(), factor * WANTED)
        del source


def test_our_arrays_beside_cupys_are_ordered_too(current):
    w, other = cupy.asarray(W), mi.Stream()
    for factor in 2, 3, 4:
        x = mi.activation(mi.to_device(factor * X), "identity", stream=other)
        agree(mi.activation(mi.conv(x, w), "identity", stream=other), factor * WANTED)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[1:],
        lambda a: a[:, :, ::2, 1:],
        lambda a: a[::-1, :, :, ::-1],
        lambda a: a.transpose(0, 1, 3, 2),
        lambda a: a.reshape(2, 6, 6, 3).transpose(0, 3, 1, 2),
        lambda a: a[:0],
    ],
)
def test_views(view):
    x, w = cupy.asarray(X), cupy.asarray(W)
    for _ in range(2):
        agree(mi.conv(view(x), w), torch_conv(view(X), W))


def test_an_array_that_changes_in_place_is_looked_at_again():
    x, w = cupy.asarray(X), cupy.asarray(W)
    conv = mi.Convolution(x, w)
    conv(x, w), conv(x, w)
    with pytest.raises(mi.DTypeError):
        conv(x.view("int32"), w)
    with pytest.raises(mi.LayoutError):
        conv(x.transpose(0, 1, 3, 2), w)
    x.shape = (2, 3, 4, 9)
    with pytest.raises(mi.ShapeError):
        conv(x, w)


def test_overlaps_are_refused_on_the_fast_path_too():
    room, w = cupy.asarray(sample((1000,))), cupy.asarray(W)
    x, ours = room[:216].reshape(X.shape), mi.to_device(X)
    conv = mi.Convolution(x, w)
    conv(x, w, out=room[216:344].reshape(WANTED.shape))
    for given, out in (x, room[215:343]), (ours, cupy.from_dlpack(ours).ravel()[:128]):
        with pytest.raises(mi.ArgumentError, match="out overlaps x"):
            conv(given, w, out=out.reshape(WANTED.shape))
    for _ in range(2):
        before = x.get()
        mi.activation(x, "sigmoid", out=x)
        agree(x.get(), wide(before).sigmoid())


@pytest.mark.virtual
def test_an_array_on_the_other_device_is_refused():
    x, w = cupy.asarray(X), cupy.asarray(W)
    conv = mi.Convolution(x, w)
    conv(x, w)
    with cupy.cuda.Device(1):
        elsewhere = cupy.asarray(X)
        agree(mi.conv(elsewhere, cupy.asarray(W)), WANTED)
    with pytest.raises(mi.ArgumentError, match="on device 1"):
        conv(elsewhere, w)


@pytest.mark.virtual
@pytest.mark.parametrize("size", [6, 160])  # whose launches share an event, and have their own
def test_arrays_are_held_until_the_work_ends_and_then_let_go(size):
    """CuPy's pool would hand the block to the stream that allocated it, at once."""
    values, w = sample((2, 3, size, size)), cupy.asarray(W)
    for _ in range(2):
        x = cupy.asarray(values)
        alive = weakref.ref(x)
        mi.synchronize()
        with cupy.cuda.Stream(non_blocking=True):
            y = mi.conv(x, w)
        del x
        cupy.asarray(np.full_like(values, np.nan))
        agree(y, torch_conv(values, W))
        mi.synchronize()
        gc.collect()
        assert alive() is None


def test_few_arrays_stay_held_without_any_wait_of_ours():
    w, alive = cupy.asarray(W), []
    for _ in range(200):
        x = cupy.asarray(X)
        mi.conv(x, w)
        cupy.cuda.Device().synchronize()
        alive.append(weakref.ref(x))
    assert sum(each() is not None for each in alive) <= 33


def test_several_results_and_operands_that_are_updated():
    x, scale, shift = cupy.asarray(X), cupy.asarray(np.ones(3, "f")), cupy.zeros(3, "f")
    mean, variance = cupy.zeros(3, "f"), cupy.asarray(np.ones(3, "f"))
    theirs = torch.zeros(3).double(), torch.ones(3).double()
    for _ in range(3):
        result = mi.batch_norm_training(x, scale, shift, mean, variance)
        agree(result.y, F.batch_norm(wide(X), *theirs, training=True))
        agree(mean.get(), theirs[0])
        agree(variance.get(), theirs[1])
