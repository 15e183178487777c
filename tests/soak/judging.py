"""Whether a result is right. The bounds come only from the type's rounding and from PyTorch's own error."""

import math

import ml_dtypes
import numpy as np
import torch

from support import wide

FLOAT32_UNIT, FLOAT32_MAX = 2.0**-24, float(np.finfo(np.float32).max)


def expectations(function, *arrays):
    """Returns `function(rounded, *tensors)` in float64, and as PyTorch would compute it.

    PyTorch computes in float32, and rounds whatever passes through `rounded` to the first array's dtype.
    """
    dtype = getattr(torch, arrays[0].dtype.name)
    exact = function(lambda value: value, *map(wide, arrays))
    own = function(lambda value: value.to(dtype).float(), *(wide(array).float() for array in arrays))
    return exact, own


def channel_size(values):
    """Returns the root mean square of each channel's finite values, shaped to broadcast against them."""
    values = torch.nan_to_num(wide(values).detach(), 0, 0, 0)
    if values.ndim < 3:
        return values.abs()
    return values.square().mean([0, *range(2, values.ndim)], keepdim=True).sqrt()


def judge(name, got, exact, own, *, size=0, terms=1, coarse=None, any_non_finite=False, by_element=False):
    """Raises AssertionError unless each element is within

        2 u |exact| + (3 u + 4 u32 sqrt(terms)) size + 4 (PyTorch's largest error)

    `size` is that of the values that were added up to make an element, and u one rounding in its type, or in `coarse`.
    `by_element` takes PyTorch's error in that element, and not its largest, so that small results count too.
    An infinity or a NaN must be where float64 has it, or else where PyTorch's own arithmetic does.
    """
    info = ml_dtypes.finfo(got.dtype)
    unit, largest = float(ml_dtypes.finfo(coarse or got.dtype).eps) / 2, float(info.max)
    got, exact, own, size = (wide(each).detach().numpy() for each in (got, exact, own, size))
    assert got.shape == exact.shape, f"{name} has shape {got.shape}, not {exact.shape}"
    with np.errstate(all="ignore"):
        own_error = np.where(np.isfinite(own) & np.isfinite(exact), np.abs(own - exact), 0)
        own_error = own_error if by_element else own_error.max(initial=0)
        allowed = 2 * unit * np.abs(exact) + (3 * unit + 4 * FLOAT32_UNIT * math.sqrt(terms)) * np.nan_to_num(
            size, False, 0, 0
        )
        allowed = (
            np.nan_to_num(allowed, False, 0, 0) + 4 * own_error + max(2 * float(info.smallest_subnormal), 2.0**-126)
        )
        overflows = np.abs(exact) - allowed > largest
        right = (np.abs(got - exact) <= allowed) & ~overflows
        right |= np.isinf(got) & (np.sign(got) * exact + allowed > largest)
        right |= np.isnan(got) & np.isnan(exact)
        right |= ~np.isfinite(own) & ((got == own) | (np.isnan(got) & np.isnan(own)))
        right |= ~np.isfinite(got) & (size > FLOAT32_MAX / 8)  # then it matters in which order terms are taken
        if any_non_finite:
            right |= ~np.isfinite(got) & ~(np.isfinite(exact) & np.isfinite(own))
    if not right.all():
        at = tuple(map(int, np.unravel_index(np.argmin(right), right.shape)))
        raise AssertionError(
            f"{name}: {(~right).sum()} of {right.size} are wrong. At {at}: got {got[at]:.8g}, float64 {exact[at]:.8g}, "
            f"PyTorch {own[at]:.8g}, allowed {allowed[at]:.3g}"
        )
