"""The implicit GEMM, in Triton: packing its operands, the convolution, and the weights' gradient.

Operands are channels-last, with each group's channels padded to whole units of 16 bytes. Offsets into them count those
units, so that 32 bits reach 32 GiB and every load is a wide one, with no size known to the compiler.
"""

import triton
import triton.language as tl

from pymiopen.torch._triton_conv import geometry
from pymiopen.torch._triton_conv.geometry import Axis, Channels, Gemm, Packing, Source, Strides
from pymiopen.torch._triton_conv.indices import (
    OUTSIDE,
    load_coalesced,
    locate,
    quotient,
    split_phases,
    store_coalesced,
    taps_of_phase,
    within,
)

ALONG_PIXELS, ALONG_CHANNELS = tl.constexpr(geometry.ALONG_PIXELS), tl.constexpr(geometry.ALONG_CHANNELS)


@triton.jit
def _pack_tile(
    source: tl.tensor,
    packed: tl.tensor,
    p: Packing,
    at: Source,
    program: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    UNIT: tl.constexpr,
) -> None:
    tiles = tl.cdiv(p.units * UNIT, CHANNELS)
    group, first_row = program // tiles % p.groups, program // tiles // p.groups * ROWS
    row, channel = first_row + tl.arange(0, ROWS), program % tiles * CHANNELS + tl.arange(0, CHANNELS)
    start = source + at.start + group * at.group
    if p.whole_units:
        unit = row // UNIT
        outer = unit // (p.inner // UNIT)
        along = outer * (at.outer // UNIT) + unit - outer * (p.inner // UNIT)
        across = group * (at.group // UNIT) + channel * (at.channel // UNIT)
        offset = (along * UNIT + tl.arange(0, ROWS) % UNIT)[None, :] + (across * UNIT)[:, None]
        tile = tl.load(source + offset, (unit < p.rows // UNIT)[None, :] & (channel < p.channels)[:, None], 0.0)
    else:
        outer = quotient(row, p.multiplier, p.shift)
        inner = row - outer * p.padded_inner
        present = ((row < p.rows) & (inner < p.inner))[None, :] & (channel < p.channels)[:, None]
        offset = (outer * at.outer + inner * at.inner)[None, :] + (channel * at.channel)[:, None]
        tile = load_coalesced(start + offset, present)
    target = ((row.to(tl.int64) * p.groups + group) * p.units * UNIT)[:, None] + channel[None, :]
    tl.store(packed + target, tl.trans(tile), (row < p.rows)[:, None] & (channel < p.units * UNIT)[None, :])


@triton.jit
def pack(
    first: tl.tensor,
    first_packed: tl.tensor,
    second: tl.tensor,
    second_packed: tl.tensor,
    p: Packing,
    at: Source,
    second_p: Packing,
    second_at: Source,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    UNIT: tl.constexpr,
) -> None:
    """Packs both operands in one launch, as launches dominate a small layer's time."""
    program = tl.program_id(0)
    if program < second_p.programs:
        _pack_tile(second, second_packed, second_p, second_at, program, ROWS, CHANNELS, UNIT)
    else:
        _pack_tile(first, first_packed, p, at, program - second_p.programs, ROWS, CHANNELS, UNIT)


@triton.jit
def convolve(
    x: tl.tensor,
    filters: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    c: Channels,
    gemm: Gemm,
    of_y: Strides,
    d: Axis,
    h: Axis,
    w: Axis,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    UNIT: tl.constexpr,
) -> None:
    """A program sums ROWS pixels of one phase by COLUMNS output channels of one group, DEPTH terms at a time.

    Half-precision filters are [output][tap][group][input], which suits matrix instructions. float32 filters are
    [tap][input][group][output], for multiply-adds.
    """
    column_tiles, units = tl.cdiv(c.outputs, COLUMNS), tl.cdiv(c.inputs, UNIT)
    column = tl.program_id(0) % column_tiles * COLUMNS + tl.arange(0, COLUMNS)
    group = tl.program_id(0) // column_tiles % c.groups
    row_tile, phase_d, phase_h, phase_w = split_phases(tl.program_id(0) // column_tiles // c.groups, d, h, w)
    first_d, count_d, start_d = taps_of_phase(d, phase_d)
    first_h, count_h, start_h = taps_of_phase(h, phase_h)
    first_w, count_w, start_w = taps_of_phase(w, phase_w)
    count_w = tl.where(gemm.merges_taps != 0, 1, count_w)

    row, pitch = row_tile * ROWS + tl.arange(0, ROWS), c.groups * units
    image, row_d, row_h, row_w = locate(row, d, h, w)
    at_d, at_h = row_d * d.stride + start_d, row_h * h.stride + start_h
    at_w = (row_w * w.stride + start_w) * pitch + group * units
    line = w.source * pitch
    start = ((image * d.source + at_d) * h.source + at_h) * line + at_w
    at_d = tl.where(image < c.images, at_d, OUTSIDE)

    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    depth, chunks = tl.arange(0, DEPTH), tl.cdiv(gemm.run, DEPTH // UNIT)
    chunk, tap_d, tap_h, tap_w = 0, 0, 0, 0
    for _ in range(count_d * count_h * count_w * chunks):
        step_d, step_h, first_unit = tap_d * d.source_step, tap_h * h.source_step, chunk * (DEPTH // UNIT)
        unit = first_unit + depth // UNIT
        step_w = tap_w * w.source_step * pitch + unit
        in_line = at_w[:, None] + step_w[None, :]
        inside = (within(at_d + step_d, d.source) & within(at_h + step_h, h.source))[:, None]
        inside = inside & (in_line >= 0) & (in_line < line) & (unit < gemm.run)[None, :]
        offset = start[:, None] + ((step_d * h.source + step_h) * line + step_w)[None, :]
        pixels = tl.load(x + offset.to(tl.int64) * UNIT + (depth % UNIT)[None, :], inside, 0.0)

        tap = (first_d + tap_d * d.tap_step) * h.taps + first_h + tap_h * h.tap_step
        tap = tap * w.taps + first_w + tap_w * w.tap_step
        if x.dtype.element_ty == tl.float32:
            padded = tl.cdiv(c.outputs, UNIT) * UNIT
            term = (((tap * units + first_unit) * UNIT + depth) * c.groups + group) * padded
            present = (unit < gemm.run)[:, None] & (column < padded)[None, :]
            weights = tl.load(filters + term[:, None] + column[None, :], present, 0.0)
        else:
            term = (tap * pitch + group * units + first_unit) * UNIT + depth
            present = (unit < gemm.run)[:, None] & (column < c.outputs)[None, :]
            each = d.taps * h.taps * w.taps * pitch * UNIT
            weights = tl.load(filters + term[:, None] + (column * each)[None, :], present, 0.0)
        total = tl.dot(pixels, weights, total, input_precision="ieee")

        chunk += 1
        tap_w += (chunk == chunks).to(tl.int32)
        tap_h += (tap_w == count_w).to(tl.int32)
        tap_d += (tap_h == count_h).to(tl.int32)
        chunk = tl.where(chunk == chunks, 0, chunk)
        tap_w = tl.where(tap_w == count_w, 0, tap_w)
        tap_h = tl.where(tap_h == count_h, 0, tap_h)

    channel = group * c.outputs + column
    total += tl.load(bias + channel, column < c.outputs * gemm.has_bias, 0.0).to(tl.float32)[None, :]
    result = total.to(y.dtype.element_ty)
    if gemm.store == ALONG_PIXELS:
        _store_along_pixels(y, result, c, d.target * h.target * w.target // UNIT, row_tile, channel, column, UNIT)
    else:
        image, row_d, row_h, row_w = locate(row, d, h, w)
        out_d, out_h, out_w = row_d * d.spread + phase_d, row_h * h.spread + phase_h, row_w * w.spread + phase_w
        exists = (image < c.images) & (out_d < d.target) & (out_h < h.target) & (out_w < w.target)
        pixel = image * of_y.image + ((out_d * h.target + out_h) * w.target + out_w) * of_y.pixel
        if gemm.store == ALONG_CHANNELS:
            width = c.outputs // UNIT * UNIT  # equals c.outputs, but shows the compiler that it is aligned
            place = (pixel // UNIT * UNIT + group * width)[:, None] + column[None, :]
            tl.store(y + place, result, exists[:, None] & (column < width)[None, :])
        else:
            places = pixel[None, :] + (channel * of_y.channel)[:, None]
            store_coalesced(y + places, tl.trans(result), exists[None, :] & (column < c.outputs)[:, None])


@triton.jit
def _store_along_pixels(
    y: tl.tensor,
    result: tl.tensor,
    c: Channels,
    plane: tl.tensor,
    row_tile: tl.tensor,
    channel: tl.tensor,
    column: tl.tensor,
    UNIT: tl.constexpr,
) -> None:
    """Stores a tile with 16-byte writes into a channels-first y, each of whose planes is `plane` whole units."""
    rows = tl.arange(0, result.shape[0])
    unit = row_tile * (result.shape[0] // UNIT) + rows // UNIT
    image = unit // plane
    place = (unit + image * (c.groups * c.outputs - 1) * plane)[:, None] + (channel * plane)[None, :]
    exists = (image < c.images)[:, None] & (column < c.outputs)[None, :]
    tl.store(y + place.to(tl.int64) * UNIT + (rows % UNIT)[:, None], result, exists)


@triton.jit
def weight_gradient(
    x: tl.tensor,
    dy: tl.tensor,
    parts: tl.tensor,
    c: Channels,
    pixels_per_part: tl.tensor,
    d: Axis,
    h: Axis,
    w: Axis,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    UNIT: tl.constexpr,
) -> None:
    """A program sums ROWS taps and input channels by COLUMNS filters, over one part of the pixels.

    `parts` is [part][filter][tap][padded input channel], in float32.
    """
    units, filter_units = tl.cdiv(c.inputs, UNIT), tl.cdiv(c.outputs, UNIT)
    terms = d.taps * h.taps * w.taps * units
    row_tiles, column_tiles = tl.cdiv(terms * UNIT, ROWS), tl.cdiv(c.outputs, COLUMNS)
    row = tl.program_id(0) % row_tiles * ROWS + tl.arange(0, ROWS)
    column = tl.program_id(0) // row_tiles % column_tiles * COLUMNS + tl.arange(0, COLUMNS)
    group = tl.program_id(0) // row_tiles // column_tiles % c.groups
    part = tl.program_id(0) // row_tiles // column_tiles // c.groups

    unit, pitch = row // UNIT, c.groups * units
    tap = unit // units
    tap_line = tap // w.taps
    tap_d = tap_line // h.taps
    step_d, step_h = tap_d * d.dilation - d.padding, (tap_line - tap_d * h.taps) * h.dilation - h.padding
    step_w = (tap - tap_line * w.taps) * w.dilation - w.padding
    step = ((step_d * h.source + step_h) * w.source + step_w) * pitch + group * units + unit - tap * units

    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    first = part * pixels_per_part
    end = tl.minimum(first + pixels_per_part, c.images * d.target * h.target * w.target)
    for start in range(first, end, DEPTH):
        pixel = start + tl.arange(0, DEPTH)
        image, at_d, at_h, at_w = locate(pixel, d, h, w)
        at_d, at_h, at_w = at_d * d.stride, at_h * h.stride, at_w * w.stride
        inside = (pixel < end)[:, None] & (unit < terms)[None, :] & _meets(at_d, step_d, d.source)
        inside = inside & _meets(at_h, step_h, h.source) & _meets(at_w, step_w, w.source)
        offset = ((((image * d.source + at_d) * h.source + at_h) * w.source + at_w) * pitch)[:, None] + step[None, :]
        inputs = tl.load(x + offset.to(tl.int64) * UNIT + (tl.arange(0, ROWS) % UNIT)[None, :], inside, 0.0)
        place = (((pixel * c.groups + group) * filter_units).to(tl.int64) * UNIT)[:, None] + column[None, :]
        gradients = tl.load(dy + place, (pixel < end)[:, None] & (column < filter_units * UNIT)[None, :], 0.0)
        total = tl.dot(tl.trans(inputs), gradients, total, input_precision="ieee")

    filters = ((part * c.groups + group) * c.outputs + column).to(tl.int64)
    exists = (row < terms * UNIT)[:, None] & (column < c.outputs)[None, :]
    tl.store(parts + (filters * terms * UNIT)[None, :] + row[:, None], total, exists)


@triton.jit
def _meets(positions: tl.tensor, steps: tl.tensor, length: tl.tensor) -> tl.tensor:
    return within(positions[:, None] + steps[None, :], length)


@triton.jit
def add_parts(
    parts: tl.tensor,
    dw: tl.tensor,
    count: tl.tensor,
    outputs: tl.tensor,
    taps: tl.tensor,
    inputs: tl.tensor,
    padded_inputs: tl.tensor,
    channels_last: tl.tensor,
    BLOCK: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    """Adds the weight gradient's split-K parts in a fixed order, and stores the sum in the filters' layout."""
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    within_filter = index % (taps * inputs)
    tap = tl.where(channels_last != 0, within_filter // inputs, within_filter % taps)
    channel = tl.where(channels_last != 0, within_filter % inputs, within_filter // taps)
    place, exists = (index // (taps * inputs) * taps + tap) * padded_inputs + channel, index < outputs * taps * inputs
    total = tl.zeros((PARTS, BLOCK), tl.float32)
    for first in range(0, count, PARTS):
        part = first + tl.arange(0, PARTS)
        start = part.to(tl.int64) * outputs * taps * padded_inputs
        total += load_coalesced(parts + start[:, None] + place[None, :], (part < count)[:, None] & exists[None, :])
    tl.store(dw + index, tl.sum(total, 0).to(dw.dtype.element_ty), exists)
