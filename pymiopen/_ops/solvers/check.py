"""The check of a solver on the GPU itself, at the problem's real size, before its first result is handed over.

The inputs are 1 and -1. Their sums are small whole numbers, and so exact in every type and order: under TF32, with the
MI200's float16 gradients, with atomic sums in half precision, and through Winograd's usual transforms. A term that is
dropped or misplaced is then off by at least 1. A sum too long to be exact is thinned out with zeros, in one input
and then in the other, so that every element counts in one of the runs. And a long sum in half precision is also run on
ones, where a solver that accumulates in half precision stalls.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import ceil_div, round_up
from pymiopen._core.descriptors.tensor import CHANNELS_LAST, TensorSpec, axis_order
from pymiopen._gpu.device.array import DeviceArray, download, memset, view_of
from pymiopen._gpu.device.capture import refuse_during_capture
from pymiopen._gpu.device.kernels import launch
from pymiopen._gpu.device.pool import allocate_on_host, trim_cache
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.typing import HostArray
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.kernels.calls import over_elements
from pymiopen._gpu.kernels.convolution import axes_of
from pymiopen._gpu.native.convolution import plain_roles
from pymiopen._gpu.runtime.checking import MARGIN, no_kernel_ran, with_margins
from pymiopen._gpu.runtime.operation import Launch
from pymiopen._ops.solvers.known_faults import transform_error
from pymiopen._ops.solvers.table import Solver
from pymiopen.errors import OutOfMemoryError

# A random sum of this many terms stays, to eight standard deviations, among the integers that the type holds exactly.
_EXACT_TERMS = {"bfloat16": 1 << 10, "float16": 1 << 16}
MOST_RUNS = 3
_ALIGNMENT = 256
_FILE = "solver_check.hip"
_SHORTEST_THAT_STALLS = 256
_TERMS_IN_ALL, _TERMS_A_THREAD = 1 << 26, 512
_REPORT = np.dtype(  # as in solver_check.hip
    [(name, "i8") for name in ("compared", "wrong", "scanned", "unwritten", "outside", "index")]
    + [("got", "f8"), ("wanted", "f8")]
)


class Pattern(NamedTuple):
    """The values of one input, as in solver_check.hip: one in `period` is 1 or -1; with seed 0, all are `size`."""

    seed: int
    period: int = 1
    ends: bool = False  # whether the first and the last pixel are never thinned out
    size: float = 1.0


class CheckRun(NamedTuple):
    """One run of the check: a Pattern for each input by role ("x", "w" or "y"), and the result's tolerances."""

    patterns: dict[str, Pattern]
    absolute: float
    relative: float = 0.0


class Samples(NamedTuple):
    """The number of outputs that are recomputed, and the outer * inner threads for each, as in solver_check.hip."""

    direction: int
    size: int
    outer: int
    inner: int


def check_runs(plain: Problem, solver: Solver | None) -> list[CheckRun]:
    """Returns the runs that check a solver: at most MOST_RUNS, with the all-ones run last if there is one.

    A `solver` of None stands for a kernel that is not MIOpen's, which must be as exact as GEMM.
    """
    algorithm = solver.algorithm if solver else "GEMM"
    first, second = DIRECTIONS[plain.direction].reads
    terms = math.prod(_loops(plain))
    period = ceil_div(terms, _EXACT_TERMS.get(plain.x.dtype.name, terms))
    transforms = algorithm not in ("GEMM", "Direct", "ImplicitGEMM")  # Winograd's and FFT's can be inexact
    share = max(1 / 32, transform_error(solver, plain.x.dtype.name)) if solver and transforms else 0
    absolute = 0.25 + share * math.sqrt(terms / period)
    runs = []
    for thinned in (first, second) if period > 1 else (first,):
        patterns = {first: Pattern(1), second: Pattern(2)}
        patterns[thinned] = patterns[thinned]._replace(period=period, ends=plain.direction == "backward_weights")
        runs.append(CheckRun(patterns, absolute))
    if plain.x.dtype.name in _EXACT_TERMS and terms > _SHORTEST_THAT_STALLS and not transforms:
        ones = Pattern(0, size=2.0 ** -max(math.ceil(math.log2(terms) / 2) - 7, 0))  # so that float16 holds the sum
        relative = 1 / 4 if algorithm == "ImplicitGEMM" else 1 / 32  # implicit GEMM may add partial sums atomically
        runs.append(CheckRun({first: ones, second: ones}, 0, relative))
    return runs


