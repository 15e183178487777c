import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import pymiopen as mi
from pymiopen._core.descriptors.sizes import parse_bytes
from support import spec


@given(st.lists(st.integers(1, 3), min_size=4, max_size=5), st.booleans())
def test_the_layouts_that_fit_are_those_that_pytorch_finds(shape, last):
    formats = (torch.contiguous_format, torch.channels_last if len(shape) == 4 else torch.channels_last_3d)
    tensor = torch.empty(shape, memory_format=formats[last])
    names = ("NCHW", "NHWC") if len(shape) == 4 else ("NCDHW", "NDHWC")
    fitting = tuple(name for name, each in zip(names, formats, strict=True) if tensor.is_contiguous(memory_format=each))
    assert mi.TensorSpec.of(tensor).layouts == mi.TensorSpec.of(tensor.numpy()).layouts == fitting
    assert mi.TensorSpec(shape, layout=names[last]).strides == tensor.stride()


@pytest.mark.parametrize("dtype", ["float16", "fp16", "half", np.float16, torch.float16, np.dtype(">f2")])
def test_a_dtype_in_any_spelling(dtype):
    assert mi.TensorSpec((1, 2, 3), dtype, "nwc") == mi.TensorSpec([1, 2, 3], np.float16, strides=(6, 1, 2))


@pytest.mark.parametrize(
    "arguments, error",
    [
        ({"shape": (1, -2, 3)}, mi.ShapeError),
        ({"shape": (1, 2.0, 3)}, mi.ShapeError),
        ({"shape": 5}, mi.ShapeError),
        ({"shape": (2**40,) * 3}, mi.ShapeError),
        ({"dtype": "complex64"}, mi.DTypeError),
        ({"dtype": "flaot"}, mi.DTypeError),
        ({"layout": "NDHWC"}, mi.LayoutError),
        ({"strides": (1, 2)}, mi.LayoutError),
        ({"strides": (60, 20, 5, 1), "layout": "NHWC"}, mi.LayoutError),
    ],
)
def test_a_bad_spec(arguments, error):
    with pytest.raises(error):
        mi.TensorSpec(**{"shape": (2, 3, 4, 5)} | arguments)


def test_sizes_are_exact_past_32_bits():
    assert spec(1, 96, 4736, 4736).strides[0] == 2_153_250_816
    assert spec(1, 96, 1024, 1024, 1024, dtype="float16").nbytes == 192 << 30


@pytest.mark.parametrize(
    "text, count", [("1 GiB", 2**30), ("1.5gb", 15 * 10**8), (" 512 MiB ", 2**29), ("100", 100), (1e9, 10**9)]
)
def test_byte_counts(text, count):
    assert parse_bytes("limit", text) == count


@pytest.mark.parametrize("text", ["1G", "-1", -1, "1,5 GB", "lots", 0.5, True])
def test_bad_byte_counts(text):
    with pytest.raises(mi.ArgumentError, match="limit"):
        parse_bytes("limit", text)
