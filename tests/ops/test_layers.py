"""Batch norm, pooling, activations, softmax and the bias gradient. The soak has their sizes and unkind data."""

import contextlib
import functools
import itertools

import cupy
import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

import pymiopen as mi
from pymiopen._ops.activation import ActivationOperation
from pymiopen._ops.batch_norm.operations import BatchNormBackward
from support import ACTIVATIONS, FLOATS, F, agree, sample, spec, torch_conv, wide

SHAPES = [(3, 4, 11), (2, 3, 9, 8), (2, 3, 4, 6, 5)]


def everywhere(test):
    cases = pytest.mark.parametrize("shape, last, dtype", list(itertools.product(SHAPES, (False, True), FLOATS)))
    return pytest.mark.quick_cases(2)(cases(test))


def with_gradients(function, dy, *arrays):
    leaves = [wide(each).requires_grad_() for each in arrays]
    y = function(*leaves)
    return y, *torch.autograd.grad(y, leaves, wide(dy))


def vectors(x, count):
    return [sample(x.shape[1:2], seed=seed) + 1.5 for seed in range(count)]


@everywhere
def test_batch_norm_for_inference(shape, last, dtype):
    x, dy = sample(shape, dtype, last), sample(shape, dtype, last, seed=1)
    scale, shift, mean, variance = vectors(x, 4)
    y, *wanted = with_gradients(
        lambda x, a, b: F.batch_norm(x, wide(mean), wide(variance), a, b, eps=0.1), dy, x, scale, shift
    )
    plan = mi.BatchNorm(x, epsilon=0.1, fallback=True)
    agree(plan(x, scale, shift, mean, variance), y)
    agree(mi.batch_norm(x, scale, shift, mean, variance, 0.1), y)
    agree(mi.batch_norm(x, scale, shift, mean, variance, epsilon=0.1, activation="hardswish"), F.hardswish(y))
    given = (dy, x, scale, mean, variance)
    for gradients in (plan.backward(*given), mi.batch_norm_backward(*given, 0.1)):
        for got, each in zip(gradients, wanted, strict=True):
            agree(got, each)


@everywhere
def test_batch_norm_in_training(shape, last, dtype):
    x, dy = sample(shape, dtype, last), sample(shape, dtype, last, seed=1)
    scale, shift, *running = vectors(x, 4)
    updated = [wide(each) for each in running]
    y, *wanted = with_gradients(lambda x, a, b: F.batch_norm(x, *updated, a, b, training=True), dy, x, scale, shift)
    plan = mi.BatchNorm(x, fallback=True)
    for forward, backward, place in (
        (plan.training, plan.training_backward, mi.to_device),
        (mi.batch_norm_training, mi.batch_norm_training_backward, np.copy),
    ):
        mean, variance = map(place, running)
        result = forward(place(x), scale, shift, mean, variance)
        assert (result.running_mean is mean, result.running_variance is variance) == (True, True)
        for got, each in zip((result.y, mean, variance), (y, *updated), strict=True):
            agree(got, each)
        gradients = backward(dy, x, scale, result.saved_mean, result.saved_inverse_deviation)
        for got, each in zip(gradients, wanted, strict=True):
            agree(got, each)


@everywhere
@pytest.mark.parametrize(
    "name, size, options",
    [
        ("max", 3, {"stride": 2, "padding": 1}),
        ("max", 2, {"ceil_mode": True, "dilation": 2}),
        ("max", None, {}),
        ("avg", 2, {}),
        ("avg", 3, {"stride": 2, "padding": 1, "count_include_pad": False, "ceil_mode": True}),
        ("avg", None, {}),
    ],
)
def test_pooling(shape, last, dtype, name, size, options):
    x = (sample(shape, last=last) * 3).round().astype(spec(dtype=dtype).dtype)  # with ties
    plan = getattr(mi, f"{name.title()}Pool")(x, size, **options, fallback=True, assume_finite=True)
    dy, theirs = sample(plan.y.shape, dtype, last), getattr(F, f"{name}_pool{x.ndim - 2}d")
    y, dx = with_gradients(lambda x: theirs(x, size or shape[2:], **options), dy, x)
    agree(plan(x), y)
    agree(getattr(mi, f"{name}_pool")(x, size, **options), y)
    agree(plan.backward(dy, x) if name == "max" else plan.backward(dy), dx)
    agree(getattr(mi, f"{name}_pool_backward")(dy, x if name == "max" else shape, size, **options), dx)
    if size is None:
        agree(getattr(mi, f"global_{name}_pool")(x), y)


