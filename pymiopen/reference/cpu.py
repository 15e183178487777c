"""The reference convolution in NumPy, for host arrays."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from pymiopen._core.descriptors.problem import Problem
from pymiopen._gpu.device.typing import HostArray
from pymiopen.reference.contraction import untransposed_roles

# For one tap: g is the group, n the batch, c and k the channels within a group, and p the position.
_SUBSCRIPTS = {"x": "ngcp", "w": "gkc", "y": "ngkp"}


def convolve(problem: Problem, first: HostArray, second: HostArray) -> HostArray:
    """Computes the problem's direction in float64, one filter tap at a time."""
    roles, groups = untransposed_roles(problem), problem.groups
    result = np.zeros(problem.output.shape)
    tensors = dict(zip(roles, (first, second, result), strict=True))
    x, w, y = (tensors[role] for role in "xwy")
    formula = "{},{}->{}".format(*(_SUBSCRIPTS[role] for role in roles))
    for tap in itertools.product(*map(range, w.shape[2:])) if x.size else ():
        in_x, in_y = [], []
        for axis, (stride, padding, dilation) in enumerate(
            zip(problem.stride, problem.padding, problem.dilation, strict=True)
        ):
            shift = tap[axis] * dilation - padding
            low, high = max(0, -(shift // stride)), min(y.shape[2 + axis], -((shift - x.shape[2 + axis]) // stride))
            in_y.append(slice(low, high) if low < high else slice(0))
            in_x.append(
                slice(low * stride + shift, (high - 1) * stride + shift + 1, stride) if low < high else slice(0)
            )
        places: tuple[Sequence[int | slice], ...] = (in_x, tap, in_y)
        views = {role: tensors[role][..., *at] for role, at in zip("xwy", places, strict=True)}
        if views["y"].size:
            shapes: dict[str, tuple[int, ...]] = {
                role: (len(x), groups, views[role].shape[1] // groups, -1) for role in "xy"
            }
            shapes["w"] = (groups, -1, w.shape[1])
            operands = (views[role].reshape(shapes[role]) for role in roles[:2])
            views[roles[2]] += np.einsum(formula, *operands, optimize=True).reshape(views[roles[2]].shape)
    return result


def rounded(values: HostArray, dtype: np.dtype[Any]) -> HostArray:
    """Rounds float64 values to `dtype` in one step, to nearest even. Integers saturate."""
    if dtype.kind == "i":
        return np.asarray(np.fmin(np.fmax(np.rint(values), np.iinfo(dtype).min), np.iinfo(dtype).max).astype(dtype))
    if dtype.name == "bfloat16":  # its own cast goes through float32, and so rounds twice
        exponent = np.maximum(np.frexp(values)[1], -125) - 8
        values = np.ldexp(np.rint(np.ldexp(values, -exponent)), exponent)
    return values.astype(dtype)
