"""Splits a convolution into smaller ones: along the batch, or within each image along one spatial axis."""

import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import MOST_WORK_ITEMS, ceil_div


@dataclass(frozen=True)
class Piece:
    """One part of a split, with the offsets of its x and y in the whole problem. Its x may overlap the padding."""

    problem: Problem
    image: int
    x_row: int = 0
    y_row: int = 0
    x_rows_owned: range | None = None  # the rows of x whose gradient this piece computes in full


@dataclass(frozen=True)
class Split:
    """A plain problem cut into pieces of `length` images or, for a spatial `axis`, `length` rows of one image's y."""

    whole: Problem
    axis: int
    length: int

    def __str__(self) -> str:
        count = self.count
        if not self.axis:
            return f"{count:,} pieces along the batch, of at most {self.length:,}"
        each = f"each of one image and at most {self.length:,} long in y"
        return f"{count:,} overlapping pieces along {self.axis_name}, {each}"

    @property
    def in_brief(self) -> str:
        return f"{self.count:,} pieces along {self.axis_name if self.axis else 'the batch'}"

    @property
    def axis_name(self) -> str:
        return "DHW"[self.axis - self.whole.x.ndim]

    @property
    def count(self) -> int:
        along = ceil_div(self.whole.y.shape[self.axis], self.length)
        return along * self.whole.x.shape[0] if self.axis else along

    def evened(self) -> "Split":
        """Returns a split with the same number of pieces, of nearly equal length."""
        total = self.whole.y.shape[self.axis]
        return replace(self, length=ceil_div(total, ceil_div(total, self.length)))

    @cached_property
    def pieces(self) -> list[Piece]:
        batch = self.whole.x.shape[0]
        if not self.axis:
            full, last = self.part(self.length), self.part(batch % self.length or self.length)
            return [Piece(full if at + self.length <= batch else last, at) for at in range(0, batch, self.length)]
        slabs = list(self._slabs())
        return [replace(slab, image=image) for image in range(batch) for slab in slabs]

    @property
    def problems(self) -> list[Problem]:
        """The distinct problems among the pieces."""
        return list(dict.fromkeys(piece.problem for piece in self.pieces))

    @property
    def halo(self) -> int:
        """The number of earlier dy rows that also contribute to a piece's first row of dx."""
        if not self.axis or self.whole.direction != "backward_data":
            return 0
        return (self._filter_extent - 1) // self.whole.stride[self.axis - 2]

    @property
    def _filter_extent(self) -> int:
        return self.whole.dilation[self.axis - 2] * (self.whole.w.shape[self.axis] - 1) + 1

    def _slabs(self) -> Iterator[Piece]:
        step, padding = self.whole.stride[self.axis - 2], self.whole.padding[self.axis - 2]
        x_rows, y_rows = self.whole.x.shape[self.axis], self.whole.y.shape[self.axis]
        for start in range(0, y_rows, self.length):
            first, end = max(start - self.halo, 0), min(start + self.length, y_rows)
            owned = range(start * step - padding, end * step - padding if end < y_rows else x_rows)
            yield Piece(self.part(end - first), 0, first * step - padding, first, owned)

    def part(self, length: int) -> Problem:
        """Returns the problem of a piece with `length` images, or `length` rows of y."""
        whole = self.whole
        shape, padding = list(whole.x.shape), list(whole.padding)
        if self.axis:
            shape[0], shape[self.axis] = 1, (length - 1) * whole.stride[self.axis - 2] + self._filter_extent
            padding[self.axis - 2] = 0
        else:
            shape[0] = length
        return whole.replace(x_shape=shape, padding=padding)


def unfolded_bytes(problem: Problem) -> int:
    """Returns the size of the largest tensor or of GEMM's im2col buffer, whichever is larger."""
    return max(problem.largest_nbytes, problem.im2col_size * problem.x.dtype.itemsize)


def splits(whole: Problem, most_bytes: int) -> Iterator[Split]:
    """Yields, for the batch and then each spatial axis, the coarsest split whose tensors fit in `most_bytes`.

    The splits whose im2col buffer also fits, as GEMM needs, follow in the same order.
    """
    sizes: list[Callable[[Problem], int]] = [lambda problem: problem.largest_nbytes, unfolded_bytes]
    found = (
        Split(whole, axis, longest)
        for size in sizes
        if size(whole) > most_bytes
        for axis in (0, *range(2, whole.x.ndim))
        if (longest := _longest(Split(whole, axis, 1), size, most_bytes))
    )
    return iter(dict.fromkeys(found))


def split_for_launch(whole: Problem) -> Split | None:
    """Returns the coarsest split within the naive solver's launch limit, or None if the channels alone exceed it."""
    for axis in (0, 2):
        if longest := _longest(Split(whole, axis, 1), lambda problem: problem.naive_work_items, MOST_WORK_ITEMS):
            return Split(whole, axis, longest)
    return None


def _longest(single: Split, size: Callable[[Problem], int], most: int) -> int:
    lengths = range(1, single.whole.y.shape[single.axis] + 1)
    return bisect.bisect(lengths, most, key=lambda rows: size(single.part(rows + single.halo)))