@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize("name, extra", [("max", {}), ("max", {"dilation": 2}), ("avg", {})])
def test_every_small_window(name, extra, ceil_mode):
    """Among them are a dilated one of x's size, which is not global, and several outputs from one pixel."""
    for length, size, stride, padding, last in itertools.product((1, 2, 3), (1, 2, 3), (1, 2), (0, 1), (False, True)):
        x = sample((2, 3, length, length), last=last)
        options = {"stride": stride, "padding": padding, "ceil_mode": ceil_mode, **extra}
        theirs = functools.partial(getattr(F, f"{name}_pool2d"), kernel_size=size, **options)
        try:
            y = theirs(wide(x))
        except RuntimeError:
            continue
        if y.isfinite().all():  # so every window has some of x
            dy = sample(y.shape, last=last)
            agree(getattr(mi, f"{name}_pool")(x, size, **options), y)
            dx = getattr(mi, f"{name}_pool_backward")(dy, x if name == "max" else x.shape, size, **options)
            agree(dx, with_gradients(theirs, dy, x)[1])


def test_max_pooling_keeps_nan_and_minus_infinity():
    x = np.array([[[1, np.nan, -np.inf, -np.inf, np.inf, 2]]], np.float32)
    np.testing.assert_array_equal(mi.max_pool(x, 2), [[[np.nan, -np.inf, np.inf]]])
    np.testing.assert_array_equal(mi.max_pool_backward(np.ones((1, 1, 3), "f"), x, 2), [[[0, 1, 1, 0, 1, 0]]])
    with pytest.raises(mi.NoSolverError, match=r"(?s)loses NaN.*assume_finite=True.*fallback=True"):
        mi.MaxPool(x, 2)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.quick_cases(1)
def test_activations(name, dtype):
    parameters, function = ACTIVATIONS[name]
    x = (4 * sample((2, 3, 5, 4), last=True)).astype(spec(dtype=dtype).dtype)
    dy = sample(x.shape, dtype, last=True)
    y, dx = with_gradients(function, dy, x)
    plan = mi.Activation(x, name, fallback=True, assume_finite=True, **parameters)
    for got in (plan(x), mi.activation(x, name, **parameters), mi.activation(x, (name, parameters))):
        agree(got, y)
    agree(plan.backward(dy, x), dx)
    agree(mi.activation_backward(dy, x, name, **parameters), dx)
    special = np.array([np.nan, np.inf, -np.inf, 100, -100, 0], x.dtype)
    np.testing.assert_allclose(wide(mi.activation(special, name, **parameters)), function(wide(special)), 8e-3, 1e-30)
    reference = mi.reference.activation(name, **parameters)
    for place in (np.asarray, mi.to_device):
        agree(mi.reference.conv(place(x), np.eye(3, dtype=x.dtype)[..., None, None], then=[reference]), y)


@everywhere
@pytest.mark.parametrize("log", [False, True])
def test_softmax_along_each_axis(shape, last, dtype, log):
    x, dy = sample(shape, dtype, last), sample(shape, dtype, last, seed=1)
    for axis in (0, 1, -1):
        y, dx = with_gradients(lambda x, axis=axis: (F.log_softmax if log else F.softmax)(x, axis), dy, x)
        plan = mi.Softmax(x, axis, log, fallback=True, assume_finite=True)
        agree(plan(x), y)
        agree(got := mi.softmax(x, axis=axis, log=log), y)
        agree(plan.backward(dy, got), dx)
        agree(mi.softmax_backward(dy, got, axis, log), dx)


