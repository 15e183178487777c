"""Graph capture, begun and replayed by CuPy. Ending a capture raises if anything has spoilt it."""

import gc
from functools import partial

import cupy
import numpy as np
import pytest

import pymiopen as mi
from support import (
    F,
    Producer,
    agree,
    in_new_process,
    live,
    sample,
    sample_like,
    spec,
    torch_all,
    torch_conv,
    wide,
)

X, W, BIAS = sample((2, 4, 8, 8)), sample((4, 4, 3, 3)), sample((4,))


def captured(stream, work):
    stream.synchronize()
    stream.begin_capture()
    try:
        work()
    finally:
        graph = stream.end_capture()
    return graph


def overwrite(array, values):
    mi.synchronize()
    (array if isinstance(array, cupy.ndarray) else cupy.from_dlpack(array)).set(values)
    mi.synchronize()


@pytest.mark.parametrize("place", [mi.to_device, cupy.asarray])
@pytest.mark.parametrize("kind", ["ours", "cupy's", "an address"])
def test_a_network_is_captured_and_replayed_on_new_data(place, kind):
    ours = mi.Stream()
    theirs = cupy.cuda.Stream.from_external(ours) if kind == "ours" else cupy.cuda.Stream(non_blocking=True)
    stream = {"ours": ours, "cupy's": theirs, "an address": theirs.ptr}[kind]
    x, w, bias, first, second, third = map(place, (X, W, BIAS, X, X, X))
    pooled, scores = place(sample((2, 4, 4, 4))), place(sample((2, 4, 4, 4)))
    conv = mi.Convolution(x, w, padding=1, solver="GemmFwdRest")
    fused = mi.FusionPlan(x).conv(w, padding=1).bias().activation("relu").compile(fallback=True)

    def network():
        conv(x, w, out=first, stream=stream)
        fused(first, w, bias, out=second, stream=stream)
        mi.conv(second, w, bias, activation="gelu", padding=1, out=third, stream=stream)
        mi.max_pool(third, 2, out=pooled, stream=stream)
        mi.softmax(pooled, out=scores, stream=stream)

    network()
    graph = captured(theirs, network)
    for seed in 1, 2:
        values = sample(X.shape, seed=seed)
        overwrite(x, values)
        graph.launch(theirs)
        theirs.synchronize()
        wanted = torch_conv(torch_conv(values, W, padding=1), W, BIAS, padding=1).relu()
        wanted = F.max_pool2d(F.gelu(torch_conv(wanted, W, BIAS, padding=1)), 2).softmax(1)
        np.testing.assert_allclose(mi.to_device(scores).numpy(), wanted, atol=1e-4)


def test_launches_with_intermediate_tensors_on_cupys_current_stream():
    x, w = sample((3, 4, 8, 8), "float16"), sample((4, 4, 2, 2), "float16")
    conv = mi.Convolution(x, w, padding="same", solver={"backward_weights": "GemmWrwUniversal"})
    dy = sample_like(conv.y)
    with cupy.cuda.Stream() as stream:
        arrays, out = (cupy.asarray(dy), cupy.asarray(x)), cupy.asarray(w)
        conv.backward_weights(*arrays, out=out)
        graph = captured(stream, lambda: conv.backward_weights(*arrays, out=out))
        overwrite(out, w)
        graph.launch()
        agree(out.get(), torch_all(x, w, dy, padding="same")["backward_weights"])


@pytest.mark.parametrize("kind", ["ours", "current"])
def test_what_cannot_be_captured_raises_and_leaves_the_capture_whole(kind):
    ours = mi.Stream()
    theirs = cupy.cuda.Stream.from_external(ours) if kind == "ours" else cupy.cuda.Stream(non_blocking=True)
    stream = ours if kind == "ours" else theirs
    x, w, y, last = mi.to_device(X), mi.to_device(W), mi.to_device(X), mi.to_device(X, "NHWC")
    conv, cold, released = (mi.Convolution(x, w, padding=1, solver="GemmFwdRest") for _ in range(3))
    for each in conv, released:
        each(x, w, out=y, stream=stream)
    mi.conv(x, w, padding=1, out=last, stream=stream)
    cold.solution()
    released.workspace.release()
    foreign = Producer.of(X)
    litter = [mi.Handle(), mi.Stream(), conv(foreign, w, stream=stream)]
    impossible = [
        lambda: conv(x, w, stream=stream),
        lambda: conv(X, w, out=y, stream=stream),
        lambda: cold(x, w, out=y, stream=stream),
        lambda: released(x, w, out=y, stream=stream),
        lambda: conv.backward_data(x, w, out=y, stream=stream),
        lambda: mi.conv(x, w, padding=1, out=last, stream=stream),
        lambda: mi.conv(x, w, padding=2, dilation=2, out=y, stream=stream),
        lambda: mi.FusionPlan(x).activation("relu").compile(fallback=True),
        lambda: mi.empty(spec(12345)),
        lambda: mi.to_device(X),
        lambda: ours.wait_for(litter[0]),
        *(y.numpy, y.__dlpack__, conv.tune, ours.synchronize, mi.synchronize, mi.empty_cache, mi.Handle),
    ]

    def work():
        litter[:] = [mi.Stream()]
        gc.collect()
        for call in impossible:
            with pytest.raises(mi.StateError, match="during a graph capture"):
                call()
        conv(x, w, out=y, stream=stream)

    overwrite(y, X)
    with theirs if kind == "current" else cupy.cuda.Stream.null:
        graph = captured(theirs, work)
    agree(y, X)
    graph.launch(theirs)
    agree(y, torch_conv(X, W, padding=1))  # numpy() waits for a replay that it cannot see


