"""A convolution's geometry as the kernels take it: run-time integers, none of which is compiled in."""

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
    source_step: int  # the distance between the source elements that a phase's taps read
    inverse: int  # of source_step, modulo tap_step
    rows: int  # the outputs of one phase
    multiplier: int  # with `shift`, divides by `rows`
    shift: int


def divisor(value: int) -> tuple[int, int, int]:
    """Returns the value, and the multiplier and shift that divide by it. The multiplier is cast to int32."""
    _, multiplier, shift = Divisor.of(value)
    return value, multiplier - (multiplier >> 31 << 32), shift


@lru_cache(maxsize=1024)
def forward_axis(source: int, target: int, taps: int, stride: int, padding: int, dilation: int) -> Axis:
    """Returns an axis of an ordinary convolution, from x to y."""
    return Axis(source, target, taps, stride, padding, dilation, 1, 1, dilation, 0, *divisor(target))


@lru_cache(maxsize=1024)
def transposed_axis(source: int, target: int, taps: int, stride: int, padding: int, dilation: int) -> Axis:
    """Returns an axis of the data gradient, from y to x. The kernel must read the filter's taps in reverse."""
    common = math.gcd(stride, dilation)
    tap_step, source_step = stride // common, dilation // common
    steps = (tap_step, source_step, pow(source_step, -1, tap_step))
    before = (taps - 1) * dilation - padding
    return Axis(source, target, taps, 1, before, dilation, stride, *steps, *divisor(-(-target // stride)))


NO_AXIS = forward_axis(1, 1, 1, 1, 0, 1)


class Strides(NamedTuple):
    """Holds a tensor's strides, with its spatial axes flattened into one axis of pixels (for a filter, of taps)."""

    image: int
    channel: int
    pixel: int


class Packing(NamedTuple):
    """Describes a copy into a packed array [outer][inner][groups][channels], with inner and channels zero-padded."""

    rows: int  # outer * padded_inner
    inner: int
    padded_inner: int
    multiplier: int  # with `shift`, divides by padded_inner
    shift: int
    groups: int
    channels: int
    units: int  # the padded channels of a group, in units of 16 bytes
    whole_units: int  # 1 if the source's inner axis can be read in such units
    programs: int


class Source(NamedTuple):
    """Holds the offset and strides at which a Packing reads its source."""

    start: int
    outer: int
    inner: int
    group: int
    channel: int


class Channels(NamedTuple):
    """Holds a convolution's batch size, its groups, and the input and output channels of one group."""

    images: int
    groups: int
    inputs: int
    outputs: int


class Gemm(NamedTuple):
    """Says how the implicit GEMM steps through its reduction, and how it stores its result."""

    run: int  # the number of 16-byte units that are contiguous in both the source and the filter
    merges_taps: int  # 1 if that run spans all the taps of a row, and not only one tap's channels
    has_bias: int
    store: int  # one of the three below


BY_ELEMENTS, ALONG_PIXELS, ALONG_CHANNELS = range(3)
