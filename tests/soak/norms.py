"""Cases for batch norm: the functions, and the fusion plans for training."""

from functools import cache, partial

import numpy as np
import torch

import pymiopen as mi
from soak import data
from soak.data import KINDS, pick
from soak.judging import channel_size, expectations, judge
from support import ACTIVATIONS, wide

EPSILON, MOMENTUM = 1e-5, 0.25


def draw(random, ranks):
    while (x := data.image(random, 250_000, ranks)).size == x.shape[1]:
        pass
    return x


def parameters(random, spec, kind):
    """Returns scale, shift, mean and variance. For constant channels the shift is 0, as in a new layer."""
    vector = mi.TensorSpec(spec.shape[1:2])
    scale, shift, mean, variance = (data.partner(random, vector, "normal") for _ in range(4))
    return scale, shift * (kind != "constant channels"), mean, np.abs(variance)


def in_training(_, x, scale, shift, mean, variance):
    """Runs batch norm in training, and redoes y in float64: PyTorch scales x before centring, so 1e38 cancels."""
    mean, variance = mean.clone(), variance.clone()
    y, *saved = torch.native_batch_norm(x, scale, shift, mean, variance, True, MOMENTUM, EPSILON)
    if x.dtype == torch.float64:
        y = normalised(x, *saved) * data_shaped(x, scale) + data_shaped(x, shift)
    return y, *saved, mean, variance


def judge_training(result, given, name="identity", activate=torch.clone):
    exact, own = expectations(in_training, *given)
    count = given[0].size // given[0].shape[1]
    size = (exact[0].abs() + 3) * (4 * exact[0].abs() + 2 if name == "power" else 1.5)
    # Each of a block's threads adds up its share of a channel.
    bounds = {"terms": count / 64 + 64, "any_non_finite": True}
    judge("y", result.y, activate(exact[0]), activate(own[0]), size=size, **bounds)
    spread = 1 / exact[2] + exact[1].abs()
    sizes = (spread, 4 * exact[2], spread + 1.5, 4 * exact[4])
    for index, size in enumerate(sizes, 1):
        judge(result._fields[index], result[index], exact[index], own[index], size=size, **bounds)


def saved_statistics(x):
    _, mean, inverse = torch.native_batch_norm(wide(x), None, None, None, None, True, 0, EPSILON)
    return mean.float().numpy(), inverse.float().numpy()


def judge_gradients(
    gradients, dy, x, scale, shift, mean, spread, name="identity", activate=torch.clone, *, frozen=False
):
    def formula(rounded, dy, x, scale, shift, mean, spread):
        inverse = (spread + EPSILON).rsqrt() if frozen else spread
        normal = normalised(x, mean, inverse)
        before = (normal * data_shaped(x, scale) + data_shaped(x, shift)).requires_grad_()
        (dz,) = torch.autograd.grad(activate(before) * 1, before, dy)
        statistics = (mean, spread, None, None) if frozen else (None, None, mean, spread)
        backward = torch.ops.aten.native_batch_norm_backward
        results = backward(rounded(dz), x, scale, *statistics, not frozen, EPSILON, [True] * 3)
        return results, torch.maximum(dz.abs(), dy.abs()), normal, inverse

    (exact, dz, normal, inverse), (own, *_) = expectations(formula, dy, x, scale, shift, mean, spread)
    count = x.size // x.shape[1]
    dz, normal = torch.nan_to_num(dz, 0, 0, 0), normal.abs() + 1
    axes = [0, *range(2, x.ndim)]
    typical = (dz * normal).square().mean(axes).sqrt()
    bounds = {"terms": count / 64 + 64, "any_non_finite": True}
    size = (dz + normal * data_shaped(x, typical)) * data_shaped(x, 1.5 * inverse)
    judge("grad_input", gradients[0], exact[0], own[0], size=size + channel_size(exact[0]), **bounds)
    coarse = None if name == "identity" else x.dtype  # as in PyTorch, an activation's gradient is rounded
    for index in (1, 2):
        size = typical * count**0.5 + exact[index].abs()
        judge(gradients._fields[index], gradients[index], exact[index], own[index], size=size, coarse=coarse, **bounds)


def data_shaped(x, vector):
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def normalised(x, mean, inverse):
    return (x - data_shaped(x, mean)) * data_shaped(x, inverse)


