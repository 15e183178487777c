"""A convolution cut into smaller ones: along the batch, or within each image along one spatial axis."""

import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import MOST_WORK_ITEMS


@dataclass(frozen=True)
class Piece:
    """A smaller problem, and where its x and y begin in the whole. Its x may reach into the padding on either side."""

    problem: Problem
    image: int
    x_row: int = 0
    y_row: int = 0
    x_rows_owned: range | None = None  # those whose gradient this piece has in full


@dataclass(frozen=True)
class Split:
    """A plain problem in pieces of `length` images or, if `axis` is a spatial one, of `length` rows of one y."""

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
        along = -(-self.whole.y.shape[self.axis] // self.length)
        return along * self.whole.x.shape[0] if self.axis else along

    def evened(self) -> "Split":
        """The split into as many pieces, but of about one length."""
        total = self.whole.y.shape[self.axis]
        return replace(self, length=-(-total // -(-total // self.length)))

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
        """The pieces' distinct problems."""
        return list(dict.fromkeys(piece.problem for piece in self.pieces))

    @property
    def halo(self) -> int:
        """The earlier rows of dy that reach the first row of x that a piece owns."""
        if not self.axis or self.whole.direction != "backward_data":
            return 0
        return (self._extent - 1) // self.whole.stride[self.axis - 2]

    @property
    def _extent(self) -> int:
        return self.whole.dilation[self.axis - 2] * (self.whole.w.shape[self.axis] - 1) + 1

    def _slabs(self) -> Iterator[Piece]:
        step, padding = self.whole.stride[self.axis - 2], self.whole.padding[self.axis - 2]
        x_rows, y_rows = self.whole.x.shape[self.axis], self.whole.y.shape[self.axis]
        for start in range(0, y_rows, self.length):
            first, end = max(start - self.halo, 0), min(start + self.length, y_rows)
            owned = range(start * step - padding, end * step - padding if end < y_rows else x_rows)
            yield Piece(self.part(end - first), 0, first * step - padding, first, owned)

    def part(self, length: int) -> Problem:
        """The problem with this many images, or rows of y."""
        whole = self.whole
        shape, padding = list(whole.x.shape), list(whole.padding)
        if self.axis:
            shape[0], shape[self.axis] = 1, (length - 1) * whole.stride[self.axis - 2] + self._extent
            padding[self.axis - 2] = 0
        else:
            shape[0] = length
        return whole.replace(x_shape=shape, padding=padding)


def unfolded_bytes(problem: Problem) -> int:
    """Of the largest tensor, or of GEMM's im2col buffer."""
    return max(problem.largest_nbytes, problem.im2col_size * problem.x.dtype.itemsize)


def splits(whole: Problem, most_bytes: int) -> Iterator[Split]:
    """The longest pieces whose tensors fit, along the batch and then each spatial axis; then those that GEMM takes."""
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
    """The longest pieces that the naive solver can launch; None if the channels alone are too many."""
    for axis in (0, 2):
        if longest := _longest(Split(whole, axis, 1), lambda problem: problem.naive_work_items, MOST_WORK_ITEMS):
            return Split(whole, axis, longest)
    return None


def _longest(single: Split, size: Callable[[Problem], int], most: int) -> int:
    lengths = range(1, single.whole.y.shape[single.axis] + 1)
    return bisect.bisect(lengths, most, key=lambda rows: size(single.part(rows + single.halo)))
