"""Group, instance and layer norm, against PyTorch in float64."""

import os
from functools import partial

import numpy as np
import pytest
import torch

import pymiopen as mi
from pymiopen._gpu.device import kernels
from support import ACTIVATIONS, FLOATS, F, agree, channels_last, in_new_process, sample, spec, wide

NORMS = {  # the function's name and own arguments, and PyTorch's function of x, scale and shift
    "group": ("group_norm", (4,), lambda x, a, b: F.group_norm(x, 4, a, b)),
    "instance": ("instance_norm", (), lambda x, a, b: F.instance_norm(x, weight=a, bias=b)),
    "layer": ("layer_norm", (24,), lambda x, a, b: F.layer_norm(x, (24,), a, b)),
}


def compare(norm, x, scale, shift, after=torch.clone, **keywords):
    name, arguments, theirs = NORMS[norm]
    leaves = [wide(x), *(wide(np.full(24, fill) if each is None else each) for each, fill in ((scale, 1), (shift, 0)))]
    wanted, dy = after(theirs(*(each.requires_grad_() for each in leaves))), sample(x.shape, x.dtype.name, seed=5)
    y = getattr(mi, name)(x, *arguments, scale, shift, **keywords)
    agree(y, wanted)
    gradients = getattr(mi, f"{name}_backward")(dy, x, *arguments, scale, shift, **keywords)
    for got, right in zip(gradients, torch.autograd.grad(wanted, leaves, wide(dy)), strict=True):
        agree(got, right, x.dtype.name)
    return y, gradients


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.quick_cases(1)
def test_each_norm_and_its_gradients(norm, dtype):
    scale, shift = sample((24,), dtype), sample((24,), dtype, seed=1)
    for shape, last in (((3, 24, 24), False), ((2, 24, 45, 24), True), ((1, 24, 3, 5, 24), False)):
        y, gradients = compare(norm, sample(shape, dtype, last), scale, shift)
        assert y.dtype == gradients.grad_scale.dtype == dtype
        assert y.flags.c_contiguous == (norm == "layer" or not last)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.quick_cases(1)
def test_parameters_may_be_left_out_or_in_float32(norm):
    x, vector = sample((2, 24, 7, 24), "bfloat16"), sample((24,))
    for scale, shift in ((None, None), (vector, None), (None, vector), (vector, vector[::-1])):
        _, gradients = compare(norm, x, scale, shift)
        assert gradients.grad_shift.dtype == ("bfloat16" if scale is shift is None else "float32")


@pytest.mark.parametrize("norm, name", [("group", "silu"), ("instance", "leaky_relu")])
@pytest.mark.quick_cases(1)
def test_an_activation_in_the_same_pass(norm, name):
    parameters, after = ACTIVATIONS[name]
    compare(norm, sample((2, 24, 9, 24)), sample((24,)), sample((24,), seed=1), after, activation=(name, parameters))


UNKIND = {
    "a mean of 10,000 deviations": lambda x: x + np.float32(6000),
    "an outlier first": lambda x: np.where(np.arange(x.size).reshape(x.shape) % 24 == 0, np.float32(1e4), x),
    "squares past float32": lambda x: x * np.float32(1e30),
    "one huge image beside tiny ones": lambda x: x * np.float32([3e38, 1e-3])[:, None, None, None],
    "one huge channel": lambda x: x * np.float32([1e30, *[1] * 23])[:, None, None],
}


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("kind", UNKIND)
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.quick_cases(3)
def test_unkind_data(norm, kind, last):
    x = UNKIND[kind](sample((2, 24, 150, 24)))
    compare(norm, channels_last(x) if last else x, sample((24,)), sample((24,), seed=1))


@pytest.mark.parametrize("last", [False, True])
def test_batch_norm_keeps_a_huge_or_nan_channel_to_itself(last):
    x, vector = sample((40, 8, 20, 20), last=last), np.ones(8, np.float32)
    x[:, 0] *= 1e30
    x[3, 2, 1, 1] = np.nan
    agree(
        mi.batch_norm_training(x, vector, vector).y, F.batch_norm(wide(x), None, None, wide(vector), wide(vector), True)
    )


@pytest.mark.parametrize("norm", NORMS)
def test_a_constant_gives_the_shift_and_nan_stays_in_its_set(norm):
    name, arguments, theirs = NORMS[norm]
    x, vector = np.full((3, 24, 5, 24), 1234.567, np.float32), sample((24,))
    x[1, 7, 2, 2], x[2, 0, 0, 0] = np.nan, np.inf
    y, wanted = getattr(mi, name)(x, *arguments, vector, vector), theirs(wide(x), wide(vector), wide(vector))
    np.testing.assert_allclose(y, wanted, atol=1e-7)


def test_other_ranks_views_and_empty_batches():
    x = sample((6, 8, 5, 4))
    agree(mi.group_norm(x[:, :, 0, 0], 2), F.group_norm(wide(x[:, :, 0, 0]), 2))
    agree(mi.layer_norm(x.transpose(0, 2, 3, 1), [4, 8]), F.layer_norm(wide(x.transpose(0, 2, 3, 1)), [4, 8]))
    agree(mi.layer_norm(x[0, 0, 0], 4), F.layer_norm(wide(x[0, 0, 0]), [4]))
    assert not mi.layer_norm(x[..., :1], 1).any()
    assert mi.group_norm(x[:0], 2).shape == (0, 8, 5, 4)
    for gradients in (mi.group_norm_backward(x[:0], x[:0], 2), mi.layer_norm_backward(x[:0], x[:0], 4)):
        assert gradients.grad_scale.size and not gradients.grad_scale.any() and not gradients.grad_shift.any()


