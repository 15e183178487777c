"""Compares a tensor with the expected one. Device arrays are compared in place, and only a summary is downloaded."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import as_float
from pymiopen._core.descriptors.tensor import TensorSpec, axis_order
from pymiopen._gpu.device.array import memset, new_array
from pymiopen._gpu.device.exchange import choose_stream, device_of, first_device, on_host
from pymiopen._gpu.device.runtime import as_device, device_info, has_gpu_in_use
from pymiopen._gpu.device.typing import Array, StreamLike
from pymiopen._gpu.kernels.calls import blocks_for
from pymiopen.errors import ArgumentError, HipError, ShapeError
from pymiopen.reference import gpu
from pymiopen.reference.convolution import checked_spec, on_device
from pymiopen.reference.pattern import BINS, WrongBins, bin_width, locate_failures
from pymiopen.reference.tolerance import PRECISION, Tolerance, tolerance

# As in elementwise.hip.
_SUMMARY = np.dtype(
    [(name, "f8") for name in ("excess", "got", "wanted", "largest_error", "squares")]
    + [(name, "i8") for name in ("index", "failures", "finite", "count")]
)
_BLOCKS = 448


@dataclass(frozen=True)
class Deviation:
    """The result of a comparison. `index`, `got` and `wanted` describe the element furthest outside its tolerance."""

    size: int
    failures: int
    index: tuple[int, ...]
    got: float
    wanted: float
    relative_error: float  # the largest error over the root mean square of the reference
    tolerance: Tolerance
    pattern: str = ""  # a sentence that says where the failures lie

    def __str__(self) -> str:
        return (
            f"{self.failures:,} of {self.size:,} elements differ. The worst is at {self.index}: got {self.got:.8g}, "
            f"expected {self.wanted:.8g} (rtol {self.tolerance.rtol:.3g}, atol {self.tolerance.atol:.3g}). "
            f"{self.pattern}"
        ).strip()


def measure_deviation(
    got: Array,
    wanted: Array,
    problem: Problem | None = None,
    algorithm: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    stream: StreamLike | None = None,
) -> Deviation:
    """Compares two arrays as `assert_close` does. A NaN on either side is a failure; equal infinities are not."""
    specs = checked_spec(got, "actual"), checked_spec(wanted, "expected")
    if specs[0].shape != specs[1].shape:
        raise ShapeError(f"The shapes differ: got {specs[0].shape}, expected {specs[1].shape}.")
    if problem is not None and not isinstance(problem, Problem):
        raise ArgumentError(f"problem must be an mi.Problem, not {problem!r:.60}.")
    if problem is not None and specs[0].shape != problem.output.shape:
        raise ShapeError(f"Both arrays have shape {specs[0].shape}, but {problem} gives {problem.output.shape}.")
    if not specs[0].size:
        return Deviation(0, 0, (), 0, 0, 0, Tolerance(0, 0))

    both_on_host = device_of(got) is None and device_of(wanted) is None
    pair = _HostComparison(got, wanted) if both_on_host else _DeviceComparison(got, wanted, stream)
    first = pair.summarise(Tolerance(0, 0))
    magnitude = math.sqrt(first["squares"].sum() / max(first["finite"].sum(), 1))
    # The coarsest type in play decides, so that a result converted to float64 is still judged by what made it.
    types = [spec.dtype for spec in (*specs, *([problem.output] if problem else []))]
    floats = [dtype for dtype in types if dtype.kind != "i"]
    dtype = types[0] if types[0].kind == "i" else max(floats, key=lambda candidate: PRECISION[candidate.name])
    derived = tolerance(dtype, magnitude, problem, algorithm, _arch(got, wanted))
    limits = Tolerance(
        derived.rtol if rtol is None else as_float("rtol", rtol),
        derived.atol if atol is None else as_float("atol", atol),
    )
    if min(limits) < 0:
        raise ArgumentError(f"Tolerances cannot be negative: {limits}.")
    found = pair.summarise(limits)
    worst = found[np.lexsort((found["index"], -found["excess"]))[0]]
    index = tuple(map(int, np.unravel_index(worst["index"], specs[0].shape)))
    error = float(found["largest_error"].max()) / (magnitude or 1)
    failures, pattern = int(found["failures"].sum()), ""
    if failures:
        filters = problem is not None and problem.direction == "backward_weights"
        pattern = locate_failures(WrongBins.of(specs[0].shape, pair.flags(limits), filters=filters), failures)
    values = float(worst["got"]), float(worst["wanted"])
    return Deviation(specs[0].size, failures, index, *values, error, limits, pattern)


def _arch(*arrays: Array) -> str:
    """Returns the architecture of the arrays' GPU; for host arrays, the current GPU's if one is in use, else ""."""
    device = first_device(*arrays)
    return device_info(as_device(device)).arch if device is not None or has_gpu_in_use() else ""


class _HostComparison:
    def __init__(self, got: Array, wanted: Array) -> None:
        self._got = on_host(got, "actual").astype(np.float64)
        self._wanted = on_host(wanted, "expected").astype(np.float64)

    def _errors(self, limits: Tolerance) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Returns each element's absolute error, and the amount by which that error exceeds the tolerance."""
        a, b = self._got, self._wanted
        finite = np.isfinite(b)
        with np.errstate(all="ignore"):
            error = np.where(a == b, 0, np.where(finite & ~np.isnan(a), np.abs(a - b), np.inf))
            return error, error - limits.atol - limits.rtol * np.where(finite, np.abs(b), 0)

    def summarise(self, limits: Tolerance) -> NDArray[np.void]:
        (error, excess), a, b = self._errors(limits), self._got, self._wanted
        at, finite = excess.argmax(), np.isfinite(b)
        with np.errstate(all="ignore"):
            squares = np.square(b[finite]).sum()
        counts = ((excess > 0).sum(), finite.sum(), a.size)
        return np.array([(excess.flat[at], a.flat[at], b.flat[at], error.max(), squares, at, *counts)], _SUMMARY)

    def flags(self, limits: Tolerance) -> list[NDArray[np.generic]]:
        """Returns, for each axis, a flag for each bin that says whether the bin has a wrong element."""
        wrong = self._errors(limits)[1] > 0
        along = [wrong.any(tuple(other for other in range(wrong.ndim) if other != axis)) for axis in range(wrong.ndim)]
        return [np.logical_or.reduceat(flags, range(0, flags.size, bin_width(flags.size))) for flags in along]


