"""Cases for group, instance and layer norm: the functions, and the plans that MIOpen runs."""

import math
from functools import partial

import torch

import pymiopen as mi
from soak import data
from soak.data import KINDS, pick
from soak.judging import expectations, judge
from soak.norms import EPSILON, gradient_inputs, whose
from support import wide


def group_norm_cases(random):
    spec, kind = data.image(random, 150_000, (0, 1, 2, 2, 2, 3)), pick(random, ("group", "group", "instance", "layer"))
    channels, pixels = spec.shape[1], math.prod(spec.shape[2:])
    name = "identity" if kind == "layer" else pick(random, ("identity", "identity", "silu", "gelu", "tanh"))
    settings, activate, _ = data.activation(random, name)
    if kind == "layer":
        shape = along = spec.shape[-pick(random, (1, 1, spec.ndim - 1)) :]
        arguments, length, keywords = (shape,), math.prod(shape), {}
    else:
        kind = "group" if pixels == 1 else kind
        groups = channels if kind == "instance" else math.gcd(channels, pick(random, (1, 2, 3, 8, 32)))
        shape, along = (channels,), (channels, *[1] * (spec.ndim - 2))
        arguments, length, keywords = (
            (groups,) * (kind == "group"),
            channels // groups * pixels,
            {"activation": (name, settings)},
        )
    vector = mi.TensorSpec(shape, pick(random, (spec.dtype, spec.dtype, "float32")))
    bounds = {"terms": length / 64 + 64, "any_non_finite": True}

    def normalised(x):
        """Normalises x directly. PyTorch's own norms multiply out x - mean, which cancels even in float64."""
        variance, mean = torch.var_mean(x.reshape(-1, length), 1, correction=0, keepdim=True)
        return ((x.reshape(-1, length) - mean) * (variance + EPSILON).rsqrt()).reshape(x.shape)

    def formula(_, x, scale, shift):
        return activate(normalised(x) * scale.reshape(along) + shift.reshape(along))

    def gradients(_, dy, *leaves):
        leaves = [each.clone().requires_grad_() for each in leaves]
        return torch.autograd.grad(formula(None, *leaves), leaves, dy)

    def parameters():
        return [data.partner(random, vector, "normal") for _ in range(2)]

    def forward(how, planned=False):
        given = (data.make(random, spec, how), *parameters())
        exact, own = expectations(formula, *given)
        if planned:
            plan = (mi.LayerNorm if kind == "layer" else mi.GroupNorm)(
                spec, shape if kind == "layer" else groups, fallback=True
            )
        y = plan(*given) if planned else getattr(mi, f"{kind}_norm")(given[0], *arguments, *given[1:], **keywords)
        judge("y", y, exact, own, size=2 * (exact.abs() + 3), **bounds)
        return whose(plan.explain()) if planned else "own"

    def backward(how):
        (dy, x), given = gradient_inputs(random, spec, how), parameters()
        exact, own = expectations(gradients, dy, x, *given)
        found = getattr(mi, f"{kind}_norm_backward")(dy, x, *arguments, *given, **keywords)
        sizes, normal = 2 * torch.nan_to_num(wide(dy), 0, 0, 0).abs(), normalised(wide(x)).abs() + 1
        rows = wide(x).reshape(-1, length)
        inverse = (rows.var(1, correction=0, keepdim=True) + EPSILON).rsqrt()
        typical = (sizes * normal).reshape(rows.shape).square().mean(1, keepdim=True).sqrt()
        size = (sizes.reshape(rows.shape) + normal.reshape(rows.shape) * typical) * inverse
        judge("grad_input", found[0], exact[0], own[0], size=size.reshape(x.shape), **bounds)
        summed = (sizes * normal).square().sum_to_size(along).sqrt().reshape(shape)
        for index in (1, 2):
            terms = {"terms": x.size / vector.size / 64 + 64, "any_non_finite": True}
            judge(
                found._fields[index], found[index], exact[index], own[index], size=summed + exact[index].abs(), **terms
            )
        return "own"

    runs = {"forward": forward, "backward": backward}
    if name == "identity" and vector.dtype == spec.dtype and spec.fits(None):
        runs["plan"] = partial(forward, planned=True)
    for label, run in runs.items():
        for how in KINDS:
            yield f"{kind} norm {arguments} {label}; {spec}; {vector}; {name}; {how}", partial(run, how), False
