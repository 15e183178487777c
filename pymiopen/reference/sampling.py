"""Seeded random tensors, made on the device."""

import math

from pymiopen._core.descriptors.sizes import as_float, as_int
from pymiopen._gpu.device.array import DeviceArray
from pymiopen._gpu.device.exchange import stream_on
from pymiopen._gpu.device.typing import ArrayOrSpec, StreamLike
from pymiopen.errors import ArgumentError
from pymiopen.reference import gpu
from pymiopen.reference.convolution import checked_spec


def random(
    spec: ArrayOrSpec,
    seed: int = 0,
    *,
    low: float | None = None,
    high: float | None = None,
    device: int | None = None,
    stream: StreamLike | None = None,
) -> DeviceArray:
    """A DeviceArray of uniform random values.

    Args:
        spec: a TensorSpec, or an array to take the shape, element type and layout from.
        seed: a whole number from 0 to 2**53.
        low: the lower bound; by default -1, or -128 for integers.
        high: the upper bound; by default 1, or 127 for integers, which include it.
        device: the GPU's number; by default the current one.
        stream: the stream to fill it on.

    An element depends only on the seed and its index, so both layouts hold the same values.
    """
    packed = checked_spec(spec, "spec").like()
    integer = packed.dtype.kind == "i"
    low = as_float("low", (-128 if integer else -1) if low is None else low)
    high = as_float("high", (127 if integer else 1) if high is None else high)
    if integer:
        low, high = math.ceil(low), math.floor(high)
    if low > high:
        raise ArgumentError(f"low={low} is above high={high}.")
    if integer:
        body, span = "v = c[1] + floor(c[2] * uniform(c[0], index));", high - low + 1
    else:
        body, span = "v = c[1] + (c[2] * uniform(c[0], index));", high - low
    constants = (as_int("seed", seed, 0, 2**53), low, span)
    chosen = stream_on([spec], stream, device)
    with chosen.active():
        return gpu.evaluate(body, [], constants, packed, chosen)
