"""Defines assert_close, and re-exports `random`, since lazy_loader exports only from this package's modules."""

from pymiopen._core.descriptors.problem import Problem
from pymiopen._gpu.device.typing import Array, StreamLike
from pymiopen.errors import MismatchError
from pymiopen.reference.deviation import measure_deviation
from pymiopen.reference.sampling import random as random


def assert_close(
    actual: Array,
    expected: Array,
    *,
    problem: Problem | None = None,
    algorithm: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    stream: StreamLike | None = None,
) -> None:
    """Raises MismatchError, an AssertionError, unless |actual - expected| <= atol + rtol * |expected| everywhere.

    Args:
        actual: the array to check.
        expected: the right values, in the same shape and any layout.
        problem: the convolution that made `actual`, which must have its shape. Longer sums are allowed more error.
        algorithm: the algorithm that made it, such as "Winograd" or a Solution's `algorithm`.
        rtol: the relative tolerance.
        atol: the absolute tolerance.
        stream: the stream to work on; by default the one that the arrays are on.

    Tolerances not given are derived from the dtype, the magnitude of `expected`, the `problem` and its `algorithm`. NaN
    never passes. Device arrays are compared on the device. The error says where the wrong elements lie along each axis.
    """
    __tracebackhide__ = True
    deviation = measure_deviation(actual, expected, problem, algorithm, rtol, atol, stream)
    if deviation.failures:
        raise MismatchError(str(deviation) + (f"\n  In: {problem}" if problem else ""))
