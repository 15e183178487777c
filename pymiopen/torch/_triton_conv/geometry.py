"""A convolution's geometry as the kernels take it: plain numbers, none of which is compiled in."""

import math
from functools import lru_cache
from typing import NamedTuple

from pymiopen._gpu.kernels.calls import Divisor


class Axis(NamedTuple):
    """One spatial axis of a convolution that reads `source` and writes `target`.

    Output i reads, through tap t, position `i * stride - padding + t * dilation` of a source that has `spread - 1`
    zeros between its elements. A forward convolution has a spread of 1. A transposed one, or the data's gradient, has a
    stride of 1. Its outputs fall into `spread` phases, each of which meets only every `tap_step`-th tap.
    """

    source: int
    target: int
    taps: int
    stride: int
    padding: int
    dilation: int
    spread: int
    tap_step: int
    source_step: int  # between the elements that those taps read
    inverse: int  # of source_step, modulo tap_step
    rows: int  # the outputs of one phase
    multiplier: int  # and the two numbers that divide by `rows`
    shift: int


def divisor(value: int) -> tuple[int, int, int]:
    """The value, with the multiplier and shift that divide by it. The multiplier's 32 bits go as a signed number."""
    _, multiplier, shift = Divisor.of(value)
    return value, multiplier - (multiplier >> 31 << 32), shift


@lru_cache(maxsize=1024)
def forward_axis(source: int, target: int, taps: int, stride: int, padding: int, dilation: int) -> Axis:
    """An axis of an ordinary convolution, from x to y."""
    return Axis(source, target, taps, stride, padding, dilation, 1, 1, dilation, 0, *divisor(target))


@lru_cache(maxsize=1024)
def transposed_axis(source: int, target: int, taps: int, stride: int, padding: int, dilation: int) -> Axis:
    """An axis of the way back, from y to x. The filter's taps must be read in reverse."""
    common = math.gcd(stride, dilation)
    tap_step, source_step = stride // common, dilation // common
    steps = (tap_step, source_step, pow(source_step, -1, tap_step))
    before = (taps - 1) * dilation - padding
    return Axis(source, target, taps, 1, before, dilation, stride, *steps, *divisor(-(-target // stride)))


NO_AXIS = forward_axis(1, 1, 1, 1, 0, 1)


class Strides(NamedTuple):
    """The strides of a tensor whose spatial axes are one run of pixels. For a filter, those are its taps."""

    image: int
    channel: int
    pixel: int


class Packing(NamedTuple):
    """A copy into a packed array [outer][inner][groups][channels], whose inner and channels are padded with zeros."""

    rows: int  # outer * padded_inner
    inner: int
    padded_inner: int
    multiplier: int  # and the two numbers that divide by padded_inner
    shift: int
    groups: int
    channels: int
    units: int  # the padded channels of a group, in units of 16 bytes
    whole_units: int  # 1 if the source's inner axis can be read in such units
    programs: int


class Source(NamedTuple):
    """Where a Packing finds its elements."""

    start: int
    outer: int
    inner: int
    group: int
    channel: int


class Channels(NamedTuple):
    """The other sizes of a convolution. `inputs` and `outputs` are the channels of one group."""

    images: int
    groups: int
    inputs: int
    outputs: int


class Gemm(NamedTuple):
    """How the implicit GEMM goes through its sum, and stores its result."""

    run: int  # the units that lie side by side in the source and in the filter
    merges_taps: int  # 1 if that run spans all the taps of a row, and not only one's channels
    has_bias: int
    store: int  # one of the three below


BY_ELEMENTS, ALONG_PIXELS, ALONG_CHANNELS = range(3)
