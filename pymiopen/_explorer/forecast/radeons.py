"""An analytic model of each algorithm's time on RDNA3 and RDNA4, from its kernels' work and the GPU's data sheet."""

from typing import NamedTuple

import numpy as np

from pymiopen._explorer.forecast.algorithms import Algorithm
from pymiopen._explorer.forecast.shapes import DTYPES, ITEM_BYTES, Floats, Shapes
from pymiopen._virtual.targets import Target


class Rates(NamedTuple):
    """The constants that `benchmarks/forecast.py reported` fits to times from real GPUs."""

    launch_ms: float = 0.0146
    memory_share: float = 0.508  # of the data sheet's bandwidth
    matrix_share: float = 0.554  # of the matrix units' peak, in a matrix product
    plain_share: float = 0.279  # of the vector units' peak, in a matrix product
    rdna4_gain: float = 1.46  # how much nearer to those peaks RDNA4's matrix products are than RDNA3's
    term_cycles: float = 93.9  # for each term of a matrix product's sums, however few those sums are
    unfold_2d_cycles: float = 0.457  # of a compute unit, for each element that GEMM unfolds
    unfold_3d_cycles: float = 3.41
    winograd_cycles: float = 0.00503  # of a compute unit, for the transforms that go with each multiply-add
    winograd_setup: float = 6.68  # the cost of starting and storing a tile, counted in input channels
    winograd_weights: float = 1.69  # how much slower Winograd is for a weight gradient
    naive_cycles: float = 1.64  # of a compute unit, for each multiply-add
    naive_term_cycles: float = 568  # for each term of a thread's sum, however few the threads are


RATES = Rates()
# Assumptions, as no layer's time is known: the share of GEMM's rate that implicit GEMM reaches, and the share of the
# vector units' peak that a direct kernel reaches.
_IMPLICIT_SHARE, _DIRECT_SHARE = 0.4, 0.15
# A range's factor to either side of the time: for the kinds of layer that `RATES` were fitted to, and for the others.
_FITTED_RANGE, _OTHER_RANGE = 1.4, 2.0


def modelled(shapes: Shapes, gpu: Target, rates: Rates) -> tuple[Floats, Floats]:
    """Returns the modelled times and spreads, by problem and Algorithm, as a Prediction has them."""
    work = _Costs(shapes, gpu, rates)
    implicit = work.implicit_gemm()
    times = {
        Algorithm.MATRIX_WINOGRAD: work.winograd(work.matrix_peak, 16),
        Algorithm.IMPLICIT_GEMM: implicit,
        Algorithm.MLIR: implicit,
        Algorithm.GEMM: work.gemm(),
        Algorithm.WINOGRAD: work.winograd(work.vector_peak, 32),
        Algorithm.DIRECT: work.kernel_ms(work.multiply_adds / gpu.multiply_adds_per_ms(None) / _DIRECT_SHARE),
        Algorithm.NAIVE: work.naive(),
    }
    forward, usual = shapes.direction == 0, ~shapes.grouped & ~work.channels_last
    fitted = np.zeros((len(shapes), len(Algorithm)), bool)
    fitted[:, Algorithm.WINOGRAD] = usual
    fitted[:, Algorithm.GEMM] = usual & (forward | ((shapes.direction == 2) & (work.item_bytes == 4)))
    fitted[:, Algorithm.MATRIX_WINOGRAD] = fitted[:, Algorithm.NAIVE] = usual & forward
    return np.column_stack([times[each] for each in Algorithm]), np.log(np.where(fitted, _FITTED_RANGE, _OTHER_RANGE))