def gradient_inputs(random, spec, kind):
    """Returns dy and x. An overflow or a NaN is put in dy, as happens with loss scaling."""
    if kind in ("overflow", "nan"):
        return data.make(random, spec, kind), data.make(random, spec, "normal")
    dy = data.make(random, spec, kind) if kind == "integers" else data.partner(random, spec, kind)
    return dy, data.make(random, spec, "normal" if kind == "ones" else kind)


def whose(explanation):
    return "MIOpen" if explanation.by_miopen else "own"


def batch_norm_cases(random):
    spec, name = draw(random, (0, 1, 2, 2, 2, 2, 3)), pick(random, (None, None, None, "relu", "silu"))

    def inference(kind):
        given = (data.make(random, spec, kind), *parameters(random, spec, kind))
        activate = ACTIVATIONS[name or "identity"][1]
        exact, own = expectations(
            lambda _, x, a, b, m, v: activate(torch.batch_norm(x, a, b, m, v, False, 0, EPSILON, False)), *given
        )
        judge("y", mi.batch_norm(*given, EPSILON, name), exact, own, size=3 * wide(given[0]).abs().nan_to_num(0, 0) + 5)
        return whose(mi.explain(mi.batch_norm, *given, EPSILON, name))

    def training(kind):
        given = (data.make(random, spec, kind), *parameters(random, spec, kind))
        judge_training(mi.batch_norm_training(*(each.copy("K") for each in given), MOMENTUM, EPSILON), given)
        return whose(mi.explain(mi.batch_norm_training, *given, MOMENTUM, EPSILON))

    def training_backward(kind):
        (dy, x), (scale, shift, _, _) = gradient_inputs(random, spec, kind), parameters(random, spec, kind)
        saved = saved_statistics(x)
        judge_gradients(mi.batch_norm_training_backward(dy, x, scale, *saved), dy, x, scale, shift, *saved)
        return whose(mi.explain(mi.batch_norm_training_backward, dy, x, scale, *saved))

    def backward(kind):
        (dy, x), (scale, shift, mean, variance) = gradient_inputs(random, spec, kind), parameters(random, spec, kind)
        gradients = mi.batch_norm_backward(dy, x, scale, mean, variance, EPSILON)
        judge_gradients(gradients, dy, x, scale, shift, mean, variance, frozen=True)
        return "own"

    for run in (inference, training, training_backward, backward):
        for kind in KINDS:
            yield f"batch norm {run.__name__}; {spec}; {name}; {kind}", partial(run, kind), False


def training_plan_cases(random):
    spec, name = draw(random, (1, 2, 2, 2, 2, 2, 3)), pick(random, ("identity", "relu", "relu", *ACTIVATIONS))
    if random.random() < 0.5:  # what MIOpen may fuse
        spec = spec.like(dtype=pick(random, ("float32", "float16")), layout="channels_first")

    settings, activate, kinks = data.activation(random, name)

    @cache
    def compiled(backward):
        plan = mi.FusionPlan(spec)
        plan = plan.batch_norm_backward() if backward else plan.batch_norm_training(epsilon=EPSILON, momentum=MOMENTUM)
        return plan.activation(name, **settings).compile(fallback=True)

    def forward(kind):
        given = (data.make(random, spec, kind), *parameters(random, spec, kind))
        judge_training(compiled(False)(*given), given, name, activate)
        return "fused" if compiled(False).fused else "unfused"

    def backward(kind):
        (dy, x), (scale, shift, _, _) = gradient_inputs(random, spec, kind), parameters(random, spec, kind)
        saved = saved_statistics(x)
        before = normalised(wide(x), *map(wide, saved)) * data_shaped(x, wide(scale)) + data_shaped(x, wide(shift))
        for kink in kinks:  # beside one, rounding decides which slope applies
            dy[((before - kink).abs() < 0.01).numpy() & (before != kink).numpy()] = 0
        y = data.cast(activate(before).numpy(), spec)
        judge_gradients(compiled(True)(dy, x, scale, shift, *saved, y), dy, x, scale, shift, *saved, name, activate)
        return "fused" if compiled(True).fused else "unfused"

    for run in (forward, backward):
        for kind in KINDS:
            yield f"training plan {run.__name__}; {spec}; {name} {settings}; {kind}", partial(run, kind), False