X, VECTOR = spec(4, 16, 6, 6), spec(16)


@pytest.mark.parametrize(
    "call, error, words",
    [
        (partial(mi.explain, mi.group_norm, X, 3), mi.ShapeError, "16 channels do not make 3 equal groups"),
        (partial(mi.explain, mi.group_norm, X, 0), mi.ShapeError, "groups"),
        (partial(mi.explain, mi.group_norm, X, 4, spec(4)), mi.ShapeError, "one value per channel"),
        (partial(mi.explain, mi.group_norm, X, 4, spec(16, dtype="float16")), mi.DTypeError, "float32 or, like x"),
        (partial(mi.explain, mi.instance_norm, spec(4, 16, 1)), mi.ShapeError, "more than one pixel"),
        (partial(mi.explain, mi.instance_norm, X, VECTOR, VECTOR, -1), mi.ArgumentError, "epsilon"),
        (partial(mi.explain, mi.layer_norm, X, 16), mi.ShapeError, "last lengths"),
        (partial(mi.explain, mi.layer_norm, X, ()), mi.ShapeError, "last lengths"),
        (partial(mi.explain, mi.layer_norm, X, (6, 6), spec(36)), mi.ShapeError, r"must have shape \(6, 6\)"),
        (partial(mi.LayerNorm, X.like(layout="NHWC"), 6), mi.LayoutError, "mi.layer_norm"),
        (partial(mi.GroupNorm, X, 2), mi.NoSolverError, "32 or more groups"),
        (partial(mi.GroupNorm, X.like(layout="NHWC"), 8), mi.NoSolverError, "channels-first"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "norm, make", [("group", partial(mi.GroupNorm, groups=4)), ("layer", partial(mi.LayerNorm, normalized_shape=24))]
)
@pytest.mark.quick_cases(2)
def test_a_plan_runs_miopens_kernel_and_redoes_what_cancels(norm, make, dtype, monkeypatch):
    x, scale, shift = sample((8, 24, 5, 24), dtype), sample((24,), dtype), sample((24,), dtype, seed=1)
    x[::2] += x.dtype.type(1000 if dtype == "float32" else 30)
    plan, wanted = make(x), NORMS[norm][2](wide(x), wide(scale), wide(shift))
    assert plan.explain().by_miopen
    agree(plan(x, scale, shift), wanted)
    agree(make(x, affine=False)(x), NORMS[norm][2](wide(x), None, None))
    with pytest.raises(mi.ArgumentError, match="affine=False"):
        plan(x, scale)
    with pytest.raises(mi.NoSolverError, match="fallback=True"):
        plan.backward(x, x, scale, shift)
    gradients = make(x, fallback=True).backward(x, x, scale, shift)
    name, arguments, _ = NORMS[norm]
    np.testing.assert_equal(gradients, getattr(mi, f"{name}_backward")(x, x, *arguments, scale, shift))
    if dtype == "float32":
        monkeypatch.setattr(type(plan._forward), "miopen_launch", without_repair(type(plan._forward).miopen_launch))
        with pytest.raises(AssertionError):
            agree(make(x)(x, scale, shift), wanted)


def without_repair(miopen_launch):
    def launch(operation, *arguments):
        with pytest.MonkeyPatch.context() as patched:
            patched.setattr(type(operation), "forward_calls", lambda *_: [])
            return miopen_launch(operation, *arguments)

    return launch


@pytest.mark.slow
def test_a_new_length_compiles_none_of_our_kernels():
    vector = np.ones(8, np.float32)

    def step(length):
        x = sample((2, 8, length))
        done = mi.batch_norm_training(x, vector, vector)
        mi.batch_norm_training_backward(x, x, vector, *done[1:3])
        mi.batch_norm(x, vector, vector, vector, vector, activation="relu")
        mi.avg_pool_backward(mi.avg_pool(x, 4, 2, 2), x.shape, 4, 2, 2), mi.global_avg_pool(x)
        mi.group_norm_backward(mi.group_norm(x, 2), x, 2), mi.instance_norm(x), mi.layer_norm(x, length)
        return set(kernels._modules)

    known = step(400)
    for length in (37, 401, 4096, 30_001):
        assert step(length) == known


def run_functions_and_then_a_plan():
    layers = torch.nn.BatchNorm1d(8), torch.nn.AvgPool1d(4, 2, 2), torch.nn.AdaptiveAvgPool1d(1)
    model = mi.torch.convert(torch.nn.Sequential(*layers))
    for length in (396, 404, 3001):
        model(torch.randn(2, 8, length, requires_grad=True)).sum().backward()
    os.write(2, b"A PLAN")
    x, vector = torch.randn(2, 8, 412), torch.ones(8)
    mi.BatchNorm(x, momentum=None).training(x, vector, vector)


@pytest.mark.virtual
def test_nor_any_of_miopens():
    log = in_new_process(run_functions_and_then_a_plan, env={"MIOPEN_LOG_LEVEL": "6"}).stderr
    functions, plan = log.split("A PLAN")
    assert "[LoadBinary]" in plan and "[LoadBinary]" not in functions
