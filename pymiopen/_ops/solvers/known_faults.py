"""The cases in which a convolution solver is wrong but reports success. pymiopen avoids or works around each.

Plans also check each solver on the GPU. This list is for the explorer, which runs nothing, and for what that check
cannot show: crashes, races, overflow and NaN.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import INT_MAX, MOST_WORK_ITEMS, ceil_div, round_up
from pymiopen._ops.solvers.releases import PULL_REQUESTS, Release
from pymiopen._ops.solvers.table import Solver, solver_table
from pymiopen.reference.tolerance import CEILING, PRECISION

_SEEN = "seen in ROCm 7.2.4 on the virtual device"
_MAGNIFICATION = {1: 2.5, 4: 2.5, 5: 8, 6: 20, 7: 20, 8: 20, 9: 90}  # Winograd's error growth per axis, by tile size
_SHARED_BYTES = 1 << 16  # the shared memory (LDS) that MIOpen assumes for a work-group

_ASSEMBLY_NHWC = tuple(f"ConvAsmImplicitGemmGTCDynamic{direction}XdlopsNHWC" for direction in ("Fwd", "Bwd", "Wrw"))
_CK_GROUPED = tuple(
    f"ConvHipImplicitGemm{rank}Group{direction}Xdlops" for rank in ("", "3D") for direction in ("Fwd", "Bwd", "Wrw")
)
_NAIVE = ("ConvDirectNaiveConvFwd", "ConvDirectNaiveConvBwd", "ConvDirectNaiveConvWrw")
_OPENCL_WEIGHTS = tuple(
    f"ConvOclBwdWrW{kind}" for kind in ("2<1>", "2<2>", "2<4>", "2<8>", "2<16>", "2NonTunable", "53", "1x1")
)


class Workaround(Enum):
    REDO = "sums that are not below the largest finite number are redone"
    SUM_IMAGES = "images are run one by one, and added up in float32"
    SPLIT_LAUNCH = "it runs in pieces, as one launch would be past 2^32 work-items"


@dataclass(frozen=True)
class SolverFault:
    solvers: tuple[str, ...]
    applies: Callable[[Problem], bool]  # is given `problem.plain`
    what: str
    source: str
    arch: str = ""  # a prefix of the affected architectures
    workaround: Workaround | None = None
    by_size: bool = False  # whether splitting the problem into smaller pieces avoids the fault
    fixed_in: Release | None = None


def _half(problem: Problem) -> bool:
    return problem.x.dtype.name in ("float16", "bfloat16")


def _takes_wide_tiles(problem: Problem) -> bool:
    """Whether ConvHipImplicitGemmV4R1Fwd takes one of its larger tiles by default. The check finds any other case."""
    filters, terms = problem.w.shape[0], math.prod(problem.w.shape[1:])
    return filters % 64 == 0 and terms % 32 == 0 and problem.y.size // filters % 64 == 0


def _odd_taps(problem: Problem) -> bool:
    taps = math.prod(problem.w.shape[2:])
    return taps > 1 and taps % 2 == 1


def _overruns_im2cols_tile(problem: Problem) -> bool:
    """Whether Im2d2ColGPU, in MIOpen's utilocl.cpp, overruns its shared-memory tile or leaves outputs out.

    For an output of at most 8x8 with channels in fours, it gives each work-group four channels. That is right only if
    all four planes fit the shared memory that it has sized for a tile, and if that one tile covers the output.
    """
    x, output = problem.x.shape, problem.y.shape[2:]
    if len(output) != 2 or max(output) > 8 or max(problem.stride) > 1 or x[1] % 4:
        return False
    high, wide = (gap * (taps - 1) + 1 for gap, taps in zip(problem.dilation, problem.w.shape[2:], strict=True))
    if 4 * high * wide > _SHARED_BYTES // 4:  # MIOpen then takes a kernel with no shared memory
        return False
    for rows, columns in ((8, 32), (4, 32), (2, 32), (1, 32), (1, 16), (1, 8), (1, 4), (1, 2), (1, 1)):
        side_by_side = ((columns - 1) // 4 * 4 + wide) * (rows - 1 + high)
        stacked = 4 * (columns - 1 + wide) * ((rows - 1) // 4 + high)
        if (room := max(side_by_side, stacked)) <= _SHARED_BYTES // 4:
            break
    return output[0] > rows or output[1] > columns or 4 * x[2] * x[3] > room


def _rows_exceed_shared_memory(problem: Problem) -> bool:
    """Whether ConvOclBwdWrW53 cannot hold whole rows of x in half of the shared memory, by its ComputeInputParams."""
    (rows, width), (high, wide) = problem.x.shape[2:], problem.w.shape[2:]
    while rows >= 2 * high:
        rows = ceil_div(rows, 2)
    # The solver reads three or four values at a time, whichever suited the first problem that the process asked about.
    row = max(round_up(width, unit) for unit in (3, 4)) + 2 * problem.padding[1] + wide - 1
    return rows * row * problem.x.dtype.itemsize > _SHARED_BYTES // 2


def _gemms_faults_with_a_batch(solver: str, dtype: str, fixed_in: Release | None = None) -> list[SolverFault]:
    def applies(problem: Problem) -> bool:
        return problem.x.dtype.name == dtype and problem.x.shape[0] > 1

    stalls = "a half-precision batch, which it adds up in half precision"
    overflows = "one image's part that overflows where the whole sum does not"
    source = f"{_SEEN}: in bfloat16, 512 ones add up to 256"
    return [
        SolverFault((solver,), applies, stalls, source, workaround=Workaround.SUM_IMAGES, fixed_in=fixed_in),
        SolverFault((solver,), applies, overflows, _SEEN, workaround=Workaround.REDO, fixed_in=fixed_in),
    ]


def transform_error(solver: Solver, dtype: str) -> float:
    """Returns a multi-pass Winograd solver's rounding error, relative to its typical result; 0 for other solvers.

    Those solvers store their transforms in the tensors' type, and larger tiles magnify that rounding more.
    """
    if not (tiles := re.search(r"MultipassWrW<(.*)>", solver.name)):
        return 0
    sizes = list(map(int, tiles[1].split("-")))
    rows, columns = _MAGNIFICATION[sizes[0] + sizes[1] - 1], _MAGNIFICATION[sizes[-2] + sizes[-1] - 1]
    return rows * columns * PRECISION[dtype][0]


def _transforms_too_coarse(dtype: str) -> SolverFault:
    return SolverFault(
        tuple(solver.name for solver in solver_table().values() if transform_error(solver, dtype) > CEILING),
        lambda problem: problem.x.dtype.name == dtype,
        f"{dtype}, in which it stores transforms that magnify rounding to a large part of the result",
        "conv_multipass_wino3x3WrW.cpp, and a simulation of its arithmetic",
    )


FAULTS = (
    SolverFault(
        _ASSEMBLY_NHWC,
        lambda problem: problem.largest_tensor > INT_MAX,
        "a tensor of more than INT_MAX elements",
        f"{PULL_REQUESTS}/9768 and {PULL_REQUESTS}/10020",
        by_size=True,
    ),
    SolverFault(
        ("ConvAsmImplicitGemmGTCDynamicWrwXdlopsNHWC",),
        lambda problem: problem.largest_nbytes > INT_MAX,
        "a tensor of more than INT_MAX bytes",
        f"{PULL_REQUESTS}/9568",
        by_size=True,
    ),
    SolverFault(
        _CK_GROUPED,
        lambda problem: problem.largest_nbytes > INT_MAX and problem.strides_fit_int,
        "a tensor of more than INT_MAX bytes whose strides fit in an int",
        f"{PULL_REQUESTS}/11585",
        by_size=True,
    ),
    SolverFault(
        ("GemmFwdRest", "GemmBwdRest", "GemmWrwUniversal"),
        lambda problem: problem.im2col_size >= 2**32,
        "an im2col buffer of 2^32 elements or more",
        f"{PULL_REQUESTS}/4611 and https://github.com/ROCm/MIOpen/pull/3099",
        by_size=True,
        fixed_in=(7, 12),
    ),
    SolverFault(
        ("GemmFwdRest",),
        lambda problem: problem.im2col_size > INT_MAX and problem.x.dtype == "int8",
        "an int8 im2col buffer of more than INT_MAX elements",
        "https://github.com/ROCm/MIOpen/issues/2593",
        by_size=True,
    ),
    SolverFault(
        ("GemmFwdRest", "GemmWrwUniversal"),
        _overruns_im2cols_tile,
        "a large or dilated filter, an output of at most 8x8 and channels in fours",
        f"{_SEEN}: im2col writes past its shared memory, or leaves channels out",
    ),
    SolverFault(
        ("ConvBinWinogradRxSf3x2", "ConvBinWinogradRxSf2x3", "ConvBinWinogradRxSf2x3g1"),
        lambda problem: problem.direction == "backward_weights" and problem.largest_nbytes > INT_MAX,
        "the weights' gradient of a tensor of more than INT_MAX bytes, where it faults the GPU",
        f"{PULL_REQUESTS}/6298",
        fixed_in=(7, 13),
        by_size=True,
    ),
    SolverFault(
        _NAIVE,
        lambda problem: problem.naive_work_items > MOST_WORK_ITEMS,
        "a launch past 2^32 work-items, of which it runs only the remainder",
        f"{PULL_REQUESTS}/4315 and {PULL_REQUESTS}/4651",
        workaround=Workaround.SPLIT_LAUNCH,
    ),
    SolverFault(
        ("ConvWinoFuryRxS<2-3>",),
        lambda problem: problem.groups > 1,
        "groups on gfx12",
        "MIOpen's CHANGELOG.md for ROCm 7.13, in https://github.com/ROCm/rocm-libraries",
        arch="gfx12",
        fixed_in=(7, 13),
    ),
    SolverFault(
        ("ConvOclDirectFwd",),
        lambda problem: problem.x.dtype == "float16",
        "float16, as it accumulates in float16",
        f"{_SEEN}: 4,608 ones add up to 5,460",
    ),
    SolverFault(
        ("ConvOclDirectFwd1x1",),
        lambda problem: problem.x.dtype == "float16",
        "float16, as two of its three kernels accumulate in float16",
        "MIOpenConv1x1J1.cl and MIOpenConv1x1J1_stride.cl",
    ),
    SolverFault(
        ("ConvHipImplicitGemmV4R1Fwd",),
        lambda problem: _half(problem) and _odd_taps(problem) and _takes_wide_tiles(problem),
        "half precision, an odd number of taps and a multiple of 64 filters",
        f"{_SEEN}: a relative error of 0.77",
    ),
    SolverFault(
        ("ConvOclBwdWrW53",),
        lambda problem: problem.groups > 1 and problem.w.shape[1] > 4 and problem.w.shape[1] % 4 != 0,
        "groups whose channels are more than 4 and no multiple of 4",
        "MIOpenGroupConvBwdWrW_LxG_P53.cl takes channels in fours, and writes past the end of a group",
    ),
    SolverFault(
        ("ConvOclBwdWrW53",),
        lambda problem: problem.x.shape[2] + problem.padding[0] + 1 < problem.w.shape[2],
        "an image much lower than the filter",
        "in MIOpenConvBwdWrW_LxG_P53.cl a loop's unsigned bound wraps around",
    ),
    SolverFault(
        ("ConvOclBwdWrW53",),
        _rows_exceed_shared_memory,
        "rows too long for its shared memory",
        f"{_SEEN}: every weight is wrong for a row of 8,192 in float32",
    ),
    SolverFault(
        ("GemmBwdRest",),
        _half,
        "overflow, which it turns into the largest finite number",
        "MIOpenCol2Im2d.cl and MIOpenCol2Im3d.cl clamp to MAX_VAL",
        workaround=Workaround.REDO,
    ),
    SolverFault(
        _OPENCL_WEIGHTS,
        lambda problem: True,
        "an infinity, which it spreads to other weights, and partial sums that overflow",
        "the OpenCL kernels for the weights' gradient leave values out by multiplying them by 0",
        workaround=Workaround.REDO,
    ),
    *_gemms_faults_with_a_batch("GemmWrw1x1_stride1", "float16"),
    *_gemms_faults_with_a_batch("GemmWrw1x1_stride1", "bfloat16"),
    *_gemms_faults_with_a_batch("GemmWrwUniversal", "float16"),
    *_gemms_faults_with_a_batch("GemmWrwUniversal", "bfloat16", fixed_in=(7, 13)),  # by pull request 5859
    _transforms_too_coarse("float16"),
    _transforms_too_coarse("bfloat16"),
)


def faults_of(solver: Solver, problem: Problem, arch: str, release: Release | None = None) -> list[SolverFault]:
    """Returns the solver's known faults on a problem, less those fixed by `release`. With None, none is fixed."""
    return [
        fault
        for fault in FAULTS
        if solver.name in fault.solvers
        and arch.startswith(fault.arch)
        and not (release and fault.fixed_in and release >= fault.fixed_in)
        and fault.applies(problem.plain)
    ]


def workarounds_of(solver: Solver, problem: Problem, arch: str, release: Release | None) -> list[Workaround]:
    return [fault.workaround for fault in faults_of(solver, problem, arch, release) if fault.workaround]


def is_too_large(problem: Problem, solver: Solver, arch: str) -> bool:
    """Whether the solver has a fault on this problem that splitting it into smaller pieces avoids."""
    return any(fault.by_size for fault in faults_of(solver, problem, arch))


def known_wrong(solver: Solver, problem: Problem, arch: str, release: Release | None = None) -> str | None:
    """Says why the solver's result cannot be trusted, with the source; None if every fault has a workaround."""
    for fault in faults_of(solver, problem, arch, release):
        if fault.workaround is None:
            return f"known to be wrong with {fault.what} ({fault.source})"
    return None