def _loops(plain: Problem) -> tuple[int, int]:
    """Returns the lengths of the outer and inner loop of one output's sum, counting the terms in the padding."""
    if plain.direction == "backward_weights":
        return plain.y.shape[0] * math.prod(plain.y.shape[2:-1]), plain.y.shape[-1]
    inner = plain.w.shape[1] if plain.direction == "forward" else plain.w.shape[0] // plain.groups
    return math.prod(plain.w.shape[2:]), inner


def _sizes(plain: Problem) -> dict[str, object]:
    """Returns the fields of the struct Sizes in geometry.hip."""
    counts = {"groups": plain.groups, "channels": plain.w.shape[1], "filters": plain.w.shape[0] // plain.groups}
    return {**counts, "images": plain.x.shape[0], "last": plain.layout in CHANNELS_LAST, **axes_of(plain)}


def _samples(plain: Problem) -> Samples:
    outer, inner = _loops(plain)
    channels = plain.output.shape[0 if plain.direction == "backward_weights" else 1]
    wanted = min(max(4096, 32 * channels), _TERMS_IN_ALL // (outer * inner))
    count = min(max(wanted, 256, 2 * channels + 2), plain.output.size)
    threads = min(ceil_div(outer * inner, _TERMS_A_THREAD), 1024)
    across = min(threads, outer)
    return Samples(list(DIRECTIONS).index(plain.direction), count, across, min(ceil_div(threads, across), inner))


class SolverCheck:
    """Checks one solver. `solve` launches it on the arrays of `problem.plain`, in the order of `problem`'s call."""

    def __init__(
        self, problem: Problem, runs: list[CheckRun], solve: Launch, stream: Stream, workspace: Workspace
    ) -> None:
        self._plain, self._roles = problem.plain, plain_roles(problem)
        self._solve, self._stream, self._workspace = solve, stream, workspace
        self._runs, self._samples = runs, _samples(self._plain)

    def find_fault(self, out: DeviceArray | None) -> str | None:
        """Returns what the solver got wrong, or None. The stream must be active, and is synchronised once.

        Where memory is short, the results go to the caller's `out`, and then the inputs to the host's memory.
        """
        refuse_during_capture("Checking a solver", self._stream.ptr)
        ways = [(None, False)] if out is None else [(None, False), (out, False), (out, True)]
        for result, inputs_on_host in ways:
            try:
                reports = self._run_all(result, inputs_on_host)
            except OutOfMemoryError as error:
                shortage = str(error)
            else:
                trim_cache(self._stream.device)
                return next(filter(None, map(self._fault_in, reports)), None)
        raise OutOfMemoryError(
            f"There is too little memory to check a solver for {self._plain}. {shortage} "
            "PYMIOPEN_SKIP_CHECKS=1 runs it unchecked."
        )

    def _run_all(self, out: DeviceArray | None, inputs_on_host: bool) -> HostArray:
        stream, samples, spec = self._stream, self._samples, self._plain.output
        inputs = [self._plain.tensor(role) for role in self._roles[:2]]
        wanted = [
            TensorSpec((len(self._runs), _REPORT.itemsize), "uint8"),
            TensorSpec((samples.size, samples.outer, samples.inner), "float64"),
            *([] if inputs_on_host else map(with_margins, inputs)),
            *([with_margins(spec)] if out is None else []),
        ]
        reports, parts, *rooms = self._allocated(wanted)
        room, margin = (rooms.pop(), MARGIN) if out is None else (out, 0)
        rooms = rooms or [self._on_host(with_margins(each)) for each in inputs]
        arrays = [view_of(*pair, MARGIN) for pair in zip(rooms, inputs, strict=True)] + [view_of(room, spec, margin)]
        memset(reports, 0, stream)
        for number, run in enumerate(self._runs):
            for role, array in zip(self._roles[:2], arrays, strict=False):
                self._fill(array, run.patterns[role])
            memset(room, 0x7B if spec.dtype.kind == "i" else 0xFF, stream)  # a large number, or NaN
            self._solve(arrays, stream, self._workspace)
            self._compare(run, arrays[2], margin, parts, reports.ptr + number * _REPORT.itemsize)
        return download(reports, stream).view(_REPORT).ravel()

    def _allocated(self, specs: list[TensorSpec]) -> list[DeviceArray]:
        """Returns arrays that share one allocation, as an allocation takes longer than a small layer's run."""
        starts = [0, *itertools.accumulate(round_up(spec.nbytes, _ALIGNMENT) for spec in specs)]
        step = 1 << max(starts[-1].bit_length() - 4, 0)  # rounded up by an eighth at most, to serve the next size too
        block = self._workspace._temporary(round_up(starts[-1], step), self._stream)
        return [view_of(block, spec, start) for spec, start in zip(specs, starts, strict=False)]

    def _on_host(self, spec: TensorSpec) -> DeviceArray:
        memory, lease = allocate_on_host(spec.nbytes, self._stream)
        return DeviceArray(spec, self._stream.device, memory.address, memory, lease)

    def _fill(self, array: DeviceArray, pattern: Pattern) -> None:
        """Fills an input, and the margins on either side of it."""
        images, channels, *spatial = array.shape
        last = self._plain.layout in CHANNELS_LAST
        tensor = {"images": images, "channels": channels, "positions": math.prod(spatial), "last": last}
        values = {"tensor": tensor, "pattern": pattern, "margin": MARGIN}
        launch(over_elements(_FILE, "fill", array.spec, array.size + 2 * MARGIN, **values), self._stream, to=array.ptr)

    def _compare(self, run: CheckRun, result: DeviceArray, margin: int, parts: DeviceArray, report: int) -> None:
        spec, samples = result.spec, self._samples
        shared = {"samples": samples, "s": _sizes(self._plain)}
        patterns = {role: run.patterns.get(role, Pattern(0)) for role in "xwy"}
        bounds = {"absolute": run.absolute, "relative": run.relative}
        largest = 2 * math.prod(_loops(self._plain))
        for call in (
            over_elements(_FILE, "sum_samples", spec, parts.size, **shared, **patterns),
            over_elements(_FILE, "compare_samples", spec, samples.size, **shared, **bounds),
            over_elements(_FILE, "scan", spec, spec.size, count=spec.size, margin=margin, largest_sum=largest),
        ):
            launch(call, self._stream, result=result.ptr, parts=parts.ptr, report=report)

    def _fault_in(self, report: np.void) -> str | None:
        spec = self._plain.output
        if (report["compared"], report["scanned"]) != (self._samples.size, spec.size):
            raise no_kernel_ran()
        if report["unwritten"]:
            return f"{report['unwritten']:,} of {spec.size:,} elements were left unwritten, or are no sum of the inputs"
        if report["outside"]:
            return f"{report['outside']:,} elements were written outside the result"
        if not report["wrong"]:
            return None
        order = axis_order(spec.ndim, spec.layout)
        in_memory = np.unravel_index(report["index"], [spec.shape[axis] for axis in order])
        index = tuple(int(in_memory[order.index(axis)]) for axis in range(spec.ndim))
        return (
            f"{report['wrong']:,} of {report['compared']:,} sampled outputs differ, "
            f"such as {report['got']:g} for {report['wanted']:g} at {index}"
        )
