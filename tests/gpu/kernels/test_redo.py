"""The kernels that recompute the elements of a gradient that a solver left infinite, NaN or saturated."""

import ml_dtypes
import numpy as np
import pytest

import pymiopen as mi
from pymiopen._gpu.device.streams import null_stream
from pymiopen._gpu.kernels.convolution import redo
from pymiopen._gpu.runtime.binding import bind
from pymiopen._ops.conv.adapting import redo_pointers
from support import agree, sample, sample_like, torch_all

LAYERS = {
    "several tiles": ((3, 70, 9, 8), (67, 70, 3, 2), {"padding": 1}),
    "strides": ((2, 16, 13, 12), (10, 8, 3, 4), {"stride": (2, 3), "padding": (2, 1), "dilation": (2, 1), "groups": 2}),
    "a long sum": ((9, 6, 20, 19), (7, 6, 3, 3), {"padding": 1}),
    "many filters": ((1, 6, 5, 5), (130, 6, 3, 3), {}),
    "depthwise": ((9, 6, 20, 19), (12, 1, 3, 3), {"stride": (1, 2), "padding": 1, "groups": 6}),
    "three channels": ((1, 3, 9, 9), (70, 3, 5, 5), {"stride": 2, "padding": 2}),
    "3-D": ((2, 5, 6, 7, 5), (6, 5, 2, 3, 1), {"stride": (2, 1, 2), "padding": (1, 1, 0)}),
}


@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize("direction", ["backward_data", "backward_weights"])
@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.quick_cases(4)
def test_the_spoilt_elements_are_redone_and_no_others(layer, direction, layout, monkeypatch):
    *shapes, geometry = LAYERS[layer]
    if layer == "3-D":  # as in a huge tensor
        monkeypatch.setattr("pymiopen._gpu.kernels.calls.MOST_IN_AN_INT", 0)
    if layer == "strides":
        monkeypatch.setattr("pymiopen._gpu.kernels.convolution._LEAST_TO_LOOK_FIRST", 0)
    x, w = (sample(shape, "float16") for shape in shapes)
    problem = mi.Problem(x, w, direction=direction, **geometry).replace(layout=layout)
    dy = sample_like(problem.y)
    spoilt = np.random.default_rng(0).choice([7, np.nan, -np.inf, ml_dtypes.finfo("float16").max], problem.output.shape)
    given = (dy, w if direction == "backward_data" else x, spoilt.astype("float16"))
    arrays, stream = [mi.to_device(each, layout) for each in given], null_stream(0)
    with stream.active():
        bind(*redo(problem.plain, 120), pointers=redo_pointers(problem, 0))(arrays, stream, mi.Workspace())
    wanted = torch_all(x, w, dy, **geometry)[direction]
    wanted[spoilt == 7] = 7
    agree(arrays[2].numpy(), wanted)
