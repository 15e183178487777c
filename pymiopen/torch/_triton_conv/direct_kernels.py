"""Direct kernels in Triton, for depthwise layers and others whose groups are too thin for a matrix product.

They read their operands in place. A tile is a block of pixels by channels. Its longer axis comes last, and is the one
that is contiguous in memory.
"""

import triton
import triton.language as tl

from pymiopen.torch._triton_conv.geometry import Axis, Channels, Source, Strides
from pymiopen.torch._triton_conv.indices import (
    OUTSIDE,
    load_coalesced,
    locate,
    split_phases,
    store_coalesced,
    taps_of_phase,
    within,
)


@triton.jit
def _tile(PIXELS: tl.constexpr, CHANNELS: tl.constexpr) -> tuple:
    """Returns the indices of a tile's pixels and channels, shaped to broadcast against each other."""
    if PIXELS > CHANNELS:
        return tl.arange(0, PIXELS)[None, :], tl.arange(0, CHANNELS)[:, None]
    else:
        return tl.arange(0, PIXELS)[:, None], tl.arange(0, CHANNELS)[None, :]


@triton.jit
def convolve(
    x: tl.tensor,
    filters: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    c: Channels,
    has_bias: tl.tensor,
    of_x: Strides,
    of_filters: Source,
    of_y: Strides,
    d: Axis,
    h: Axis,
    w: Axis,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """Computes one tile of y. In `of_filters`, the outer axis is a group's outputs and the inner axis the taps."""
    tiles = tl.cdiv(c.groups * c.outputs, CHANNELS)
    row, channel = _tile(PIXELS, CHANNELS)
    channel += tl.program_id(0) % tiles * CHANNELS
    row_tile, phase_d, phase_h, phase_w = split_phases(tl.program_id(0) // tiles, d, h, w)
    first_d, count_d, start_d = taps_of_phase(d, phase_d)
    first_h, count_h, start_h = taps_of_phase(h, phase_h)
    first_w, count_w, start_w = taps_of_phase(w, phase_w)

    image, row_d, row_h, row_w = locate(row_tile * PIXELS + row, d, h, w)
    at_d, at_h, at_w = row_d * d.stride + start_d, row_h * h.stride + start_h, row_w * w.stride + start_w
    group, is_channel = channel // c.outputs, channel < c.groups * c.outputs
    first_pixel = image * of_x.image + ((at_d * h.source + at_h) * w.source + at_w) * of_x.pixel
    pixels = first_pixel + group * c.inputs * of_x.channel
    weights = filters + of_filters.start + group * of_filters.group + (channel - group * c.outputs) * of_filters.outer
    at_d = tl.where(image < c.images, at_d, OUTSIDE)

    total = tl.zeros(pixels.shape, tl.float32)
    for source in range(c.inputs):
        for tap_d in range(count_d):
            for tap_h in range(count_h):
                step_d, step_h = tap_d * d.source_step, tap_h * h.source_step
                in_line = tl.where(within(at_d + step_d, d.source) & within(at_h + step_h, h.source), at_w, OUTSIDE)
                line = ((first_d + tap_d * d.tap_step) * h.taps + first_h + tap_h * h.tap_step) * w.taps + first_w
                for tap_w in range(count_w):
                    step = ((step_d * h.source + step_h) * w.source + tap_w * w.source_step) * of_x.pixel
                    inside = within(in_line + tap_w * w.source_step, w.source) & is_channel
                    values = load_coalesced(x + (pixels + (step + source * of_x.channel)), inside)
                    tap = (line + tap_w * w.tap_step) * of_filters.inner + source * of_filters.channel
                    total += values.to(tl.float32) * tl.load(weights + tap, is_channel, 0.0).to(tl.float32)

    total += tl.load(bias + channel, channel < c.groups * c.outputs * has_bias, 0.0).to(tl.float32)
    out_d, out_h, out_w = row_d * d.spread + phase_d, row_h * h.spread + phase_h, row_w * w.spread + phase_w
    exists = (image < c.images) & (out_d < d.target) & (out_h < h.target) & (out_w < w.target)
    pixel = image * of_y.image + ((out_d * h.target + out_h) * w.target + out_w) * of_y.pixel
    store_coalesced(y + (pixel + channel * of_y.channel), total.to(y.dtype.element_ty), exists & is_channel)


@triton.jit
def weight_gradient(
    x: tl.tensor,
    dy: tl.tensor,
    parts: tl.tensor,
    c: Channels,
    pixels_per_part: tl.tensor,
    of_x: Strides,
    of_dy: Strides,
    d: Axis,
    h: Axis,
    w: Axis,
    TERMS: tl.constexpr,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """A program sums TERMS weights of CHANNELS filters over one part of the pixels, into [part][filter][tap][input]."""
    terms, filters = d.taps * h.taps * w.taps * c.inputs, c.groups * c.outputs
    term_tiles, channel_tiles = tl.cdiv(terms, TERMS), tl.cdiv(filters, CHANNELS)
    term = tl.program_id(0) % term_tiles * TERMS + tl.arange(0, TERMS)[:, None, None]
    row, channel = _tile(PIXELS, CHANNELS)
    row, channel = row[None, :, :], tl.program_id(0) // term_tiles % channel_tiles * CHANNELS + channel[None, :, :]
    part = tl.program_id(0) // term_tiles // channel_tiles

    tap = term // c.inputs
    step_d, step_h = tap // w.taps // h.taps * d.dilation - d.padding, tap // w.taps % h.taps * h.dilation - h.padding
    step_w = tap % w.taps * w.dilation - w.padding
    step = ((step_d * h.source + step_h) * w.source + step_w) * of_x.pixel + term % c.inputs * of_x.channel
    first_channel = channel // c.outputs * c.inputs * of_x.channel
    step_d = tl.where(term < terms, step_d, OUTSIDE)

    total = tl.zeros((term + row + channel).shape, tl.float32)
    first, plane = part * pixels_per_part, d.target * h.target * w.target
    end = tl.minimum(first + pixels_per_part, c.images * plane)
    for start in range(first, end, PIXELS):
        pixel = start + row
        image, at_d, at_h, at_w = locate(pixel, d, h, w)
        at_d, at_h, at_w = at_d * d.stride, at_h * h.stride, at_w * w.stride
        exists = (pixel < end) & (channel < filters)
        inside = within(step_d + at_d, d.source) & within(step_h + at_h, h.source) & within(step_w + at_w, w.source)
        offset = image * of_x.image + ((at_d * h.source + at_h) * w.source + at_w) * of_x.pixel
        inputs = load_coalesced(x + (offset + step + first_channel), inside & exists)
        place = image * of_dy.image + (pixel - image * plane) * of_dy.pixel + channel * of_dy.channel
        total += inputs.to(tl.float32) * load_coalesced(dy + place, exists).to(tl.float32)

    results = (part * filters + channel).to(tl.int64) * terms + term
    sums = tl.sum(total, 2 if PIXELS > CHANNELS else 1, keep_dims=True)
    tl.store(parts + results, sums, (term < terms) & (channel < filters))
