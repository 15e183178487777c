"""The host side of the Triton convolution: prepares the kernel launches for one direction of one shape."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pymiopen._core.descriptors.sizes import ceil_div
from pymiopen.errors import ShapeError
from pymiopen.torch._triton_conv import direct_kernels, gemm_kernels, geometry
from pymiopen.torch._triton_conv.geometry import Axis, Channels, Gemm, Packing, Source, Strides, divisor
from pymiopen.torch._triton_conv.tiles import Tile, tiles_of, worth_timing
from pymiopen.torch._triton_conv.variants import KernelVariant, launcher

Run = Callable[..., Tensor]
"""Runs one direction on (x, w), (dy, w) or (dy, x), with an optional bias and `out`, packed in the result's layout."""

_MOST = (1 << 31) - (1 << 20)  # the most pixels, 16-byte units or weights that int32 indexes, less a last tile
_MOST_IN_A_LINE = 1 << 29
_MOST_PACKED_BYTES = 96 << 20  # per piece of a batch. Packing this much takes longer than the extra launches
_PACK_ROWS, _PACK_CHANNELS = 128, 32
_ADD_BLOCK, _ADD_PARTS = 128, 4
_PROGRAMS_PER_COMPUTE_UNIT = 2  # the weight gradient splits its sums until it has this many
_DIRECT_TILES = {False: (256, 8), True: (32, 32)}  # by whether the tensors are channels-last
_DIRECT_GRADIENT_TILES = {False: (4, 128, 4), True: (8, 4, 32)}


