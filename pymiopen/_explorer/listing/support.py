"""The solvers that each of AMD's releases has on each GPU, where Debian's MIOpen cannot answer.

Debian's is from ROCm 7.2.4. Where only a pull request is the source, its release is the first that followed its merge.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import INT_MAX
from pymiopen._core.descriptors.tensor import CHANNELS_LAST
from pymiopen._ops.solvers.releases import CURRENT, OLDEST, PULL_REQUESTS, Release

_CHANGELOG = "projects/miopen/CHANGELOG.md in https://github.com/ROCm/rocm-libraries"
_INSTINCT, _RDNA_3_AND_4 = ("gfx908", "gfx90a", "gfx94", "gfx95"), ("gfx11", "gfx120")
_CK_2D = tuple(f"ConvHipImplicitGemmGroup{direction}Xdlops" for direction in ("Fwd", "Bwd", "Wrw"))
_CK_3D = tuple(f"ConvHipImplicitGemm3DGroup{direction}Xdlops" for direction in ("Fwd", "Bwd", "Wrw"))
_MLIR = tuple(f"ConvMlirIgemm{direction}" for direction in ("Fwd", "Bwd", "WrW"))


@dataclass(frozen=True)
class Support:
    """A row of the table: solvers, the GPUs and releases that have them, and the problems that they take."""

    solvers: tuple[str, ...]
    archs: tuple[str, ...]  # prefixes
    applies: Callable[[Problem], bool]  # called with `problem.plain`
    source: str
    since: Release = OLDEST
    until: Release = CURRENT
    workspace: Callable[[Problem], int] | None = None  # bytes, where `estimated_workspace` would be wrong


def _is_2d(problem: Problem) -> bool:
    return problem.x.ndim == 4


def _for_rdnas_ck(problem: Problem) -> bool:
    """Whether CK takes the problem on RDNA, whose matrix units have no float32."""
    return problem.x.dtype != "float32" and problem.strides_fit_int


def _for_winograd(problem: Problem, dtypes: tuple[str, ...], most_stride: int) -> bool:
    steps = max(problem.stride) <= most_stride and max(problem.dilation) == 1
    return _is_2d(problem) and problem.x.dtype.name in dtypes and steps and problem.largest_nbytes <= INT_MAX


def _for_matrix_winograd(problem: Problem) -> bool:
    small = problem.direction != "backward_weights" and max(problem.w.shape[2:]) <= 3
    return small and _for_winograd(problem, ("float16",), 1)


def _is_nhwc(problem: Problem) -> bool:
    """Whether the problem is channels-last, at any rank."""
    return problem.layout in CHANNELS_LAST


def _is_pointwise(problem: Problem) -> bool:
    plain = math.prod(problem.w.shape[2:]) == math.prod(problem.stride) == problem.groups == 1
    return plain and not any(problem.padding) and problem.x.dtype != "int8" and problem.largest_tensor <= INT_MAX


def _for_mlir(problem: Problem) -> bool:
    return _is_2d(problem) and problem.x.dtype != "bfloat16" and problem.largest_nbytes <= INT_MAX


def _uses_im2col(problem: Problem) -> bool:
    """Whether GEMM would run the problem through an im2col buffer, however large."""
    plain_1x1 = math.prod(problem.w.shape[2:]) == 1 and not any(problem.padding)
    has_own_solver = plain_1x1 and (set(problem.stride) == {1} or problem.stride == (2, 2))
    return not (_is_nhwc(problem) or has_own_solver) and problem.x.dtype != "int8" and problem.strides_fit_int


def _im2col_bytes(problem: Problem) -> int:
    return problem.im2col_size * problem.x.dtype.itemsize


# CK's depthwise kernels are compiled for EfficientNet's and ConvNeXt's layers. By the filter's length and the stride,
# these are the lengths of x that have one, and the number that the batch must be a multiple of.
_DEPTHWISE = {
    (3, 1): {7: 32, 14: 32, 56: 8, 112: 2},
    (3, 2): {28: 32, 112: 8},
    (5, 1): {7: 32, 14: 32, 28: 32},
    (5, 2): {14: 32, 28: 32, 56: 8},
    (7, 1): {7: 32, 14: 32, 28: 32, 56: 8},
}


def _has_depthwise_kernel(problem: Problem) -> bool:
    (batch, channels, length, *_), taps, stride = problem.x.shape, problem.w.shape[2], problem.stride[0]
    wanted = ((batch, channels, length, length), (channels, 1, taps, taps), (stride,) * 2, (taps // 2,) * 2, (1, 1))
    if (problem.x.shape, problem.w.shape, problem.stride, problem.padding, problem.dilation) != wanted:
        return False
    multiple = _DEPTHWISE.get((taps, stride), {}).get(length)
    is_half = problem.x.dtype.name in ("float16", "bfloat16")
    return multiple is not None and batch % multiple == 0 and is_half and not _is_nhwc(problem)


_CK_SOURCE = "the solvers' IsApplicable"
_NO_MLIR = "https://github.com/ROCm/TheRock, which builds every release from 7.9 with MIOPEN_USE_MLIR=OFF"
SUPPORT = (
    Support(_CK_2D, _INSTINCT, lambda problem: _is_2d(problem) and problem.strides_fit_int, _CK_SOURCE),
    Support(_CK_3D, _INSTINCT, lambda problem: not _is_2d(problem) and problem.strides_fit_int, _CK_SOURCE),
    Support(_CK_2D, _INSTINCT[1:], _is_2d, f"{PULL_REQUESTS}/7663", since=(7, 14)),
    Support(_CK_3D, _INSTINCT[1:], lambda problem: not _is_2d(problem), f"{PULL_REQUESTS}/7663", since=(7, 14)),
    Support(_CK_2D, _RDNA_3_AND_4, lambda problem: _is_2d(problem) and _for_rdnas_ck(problem), _CHANGELOG, (7, 11)),
    Support(_CK_3D, _RDNA_3_AND_4, lambda problem: not _is_2d(problem) and _for_rdnas_ck(problem), _CHANGELOG, (7, 11)),
    Support(tuple(f"{name}Xdlops" for name in _MLIR), ("gfx908", "gfx90a"), _for_mlir, _NO_MLIR, until=OLDEST),
    Support(_MLIR, ("gfx900", "gfx906", "gfx103"), _for_mlir, _NO_MLIR, until=OLDEST),
    Support(
        ("TransposedConvBinWinogradRxSf2x3g1",),
        ("gfx906", *_INSTINCT, "gfx103", *_RDNA_3_AND_4),
        lambda problem: _is_nhwc(problem) and problem.groups == 1 and _for_winograd(problem, ("float32", "float16"), 2),
        f"{PULL_REQUESTS}/4945",
        since=(7, 13),
    ),
    Support(
        ("TransposedConvWinoFuryRxS<2-3>",),
        _RDNA_3_AND_4,
        lambda problem: _is_nhwc(problem) and _for_matrix_winograd(problem),
        f"{PULL_REQUESTS}/4945",
        since=(7, 13),
    ),
    Support(
        ("ConvWinoRageRxS<2-3>",),
        ("gfx120",),
        lambda problem: not _is_nhwc(problem) and _for_matrix_winograd(problem),
        f"{PULL_REQUESTS}/6439",
        since=(7, 14),
    ),
    Support(
        ("GemmFwd1x1_0_1", "GemmBwd1x1_stride1", "GemmWrw1x1_stride1"),
        ("gfx",),
        lambda problem: _is_nhwc(problem) and _is_pointwise(problem),
        f"{PULL_REQUESTS}/11517",
        since=(10, 2),
    ),
    Support(
        ("GemmFwdRest", "GemmBwdRest", "GemmWrwUniversal"),
        ("gfx",),
        _uses_im2col,
        _CHANGELOG,
        since=(7, 11),
        workspace=_im2col_bytes,
    ),
    Support(
        ("ConvDepthwiseFwd2D",),
        ("gfx9",),
        lambda problem: _has_depthwise_kernel(problem) and problem.x.dtype == "float16" and problem.w.shape[2] < 7,
        _CHANGELOG,
        since=(7, 12),
        workspace=lambda problem: 0,
    ),
    Support(
        ("ConvDepthwiseFwd2D",),
        ("gfx9", *_RDNA_3_AND_4),
        _has_depthwise_kernel,
        f"{PULL_REQUESTS}/9168 and {PULL_REQUESTS}/9373",
        since=(10, 0),
        workspace=lambda problem: 0,
    ),
    Support(
        ("ConvDepthwiseBwdData2D",),
        ("gfx9",),
        lambda problem: _has_depthwise_kernel(problem) and problem.stride == (1, 1),
        f"{PULL_REQUESTS}/9168",
        since=(10, 0),
        workspace=lambda problem: 0,
    ),
)
TABLE_SOLVERS = frozenset(name for support in SUPPORT for name in support.solvers)


@cache
def supported(arch: str, release: Release) -> dict[str, list[Support]]:
    """Returns the rows of SUPPORT that hold for this GPU and release, by solver name."""
    found: dict[str, list[Support]] = {}
    for support in SUPPORT:
        if arch.startswith(support.archs) and support.since <= release <= support.until:
            for name in support.solvers:
                found.setdefault(name, []).append(support)
    return found


def has_ck(arch: str, release: Release) -> bool:
    return _CK_2D[0] in supported(arch, release)
