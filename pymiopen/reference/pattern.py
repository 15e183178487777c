"""Describes in words where a tensor's wrong elements lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pymiopen._core.descriptors.tensor import LAYOUTS

PLACES = 8192  # per axis; a longer axis is divided into this many bins of equal width
_MOST_RUNS = 4


def stretch_of(length: int) -> int:
    return -(-length // PLACES)


@dataclass(frozen=True)
class Axis:
    name: str
    length: int
    places: NDArray[np.intp]  # the bins that have a wrong element, in order

    @classmethod
    def of(cls, shape: Sequence[int], flags: Sequence[NDArray[np.generic]], *, filters: bool) -> "list[Axis]":
        """Returns the wrong bins of each axis of a tensor. `flags` has one array per axis, with one flag per bin."""
        letters = LAYOUTS[len(shape)][0].replace("N", "K" if filters else "N") if len(shape) in LAYOUTS else ""
        names = letters or [f"axis {axis}" for axis in range(len(shape))]
        return [cls(*axis) for axis in zip(names, shape, map(np.flatnonzero, flags), strict=True)]

    def __str__(self) -> str:
        stretch, places, length = stretch_of(self.length), self.places, self.length
        if len(places) == -(-length // stretch):
            return f"all {length:,}" if stretch == 1 else f"throughout its {length:,}"
        runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
        spans = [(int(run[0]) * stretch, min(int(run[-1] + 1) * stretch, length) - 1) for run in runs]
        if stretch == 1 and spans == [(length - 1, length - 1)]:
            return f"the last ({length - 1:,})"
        words = [f"{first:,}" if first == last else f"{first:,} to {last:,}" for first, last in spans]
        periods, widths = set(np.diff([first for first, _ in spans])), {last - first for first, last in spans}
        if len(spans) > 2 and len(periods) == len(widths) == 1:
            text = f"{words[0]}, and the same every {periods.pop():,} up to {spans[-1][1]:,}"
        elif len(spans) > _MOST_RUNS:
            text = f"{len(spans):,} places from {spans[0][0]:,} to {spans[-1][1]:,}"
        else:
            text = " and ".join(words)
        return f"{'within ' if stretch > 1 else ''}{text} of {length:,}"


def in_words(axes: Sequence[Axis], failures: int) -> str:
    """Returns a sentence that locates the wrong elements along each axis, or "" if no axis is longer than 1."""
    shown = [f"{axis.name}: {axis}" for axis in axes if axis.length > 1]
    exact = all(axis.length <= PLACES for axis in axes)
    filled = exact and 1 < failures == math.prod(len(axis.places) for axis in axes)
    return f"They lie at {'; '.join(shown)}.{' Every element there is wrong.' if filled else ''}" if shown else ""
