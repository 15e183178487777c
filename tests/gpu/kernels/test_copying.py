"""Copies between any two views, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pymiopen as mi
from pymiopen._core.descriptors.tensor import cached_spec
from pymiopen._gpu.device.array import copy_into, view_of
from pymiopen._gpu.device.streams import null_stream
from pymiopen._gpu.kernels.calls import Divisor


def on_device(room, view):
    """The whole of `room` on the device, and the same view of it there."""
    whole, size = mi.to_device(room), room.itemsize
    spec = cached_spec(view.shape, view.dtype, tuple(step // size for step in view.strides), "device")
    return whole, view_of(whole, spec, (view.ctypes.data - room.ctypes.data) // size)


def check(source_room, source, target_room, target):
    (_, there), (whole, here), stream = on_device(source_room, source), on_device(target_room, target), null_stream(0)
    with stream.active():
        copy_into(here, there, stream)
    target[...] = source
    np.testing.assert_array_equal(whole.numpy(), target_room)


def some_view(shape, dtype, order, steps, spare, offset):
    lengths = [length * abs(step) + more for length, step, more in zip(shape, steps, spare, strict=True)]
    room = np.random.default_rng(offset).integers(-100, 100, np.prod(lengths) + offset).astype(dtype)
    whole = room[offset:].reshape([lengths[axis] for axis in order]).transpose(np.argsort(order))
    return room, whole[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, shape))]


@settings(max_examples=300)
@given(st.data(), st.sampled_from(["int8", "float16", "float32", "float64"]))
def test_any_two_views(data, dtype):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 3, 8, 17, 49, 64, 130]), min_size=1, max_size=5))
    while np.prod(shape) > 40_000:
        shape[np.argmax(shape)] = 3

    def draw():
        order, plain = data.draw(st.permutations(range(len(shape)))), data.draw(st.booleans())
        steps = [1 if plain else data.draw(st.sampled_from([1, 1, 1, 2, -1])) for _ in shape]
        spare = [0 if plain else data.draw(st.sampled_from([0, 0, 3])) for _ in shape]
        return some_view(shape, dtype, order, steps, spare, data.draw(st.sampled_from([0, 1, 5])))

    check(*draw(), *draw())


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
@pytest.mark.parametrize(
    "shape", [(2, 3, 50_176), (2, 2048, 49), (1, 200, 1225), (3, 33, 700), (1, 127, 129), (2, 31, 999)]
)
def test_changes_of_layout_at_real_sizes(shape, dtype):
    first, last = (some_view(shape, dtype, order, [1] * 3, [0] * 3, 0) for order in ((0, 1, 2), (0, 2, 1)))
    check(*first, *last)
    first[0][:] = 0
    check(*last, *first)


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
def test_a_divisor_divides(value, number):
    _, multiplier, shift = Divisor.of(value)
    assert ((number * multiplier >> 32) + number) % 2**32 >> shift == number // value
