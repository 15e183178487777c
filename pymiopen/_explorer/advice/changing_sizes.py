"""Recognising a program whose inputs keep changing size."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pymiopen._core.descriptors.problem import Problem
from pymiopen._ops.solvers.layers import layer_of

# Counts of sizes. A network with fixed inputs may run a layer at several resolutions, but not most of its layers; and
# the layers that it runs at many are a small part of its problems.
_SEVERAL_SIZES, MANY_SIZES = 4, 8


class ChangingSizes(NamedTuple):
    """The layers that come in many sizes."""

    problems: frozenset[Problem]
    layers: int  # each direction counts as one
    sizes: int  # the median number of sizes of a layer

    def __str__(self) -> str:
        layers = f"The same {self.layers} layers come" if self.layers > 1 else "The same layer comes"
        return f"{layers} in {self.sizes} sizes"


def changing_sizes(problems: Iterable[Problem]) -> ChangingSizes | None:
    """Returns the layers that come in many sizes; or None if the sizes look like those of one pass of a network."""
    by_layer = defaultdict[object, set[Problem]](set)
    for problem in problems:
        by_layer[layer_of(problem), problem.transposed].add(problem)
    changing = [sizes for sizes in by_layer.values() if len(sizes) >= _SEVERAL_SIZES]
    if 2 * len(changing) < len(by_layer):
        changing = [sizes for sizes in changing if len(sizes) >= MANY_SIZES]
    if 4 * sum(map(len, changing)) <= sum(map(len, by_layer.values())):
        return None
    return ChangingSizes(frozenset().union(*changing), len(changing), statistics.median_low(map(len, changing)))
