"""Shapes like those of real networks, and data that is numerically difficult in one way at a time."""

import math
from functools import partial

import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F

import pymiopen as mi
from support import ACTIVATIONS, FLOATS, channels_last

FINITE_KINDS = ("normal", "integers", "large mean", "constant channels", "ones")
KINDS = (*FINITE_KINDS, "overflow", "nan")
PLANES = (1, 2, 3, 5, 7, 8, 13, 14, 17, 23, 25, 28, 32, 35, 56, 73, 75, 101, 112, 149)
CHANNELS = (1, 2, 3, 4, 5, 7, 8, 16, 24, 32, 64, 96, 256)
BATCHES = (1, 2, 2, 3, 4, 8, 16, 33, 300)


def pick(random, options):
    return options[random.integers(len(options))]


def image(random, most, ranks=(1, 2, 2, 2, 2, 3)):
    """Draws a TensorSpec of at most `most` elements."""
    rank, side = pick(random, ranks), pick(random, PLANES)
    spatial = [side if random.random() < 0.7 else pick(random, PLANES) for _ in range(rank)]
    if rank == 1:
        spatial[0] *= pick(random, (1, 1, 10))
    if rank == 3:
        spatial = [pick(random, (1, 2, 3, 8)), *(min(length, 35) for length in spatial[1:])]
    batch, channels = pick(random, BATCHES), pick(random, CHANNELS)
    while batch * channels * math.prod(spatial) > most and max(batch, channels) > 2:
        batch, channels = (batch // 2, channels) if batch > channels else (batch, channels // 2)
    layout = pick(random, ("channels_first", "channels_first", "channels_last")) if rank else None
    return mi.TensorSpec((batch, channels, *spatial), pick(random, FLOATS), layout)


def gelu(v, approximate):
    """Computes GELU accurately in float64, where PyTorch's formulas cancel in the negative tail."""
    if v.dtype != torch.float64:
        return F.gelu(v, approximate=approximate)
    if approximate == "none":
        return v * torch.erfc(-v / math.sqrt(2)) / 2
    return v * torch.sigmoid(math.sqrt(8 / math.pi) * (v + 0.044715 * v**3))


def activation(random, name):
    """Returns an activation's parameters, PyTorch function and kinks. Most parameters are inexact in every dtype."""
    low, high = -pick(random, (0.1, 0.25, 0.7, 1 / 3)), pick(random, (0.1, 0.3, 0.7, 0.75, 1.1, 6.3))
    return {
        "tanh": ({"slope": -low, "scale": 1.7}, lambda v: 1.7 * torch.tanh(-low * v), []),
        "clipped_relu": ({"max": high}, partial(F.hardtanh, min_val=0, max_val=high), [0, high]),
        "leaky_relu": ({"slope": -low}, partial(F.leaky_relu, negative_slope=-low), [0]),
        "elu": ({"alpha": min(high, 1.1)}, partial(F.elu, alpha=min(high, 1.1)), [0]),
        "clamp": ({"min": low, "max": high}, partial(torch.clamp, min=low, max=high), [low, high]),
        "hardswish": ({}, F.hardswish, [-3, 3]),
        "gelu": ({}, partial(gelu, approximate="none"), []),
        "gelu_tanh": ({}, partial(gelu, approximate="tanh"), []),
    }.get(name, (*ACTIVATIONS[name], [0] if name in ("relu", "abs") else []))


def by_channel(spec, values):
    return np.reshape(values, (-1, *[1] * (spec.ndim - 2))) if spec.ndim > 1 else values


def make(random, spec, kind):
    """Returns an array with the difficult values that `kind` names."""
    channel = by_channel(spec, np.arange(spec.shape[min(1, spec.ndim - 1)]))
    values = random.standard_normal(spec.shape)
    if kind == "integers":
        values = random.integers(-2, 3, spec.shape) + 3.0 * (channel % 5) - 4
    elif kind == "large mean":
        values += pick(random, (10, 100, 1000)) * (1 + channel % 7 / 7) * (-1) ** channel
    elif kind == "constant channels":
        values = np.zeros(spec.shape) + (0, 30.1, -100.3, 0.7)[random.integers(4)] * (channel % 3)
    elif kind == "ones":
        values = np.ones(spec.shape)
    elif kind == "tails":
        values = np.sign(values) * np.exp(random.uniform(math.log(1e-6), math.log(80), spec.shape))
    elif kind == "overflow":
        values = random.uniform(0.5, 1, spec.shape) * float(ml_dtypes.finfo(spec.dtype).max) * pick(random, (1, 1, -1))
    elif kind == "nan":
        places = [0, spec.size - 1, *random.integers(spec.size, size=4)]
        for special in (np.nan, np.inf, -np.inf):
            values.flat[pick(random, places)] = special
    return cast(values, spec)


def partner(random, spec, kind):
    """Returns an array to multiply with data of this kind: never 0, and of one sign where sums are meant to grow."""
    values = random.uniform(0.5, 1.5, spec.shape)
    if kind == "integers":
        values = random.integers(1, 3, spec.shape)
    if kind == "ones":
        values = np.ones(spec.shape)
    if kind not in ("ones", "overflow"):
        values = values * random.choice([-1, 1], spec.shape)
    return cast(values, spec)


def cast(values, spec):
    array = np.asarray(values).astype(spec.dtype)
    return channels_last(array) if not spec.fits(None) else array