class _Costs:
    """The costs of many convolutions on a GPU. An array's last axis is the convolution; channels are per group."""

    def __init__(self, shapes: Shapes, gpu: Target, rates: Rates) -> None:
        self.gpu, self.rates, self.direction = gpu, rates, shapes.direction
        columns = shapes.rows.T
        self.channels_last, self.is_3d = columns[2:4] > 0
        self.batch, self.groups = columns[4], columns[7]
        self.channels, self.filters = columns[5:7] / self.groups
        self.x, self.y, self.w, self.stride, self.padding = columns[8:23].reshape(5, 3, len(shapes))
        self.multiply_adds, self.nbytes = shapes.work()
        self.item_bytes = ITEM_BYTES[shapes.dtype]
        self.cycle_ms = 1e-3 / gpu.megahertz
        self.unit_ms = self.cycle_ms / gpu.compute_units
        self.matrix_peak = np.array([gpu.multiply_adds_per_ms(dtype) for dtype in DTYPES])[shapes.dtype]
        self.vector_peak = gpu.multiply_adds_per_ms(None) * 4 / self.item_bytes
        self.product_rate = np.where(  # the matrix units have no float32
            self.item_bytes < 4, self.matrix_peak * rates.matrix_share, self.vector_peak * rates.plain_share
        )

    def by_direction(self, *each: Floats | float) -> Floats:
        return np.asarray(np.choose(self.direction, np.broadcast_arrays(*each)))

    def moving_ms(self, nbytes: Floats) -> Floats:
        return nbytes / (self.gpu.gigabytes_per_second * 1e6 * self.rates.memory_share)

    def kernel_ms(self, computing_ms: Floats) -> Floats:
        """Returns the time of one kernel that computes for `computing_ms` and reads or writes each tensor once."""
        return np.asarray(self.rates.launch_ms + np.hypot(computing_ms, self.moving_ms(self.nbytes)))

    def product_ms(self, inner: Floats, positions: Floats) -> Floats:
        """Returns the compute time of one matrix product for each group, rounded up to whole tiles."""
        lengths = np.array([self.filters, inner, positions])
        summed = np.arange(3)[:, None] == self.by_direction(1, 0, 2)
        return np.asarray(self.groups * _round_up(lengths, np.where(summed, 16, 32)).prod(0) / self.product_rate)

    def gemm(self) -> Floats:
        """Returns GEMM's time. It runs im2col and a product for one image at a time; a 1x1 filter needs no im2col."""
        rates, positions, inner = self.rates, self.y.prod(0), self.channels * self.w.prod(0)
        pointwise = (inner == self.channels) & ~self.padding.any(0)
        elements = self.batch * self.groups * positions
        unfolded = np.where(pointwise & (self.stride.prod(0) == 1), 0, elements * inner)
        cycles = np.where(self.is_3d, rates.unfold_3d_cycles, rates.unfold_2d_cycles)
        unfolding = np.hypot(unfolded * cycles * self.unit_ms, self.moving_ms(unfolded * self.item_bytes))

        turns = np.where(pointwise & (self.direction < 2), 1, self.batch)
        # A sum is not shared among compute units. The matrix units are taken to get through one four times as fast.
        terms = turns * self.by_direction(inner, self.filters, positions) / np.where(self.item_bytes < 4, 4, 1)
        moved = (elements * (inner + self.filters) + turns * self.groups * inner * self.filters) * self.item_bytes
        busy = np.hypot(self.batch * self.product_ms(inner, positions), self.moving_ms(moved))
        gain = rates.rdna4_gain if self.gpu.arch.startswith("gfx12") else 1
        multiplying = np.maximum(busy / gain, terms * rates.term_cycles * self.cycle_ms)
        return np.asarray((1 + turns * np.where(unfolded, 2, 1)) * rates.launch_ms + unfolding + multiplying)

    def implicit_gemm(self) -> Floats:
        """Returns implicit GEMM's time: one channels-last product, plus three transposes for channels-first.

        Each gradient's ratio to the forward pass is that of the MI355X.
        """
        computing = self.product_ms(self.channels * self.w.prod(0), self.batch * self.y.prod(0)) / _IMPLICIT_SHARE
        transposing = ~self.channels_last * (3 * self.rates.launch_ms + self.moving_ms(2 * self.nbytes))
        return np.asarray(self.kernel_ms(computing) * self.by_direction(1, 1.5, 2.5) + transposing)

    def winograd(self, peak: Floats, width: int) -> Floats:
        """Returns Winograd's time, for a kernel that runs at `peak` on `width` output channels at a time.

        A pair of compute units takes 32 tiles of 2x2 results, by 3x3 pieces of the filter. A strided layer has 3x3
        results and 2x2 pieces. For a weight gradient the results are the weights, and the filter is dy.
        """
        images = self.by_direction(self.batch, self.batch, self.channels)
        inputs = self.by_direction(self.channels, self.filters, self.batch)
        outputs = self.by_direction(self.filters, self.channels, self.filters)
        image, window = self.by_direction(self.y, self.x, self.w), self.by_direction(self.w, self.w, self.y)
        tile = np.where((self.stride.prod(0) > 1) & (self.direction < 2), 3, 2)
        pieces = (np.ceil(window / self.stride / (5 - tile)) * self.by_direction(self.stride, 1, self.stride)).prod(0)
        tasks = self.groups * np.ceil(images * np.ceil(image / tile).prod(0) / 32) * np.ceil(outputs / width)
        each = 32 * width * 16 * (_round_up(inputs, 8 / self.item_bytes) * pieces + self.rates.winograd_setup)
        computing = _round_up(tasks, self.gpu.units) * each * (1 / peak + self.rates.winograd_cycles * self.unit_ms)
        transposing: Floats = self.channels_last * self.moving_ms(2 * self.nbytes)
        return self.kernel_ms(computing * self.by_direction(1, 1, self.rates.winograd_weights)) + transposing

    def naive(self) -> Floats:
        """Returns the naive solver's time. A block of 256 threads takes one output plane, or one row in channels-last.

        Each thread sums alone. The costs of the other directions and layout, and of half-empty blocks, are from the
        RX 6800 XT's records.
        """
        taps, image = self.w.prod(0), self.by_direction(self.y, self.x, self.w)
        images = self.by_direction(self.batch, self.batch, self.filters)
        planes = self.by_direction(self.filters, self.channels, self.channels)
        terms = self.by_direction(self.channels * taps, self.filters * taps, self.batch * self.y.prod(0))
        rows = np.where(self.is_3d, image[0], image[1])
        parts = np.where(self.direction == 2, 1, np.where(self.channels_last, rows, planes))
        blocks, threads = self.groups * images * parts, planes * image.prod(0) / parts
        pace = np.where(self.channels_last, self.by_direction(6, 1, 2), self.by_direction(1, 3, 1 + 3 / taps))
        launched = _round_up(blocks, self.gpu.units) * _round_up(threads, 128)
        busy = launched * pace * self.rates.naive_cycles * self.unit_ms
        waiting = np.ceil(threads / 256) * self.rates.naive_term_cycles * self.cycle_ms
        return self.kernel_ms(terms * np.hypot(busy, waiting))


def _round_up(lengths: Floats, multiple: Floats | int) -> Floats:
    return np.asarray(np.ceil(lengths / multiple) * multiple)