class ConvShapes(NamedTuple):
    """Describes an ordinary convolution of x with w into y. A transposed convolution is its data gradient."""

    x: Sequence[int]
    w: Sequence[int]
    y: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int
    dtype: torch.dtype
    channels_last: bool  # of the result. Inputs may have any strides
    device: int

    @property
    def is_thin(self) -> bool:
        """Whether its groups have too few channels for a matrix product, as a depthwise layer's do."""
        return self.groups > 1 and min(self.w[1], self.w[0] // self.groups) < 4

    @property
    def is_past_int32(self) -> bool:
        return max(math.prod(self.x), math.prod(self.y)) > _MOST


def _axes(shapes: ConvShapes, *, back: bool) -> list[Axis]:
    make, source, target = (
        (geometry.transposed_axis, shapes.y, shapes.x) if back else (geometry.forward_axis, shapes.x, shapes.y)
    )
    axes = map(make, source[2:], target[2:], shapes.w[2:], shapes.stride, shapes.padding, shapes.dilation)
    return [*[geometry.NO_AXIS] * (5 - len(source)), *axes]


def _require_within_limits(shapes: ConvShapes) -> None:
    unit, groups = 16 // shapes.dtype.itemsize, shapes.groups
    tensors = (shapes.x, shapes.y)
    # A pitch is the number of 16-byte units in one packed pixel. The direct kernels pack nothing, and count pixels.
    pitches = [1, 1] if shapes.is_thin else [groups * ceil_div(shape[1] // groups, unit) for shape in tensors]
    units = [math.prod(shape) // shape[1] * pitch for shape, pitch in zip(tensors, pitches, strict=True)]
    weights = max(math.prod(pitches) * unit * unit // groups * math.prod(shapes.w[2:]), math.prod(shapes.w))
    reach = max(shapes.x[2:]) + max(shapes.padding) + max(shapes.dilation) * max(shapes.w[2:])
    if max(*units, weights) > _MOST or reach * max(pitches) > _MOST_IN_A_LINE or max(shapes.stride) >= 1 << 15:
        raise ShapeError("It is past the Triton kernels' limits: 32 GiB in a tensor, and 8 GiB along one axis.")


def _flat_strides(shape: Sequence[int], channels_last: bool) -> Strides:
    pixels = math.prod(shape[2:])
    return Strides(shape[1] * pixels, *((1, shape[1]) if channels_last else (pixels, 1)))


def _strides_of(shape: Sequence[int], channels_last: bool) -> tuple[int, ...]:
    steps = _flat_strides(shape, channels_last)
    return steps.image, steps.channel, *(math.prod(shape[axis + 1 :]) * steps.pixel for axis in range(2, len(shape)))


def _dense(tensor: Tensor) -> tuple[Tensor, bool]:
    """Returns the tensor, copied unless it is packed and 16-byte aligned, and whether it is channels-last."""
    if not tensor.data_ptr() % 16:
        if tensor.is_contiguous():
            return tensor, False
        if tensor.movedim(1, -1).is_contiguous():
            return tensor, True
    return tensor.new_empty_strided(tensor.shape, _strides_of(tensor.shape, False)).copy_(tensor), False


class _Packer:
    """Holds the packing kernel's arguments for one operand, for each layout that the operand may have."""

    def __init__(self, outer: int, inner: int, padded_inner: int, groups: int, channels: int, unit: int) -> None:
        units, rows = ceil_div(channels, unit), outer * padded_inner
        programs = ceil_div(rows, _PACK_ROWS) * groups * ceil_div(units * unit, _PACK_CHANNELS)
        self.packing = Packing(rows, inner, *divisor(padded_inner), groups, channels, units, 0, programs)
        self.shape = (rows * groups * units * unit,)
        self.sources: dict[bool, tuple[Packing, Source]] = {}

    def pack_into(self, tensor: Tensor) -> tuple[Tensor, Tensor, tuple[Packing, Source]]:
        """Returns the source, an empty tensor for the packed copy, and the packing kernel's arguments."""
        tensor, channels_last = _dense(tensor)
        how = self.sources[channels_last]
        return tensor, tensor.new_empty_strided(self.shape, (1,)) if how[0].programs else tensor, how


def _pixel_packer(shape: Sequence[int], groups: int, unit: int) -> _Packer:
    """Returns the packer for x or y. A channels-last tensor whose groups are whole 16-byte units needs no copy."""
    pixels, channels = math.prod(shape[2:]), shape[1] // groups
    packer = _Packer(shape[0], pixels, pixels, groups, channels, unit)
    first, last = (
        Source(0, shape[1] * pixels, 1, channels * pixels, pixels),
        Source(0, shape[1] * pixels, shape[1], channels, 1),
    )
    packer.sources[False] = packer.packing._replace(whole_units=int(not pixels % unit)), first
    packer.sources[True] = packer.packing if channels % unit else packer.packing._replace(programs=0), last
    return packer


def _filter_source(shapes: ConvShapes, channels_last: bool, *, back: bool) -> Source:
    """Returns the filters' strides with output channels outermost. The data gradient reads the taps in reverse."""
    each, channel, tap = _flat_strides(shapes.w, channels_last)
    group = shapes.w[0] // shapes.groups * each
    if back:
        return Source((math.prod(shapes.w[2:]) - 1) * tap, channel, -tap, group, each)
    return Source(0, each, tap, group, channel)


def _filter_packer(shapes: ConvShapes, c: Channels, unit: int, *, back: bool) -> _Packer:
    taps, in_float32 = math.prod(shapes.w[2:]), shapes.dtype == torch.float32
    if in_float32:
        packer = _Packer(taps, c.inputs, ceil_div(c.inputs, unit) * unit, c.groups, c.outputs, unit)
    else:
        packer = _Packer(c.outputs, taps, taps, c.groups, c.inputs, unit)
    for channels_last in (False, True):
        at = _filter_source(shapes, channels_last, back=back)
        packer.sources[channels_last] = (
            packer.packing,
            Source(at.start, at.inner, at.channel, at.group, at.outer) if in_float32 else at,
        )
    return packer


def _packing(first: _Packer, second: _Packer, shapes: ConvShapes) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
    launch = launcher(pack_variant(shapes), shapes.device)

    def pack(one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
        one, one_packed, how = first.pack_into(one)
        other, other_packed, other_how = second.pack_into(other)
        if programs := how[0].programs + other_how[0].programs:
            launch(programs, one, one_packed, other, other_packed, *how, *other_how)
        return one_packed, other_packed

    return pack


def pack_variant(shapes: ConvShapes) -> KernelVariant:
    constants = (_PACK_ROWS, _PACK_CHANNELS, 16 // shapes.dtype.itemsize)
    return KernelVariant(gemm_kernels.pack, shapes.dtype, constants, 4, shapes.is_past_int32)


def add_variant(dtype: torch.dtype) -> KernelVariant:
    return KernelVariant(gemm_kernels.add_parts, dtype, (_ADD_BLOCK, _ADD_PARTS), 4)


def main_variant(shapes: ConvShapes, direction: str, tile: Tile) -> KernelVariant:
    """Returns the kernel that does the multiply-adds. A thin layer has one tile per layout, and ignores `tile`."""
    module = direct_kernels if shapes.is_thin else gemm_kernels
    kernel = module.weight_gradient if direction == "backward_weights" else module.convolve
    if shapes.is_thin:
        tiles = _DIRECT_GRADIENT_TILES if direction == "backward_weights" else _DIRECT_TILES
        return KernelVariant(kernel, shapes.dtype, tiles[shapes.channels_last], 4, shapes.is_past_int32, aligned=False)
    return KernelVariant(
        kernel, shapes.dtype, (*tile[:3], 16 // shapes.dtype.itemsize), tile.warps, shapes.is_past_int32
    )


def tiles_for(shapes: ConvShapes, direction: str, arch: str) -> list[Tile]:
    """Returns the tiles that are worth timing. They are the same at every size of a layer."""
    tiles = tiles_of(arch)
    half = tiles.half_for_weights if direction == "backward_weights" else tiles.half
    columns = _channels(shapes, back=direction == "backward_data").outputs
    worthy = worth_timing(tiles.float32 if shapes.dtype == torch.float32 else half, columns)
    return worthy[:1] if shapes.is_thin else worthy


def prepare(shapes: ConvShapes, direction: str, tile: Tile, compute_units: int) -> Run:
    """Compiles the kernels for one direction, and returns the function that launches them."""
    _require_within_limits(shapes)
    variant = main_variant(shapes, direction, tile)
    if direction == "backward_weights":
        return _weight_gradient(shapes, variant, compute_units)
    back = direction == "backward_data"
    if shapes.is_thin:
        return _direct(shapes, variant, back=back)
    source, target = (shapes.y, shapes.x) if back else (shapes.x, shapes.y)
    count = max(_MOST_PACKED_BYTES // (math.prod(source[1:]) * shapes.dtype.itemsize), 1)
    if count >= source[0] or shapes.channels_last or count * math.prod(target[1:]) * shapes.dtype.itemsize % 16:
        return _gemm(shapes, variant, back=back)
    return _in_pieces(shapes, variant, count, back=back)


def _in_pieces(shapes: ConvShapes, variant: KernelVariant, count: int, *, back: bool) -> Run:
    """Returns a function that convolves `count` images at a time, so that a large batch's packed copy stays small."""
    batch, target = shapes.x[0], shapes.x if back else shapes.y
    pieces = {
        images: _gemm(shapes._replace(x=(images, *shapes.x[1:]), y=(images, *shapes.y[1:])), variant, back=back)
        for images in {count, batch % count or count}
    }

    def convolve(first: Tensor, second: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
        y = first.new_empty_strided(target, _strides_of(target, False)) if out is None else out
        for source, result in zip(torch.split(first, count), torch.split(y, count), strict=True):
            pieces[len(source)](source, second, bias, result)
        return y

    return convolve


def _channels(shapes: ConvShapes, *, back: bool) -> Channels:
    inputs, outputs = shapes.w[1], shapes.w[0] // shapes.groups
    return Channels(shapes.x[0], shapes.groups, *((outputs, inputs) if back else (inputs, outputs)))


def _programs(c: Channels, axes: list[Axis], rows_per_tile: int, column_tiles: int) -> int:
    d, h, w = axes
    return ceil_div(c.images * d.rows * h.rows * w.rows, rows_per_tile) * d.spread * h.spread * w.spread * column_tiles


def _gemm(shapes: ConvShapes, variant: KernelVariant, *, back: bool) -> Run:
    (rows, columns, _, unit), c, axes = variant.constants, _channels(shapes, back=back), _axes(shapes, back=back)
    source, target = (shapes.y, shapes.x) if back else (shapes.x, shapes.y)
    pack = _packing(_pixel_packer(source, c.groups, unit), _filter_packer(shapes, c, unit, back=back), shapes)
    launch, programs = (
        launcher(variant, shapes.device),
        _programs(c, axes, rows, c.groups * ceil_div(c.outputs, columns)),
    )
    of_y, strides, w = _flat_strides(target, shapes.channels_last), _strides_of(target, shapes.channels_last), axes[2]
    if shapes.channels_last:
        store = geometry.BY_ELEMENTS if c.outputs % unit else geometry.ALONG_CHANNELS
    else:
        phased = any(axis.spread > 1 for axis in axes)
        store = geometry.BY_ELEMENTS if phased or of_y.channel % unit else geometry.ALONG_PIXELS
    merges = int(c.groups == w.dilation == w.spread == 1)
    run = ceil_div(c.inputs, unit) * (w.taps if merges else 1)
    without_bias, with_bias = Gemm(run, merges, 0, store), Gemm(run, merges, 1, store)

    def convolve(first: Tensor, second: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
        y = first.new_empty_strided(target, strides) if out is None else out
        if bias is None:
            launch(programs, *pack(first, second), y, y, c, without_bias, of_y, *axes)
        else:
            launch(programs, *pack(first, second), bias.contiguous(), y, c, with_bias, of_y, *axes)
        return y

    return convolve


def _direct(shapes: ConvShapes, variant: KernelVariant, *, back: bool) -> Run:
    (pixels, channels), c, axes = variant.constants, _channels(shapes, back=back), _axes(shapes, back=back)
    source, target = (shapes.y, shapes.x) if back else (shapes.x, shapes.y)
    launch, programs = launcher(variant, shapes.device), _programs(c, axes, pixels, ceil_div(target[1], channels))
    of_x = [_flat_strides(source, last) for last in (False, True)]
    of_filters = [_filter_source(shapes, last, back=back) for last in (False, True)]
    of_y, strides = _flat_strides(target, shapes.channels_last), _strides_of(target, shapes.channels_last)

    def convolve(first: Tensor, second: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
        (x, x_is_last), (filters, filters_are_last) = _dense(first), _dense(second)
        y = x.new_empty_strided(target, strides) if out is None else out
        steps = (of_x[x_is_last], of_filters[filters_are_last], of_y)
        launch(
            programs, x, filters, y if bias is None else bias.contiguous(), y, c, int(bias is not None), *steps, *axes
        )
        return y

    return convolve


def _weight_gradient(shapes: ConvShapes, variant: KernelVariant, compute_units: int) -> Run:
    """Prepares the weight gradient, with split-K to fill the GPU. The split is fixed, so results repeat exactly."""
    c, axes, unit = _channels(shapes, back=False), _axes(shapes, back=False), 16 // shapes.dtype.itemsize
    taps, pixels = math.prod(shapes.w[2:]), math.prod(shapes.y) // shapes.y[1]
    if shapes.is_thin:
        terms, depth, channels = variant.constants
        padded, tiles = c.inputs, ceil_div(taps * c.inputs, terms) * ceil_div(shapes.w[0], channels)
    else:
        rows, columns, depth, _ = variant.constants
        padded = ceil_div(c.inputs, unit) * unit
        tiles = ceil_div(taps * padded, rows) * ceil_div(c.outputs, columns) * c.groups
        pack = _packing(_pixel_packer(shapes.x, c.groups, unit), _pixel_packer(shapes.y, c.groups, unit), shapes)
    weights = shapes.w[0] * taps * padded
    room = (math.prod(shapes.x) + math.prod(shapes.y)) * shapes.dtype.itemsize // (4 * weights)
    wanted = (8 if shapes.is_thin else 1) * _PROGRAMS_PER_COMPUTE_UNIT * compute_units // tiles
    pixels_per_part = ceil_div(pixels, max(min(wanted, room, pixels // (4 * depth)), 1) * depth) * depth
    count = ceil_div(pixels, pixels_per_part)
    launch, add = launcher(variant, shapes.device), launcher(add_variant(shapes.dtype), shapes.device)
    layout = (count, shapes.w[0], taps, c.inputs, padded, int(shapes.channels_last))
    strides, add_programs = _strides_of(shapes.w, shapes.channels_last), ceil_div(math.prod(shapes.w), _ADD_BLOCK)

    def gradient(first: Tensor, second: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
        dy, x = first, second
        parts = x.new_empty_strided((count * weights,), (1,), dtype=torch.float32)
        if shapes.is_thin:
            (x, x_is_last), (dy, dy_is_last) = _dense(x), _dense(dy)
            steps = _flat_strides(shapes.x, x_is_last), _flat_strides(shapes.y, dy_is_last)
            launch(count * tiles, x, dy, parts, c, pixels_per_part, *steps, *axes)
        else:
            launch(count * tiles, *pack(x, dy), parts, c, pixels_per_part, *axes)
        dw = x.new_empty_strided(shapes.w, strides) if out is None else out
        add(add_programs, parts, dw, *layout)
        return dw

    return gradient
