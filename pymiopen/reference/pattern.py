"""Describes in words where a tensor's wrong elements lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pymiopen._core.descriptors.sizes import ceil_div
from pymiopen._core.descriptors.tensor import LAYOUTS

BINS = 8192  # per axis; a longer axis is divided into this many bins of equal width
_MOST_RUNS = 4


def bin_width(length: int) -> int:
    return ceil_div(length, BINS)


@dataclass(frozen=True)
class WrongBins:
    name: str
    length: int
    bins: NDArray[np.intp]  # the bins that have a wrong element, in order

    @classmethod
    def of(cls, shape: Sequence[int], flags: Sequence[NDArray[np.generic]], *, filters: bool) -> "list[WrongBins]":
        """Returns the wrong bins of each axis of a tensor. `flags` has one array per axis, with one flag per bin."""
        letters = LAYOUTS[len(shape)][0].replace("N", "K" if filters else "N") if len(shape) in LAYOUTS else ""
        names = letters or [f"axis {axis}" for axis in range(len(shape))]
        return [cls(*axis) for axis in zip(names, shape, map(np.flatnonzero, flags), strict=True)]

    def __str__(self) -> str:
        width, bins, length = bin_width(self.length), self.bins, self.length
        if len(bins) == ceil_div(length, width):
            return f"all {length:,}" if width == 1 else f"throughout its {length:,}"
        runs = np.split(bins, np.flatnonzero(np.diff(bins) > 1) + 1)
        spans = [(int(run[0]) * width, min(int(run[-1] + 1) * width, length) - 1) for run in runs]
        if width == 1 and spans == [(length - 1, length - 1)]:
            return f"the last ({length - 1:,})"
        words = [f"{first:,}" if first == last else f"{first:,} to {last:,}" for first, last in spans]
        periods, widths = set(np.diff([first for first, _ in spans])), {last - first for first, last in spans}
        if len(spans) > 2 and len(periods) == len(widths) == 1:
            text = f"{words[0]}, and the same every {periods.pop():,} up to {spans[-1][1]:,}"
        elif len(spans) > _MOST_RUNS:
            text = f"{len(spans):,} places from {spans[0][0]:,} to {spans[-1][1]:,}"
        else:
            text = " and ".join(words)
        return f"{'within ' if width > 1 else ''}{text} of {length:,}"


def locate_failures(axes: Sequence[WrongBins], failures: int) -> str:
    """Returns a sentence that locates the wrong elements along each axis, or "" if no axis is longer than 1."""
    shown = [f"{axis.name}: {axis}" for axis in axes if axis.length > 1]
    exact = all(axis.length <= BINS for axis in axes)
    filled = exact and 1 < failures == math.prod(len(axis.bins) for axis in axes)
    return f"They lie at {'; '.join(shown)}.{' Every element there is wrong.' if filled else ''}" if shown else ""
