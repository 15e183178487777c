"""The tolerances within which a correct result must match the reference."""

import math
from typing import Any, NamedTuple

import numpy as np

from pymiopen._core.descriptors.directions import ALGORITHMS
from pymiopen._core.descriptors.problem import Problem
from pymiopen.errors import ArgumentError

# For each dtype: the unit roundoff, and the smallest subnormal.
PRECISION = {
    "float64": (2.0**-53, 2.0**-1074),
    "float32": (2.0**-24, 2.0**-149),
    "float16": (2.0**-11, 2.0**-24),
    "bfloat16": (2.0**-8, 2.0**-133),
}
CEILING = 0.25  # the largest atol as a share of the root mean square, so that an all-zero result never passes
_UNKNOWN_LENGTH = 1024


class Tolerance(NamedTuple):
    """An element passes if |got - wanted| <= atol + rtol * |wanted|."""

    rtol: float
    atol: float


def tolerance(
    dtype: np.dtype[Any], magnitude: float, problem: Problem | None, algorithm: str | None, arch: str = ""
) -> Tolerance:
    """Returns the tolerance for a `dtype` result from a GPU of `arch`. `magnitude` is the result's root mean square."""
    if algorithm not in (None, "unknown", *ALGORITHMS.values()):
        raise ArgumentError(f"algorithm is one of {', '.join(ALGORITHMS.values())}, not {algorithm!r:.60}.")
    if dtype.kind == "i":
        return Tolerance(0.0, 0.0)
    unit, smallest = PRECISION[dtype.name]
    direction = problem.plain.direction if problem else "forward"
    length = problem.sum_length if problem else _UNKNOWN_LENGTH
    factor = 1
    if algorithm in ("Winograd", "FFT"):
        factor = 8  # transforms amplify rounding
    elif algorithm not in ("GEMM", "Direct") and direction != "forward":
        factor = 2  # sums may be split, and added atomically
    elif algorithm == "GEMM" and direction == "backward_data":
        factor = 2  # each tap's part is rounded before col2im adds them
    share = factor * (3 * unit + 8 * min(unit, PRECISION["float32"][0]) * math.sqrt(length))
    rtol = 4 * unit
    if dtype.name == "float16" and algorithm == "Winograd":  # several of its kernels accumulate in float16
        share += unit * math.sqrt(length)
    elif dtype.name == "float16" and arch == "gfx90a" and direction != "forward" and algorithm != "Direct":
        # The MI200's matrix units flush float16's subnormals, so MIOpen has gradients' factors cut to bfloat16.
        coarse = PRECISION["bfloat16"][0]
        rtol, share = 1.5 * coarse, max(share, 4 * coarse)
    return Tolerance(rtol, min(share, CEILING) * magnitude + smallest)