def capture_the_first_calls():
    x, stream = cupy.zeros((2, 3), "f"), cupy.cuda.Stream(non_blocking=True)
    stream.begin_capture()
    with pytest.raises(mi.StateError, match="during a graph capture"):
        mi.softmax(x, out=x, stream=stream.ptr)
    stream.end_capture()
    conv = mi.Convolution(mi.TensorSpec((1, 1, 4)), mi.TensorSpec((1, 1, 1)))
    stream.begin_capture()
    with pytest.raises(mi.StateError, match="during a graph capture"):
        conv(x, x, out=x, stream=stream.ptr)
    stream.end_capture()


def test_the_first_call_of_a_process_on_a_stream_never_seen():
    in_new_process(capture_the_first_calls)


def test_a_graph_keeps_its_workspace_to_itself():
    x, w, y, stream = mi.to_device(X), mi.to_device(W), mi.to_device(X), cupy.cuda.Stream(non_blocking=True)
    conv = mi.Convolution(x, w, padding=1, solver="GemmFwdRest")
    conv(x, w, out=y)
    address, graph = conv.workspace.ptr, captured(stream, lambda: conv(x, w, out=y, stream=stream))
    other = cupy.cuda.Stream(non_blocking=True)
    with pytest.raises(mi.StateError, match="Workspace of its own"):
        captured(other, lambda: conv(x, w, out=y, stream=other))
    conv(x, w)
    assert conv.workspace.ptr != address
    conv.workspace.release()
    mi.empty_cache()
    overwrite(x, 2 * X)
    graph.launch(stream)
    agree(y, torch_conv(2 * wide(X), W, padding=1))


@pytest.mark.parametrize("kind", ["ours", "current"])
@pytest.mark.parametrize("place", [mi.to_device, cupy.asarray])
def test_a_call_that_would_be_left_out_of_the_graph_raises(kind, place):
    ours = mi.Stream()
    theirs = cupy.cuda.Stream.from_external(ours) if kind == "ours" else cupy.cuda.Stream(non_blocking=True)
    x, w, y = map(place, (X, W, X))
    conv, stream = mi.Convolution(x, w, padding=1), None if kind == "ours" or place is mi.to_device else mi.Stream()
    calls = [lambda: conv(x, w, out=y, stream=stream), lambda: mi.activation(x, "relu", out=y, stream=stream)]
    for call in calls * 2:
        call()

    def work():
        for call in calls:
            with pytest.raises(mi.StateError, match="name the capturing stream"):
                call()

    mi.synchronize()
    with theirs if kind == "current" else cupy.cuda.Stream.null:
        captured(theirs, work)


@pytest.mark.virtual
def test_the_functions_workspace_stays_with_a_graph_for_as_long_as_that_lives():
    def allocations():
        mi.synchronize()
        mi.clear_cache()
        return live()["allocations"]

    stream, x, w, y = cupy.cuda.Stream(non_blocking=True), mi.to_device(X), mi.to_device(W), mi.to_device(X)
    step = partial(mi.conv, x, w, padding=1, solver="GemmFwdRest", out=y, stream=stream)
    step()
    gc.collect()
    before, most = allocations(), 0
    for _ in range(40):
        step()
        graph = captured(stream, step)
        most = max(most, live()["allocations"])
    assert most < before + 20  # the pool lets 16 of a graph's blocks wait for reuse
    assert allocations() == before + 1
    overwrite(x, 2 * X)
    graph.launch(stream)
    agree(y, torch_conv(2 * wide(X), W, padding=1))
    del graph
    assert allocations() == before