@everywhere
def test_the_bias_gradient(shape, last, dtype):
    dy = sample(shape, dtype, last)
    for got in (mi.bias_backward(dy), mi.BiasGradient(dy, fallback=True)(dy)):
        assert got.dtype == dy.dtype
        agree(got, wide(dy).sum([0, *range(2, dy.ndim)]))
    assert (mi.bias_backward(np.ones_like(dy, shape=(4096, 2, *[1] * (dy.ndim - 2)))) == 4096).all()


def test_other_ranks_views_and_empty_batches():
    x, one = sample((6, 4)), np.ones(4, np.float32)
    agree(mi.batch_norm(x, one, one, one, one, activation="relu"), (wide(x) - 1).div((1 + 1e-5) ** 0.5).add(1).relu())
    agree(mi.batch_norm_training(x, one, one).y, F.batch_norm(wide(x), None, None, training=True) + 1)
    agree(mi.softmax(x[0], 0), wide(x[0]).softmax(0))
    agree(mi.softmax(cupy.asarray(x).T[::2]), wide(x.T[::2]).softmax(1))
    assert mi.activation(np.array(-2, np.float32), "abs") == 2
    empty = np.ones((0, 4, 6, 6), np.float32)
    assert mi.max_pool(empty, 2).shape == (0, 4, 3, 3)
    assert mi.softmax(empty).shape == mi.batch_norm(empty, one, one, one, one).shape == empty.shape
    assert (
        mi.bias_backward(empty).tolist() == mi.batch_norm_backward(empty, empty, one, one, one)[2].tolist() == [0] * 4
    )


@pytest.mark.parametrize("place", [mi.to_device, cupy.asarray])
@pytest.mark.parametrize("name", ["leaky_relu", "silu"])
def test_an_activation_may_overwrite_its_operand(place, name):
    values = sample((2, 3, 4, 5))
    x = place(values)
    assert mi.activation(x, name, out=x, **ACTIVATIONS[name][0]) is x
    agree(mi.to_device(x), ACTIVATIONS[name][1](wide(values)))


def test_several_results_go_where_they_are_told():
    x, (scale, shift) = mi.to_device(sample((2, 3, 4, 5))), map(mi.to_device, vectors(spec(2, 3), 2))
    first = mi.batch_norm_training(x, scale, shift)
    wanted, again = first.y.numpy(), mi.batch_norm_training(x, shift, scale, out=first)
    assert all(a is b for a, b in zip(first, again, strict=True))
    agree(mi.batch_norm_training(x, scale, shift, out=first.y).y, wanted)
    for out, words in (((first.y, scale, None), "saved_mean overlaps scale"), ((first.y, None), "tuple of 3")):
        with pytest.raises(mi.ArgumentError, match=words):
            mi.batch_norm_training(x, scale, shift, out=out)
    for both in (first.saved_mean, np.ones(3, np.float32)):
        with pytest.raises(mi.ArgumentError, match="running_mean overlaps running_variance"):
            mi.batch_norm_training(x, scale, shift, both, both)


X, V = sample((2, 4, 6, 6)), np.ones(4, np.float32)


