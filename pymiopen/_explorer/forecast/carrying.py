"""Scales a prediction from the GPU that has the records to one that has none, by their data sheets."""

import math
from typing import NamedTuple

import numpy as np

from pymiopen._explorer.forecast.algorithms import Algorithm
from pymiopen._explorer.forecast.model import Prediction
from pymiopen._explorer.forecast.radeons import RATES, Rates, modelled
from pymiopen._explorer.forecast.shapes import DTYPES, KINDS, LAUNCH_MS, Floats, Shapes
from pymiopen._virtual.targets import Target

MODELLED_ARCHS = ("gfx11", "gfx12")
# Architectures that run the same kernels, or nearly.
_RELATED = (("gfx900", "gfx906"), ("gfx908", "gfx90a"), ("gfx942", "gfx950"), ("gfx103",), MODELLED_ARCHS)
_WITH_CK_RECORDS = ("gfx942", "gfx950")
# The log spread that scaling adds, between related architectures and between others. `benchmarks/forecast.py left-out`
# measures both, by leaving out each GPU that has records.
_SPREAD_IF_RELATED, _SPREAD_IF_UNRELATED = 0.36, 1.3
_NARROWING_BY_GAPS = 0.6  # a factor on the spread, for the kinds of layer that `GFX950_FACTORS` were fitted to


class Gfx950Factors(NamedTuple):
    """The ratios of the MI355X's real 16-bit times to the times scaled from the MI300X's records.

    `benchmarks/forecast.py reported` fits them to times from real GPUs.
    """

    gemm_1x1: float  # in channels-first
    larger_filters: float  # this and the next two are for all other GEMM, and for implicit GEMM
    backward_data: float
    backward_weights: float

    def factors(self, shapes: Shapes) -> Floats:
        """Returns the factor to multiply each time by, by problem and Algorithm."""
        factors = np.ones((len(shapes), len(Algorithm)))
        by_direction = np.array([1, self.backward_data, self.backward_weights])[shapes.direction]
        usual = by_direction * np.where(shapes.rows[:, 14:17].prod(1) > 1, self.larger_filters, 1)
        factors[:, Algorithm.IMPLICIT_GEMM] = usual
        factors[:, Algorithm.GEMM] = np.where(shapes.kind == KINDS.index("1x1"), self.gemm_1x1, usual)
        return factors


GFX950_FACTORS = Gfx950Factors(gemm_1x1=0.673, larger_filters=1.15, backward_data=1.2, backward_weights=1.7)


def are_related(first: Target, second: Target) -> bool:
    return any(first.arch.startswith(related) and second.arch.startswith(related) for related in _RELATED)


def is_modelled(recorded: Target, wanted: Target) -> bool:
    """Whether the times come from the analytic model of RDNA3 and RDNA4, and not from the records."""
    return wanted.arch.startswith(MODELLED_ARCHS) and not are_related(recorded, wanted)


def dissimilarity(recorded: Target, wanted: Target) -> tuple[float, ...]:
    """Returns a sort key that puts first the recorded GPU that best predicts `wanted`."""
    return (
        recorded.arch != wanted.arch,
        not are_related(recorded, wanted),
        recorded.has_matrix_units != wanted.has_matrix_units,
        recorded.arch not in _WITH_CK_RECORDS,
        abs(math.log(recorded.multiply_adds_per_ms("bfloat16") / wanted.multiply_adds_per_ms("bfloat16"))),
    )


def _roofline_ms(shapes: Shapes, gpu: Target, algorithm: Algorithm) -> Floats:
    """Returns an algorithm's roofline time, by the GPU's data sheet."""
    multiply_adds, nbytes = shapes.work()
    peaks = np.array([gpu.multiply_adds_per_ms(dtype if algorithm.uses_matrix_units else None) for dtype in DTYPES])
    return np.asarray(
        LAUNCH_MS + np.hypot(multiply_adds / peaks[shapes.dtype], nbytes / gpu.gigabytes_per_second / 1e6)
    )


def scaled_to_gpu(
    prediction: Prediction,
    shapes: Shapes,
    recorded: Target,
    wanted: Target,
    rates: Rates = RATES,
    gaps: Gfx950Factors = GFX950_FACTORS,
) -> Prediction:
    """Scales a prediction from `recorded` to `wanted`, keeping each algorithm's ratio to the roofline.

    The ratio does not carry over to RDNA3 and RDNA4, so their times are modelled unless `recorded` is one of them.
    """
    related = are_related(recorded, wanted)
    ratios = [_roofline_ms(shapes, wanted, each) / _roofline_ms(shapes, recorded, each) for each in Algorithm]
    times = prediction.times * np.column_stack(ratios)
    spreads = np.hypot(prediction.spreads, _SPREAD_IF_RELATED if related else _SPREAD_IF_UNRELATED)
    if wanted.arch.startswith(MODELLED_ARCHS):
        times, spreads = np.where(related & ~np.isnan(times), (times, spreads), modelled(shapes, wanted, rates))
    elif (recorded.arch, wanted.arch) == ("gfx942", "gfx950"):
        halves = np.isin(shapes.dtype, (DTYPES.index("float16"), DTYPES.index("bfloat16")))
        times[halves] *= gaps.factors(shapes[halves])
        spreads[halves & ~shapes.grouped, : Algorithm.WINOGRAD] *= _NARROWING_BY_GAPS
    return prediction._replace(times=times, spreads=spreads)
