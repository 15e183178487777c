"""Cases for pooling, activations, softmax and the bias gradient."""

import contextlib
import math
from functools import partial

import numpy as np
import torch

import pymiopen as mi
from soak import data
from soak.data import FINITE_KINDS, KINDS, pick
from soak.judging import expectations, judge
from soak.norms import whose
from support import ACTIVATIONS, wide


def with_gradient(function):
    def backward(_, dy, x):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x) * 1, x, dy)[0]

    return (lambda _, x: function(x)), backward


def both_ways(described, forward, backward, more_kinds=()):
    for run in (forward, backward):
        for kind in (*KINDS, *more_kinds):
            yield f"{described}; {run.__name__}; {kind}", partial(run, kind, False), False
        for kind in (*FINITE_KINDS, *more_kinds):
            yield f"{described}; {run.__name__}; {kind}; assume_finite", partial(run, kind, True), False


def checked(function, arguments, keywords, expected, **bounds):
    judge(function.__name__, function(*arguments, **keywords), *expected, **bounds)
    return whose(mi.explain(function, *arguments, **keywords))


def finite_size(array):
    return torch.nan_to_num(wide(array), 0, 0, 0).abs()


def pooling_cases(random):
    while True:
        spec, maximum = data.image(random, 120_000), random.random() < 0.5
        rank = spec.ndim - 2
        size = [pick(random, (1, 2, 2, 3, 3, 3, 5, 7))] * rank
        if random.random() < 0.2:
            size = [pick(random, (1, 2, 3, 5)) for _ in range(rank)]
        options = {"stride": pick(random, (size, 1, 2, 2, 3)), "padding": [pick(random, (0, n // 2)) for n in size]}
        options["ceil_mode"] = random.random() < 0.25
        if maximum:
            options["dilation"] = pick(random, (1, 1, 1, 1, 2))
        else:
            options["count_include_pad"] = random.random() < 0.6
            options |= {"divisor_override": 3} if rank > 1 and random.random() < 0.1 else {}
        if random.random() < 0.15:
            size, options = list(spec.shape[2:]), {}
        name = "max_pool" if maximum else "avg_pool"
        pool = partial(getattr(torch.nn.functional, f"{name}{rank}d"), kernel_size=size, **options)
        with contextlib.suppress(RuntimeError):
            y = spec.like(pool(torch.zeros(spec.shape)).shape)
            if pool(torch.zeros(spec.shape)).isfinite().all():  # no window is all padding
                break
    formula, gradient = with_gradient(pool)
    terms = math.prod(size)

    def forward(kind, assume_finite):
        x = data.make(random, spec, kind)
        bounds = {} if maximum else {"size": pool(finite_size(x)), "terms": terms}
        keywords = options | {"assume_finite": assume_finite}
        return checked(getattr(mi, name), (x, size), keywords, expectations(formula, x), **bounds)

    def backward(kind, assume_finite):
        x, dy = data.make(random, spec, kind), data.make(random, y, kind)
        arguments, keywords = (dy, x if maximum else x.shape, size), options | {"assume_finite": assume_finite}
        bounds = {"size": gradient(None, finite_size(dy), wide(x)), "terms": terms}
        return checked(getattr(mi, f"{name}_backward"), arguments, keywords, expectations(gradient, dy, x), **bounds)

    return both_ways(f"{name} {size} {options}; {spec}", forward, backward)


def activation_cases(random):
    spec, name = data.image(random, 40_000, (0, 1, 2, 2, 3)), pick(random, list(ACTIVATIONS))
    parameters, function, kinks = data.activation(random, name)
    formula, gradient = with_gradient(function)

    def make(kind):
        """Returns data that, for "normal", also has tiny values, the kinks, and values at which exp overflows."""
        x = data.make(random, spec, kind)
        if kind == "normal":
            extremes = [*kinks, 0, 1e-4, -1e-4, 12, -12, 30, -30, 100, -100]
            x.flat[: len(extremes)] = np.resize(extremes, min(len(extremes), x.size))
        return x

    def conditioning(x):
        """Returns the factor by which an exponential amplifies the float32 rounding of its argument."""
        exponent = finite_size(x).clamp(max=100) ** (2 if name.startswith("gelu") else 1)
        return 1 + exponent * (x.dtype == np.float32 and name in ("sigmoid", "softplus", "silu", "gelu", "gelu_tanh"))

    def cancels(x):
        """Returns a mask of the elements whose slope is a difference of terms near 1, in PyTorch too."""
        x = wide(x)
        crosses_zero = (x > -3.1) & (x < 0)
        where = {"sigmoid": x > 0, "tanh": x.abs() > 1, "power": crosses_zero, "gelu_tanh": (x > -6) & (x < 0)}
        return where.get(name, crosses_zero & (name in ("silu", "gelu", "hardswish")))

    def forward(kind, assume_finite):
        x, keywords = make(kind), parameters | {"assume_finite": assume_finite}
        expected = expectations(formula, x)
        size = expected[0].abs() * conditioning(x) + (finite_size(x) + 1 if name == "power" else 0)
        return checked(mi.activation, (x, name), keywords, expected, size=size, by_element=True)

    def backward(kind, assume_finite):
        x, keywords = make(kind), parameters | {"assume_finite": assume_finite}
        dy = data.make(random, spec, "nan") if kind == "nan" else data.partner(random, spec, "normal")
        dy[np.isnan(x)] = 0  # PyTorch's vector and scalar code disagree on whether that passes a gradient
        expected = expectations(gradient, dy, x)
        if name in ("hardswish", "elu"):  # and here even on whether 0 times it is NaN
            expected = [values.masked_fill(wide(x).isnan(), np.nan) for values in expected]
        size = finite_size(dy) * cancels(x) + expected[0].abs() * conditioning(x)
        bounds = {"size": size, "any_non_finite": kind == "nan", "by_element": True}
        return checked(mi.activation_backward, (dy, x, name), keywords, expected, **bounds)

    return both_ways(f"{name} {parameters}; {spec}", forward, backward, ["tails"])


def softmax_cases(random):
    spec, log = data.image(random, 60_000, (0, 1, 1, 2, 2, 3)), random.random() < 0.5
    if random.random() < 0.3:
        spec = mi.TensorSpec((pick(random, (1, 3, 8)), pick(random, (10, 255, 257, 1000, 50257))), spec.dtype)
    axis = pick(random, (1, 1, -1, int(random.integers(spec.ndim))))
    function, terms = partial(torch.log_softmax if log else torch.softmax, dim=axis), spec.shape[axis] / 64 + 64

    def forward(kind, assume_finite):
        x = data.make(random, spec, kind)
        if kind == "integers" and not assume_finite and spec.shape[axis] > 1:  # an attention mask
            np.moveaxis(x, axis, 0)[1::2] = -np.inf
        expected = expectations(lambda _, x: function(x), x)
        size = expected[0].abs() + 1 if log else expected[0] * (1 + expected[0].log().abs().nan_to_num(0, 0))
        return checked(mi.softmax, (x, axis, log), {"assume_finite": assume_finite}, expected, size=size, terms=terms)

    def backward(kind, assume_finite):
        y = data.cast(function(wide(data.make(random, spec, "normal"))).numpy(), spec)
        dy = data.make(random, spec, kind)
        of = torch._log_softmax_backward_data if log else torch._softmax_backward_data
        expected, sizes = expectations(lambda _, dy, y: of(dy, y, axis, y.dtype), dy, y), finite_size(dy)
        if log:
            size = sizes + wide(y).exp() * (1 - wide(y)) * sizes.sum(axis, keepdim=True)
        else:
            size = wide(y) * (sizes + (wide(y) * sizes).sum(axis, keepdim=True))
        bounds = {"size": size, "terms": terms, "any_non_finite": True}
        return checked(mi.softmax_backward, (dy, y, axis, log), {"assume_finite": assume_finite}, expected, **bounds)

    return both_ways(f"softmax axis {axis} log {log}; {spec}", forward, backward)


def bias_cases(random):
    spec = data.image(random, 400_000, (0, 1, 2, 2, 2, 3))
    axes, count = [0, *range(2, spec.ndim)], spec.size // spec.shape[1]

    def run(kind):
        dy = data.make(random, spec, kind)
        expected = expectations(lambda _, dy: dy.sum(axes), dy)
        size = finite_size(dy).square().sum(axes).sqrt() + expected[0].abs()
        return checked(mi.bias_backward, (dy,), {}, expected, size=size, terms=count / 64 + 64)

    for kind in KINDS:
        yield f"bias gradient; {spec}; {kind}", partial(run, kind), False
