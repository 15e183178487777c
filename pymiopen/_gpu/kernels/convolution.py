"""The kernel calls that run after a convolution solver, to accumulate or repair its result."""

import math
from dataclasses import replace

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import ceil_div
from pymiopen._core.descriptors.tensor import CHANNELS_LAST, TensorSpec
from pymiopen._gpu.kernels.calls import BLOCK, KernelCall, blocks_for, index_type, over_elements, source
from pymiopen._gpu.kernels.tiling import Passes, ReductionSets

_TILE, _STEP = 64, 16  # as in redo.hip
_MOST_ROWS_BY_ELEMENTS = 4
_LEAST_TERMS_A_SPLIT = 512
_LEAST_TO_LOOK_FIRST = 1 << 19


def axes_of(plain: Problem) -> dict[str, dict[str, int]]:
    """Returns the sizes of the axes d, h and w. An axis that the problem lacks has length 1."""
    columns = (*(plain.tensor(role).shape[2:] for role in "xyw"), plain.stride, plain.padding, plain.dilation)
    axes = [(1, 1, 1, 1, 0, 1)] * (5 - plain.x.ndim) + list(zip(*columns, strict=True))
    names = ("x", "y", "taps", "stride", "padding", "dilation")
    return {letter: dict(zip(names, axis, strict=True)) for letter, axis in zip("dhw", axes, strict=True)}


def add_part(w: TensorSpec, *, first: bool) -> KernelCall:
    return over_elements("add_part.hip", "add_part", w, ceil_div(w.size, 4), count=w.size, first=first)


def redo(plain: Problem, units: int) -> list[KernelCall]:
    """Returns the calls that recompute each element of `result` that a solver left infinite, NaN or saturated.

    For the weights' gradient `a` is dy and `b` is x. For the data's, `a` is w and `b` is dy.
    """
    weights, last = plain.direction == "backward_weights", plain.layout in CHANNELS_LAST
    channels, filters, taps = plain.w.shape[1], plain.w.shape[0] // plain.groups, math.prod(plain.w.shape[2:])
    axes = {name: axis | {"phases": ceil_div(axis["x"], axis["stride"])} for name, axis in axes_of(plain).items()}
    rows = filters if weights else channels
    tiled = rows > _MOST_ROWS_BY_ELEMENTS
    padded_filters = ceil_div(filters, _STEP) * _STEP if tiled else filters
    if weights:
        products, columns, terms = plain.groups, channels * taps, plain.y.size // plain.y.shape[1]
    else:
        products, terms = plain.groups * math.prod(plain.stride), taps * padded_filters
        columns = plain.x.shape[0] * math.prod(axis["phases"] for axis in axes.values())

    tiles = {"row_tiles": ceil_div(rows, _TILE), "column_tiles": ceil_div(columns, _TILE)}
    threads = products * (math.prod(tiles.values()) * BLOCK if tiled else rows * columns)
    splits = max(min(4 * units * BLOCK // threads, terms // _LEAST_TERMS_A_SPLIT), 1)
    sizes = {"channels": channels, "filters": filters, "padded_filters": padded_filters, "splits": splits}
    gradient = {
        **axes,
        **sizes,
        **{f"of_{role}": _steps(plain.tensor(role), last) for role in "xyw"},
        "rows": rows,
        "columns": columns,
        "terms": terms,
        "terms_a_split": ceil_div(terms, splits * _STEP) * _STEP,
    }
    reach = max((axis["x"] + axis["taps"] * axis["dilation"]) * axis["stride"] for axis in axes.values())
    index = index_type(max(plain.largest_tensor, threads * splits, terms, reach, *plain.padding))
    text = source("redo.hip", TYPE=plain.x.dtype.name, WEIGHTS=int(weights), LAST=int(last), INDEX=index)
    blocks, size = ceil_div(threads * splits, BLOCK), plain.output.size
    scratch = {"parts": 4 * size * splits} if splits > 1 else {}
    if tiled:
        name, grid = "redo_tiles", {**tiles, "blocks": blocks}
    else:
        name = "redo_elements"
        grid = {"groups": plain.groups, "rows": rows, "columns": columns, "threads": threads * splits}
    calls = _look_for_suspects(plain.output, units)
    flag = {"any_suspect": 4} if calls else {}
    calls.append(KernelCall(text, name, min(blocks, 8 * units), {"g": gradient, **grid}, scratch | flag))
    if splits > 1:
        calls.append(KernelCall(text, "add_splits", blocks_for(size), {"count": size, "splits": splits}, scratch))
    return calls


def _look_for_suspects(result: TensorSpec, units: int) -> list[KernelCall]:
    """Returns the calls that set `any_suspect`; none for a small result, where the scan costs more than it saves."""
    if result.size < _LEAST_TO_LOOK_FIRST:
        return []
    calls = Passes("suspects.hip", result, ReductionSets(1, 1, result.size), units, {}).reduction(writes=False)
    return [replace(call, scratch={**call.scratch, "any_suspect": 4}) for call in calls]


def _steps(spec: TensorSpec, last: bool) -> dict[str, int]:
    channels, pixels = spec.shape[1], math.prod(spec.shape[2:])
    return {"image": channels * pixels, "channel": 1 if last else pixels, "pixel": channels if last else 1}
