"""A mismatch says where the wrong elements lie, alike on the host and on the device."""

import numpy as np
import pytest

import pymiopen as mi
from support import channels_last, sample

S = np.s_


@pytest.mark.parametrize("place", ["host", "device", "channels-last"])
@pytest.mark.parametrize(
    "shape, wrong, words",
    [
        (
            (2, 8, 14, 9),
            [S[:, 3, -1]],
            "N: all 2; C: 3 of 8; H: the last (13); W: all 9. Every element there is wrong.",
        ),
        (
            (1, 8, 14, 9),
            [S[0, 1::2, 2:5, 0]],
            "C: 1, and the same every 2 up to 7 of 8; H: 2 to 4 of 14; W: 0 of 9. Every",
        ),
        (
            (2, 3, 4, 5, 6),
            [S[0, 0, 1, 2, 3], S[1, 2, 1, 2, 4]],
            "C: 0 and 2 of 3; D: 1 of 4; H: 2 of 5; W: 3 to 4 of 6.\n",
        ),
        ((1, 2, 40), [S[0, 0, [1, 4, 9, 16, 25, 36]]], "C: 0 of 2; W: 6 places from 1 to 36 of 40."),
        ((1, 2, 100_000), [S[0, :, 65_536:]], "C: all 2; W: within 65,533 to 99,999 of 100,000.\n"),
    ],
)
def test_the_pattern(shape, wrong, words, place):
    wanted = sample(shape)
    got = wanted.copy()
    for index in wrong:
        got[index] = np.nan
    if place != "host":
        got = mi.to_device(channels_last(got) if place == "channels-last" else got)
    with pytest.raises(mi.MismatchError) as error:
        mi.testing.assert_close(got, wanted)
    assert words in f"{error.value}\n"


def test_other_axes_are_numbered_and_the_weights_have_filters():
    with pytest.raises(mi.MismatchError, match=r"They lie at axis 0: the last \(2\); axis 1: all 2"):
        mi.testing.assert_close(mi.to_device(np.float32([[0, 0], [0, 0], [1, 1]])), np.zeros((3, 2), np.float32))
    problem = mi.Problem(mi.TensorSpec((1, 2, 4)), mi.TensorSpec((3, 2, 1)), direction="backward_weights")
    with pytest.raises(mi.MismatchError, match="They lie at K: all 3; C: all 2"):
        mi.testing.assert_close(np.ones((3, 2, 1)), np.zeros((3, 2, 1)), problem=problem)
