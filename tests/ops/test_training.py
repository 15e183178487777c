import numpy as np
import pytest
import torch

import pymiopen as mi
from support import ACTIVATIONS, agree, sample, spec, wide

pytestmark = pytest.mark.virtual


def check(shape, dtype, name, place=np.asarray):
    parameters, function = ACTIVATIONS[name]
    x, dy = sample(shape, dtype), sample(shape, dtype, seed=1)
    scale, shift, mean, variance = (sample(shape[1:2], seed=seed) + 1.5 * (seed != 1) for seed in range(4))
    leaves, running = [wide(each).requires_grad_() for each in (x, scale, shift)], (wide(mean), wide(variance))
    before = torch.nn.functional.batch_norm(leaves[0], *running, *leaves[1:], training=True, momentum=0.25, eps=0.01)
    # Next to a kink, rounding decides which slope applies.
    dy[(before.abs() < 0.01).numpy() | ((before - 0.75).abs() < 0.01).numpy()] = 0
    y = function(before)

    forward = mi.FusionPlan(x).batch_norm_training(0.01, momentum=0.25).activation(name, **parameters)
    operands = list(map(place, (x, scale, shift, mean, variance)))
    result = forward.compile(assume_finite=True)(*operands)
    axes = (0, *range(2, x.ndim))
    agree(result.y, y)
    agree(result.saved_mean, wide(x).mean(axes), dtype)
    agree(result.saved_inverse_deviation, (wide(x).var(axes, correction=0) + 0.01).rsqrt(), dtype)
    agree(result.running_mean, running[0], dtype)
    agree(result.running_variance, running[1], dtype)
    np.testing.assert_array_equal(np.asarray(operands[3]), sample(shape[1:2], seed=2) + 1.5)

    backward = mi.FusionPlan(dy).batch_norm_backward().activation(name, **parameters).compile(assume_finite=True)
    gradients = backward(place(dy), *operands[:3], result.saved_mean, result.saved_inverse_deviation, result.y)
    assert gradients._fields == ("grad_input", "grad_scale", "grad_shift")
    for got, wanted in zip(gradients, torch.autograd.grad(y, leaves, wide(dy)), strict=True):
        agree(got, wanted, dtype)


@pytest.mark.parametrize("name", [name for name in ACTIVATIONS if name not in ("power", "clamp")])
def test_each_activation_forward_and_backward(name):
    check((3, 4, 5, 6), "float32", name)


# MIOpen has different kernels by the size of the image and of the batch.
@pytest.mark.parametrize("shape", [(3, 4, 5, 6), (2, 3, 25, 27), (2, 3, 40, 41), (70, 2, 3, 3), (4, 3, 9)])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_each_size(shape, dtype):
    check(shape, dtype, "relu", mi.to_device)


def test_without_running_statistics_and_with_a_nan():
    x, ones = sample((3, 4, 5, 6)), np.ones(4, np.float32)
    x[0, 1, 0, 0] = np.nan
    result = mi.FusionPlan(x).batch_norm_training().activation("relu").compile()(x, ones, ones)
    assert result.running_mean is None
    agree(result.y, torch.nn.functional.batch_norm(wide(x), None, None, wide(ones), wide(ones), training=True).relu())


@pytest.mark.parametrize("op", ["batch_norm_training", "batch_norm_backward"])
@pytest.mark.parametrize(
    "x, name, error",
    [
        (spec(3, 4, 5, 6, layout="NHWC"), "relu", mi.LayoutError),
        (spec(3, 4, 2, 5, 6), "relu", mi.UnsupportedFusionError),
        (spec(3, 4, 5, 6, dtype="bfloat16"), "relu", mi.UnsupportedFusionError),
        (spec(3, 4, 5, 6), "power", mi.UnsupportedFusionError),
        (spec(3, 4, 5, 6), "clipped_relu", mi.UnsupportedFusionError),
        (spec(1, 4, 1, 1), "relu", mi.ShapeError),
    ],
)
def test_what_miopen_gets_wrong_is_refused_even_with_fallback(op, x, name, error):
    with pytest.raises(error):
        getattr(mi.FusionPlan(x), op)().activation(name).compile(fallback=True)