@pytest.mark.parametrize(
    "misuse, error, words",
    [
        (lambda: mi.max_pool(X, 7), mi.ShapeError, "spans more"),
        (lambda: mi.max_pool(X, 0), mi.ShapeError, "kernel_size must be at least 1"),
        (lambda: mi.max_pool(X, 2, padding=2), mi.ShapeError, "at most half"),
        (lambda: mi.max_pool(X, (2, 2, 2)), mi.ShapeError, "one number, or 2"),
        (lambda: mi.max_pool(X[0, 0], 2), mi.ShapeError, "3 to 5 axes"),
        (lambda: mi.max_pool_backward(X, X, 2), mi.ShapeError, r"dy has shape.*\(2, 4, 3, 3\)"),
        (lambda: mi.avg_pool_backward(X, (2, 4, 6, 6), 2), mi.ShapeError, "dy has shape"),
        (lambda: mi.avg_pool(X, 2, divisor_override=0), mi.ArgumentError, "at least 1"),
        (lambda: mi.avg_pool(X.astype(np.float64), 2), mi.DTypeError, "astype"),
        (lambda: mi.softmax(X, 4), mi.ShapeError, "at most 3"),
        (lambda: mi.softmax(X, log="yes"), mi.ArgumentError, "True or False"),
        (lambda: mi.activation(X, "swisj"), mi.ArgumentError, "not an activation"),
        (lambda: mi.activation(X, "relu", slope=1), mi.ArgumentError, "no parameter slope"),
        (lambda: mi.activation(X.astype(np.int8), "relu"), mi.DTypeError, "x is int8"),
        (lambda: mi.activation_backward(X[:1], X, "relu"), mi.ShapeError, "dy has shape"),
        (lambda: mi.batch_norm(X, V, V, V[:3], V), mi.ShapeError, "mean has shape"),
        (lambda: mi.batch_norm(X, V.astype(np.float16), V, V, V), mi.DTypeError, "scale is float16"),
        (lambda: mi.batch_norm(X, V, V, V, V, -1), mi.ArgumentError, "epsilon must be at least 0"),
        (lambda: mi.batch_norm_training(X[:1, :, :1, :1], V, V), mi.ShapeError, "more than one value"),
        (lambda: mi.batch_norm_training(X, V, V, V), mi.ArgumentError, "both"),
        (lambda: mi.batch_norm_training(X, V, V, momentum=2), mi.ArgumentError, "at most 1"),
        (lambda: mi.bias_backward(V), mi.ShapeError, "2 to 5 axes"),
        (lambda: mi.Softmax(X[:, ::2]), mi.LayoutError, r"mi.softmax\(\)"),
        (lambda: mi.explain(print, X), mi.ArgumentError, "one of pymiopen's functions"),
        (lambda: mi.explain(mi.max_pool, X), mi.ArgumentError, "kernel_size"),
    ],
)
def test_bad_input_is_refused_before_anything_is_planned(misuse, error, words, monkeypatch):
    monkeypatch.setattr("pymiopen._gpu.runtime.plan.Plan.__init__", lambda *_, **__: pytest.fail("planned"))
    with pytest.raises(error, match=words):
        misuse()


def test_a_plan_refuses_other_operands_and_use_after_close():
    plan = mi.AvgPool(X, 2, fallback=True)
    with pytest.raises(mi.LayoutError, match=r"mi.avg_pool\(\)"):
        plan(mi.to_device(X, "NHWC"))
    with pytest.raises(mi.ArgumentError, match="momentum=None"):
        mi.BatchNorm(X, fallback=True).training(X, V, V)
    with pytest.raises(mi.ArgumentError, match="read-only"):
        mi.batch_norm_training(X, V, V, np.broadcast_to(V[0], 4), V.copy())
    with pytest.raises(mi.NoSolverError, match="fallback=True"):
        mi.Activation(X, "gelu")
    plan.close()
    with pytest.raises(mi.StateError, match="AvgPool has been closed"):
        plan(X)


JUNK = st.sampled_from(
    [None, True, -1, 0, 2, 2**31, 2**64, 1.5, np.nan, "", "relu", object(), {}, [1, 2], np.ones(2), X, V]
)
CALLS = [
    (mi.max_pool, X, 2, 2, 0, 1, False),
    (mi.avg_pool_backward, X, (2, 4, 12, 12), 2, 2, 0, False, True, None),
    (mi.softmax_backward, X, X, 1, False),
    (mi.activation, X, "relu"),
    (mi.batch_norm, X, V, V, V, V, 1e-5, None),
    (mi.batch_norm_training, X, V, V, None, None, 0.1, 1e-5),
    (mi.group_norm, X, 2, V, V, 1e-5, None),
    (mi.instance_norm_backward, X, X, V, V, 1e-5, None),
    (mi.layer_norm, X, X.shape[-1], None, None, 1e-5),
]


@settings(max_examples=400)
@given(
    st.sampled_from(CALLS),
    st.integers(0, 7),
    JUNK,
    st.dictionaries(st.sampled_from(["out", "handle"]), JUNK, max_size=1),
)
@pytest.mark.slow
def test_junk_gives_only_our_errors(call, position, junk, keywords):
    function, *arguments = call
    arguments[position % len(arguments)] = junk
    keywords = {name: np.copy(value) if value is X or value is V else value for name, value in keywords.items()}
    with contextlib.suppress(mi.Error):
        assert function(*arguments, **keywords) is not None


