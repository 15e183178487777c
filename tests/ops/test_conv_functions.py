import contextlib

import numpy as np
import pytest
import torch
from cachetools import LRUCache
from hypothesis import given, settings, strategies as st

import pymiopen as mi
from pymiopen._gpu.runtime import cache
from support import ACTIVATIONS, Producer, agree, channels_last, convolutions, sample, spec, torch_conv


@pytest.mark.parametrize("last", [True, False])
@pytest.mark.parametrize("activation", [None, "relu"])
@pytest.mark.quick_cases(1)
def test_the_apex_case_at_its_real_size(last, activation):
    x, w = sample((2, 256, 7, 7), "float16", last), sample((256, 256, 3, 3), "float16", last=True)
    bias = sample((1, 256, 1, 1), "float16")
    y = mi.conv(mi.to_device(x), mi.to_device(w), mi.to_device(bias), activation=activation, padding=1)
    assert y.layout == ("NHWC" if last else "NCHW")
    agree(y, ACTIVATIONS[activation or "identity"][1](torch_conv(x, w, bias, padding=1)))


def view_of(array, kind):
    """The same values under other strides, or for a broadcast the first slice repeated."""
    if kind == "sliced":
        return np.repeat(array, 2, axis=-1)[..., ::2]
    if kind == "reversed":
        return np.flip(np.flip(array).copy())
    if kind == "broadcast":
        return np.broadcast_to(array[..., :1], array.shape)
    if kind == "transposed":
        return np.asfortranarray(array)
    return channels_last(array) if kind == "last" and array.ndim > 1 else np.ascontiguousarray(array)


KINDS = st.sampled_from(["sliced", "reversed", "broadcast", "transposed", "last", "first"])


@settings(max_examples=60)
@given(convolutions(["float16", "bfloat16"]), st.tuples(KINDS, KINDS, KINDS), st.booleans())
@pytest.mark.slow
def test_any_view_and_any_mix_of_layouts(case, kinds, on_device):
    x, w, geometry = case
    bias = sample(mi.Problem(x, w, **geometry).y.shape[1:2], x.dtype.name)
    operands = [view_of(array, kind) for array, kind in zip((x, w, bias), kinds, strict=True)]
    wanted = torch_conv(*operands, **geometry).relu()
    function = mi.conv_transpose if geometry.pop("transposed", False) else mi.conv
    got = function(*(map(Producer.of if on_device else np.asarray, operands)), activation="relu", **geometry)
    assert isinstance(got, mi.DeviceArray if on_device else np.ndarray)
    agree(got, wanted)


X, W, BIAS = sample((2, 3, 6, 6)), sample((4, 3, 3, 3)), sample((4,))


def test_out_may_be_any_view():
    wanted = torch_conv(X, W)
    whole = np.zeros((2, 4, 8, 4), np.float32)
    mi.conv(X, W, out=whole[:, :, ::2])
    on_device = Producer.of(np.zeros_like(whole)[:, :, ::-2])
    assert mi.conv(X, W, out=on_device) is on_device
    for got in (whole[:, :, ::2], mi.to_device(on_device)):
        agree(got, wanted)
    assert not whole[:, :, 1::2].any()
    with pytest.raises(mi.LayoutError, match="share memory"):
        mi.conv(X, W, out=Producer.of(np.broadcast_to(np.float32(0), (2, 4, 4, 4))))
    with pytest.raises(mi.ArgumentError, match="read-only"):
        mi.conv(X, W, out=np.broadcast_to(np.float32(0), (2, 4, 4, 4)))


def test_converted_weights_are_not_cached():
    x, w = mi.to_device(X, "NHWC"), mi.to_device(W)
    mi.conv(x, w)
    mi.FusionPlan(w).activation("abs").compile(fallback=True)(W, out=w)  # as an optimiser would
    agree(mi.conv(x, w), torch_conv(X, np.abs(W)))


def test_cpu_tensors_of_pytorch():
    x, w = (torch.from_numpy(array).bfloat16() for array in (X, W))
    agree(mi.conv(x.contiguous(memory_format=torch.channels_last), w), torch_conv(x, w))
    out = torch.empty(2, 4, 4, 4, dtype=torch.bfloat16)
    assert mi.conv(x, w, out=out) is out
    assert out._version == 1  # so that autograd notices the write
    agree(out, torch_conv(x, w))


def test_a_tensor_that_requires_grad_needs_grad_mode_off():
    w = torch.from_numpy(W).requires_grad_()
    with pytest.raises(mi.ArgumentError, match="w requires grad.*mi.torch"):
        mi.conv(X, w)
    with torch.no_grad():
        agree(mi.conv(X, w), torch_conv(X, W))


def test_arrays_as_files_give_them():
    records = np.zeros(X.shape, [("flag", "u1"), ("value", "f4")])
    records["value"] = X
    for x in (X.astype(">f4"), records["value"]):
        agree(mi.conv(x, W), torch_conv(X, W))


