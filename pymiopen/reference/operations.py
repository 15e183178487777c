"""Element-wise operations on the reference's inputs and outputs, each as a C formula and as NumPy."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast, overload

import numpy as np

from pymiopen._core.descriptors.activations import Nonlinearity
from pymiopen._core.descriptors.sizes import as_float
from pymiopen._gpu.device.typing import Array, HostArray
from pymiopen.errors import ArgumentError


@dataclass(frozen=True, eq=False)
class Combination:
    """An input that is a sum of scaled tensors."""

    terms: tuple[tuple[float, Array], ...]

    @classmethod
    def of(cls, operand: "Array | Combination") -> "Combination":
        return operand if isinstance(operand, Combination) else cls(((1.0, operand),))

    def times(self, factor: float) -> "Combination":
        return Combination(tuple((factor * weight, tensor) for weight, tensor in self.terms))


@dataclass(frozen=True, eq=False)
class OutputOp:
    """An element-wise operation on the result `v`, as a C expression and as a NumPy function.

    In `formula`, {0}, {1}, ... are the tensors and then the constants. `numpy_function` takes v and then the same.
    """

    name: str
    formula: str
    numpy_function: Callable[..., HostArray]
    tensors: tuple[Array, ...] = ()
    constants: tuple[float, ...] = ()

    def __repr__(self) -> str:
        return f"<reference.{self.name}>"


@overload
def scale(x: float) -> OutputOp: ...
@overload
def scale(x: "Array | Combination", scale: float) -> Combination: ...
def scale(x: "Array | Combination | float", scale: float | None = None) -> OutputOp | Combination:
    """`scale(x, 2)` is an input, 2 * x. `scale(2)` is for `then=`, and scales the output.

    Args:
        x: the array, or scaled or summed input, to scale; or alone, the factor for the output.
        scale: the factor for x.
    """
    if scale is None and isinstance(x, numbers.Real):
        return OutputOp("scale", "v * {0}", lambda v, factor: v * factor, (), (as_float("scale", x),))
    return Combination.of(cast("Array | Combination", x)).times(as_float("scale", scale))


def scale_add(x: "Array | Combination", other: "Array | Combination", scale: float = 1.0) -> Combination:
    """An input, scale * x + other.

    Args:
        x: an array, or an input that is itself scaled or summed.
        other: another, of the same shape.
        scale: the factor for x.
    """
    return Combination(Combination.of(x).times(as_float("scale", scale)).terms + Combination.of(other).terms)


def bias(values: Array) -> OutputOp:
    """For `then=`: adds a bias.

    Args:
        values: a value per channel, (K,) or (1, K, 1, 1); per group and channel, (G, K / G); or per output element.
    """
    return OutputOp("bias", "v + {0}", lambda v, b: v + b, (values,))


def bilinear(d: Array, alpha: float = 1.0, beta: float = 1.0) -> OutputOp:
    """For `then=`: alpha * result + beta * d.

    Args:
        d: an array of the output's shape, or with a value per channel.
        alpha: the factor for the result so far.
        beta: the factor for d.
    """
    constants = (as_float("alpha", alpha), as_float("beta", beta))
    return OutputOp("bilinear", "{1} * v + {2} * {0}", lambda v, d, a, b: a * v + b * d, (d,), constants)


def batch_norm(scale: Array, shift: Array, mean: Array, variance: Array, epsilon: float = 1e-5) -> OutputOp:
    """For `then=`: scale * (result - mean) / sqrt(variance + epsilon) + shift.

    Args:
        scale: the factor for each channel, (K,).
        shift: what is added to each channel.
        mean: the mean of each channel.
        variance: the variance of each channel.
        epsilon: what is added to the variance.
    """
    return OutputOp(
        "batch_norm",
        "{0} * (v - {2}) / sqrt({3} + {4}) + {1}",
        lambda v, gamma, beta, mu, var, eps: gamma * (v - mu) / np.sqrt(var + eps) + beta,
        (scale, shift, mean, variance),
        (as_float("epsilon", epsilon),),
    )


_ACTIVATIONS: dict[str, tuple[str, Callable[..., HostArray]]] = {
    "identity": ("v", lambda v: v),
    "sigmoid": ("1 / (1 + exp(-v))", lambda v: 1 / (1 + np.exp(-v))),
    "tanh": ("{1} * tanh({0} * v)", lambda v, slope, scale: scale * np.tanh(slope * v)),
    "relu": ("v != v ? v : fmax(v, 0.0)", lambda v: np.maximum(v, 0)),
    "softplus": ("fmax(v, 0.0) + log1p(exp(-fabs(v)))", lambda v: np.logaddexp(v, 0)),
    "abs": ("fabs(v)", np.abs),
    "power": ("pow({0} + {1} * v, {2})", lambda v, shift, scale, exponent: np.float_power(shift + scale * v, exponent)),
    "clipped_relu": ("v != v ? v : fmin(fmax(v, 0.0), {0})", lambda v, top: np.clip(v, 0, top)),
    "leaky_relu": ("v < 0 ? {0} * v : v", lambda v, slope: np.where(v < 0, slope * v, v)),
    "elu": ("v < 0 ? {0} * expm1(v) : v", lambda v, alpha: np.where(v < 0, alpha * np.expm1(v), v)),
    "clamp": ("v != v ? v : fmin(fmax(v, {0}), {1})", np.clip),
    "silu": ("v / (1 + exp(-v))", lambda v: v / (1 + np.exp(-v))),
    "gelu": ("v * erfc(-v / sqrt(2.0)) / 2", lambda v: v * np.vectorize(math.erfc, [float])(-v / math.sqrt(2)) / 2),
    "gelu_tanh": (
        "v / 2 * (1 + tanh(0.7978845608028654 * (v + 0.044715 * v * v * v)))",
        lambda v: v / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3))),
    ),
    "hardswish": ("v * fmin(fmax(v + 3, 0.0), 6.0) / 6", lambda v: v * np.clip(v + 3, 0, 6) / 6),
}


def activation(name: str, /, **parameters: float | None) -> OutputOp:
    """For `then=`: an activation, named as for `FusionPlan.activation`.

    Args:
        name: identity, sigmoid, tanh, relu, softplus, abs, power, clipped_relu, leaky_relu, elu, clamp, silu,
            gelu, gelu_tanh or hardswish.
        parameters: slope and scale for tanh; shift, scale and exponent for power; max for clipped_relu; slope for
            leaky_relu; alpha for elu; min and max for clamp.
    """
    found = Nonlinearity.named(name, **parameters)
    return OutputOp(str(found), *_ACTIVATIONS[found.name], (), found.values)


def relu() -> OutputOp:
    """For `then=`: max(result, 0)."""
    return activation("relu")


def clamp(min: float | None = None, max: float | None = None) -> OutputOp:
    """For `then=`: keeps the result within bounds.

    Args:
        min: the lower bound; by default none.
        max: the upper bound; by default none.
    """
    return activation("clamp", min=min, max=max)


def as_output_ops(then: object) -> list[OutputOp]:
    if then is None:
        return []
    ops = []
    for op in then if isinstance(then, list | tuple) else [then]:
        if not isinstance(op, OutputOp):
            raise ArgumentError(f"then= takes output operations, such as [R.bias(b), R.relu()], not {op!r:.60}.")
        ops.append(op)
    return ops
