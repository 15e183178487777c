"""Builds the kernel call that copies `source` to `target`, two tensors of one shape and any strides."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pymiopen._core.descriptors.sizes import ceil_div
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.kernels.calls import BLOCK, MAX_BLOCKS, KernelCall, index_type, source

_INTEGERS = {1: "unsigned char", 2: "unsigned short", 4: "unsigned"}
_TILE_BYTES = 16 << 10
_OUTER_AXES = "abcde"


class _Axis(NamedTuple):
    length: int
    read: int  # the stride in the source
    written: int  # the stride in the target

    @property
    def fields(self) -> dict[str, object]:
        return {"length": self.length, "from": self.read, "to": self.written}


@lru_cache(maxsize=1024)
def copy(given: TensorSpec, target: TensorSpec) -> KernelCall:
    """Returns the call that copies a non-empty tensor. The shapes must be equal except for axes of length 1."""
    itemsize = min(target.dtype.itemsize, 4)
    inner, *outer = axes = _axes(given, target, target.dtype.itemsize // itemsize)
    reaches = [(axis.length - 1) * axis.read for axis in axes]
    extent = {"lowest": sum(min(reach, 0) for reach in reaches), "end": sum(max(reach, 0) for reach in reaches) + 1}
    text = source(
        "copy.hip",
        TYPE=_INTEGERS[itemsize],
        INDEX=index_type(target.nbytes // itemsize),
        SHARED=_TILE_BYTES // itemsize * 5 // 4,
    )
    across = next((axis for axis in outer if axis.read == 1), None)
    if across and inner.written == 1 and inner.read != 1 and across.length * inner.length >= 256:
        outer.remove(across)
        return _transposition(text, itemsize, across, inner, outer, extent)
    lanes = 16 // itemsize
    vectors = ceil_div(inner.length + (lanes - 1 if inner.written == 1 else 0), lanes)
    threads = vectors * math.prod(axis.length for axis in outer)
    arguments = {"inner": inner.fields, "vectors": vectors, "outer": _outer(outer), "extent": extent}
    return KernelCall(text, "copy_runs", min(ceil_div(threads, BLOCK), MAX_BLOCKS), {**arguments, "threads": threads})


def _axes(given: TensorSpec, target: TensorSpec, words: int) -> list[_Axis]:
    """Returns the axes, the target's innermost first, merged where both tensors allow. An element has `words` words."""
    read, written = (
        [(length, step * words) for length, step in zip(spec.shape, spec.strides, strict=True) if length != 1]
        for spec in (given, target)
    )
    found = [_Axis(length, step, other) for (length, step), (_, other) in zip(read, written, strict=True)]
    axes = [_Axis(words, 1, 1)] if words > 1 or not found else []
    for axis in sorted(found, key=lambda axis: abs(axis.written)):
        if axes and (axis.read, axis.written) == (axes[-1].length * axes[-1].read, axes[-1].length * axes[-1].written):
            axes[-1] = axes[-1]._replace(length=axes[-1].length * axis.length)
        else:
            axes.append(axis)
    return axes


def _outer(axes: Sequence[_Axis]) -> dict[str, object]:
    padded = [*axes, *[_Axis(1, 0, 0)] * len(_OUTER_AXES)]
    return {name: axis.fields for name, axis in zip(_OUTER_AXES, padded, strict=False)}


def _transposition(
    text: str, itemsize: int, across: _Axis, down: _Axis, outer: Sequence[_Axis], extent: dict[str, int]
) -> KernelCall:
    """Returns the call of a tiled transpose. `across` is contiguous in the source, and `down` in the target."""
    lanes, room = 16 // itemsize, _TILE_BYTES // itemsize
    height = _tile_length(
        down.length, max(128, room // across.length) if down.length <= 128 or across.length < 64 else 64, lanes
    )
    width = _tile_length(across.length, room // height, lanes)
    pitch = width + 4 // itemsize if width >= 32 else width  # an odd number of words keeps columns in different banks

    def side(
        axis: _Axis, tile: int, runs: int, stride: int, strides: list[int], pitch: int, together: int
    ) -> tuple[object, int]:
        joined = tile == axis.length == stride
        length, starts = (tile * runs, [tile * runs]) if joined else (tile, [tile, stride])
        vectors = ceil_div(length + lanes - math.gcd(lanes, *starts, *strides), lanes)  # from the worst alignment
        fields = {"tiles": ceil_div(axis.length, tile), "tile": tile, "vectors": vectors}
        total = vectors if joined else ceil_div(vectors, together) * together * runs
        return {**fields, "length": axis.length, "stride": stride, "pitch": pitch, "joined": joined}, total

    reading, read_vectors = side(across, width, height, down.read, [axis.read for axis in outer], 1, 1)
    writing, written_vectors = side(down, height, width, across.written, [axis.written for axis in outer], pitch, 4)
    tiles = ceil_div(across.length, width) * ceil_div(down.length, height) * math.prod(axis.length for axis in outer)
    arguments = {
        "reading": reading,
        "writing": writing,
        "outer": _outer(outer),
        "extent": extent,
        "read_vectors": read_vectors,
        "written_vectors": written_vectors,
        "tiles": tiles,
    }
    return KernelCall(text, "transpose", min(tiles, MAX_BLOCKS), arguments)


def _tile_length(length: int, most: int, lanes: int) -> int:
    """Returns a tile's length: the whole axis if it fits, else about equal shares in whole 32-byte sectors."""
    if length <= most:
        return length
    unit = 2 * lanes
    return ceil_div(ceil_div(length, ceil_div(length, most // unit * unit)), unit) * unit
