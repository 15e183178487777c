"""Resizes a problem along its batch, channels, filters and spatial size."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pymiopen._core.descriptors.geometry import PerAxis
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import as_int
from pymiopen.errors import ArgumentError, ShapeError

MOST_COMBINATIONS = 10_000


def dimensions(problem: Problem) -> dict[str, Any]:
    """Returns a problem's resizable dimensions by name. "size" is the tuple of x's spatial lengths."""
    x, y = problem.x.shape, problem.y.shape
    return {"batch": x[0], "channels": x[1], "filters": y[1], "size": x[2:]}


def _values_of(name: str, given: Iterable[PerAxis] | int) -> list[PerAxis]:
    if not isinstance(given, Iterable) or isinstance(given, str):
        return [given]
    if not (values := list(itertools.islice(given, MOST_COMBINATIONS + 1))):
        raise ArgumentError(f"{name} has no values.")
    return values


def resize_all(problems: Iterable[Problem], wanted: Mapping[str, Iterable[PerAxis] | int | None]) -> list[Problem]:
    """Resizes each problem to every combination of the wanted `dimensions`. None leaves a dimension unchanged."""
    values = {name: _values_of(name, given) for name, given in wanted.items() if given is not None}
    if math.prod(map(len, values.values())) > MOST_COMBINATIONS:
        raise ArgumentError(f"The values of {', '.join(values)} make more than {MOST_COMBINATIONS:,} combinations.")
    changes = [dict(zip(values, combination, strict=True)) for combination in itertools.product(*values.values())]
    return [resized(problem, change) if change else problem for problem in problems for change in changes]


def resized(problem: Problem, changes: Mapping[str, Any]) -> Problem:
    wanted = dimensions(problem) | dict(changes)
    batch, channels, filters = (as_int(name, wanted[name], 1, 2**63) for name in ("batch", "channels", "filters"))
    size, rank = wanted["size"], problem.x.ndim - 2
    size = [as_int("size", length, 1, 2**63) for length in (size if isinstance(size, Sequence) else [size] * rank)]
    if len(size) != rank:
        raise ArgumentError(f"size {wanted['size']} has {len(size)} lengths, and x has {rank} spatial axes.")
    groups = problem.groups
    if groups == problem.x.shape[1] > 1:  # a depthwise layer stays one, with as many filters for each channel
        groups, filters = channels, filters if "filters" in changes else filters // groups * channels
    if channels % groups or filters % groups:
        raise ShapeError(f"{channels} channels and {filters} filters cannot both be divided into {groups} groups.")
    first, second = (channels, filters) if problem.transposed else (filters, channels)
    w_shape = (first, second // groups, *problem.w.shape[2:])
    return problem.replace(x_shape=(batch, channels, *size), w_shape=w_shape, groups=groups)
