"""Training plans are right on any GPU with `fallback`. Which of them fuse is known only for Debian's build."""

import numpy as np
import pytest
import torch

import pymiopen as mi
from support import ACTIVATIONS, FLOATS, agree, in_new_process, sample, spec, wide


def plans(x, name, **options):
    parameters = ACTIVATIONS[name][0]
    forward = mi.FusionPlan(x).batch_norm_training(epsilon=0.01, momentum=0.25).activation(name, **parameters)
    backward = mi.FusionPlan(x).batch_norm_backward().activation(name, **parameters)
    return forward.compile(**options), backward.compile(**options)


def check(shape, dtype, name, place=np.asarray, last=False):
    x, dy = sample(shape, dtype, last), sample(shape, dtype, last, seed=1)
    scale, shift, mean, variance = (sample(shape[1:2], seed=seed) + 1.5 * (seed != 1) for seed in range(4))
    leaves, running = [wide(each).requires_grad_() for each in (x, scale, shift)], (wide(mean), wide(variance))
    before = torch.nn.functional.batch_norm(leaves[0], *running, *leaves[1:], training=True, momentum=0.25, eps=0.01)
    for kink in (0, 0.75, -0.25, 0.5, 3, -3):  # next to one, rounding decides which slope applies
        dy[((before - kink).abs() < 0.01).numpy()] = 0
    y = ACTIVATIONS[name][1](before)

    forward, backward = plans(x, name, fallback=True)
    operands = list(map(place, (x, scale, shift, mean, variance)))
    result = forward(*operands)
    axes = (0, *range(2, x.ndim))
    agree(result.y, y)
    agree(result.saved_mean, wide(x).mean(axes))
    agree(result.saved_inverse_deviation, (wide(x).var(axes, correction=0) + 0.01).rsqrt())
    agree(result.running_mean, running[0])
    agree(result.running_variance, running[1])
    np.testing.assert_array_equal(np.asarray(operands[3]), sample(shape[1:2], seed=2) + 1.5)

    gradients = backward(place(dy), *operands[:3], result.saved_mean, result.saved_inverse_deviation, result.y)
    assert gradients._fields == ("grad_input", "grad_scale", "grad_shift")
    for got, wanted in zip(gradients, torch.autograd.grad(y, leaves, wide(dy)), strict=True):
        agree(got, wanted, dtype)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.slow
def test_each_activation_forward_and_backward(name):
    check((3, 4, 5, 6), "float32", name)


# MIOpen has different kernels by the size of the image and of the batch.
@pytest.mark.parametrize("shape", [(3, 4, 5, 6), (2, 3, 25, 27), (2, 3, 40, 41), (70, 2, 3, 3), (4, 3, 9)])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.slow
def test_each_size(shape, dtype):
    check(shape, dtype, "relu", mi.to_device)


@pytest.mark.parametrize("shape, last", [((3, 4, 5, 6), True), ((2, 3, 4, 5, 6), False), ((2, 3, 4, 5, 6), True)])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.slow
def test_what_only_the_fallback_can_run(shape, last, dtype):
    check(shape, dtype, "relu", last=last)


def sums_by_channel(shapes):
    """With no activation, grad_shift is the plain sum of dy, and a constant channel's mean is that constant."""
    one, zero = np.ones(2, np.float32), np.zeros(2, np.float32)
    for shape in shapes:
        x, dy = sample(shape), np.ones(shape, np.float32)
        dy[:, 1] = 100
        forward, backward = plans(x, "identity", fallback=True)
        result = forward(x, one, zero, zero, one)
        agree(result.y, torch.nn.functional.batch_norm(wide(x), None, None, training=True, eps=0.01))
        np.testing.assert_array_equal(forward(dy, one, zero, zero, one).saved_mean, [1, 100])
        gradients = backward(dy, x, one, zero, result.saved_mean, result.saved_inverse_deviation, result.y)
        np.testing.assert_array_equal(gradients.grad_shift, dy.sum((0, 2, 3)))


@pytest.mark.parametrize("shape", [(16, 2, 35, 35), (16, 2, 73, 73), (2, 2, 75, 75), (1, 2, 101, 101), (8, 2, 56, 56)])
@pytest.mark.quick_cases(1)
def test_channels_do_not_mix_at_real_networks_sizes(shape):
    sums_by_channel([shape])


