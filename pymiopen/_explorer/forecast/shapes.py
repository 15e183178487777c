"""Many convolutions as a matrix of numbers, and the features that the forecast derives from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymiopen._core.formats.keys import Key

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

KINDS = ("1x1", "larger filters", "grouped", "channels-last")
DTYPES = ("float32", "float16", "bfloat16", "int8")
ITEM_BYTES = np.array([4, 2, 2, 1])
# The roofline of a nominal GPU. The forecast learns each layer's ratio to it, so the figures need only be rough.
_MULTIPLY_ADDS_PER_MS, _BYTES_PER_MS, LAUNCH_MS = np.array([2e10, 1e11, 1e11, 1e11]), 2e9, 0.005


def row_of(key: Key) -> tuple[int, ...]:
    """Returns a key's direction, type, layout and rank; N, C, K and groups; then the sizes and steps, in 3-D."""
    flat = len(key.x.shape) == 4

    def three(values: tuple[int, ...], missing: int = 1) -> tuple[int, ...]:
        return (missing, *values) if flat else values

    category = ("FBW".index(key.direction), DTYPES.index(key.w.dtype), not key.x.channels_first, not flat)
    sizes = (*three(key.x.shape[2:]), *three(key.y.shape[2:]), *three(key.w.shape[2:]))
    steps = (*three(key.stride), *three(key.padding, 0), *three(key.dilation))
    return (*category, *key.x.shape[:2], key.y.shape[1], key.groups, *sizes, *steps)


def can_be_forecast(key: Key) -> bool:
    return key.w.dtype in DTYPES and key.x.layout == key.w.layout == key.y.layout


@dataclass(frozen=True)
class Shapes:
    """A row for each convolution, as `row_of` gives it."""

    rows: Floats

    @classmethod
    def of(cls, keys: Iterable[Key]) -> "Shapes":
        return cls(np.array([row_of(key) for key in keys], np.float64).reshape(-1, 26))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: NDArray[Any]) -> "Shapes":
        return Shapes(self.rows[chosen])

    def _columns(self) -> tuple[Floats, ...]:
        """Returns the batch, channels, filters and groups; then the spatial volumes of x, y and the filter."""
        return (*self.rows[:, 4:8].T, *(self.rows[:, at : at + 3].prod(1) for at in (8, 11, 14)))

    @property
    def direction(self) -> Integers:
        return self.rows[:, 0].astype(np.int64)

    @property
    def dtype(self) -> Integers:
        """Each convolution's element type, as an index into DTYPES."""
        return self.rows[:, 1].astype(np.int64)

    @property
    def grouped(self) -> Mask:
        return self.rows[:, 7] > 1

    @property
    def kind(self) -> Integers:
        """Each convolution's kind of layer, as an index into KINDS."""
        *_, groups, _, _, taps = self._columns()
        return np.select([self.rows[:, 2] > 0, groups > 1, taps > 1], [3, 2, 1], 0)

    @property
    def category(self) -> Integers:
        """An id that convolutions share if they agree in direction, type, layout, rank and being grouped."""
        digits = np.column_stack([self.rows[:, :4], self.grouped])
        return np.asarray(digits @ 4 ** np.arange(5), np.int64)

    @property
    def family(self) -> Integers:
        """An id that convolutions share if they have the same channels, filters, filter size and groups."""
        return np.asarray(np.unique(self.rows[:, [5, 6, 7, 14, 15, 16]], axis=0, return_inverse=True)[1], np.int64)

    def work(self) -> tuple[Floats, Floats]:
        """Returns each convolution's multiply-adds, and the bytes of its three tensors."""
        batch, channels, filters, groups, x, y, taps = self._columns()
        weights = filters * channels / groups * taps
        elements = batch * (channels * x + filters * y) + weights
        return batch * y * weights, elements * ITEM_BYTES[self.dtype]

    def roofline_ms(self) -> Floats:
        multiply_adds, nbytes = self.work()
        computing = multiply_adds / _MULTIPLY_ADDS_PER_MS[self.dtype]
        return np.asarray(LAUNCH_MS + np.hypot(computing, nbytes / _BYTES_PER_MS))

    def coordinates(self) -> Floats:
        """Returns coordinates for finding the nearest records. A distance of 1 is a doubling of one dimension."""
        batch, channels, filters, groups, x, y, taps = self._columns()
        return np.asarray(
            np.log2(np.column_stack([batch, channels / groups, filters / groups, groups, y, x / y, taps]))
        )

    def features(self) -> NDArray[np.float32]:
        batch, channels, filters, groups, x, y, taps = self._columns()
        multiply_adds, nbytes = self.work()
        inner, outer = channels / groups, filters / groups
        # The convolution as a matrix product, whose three lengths change places with the direction.
        lengths = np.array(
            [[batch * y, outer, inner * taps], [batch * x, inner, outer * taps], [outer, inner * taps, batch * y]]
        )[self.direction, :, np.arange(len(self))].T
        tiles = [np.ceil(lengths[0] / side) * np.ceil(lengths[1] / side) * groups for side in (32, 128)]
        fill = [length / (np.ceil(length / side) * side) for length in (inner, outer) for side in (32, 128)]
        twos = [np.gcd(np.minimum(length, 2**62).astype(np.int64), 256) for length in (batch, inner, outer, x, y)]
        derived = [inner, outer, x, y, taps, batch * channels * x, batch * filters * y, filters * inner * taps]
        derived += [multiply_adds, nbytes, multiply_adds / nbytes, multiply_adds / batch, filters / channels]
        return np.column_stack([self.rows, *derived, *lengths, *tiles, *fill, *twos]).astype(np.float32)