@pytest.mark.parametrize(
    "operands, error, words",
    [
        ((X.astype(np.float64), W), mi.DTypeError, r"x.astype\(np.float32\)"),
        ((X, torch.from_numpy(W).half()), mi.DTypeError, r"w.to\(torch.float32\)"),
        ((X.astype(np.int32), W.astype(np.int32)), mi.DTypeError, "x is int32"),
        ((X.transpose(0, 2, 3, 1), W), mi.ShapeError, r"x.transpose\(0, 3, 1, 2\)"),
        ((X[0], W), mi.ShapeError, r"x\[None\]"),
        ((X, W, BIAS[:3]), mi.ShapeError, "one value per channel"),
        ((X, W, BIAS.astype(np.float16)), mi.DTypeError, "bias is float16"),
        ((np.ma.masked_less(X, 0), W), mi.DTypeError, "mask"),
        ((X.tolist(), W), mi.DTypeError, "x is a list"),
        ((spec(*X.shape), W), mi.DTypeError, "no data"),
    ],
)
def test_errors_name_the_operand_and_the_fix(operands, error, words):
    with pytest.raises(error, match=words):
        mi.conv(*operands)


JUNK = st.one_of(
    st.sampled_from(
        [None, True, -1, 0, 2, 3, 2**31, 2**64, 1.5, float("nan"), "", "same", "relu", b"1", object(), {}, {1}]
    ),
    st.lists(st.integers(-1, 3), max_size=4),
    st.sampled_from(
        [np.array([1, 1]), np.array(2), np.array([[1]]), np.float32(1), torch.ones(2), ("tanh", {"slope": "a"})]
    ),
)
ARRAYS = st.builds(
    np.ones,
    st.lists(st.sampled_from([0, 1, 3, 4, 6]), max_size=6),
    st.sampled_from(["f4", "f4", "f4", "f2", "f8", "i1", "u1", "?", "c8", "U1", "O", "g", "M8[s]"]),
)
TENSORS = st.sampled_from(
    [torch.ones(X.shape, device="meta"), torch.ones(X.shape).to_sparse(), torch.ones(X.shape, dtype=torch.complex64)]
)
KEYWORDS = "activation stride padding dilation groups deterministic solver fuse workspace handle stream"


@settings(max_examples=500)
@given(
    st.dictionaries(st.sampled_from(["x", "w", "bias", "out"]), ARRAYS | JUNK | TENSORS, max_size=2),
    st.dictionaries(st.sampled_from(KEYWORDS.split()), JUNK, max_size=2),
    st.sampled_from([mi.conv, mi.conv_transpose]),
)
def test_junk_gives_only_our_errors(operands, keywords, function):
    if isinstance(keywords.get("stream"), int) and keywords["stream"] > 4096:
        del keywords["stream"]  # HIP itself cannot tell a wild address from a stream
    w = W if function is mi.conv else sample((3, 4, 3, 3))
    with contextlib.suppress(mi.Error):
        assert function(**{"x": X, "w": w, **operands}, **keywords).ndim >= 3


def test_a_closed_bias_is_not_taken_for_none():
    x, w, bias = map(mi.to_device, (X, W, BIAS))
    mi.conv(x, w)
    mi.conv(x, w, bias, fuse=False)
    bias.close()
    for fuse in (True, False):
        with pytest.raises(mi.StateError, match="bias has been closed"):
            mi.conv(x, w, bias, fuse=fuse)


def test_calls_that_differ_do_not_share_a_plan():
    x, w = mi.to_device(X), mi.to_device(W)
    for geometry in ({}, {"padding": 1}, {"padding": [1, 0]}, {"stride": 2}, {"dilation": 2}) * 2:
        agree(mi.conv(x, w, **geometry), torch_conv(X, W, **geometry))
    mi.conv(x, w, solver=91, workspace=mi.Workspace(limit="1 MiB"))
    with pytest.raises(mi.WorkspaceError):
        mi.conv(x, w, solver=91, workspace=mi.Workspace(limit=1))


def test_the_plan_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "_plans", LRUCache(8))
    for width in range(3, 20):
        x = sample((1, 3, 3, width))
        agree(mi.conv(mi.to_device(x), mi.to_device(W), solver=85), torch_conv(x, W))
    assert len(cache._plans) == 8


@pytest.mark.virtual
def test_explain_tells_fusion_solver_workspace_and_conversions():
    fused = mi.FusionPlan(X).conv(W).bias().activation("relu").compile().explain()
    assert (fused.fused, fused.solver) == (True, None)
    how = mi.explain(mi.to_device(X), mi.to_device(W, "NHWC"), BIAS, solver="GemmFwdRest")
    assert (how.fused, how.solver, how.workspace_size) == (False, "GemmFwdRest", 3 * 9 * 16 * 4)
    assert how.conversions == ("w is converted from NHWC to NCHW", "bias is uploaded")
    assert "a solver is named" in how
    assert not mi.explain(X, W, BIAS, fuse=False).fused
    huge = mi.explain(spec(1, 96, 1024, 1024, 1024, dtype="float16"), spec(32, 96, 3, 3, 3, dtype="float16"))
    assert huge.solver == "ConvDirectNaiveConvFwd"