class _DeviceComparison:
    def __init__(self, got: Array, wanted: Array, stream: StreamLike | None) -> None:
        self._arrays, self._stream = (got, wanted), choose_stream([got, wanted], stream)

    def _compare(self, limits: Tolerance, nbytes: int, **defines: str) -> tuple[NDArray[np.uint8], TensorSpec]:
        """Runs the comparison kernel. Returns its output bytes, and the spec whose memory order it followed."""
        stream = self._stream
        with stream.active():
            tensors = [on_device(self._arrays[0], "actual", stream), on_device(self._arrays[1], "expected", stream)]
            spec, out = tensors[0].spec.like(), new_array(TensorSpec((nbytes,), "uint8"), stream)
            memset(out, 0, stream)
            gpu.over_elements(tensors, limits, spec, out, min(blocks_for(spec.size), _BLOCKS), stream, **defines)
        return out.numpy(), spec

    def summarise(self, limits: Tolerance) -> NDArray[np.void]:
        written, spec = self._compare(limits, _BLOCKS * _SUMMARY.itemsize)
        found = written.view(_SUMMARY)
        if found["count"].sum() != spec.size:
            raise HipError("Nothing was compared, as the comparison's kernel did not run.")
        return found[found["count"] > 0]

    def flags(self, limits: Tolerance) -> list[NDArray[np.generic]]:
        written, spec = self._compare(limits, 5 * BINS * 4, BINS=str(BINS))
        in_memory_order = written.view(np.int32).reshape(5, BINS)[5 - spec.ndim :]
        return [in_memory_order[place] for place in np.argsort(axis_order(spec.ndim, spec.layout))]
