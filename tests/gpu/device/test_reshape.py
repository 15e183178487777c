import numpy as np
import pytest
from hypothesis import given, strategies as st

import pymiopen as mi
from support import Producer, sample

SHAPES = st.sampled_from(
    [(-1,), (2, -1), (6, 20), (2, 3, 20), (2, 3, 4, 5), (2, 3, 2, 2, 5), (2, 3, 1, 20), (120, 1), (8, 15)]
)


@given(SHAPES, st.booleans(), st.sampled_from([mi.to_device, lambda values: mi.to_device(Producer.of(values))]))
def test_it_is_a_view_exactly_where_numpys_is(shape, last, place):
    values = sample((2, 3, 4, 5), last=last)
    array = place(values)
    if not np.shares_memory(values, values.reshape(shape)):
        with pytest.raises(mi.LayoutError, match="without a copy"):
            array.reshape(shape)
        return
    view = array.reshape(*shape)
    assert view.ptr == array.ptr
    array.close()
    np.testing.assert_array_equal(view.numpy(), values.reshape(shape))
    np.testing.assert_array_equal(mi.activation(view, "abs"), np.abs(values).reshape(shape))


@pytest.mark.parametrize("shape", [(7, -1), (-1, -1), (5,), (0, -1), (1.5,), ("a",), (1, 1, 1, 1, 2, 3)])
def test_a_shape_that_does_not_fit(shape):
    with pytest.raises(mi.ShapeError):
        mi.to_device(sample((2, 3))).reshape(*shape)


def test_a_view_is_seen_to_overlap_its_array():
    x = mi.to_device(sample((4, 4)))
    with pytest.raises(mi.ArgumentError, match="out overlaps x"):
        mi.softmax(x, out=x.reshape(-1).reshape(4, 4))