@pytest.mark.virtual
@pytest.mark.parametrize("target", ["gfx1030", "gfx1100"])
@pytest.mark.slow
def test_no_term_is_lost_at_28x28_on_rdna(target):
    in_new_process(sums_by_channel, [(8, 2, 28, 28)], device=("--target", target))


@pytest.mark.parametrize("mean, deviation", [(30.1, 0), (100.3, 0), (10, 0.01), (100, 0.1), (1000, 1), (0, 1e-4)])
@pytest.mark.parametrize("shape, last", [((64, 8, 1, 1), False), ((8, 4, 14, 14), False), ((8, 4, 14, 14), True)])
def test_any_mean(shape, last, mean, deviation):
    x = deviation * sample(shape, last=last)
    x[:, 1::2] += mean
    x[:, 0] = sample(shape, seed=1)[:, 0]  # an ordinary channel among them
    one, zero = np.ones(shape[1], np.float32), np.zeros(shape[1], np.float32)
    plan = mi.FusionPlan(x).batch_norm_training(momentum=1).activation("identity").compile(fallback=True)
    variance = wide(x).var((0, 2, 3))
    for result in (plan(x, one, zero, zero, one), mi.batch_norm_training(x, one, zero, zero.copy(), one.copy(), 1)):
        np.testing.assert_allclose(
            result.y, torch.nn.functional.batch_norm(wide(x), None, None, training=True), atol=2e-6
        )
        np.testing.assert_allclose(result.running_variance, variance, rtol=2e-6, atol=1e-20)


@pytest.mark.parametrize("name", ["relu", "clipped_relu"])
def test_without_running_statistics_and_with_a_nan(name):
    x, ones = sample((3, 4, 5, 6)), np.ones(4, np.float32)
    x[0, 1, 0, 0] = np.nan
    parameters, function = ACTIVATIONS[name]
    result = mi.FusionPlan(x).batch_norm_training().activation(name, **parameters).compile(fallback=True)(x, ones, ones)
    assert result.running_mean is None
    agree(result.y, function(torch.nn.functional.batch_norm(wide(x), None, None, wide(ones), wide(ones), True)))


def test_an_infinite_gradient_at_a_dead_unit_goes_nowhere():
    x, dy, one = sample((3, 4, 5, 6)), sample((3, 4, 5, 6), seed=1), np.ones(4, np.float32)
    forward, backward = plans(x, "relu", fallback=True)
    result = forward(x, one, 0 * one, one, one)
    given = (x, one, 0 * one, result.saved_mean, result.saved_inverse_deviation, result.y)
    for got, wanted in zip(backward(np.where(result.y > 0, dy, np.inf), *given), backward(dy, *given), strict=True):
        agree(got, wanted)


@pytest.mark.virtual
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.slow
def test_the_usual_ones_fuse(dtype):
    assert [plan.fused for plan in plans(spec(2, 8, 14, 14, dtype=dtype), "relu")] == [True, True]


@pytest.mark.virtual
@pytest.mark.parametrize("op", ["batch_norm_training", "batch_norm_backward"])
@pytest.mark.parametrize(
    "x, name, error",
    [
        (spec(3, 4, 5, 6, layout="NHWC"), "relu", mi.LayoutError),
        (spec(3, 4, 2, 5, 6), "relu", mi.UnsupportedFusionError),
        (spec(3, 4, 5, 6, dtype="bfloat16"), "relu", mi.UnsupportedFusionError),
        (spec(3, 4, 5, 6), "power", mi.UnsupportedFusionError),
        (spec(2, 2, 35, 35), "relu", mi.UnsupportedFusionError),
        (spec(1, 4, 1, 1), "relu", mi.ShapeError),
    ],
)
def test_without_fallback_what_miopen_gets_wrong_is_refused(op, x, name, error):
    with pytest.raises(error):
        getattr(mi.FusionPlan(x), op)().activation(name).compile()


def run_batch_norm_and_then_a_plan():
    x, one = np.ones((2, 4, 6, 6), "f"), np.ones(4, "f")
    mi.batch_norm_training(x, one, one)
    assert (mi.batch_norm(x, one, one, one, one, activation="relu") == 1).all()


def test_a_plan_after_a_standalone_batch_norm_does_not_crash():
    """It reads before the start of a vector, so only a poisoned heap shows it every time."""
    in_new_process(run_batch_norm_and_then_a_plan, env={"MALLOC_PERTURB_": "165"})