@pytest.mark.virtual
def test_whose_kernel_runs():
    x = spec(2, 4, 8, 8)
    by_miopen = [mi.AvgPool(x, 2), mi.MaxPool(x, 3, 2, assume_finite=True), mi.Softmax(x), mi.Activation(x, "tanh")]
    assert all(plan.explain(direction).by_miopen for plan in by_miopen for direction in ("forward", "backward"))
    assert all(mi.BatchNorm(x).explain(each).by_miopen for each in ("forward", "training", "training_backward"))
    assert mi.BiasGradient(x).explain().by_miopen
    how = mi.explain(mi.max_pool, X, 3, stride=2)
    assert (how.by_miopen, how.conversions) == (False, ("x is uploaded",))
    assert "loses NaN" in how
    assert mi.explain(mi.max_pool, x, 3, stride=2, assume_finite=True).by_miopen


@pytest.mark.virtual
def test_the_check_catches_a_fault_that_the_table_lacks(monkeypatch):
    monkeypatch.setattr(BatchNormBackward, "faults", lambda _: [])
    with pytest.raises(mi.NoSolverError, match="wrong at this size"):
        mi.BatchNorm(spec(16, 2, 35, 35)).explain("training_backward")


@pytest.mark.virtual
@pytest.mark.parametrize("name", ["softplus", "elu"])
def test_the_check_judges_an_activations_tails_by_relative_error(name, monkeypatch):
    monkeypatch.setattr(ActivationOperation, "faults", lambda _: [])
    with pytest.raises(mi.NoSolverError, match="wrong at this size"):
        mi.Activation(spec(4, 100), name)


@pytest.mark.parametrize("name, function", [("softplus", F.softplus), ("elu", F.elu), ("tanh", F.tanh)])
def test_small_results_keep_their_digits_alone_and_in_a_plan(name, function):
    x = np.float32([-1e-8, -1e-7, -1e-6, -12, -15, -16, -17, -20, -40]).reshape(1, 1, 3, 3)
    one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
    plan = mi.FusionPlan(x).batch_norm(epsilon=0).activation(name).compile(fallback=True)
    for got in (mi.activation(x, name), plan(x, one, zero, zero, one)):
        np.testing.assert_allclose(got, function(wide(x)), rtol=1e-5)
    assert np.isnan(mi.activation_backward(one, np.float32([np.nan]), "softplus")).all()


@pytest.mark.parametrize("last", [False, True])
def test_a_negative_variance_makes_nan_of_its_channel(last):
    x, w, variance = sample((4, 4, 8, 8), last=last), sample((4, 4, 3, 3), last=last), np.float32([1, -4, 2, -1e-6])
    given, normalise = (V, V, V, variance), lambda x: F.batch_norm(x, *map(wide, (V, variance, V, V)))
    for got in (mi.batch_norm(x, *given), mi.BatchNorm(x)(x, *given)):
        agree(got, normalise(wide(x)))
    agree(mi.batch_norm(x, *given, activation="relu"), normalise(wide(x)).relu())
    agree(mi.FusionPlan(x).conv(w).batch_norm().compile(fallback=True)(x, w, *given), normalise(torch_conv(x, w)))


def test_a_setting_that_is_a_tensor_is_read_at_every_call():
    x, w, size = mi.to_device(sample((1, 1, 8, 8))), mi.to_device(sample((1, 1, 1, 1))), torch.tensor(2)
    for length in 4, 2:
        for got in (mi.max_pool(x, size), mi.avg_pool(x, (size, size)), mi.conv(x, w, stride=[size, size])):
            assert got.shape == (1, 1, length, length)
        size += 2


def test_plans_take_epsilon_and_momentum_by_keyword_as_the_function_has_the_other_order():
    with pytest.raises(TypeError, match="positional"):
        mi.BatchNorm(X, 0.1, 1e-5)
    with pytest.raises(TypeError, match="positional"):
        mi.FusionPlan(X).batch_norm_training(0.1, 1e-5)
