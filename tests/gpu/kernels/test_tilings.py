"""Every kernel against PyTorch in float64, at shapes that take each of the ways to share out a tensor."""

import math

import numpy as np
import pytest
import torch
from kernel_cases import OF_IMAGES, OF_ROWS, sample

import pymiopen as mi
from pymiopen._gpu.device.kernels import launch
from pymiopen._gpu.device.streams import null_stream
from pymiopen._gpu.kernels import copying, pooling, tiling

FENCE = 64  # bytes of NaN on either side of each tensor


def run(case, units, shift=0):
    """Returns the case's error and kernels. Each tensor is misaligned as PyTorch's is, and outputs by `shift` more."""
    exact, stream = case.exact(), null_stream(0)
    tensors, rooms, addresses = case.pointers(exact), {}, {}
    for name, tensor in tensors.items():
        start = FENCE + (tensor.storage_offset() + shift * (name in case.outputs)) * tensor.element_size()
        flat = tensor.as_strided([tensor.numel()], [1]).view(torch.uint8).numpy()
        room = mi.to_device(np.pad(flat, (start, FENCE), constant_values=0xFF))
        rooms[name], addresses[name] = (room, start, flat), room.ptr + start
    calls, scratch = case.calls(units), {}
    for call in calls:
        for name, nbytes in call.scratch.items():
            scratch[name] = max(scratch.get(name, 0), nbytes)
    scratch = {name: mi.empty(mi.TensorSpec((nbytes,), "uint8")) for name, nbytes in scratch.items()}
    with stream.active():
        for call in calls:
            launch(call, stream, **addresses | {name: scratch[name].ptr for name in call.scratch})
    mi.synchronize()
    for name in case.outputs:
        room, start, flat = rooms[name]
        after = room.numpy()
        flat[:] = after[start:-FENCE]
        assert (after[:start] == 0xFF).all() and (after[-FENCE:] == 0xFF).all(), f"written outside {name}"
    return case.error(tensors, exact), tuple(call.name for call in calls)


IMAGES = [(2, 32, 12, 12), (17, 6, 7, 7), (1, 3, 151, 149), (3, 8, 2, 9, 5), (2, 4, 40_001), (5, 136, 3, 2)]
ROWS = [(300, 8), (37, 197), (70, 768), (3, 50_257), (1, 2), (2100, 21)]


SHARED_PIECES = ["bias + relu", "batch norm training", "max pool 3/2", "change of layout", "softmax"]


@pytest.mark.parametrize("name", [*OF_IMAGES, *OF_ROWS])
@pytest.mark.quick_cases(1)
def test_each_way_of_sharing_out_a_tensor(name):
    torch.manual_seed(0)
    shapes, layouts = (IMAGES, (False, True)) if name in OF_IMAGES else (ROWS, (False,))
    for number, shape in enumerate(shapes):
        for last in layouts:
            for units, offset, shift in ((1, 0, 0), (120, number % 3, 1 + number)):
                case = (OF_IMAGES | OF_ROWS)[name](sample(shape, torch.bfloat16, last, offset))
                error, kernels = run(case, units, shift)
                assert error <= 1, f"{shape}, channels-last {last}, {units} units, by {kernels}"


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("name", [*OF_IMAGES, *OF_ROWS])
def test_the_other_types(name, dtype):
    torch.manual_seed(0)
    for shape in IMAGES[:4] if name in OF_IMAGES else ROWS[:4]:
        for last in (False, True):
            assert run((OF_IMAGES | OF_ROWS)[name](sample(shape, dtype, last, 1)), 2, 3)[0] <= 1, (shape, last)


@pytest.mark.parametrize("name", ["max pool 3/2 backward", "change of layout", "packing a view", "batch norm training"])
def test_the_wide_indices_and_few_blocks_of_a_huge_tensor(name, monkeypatch):
    monkeypatch.setattr("pymiopen._gpu.kernels.calls.MOST_IN_AN_INT", 0)
    for module in (copying, pooling, tiling):
        monkeypatch.setattr(module, "MAX_BLOCKS", 3)
    monkeypatch.setattr(copying, "copy", copying.copy.__wrapped__)
    x = sample((3, 40, 37, 29) if name in OF_IMAGES else (300, 197), torch.bfloat16)
    case = (OF_IMAGES | OF_ROWS)[name](x)
    assert {call.blocks for call in case.calls(1)} == {3}
    assert run(case, 1)[0] <= 1


def test_more_planes_than_an_int_counts_are_refused():
    with pytest.raises(mi.ShapeError, match=r"2\^31 planes or rows"):
        mi.explain(mi.layer_norm, mi.TensorSpec((1 << 31, 2), "float16"), 2)


def test_a_wrong_or_unwritten_element_is_seen():
    case = OF_IMAGES["bias + relu"](sample((2, 8, 9, 9), torch.bfloat16))
    assert run(case, 1)[0] <= 1
    case.others = {"bias": case.inputs["bias"] * 1.05}
    assert 1 < run(case, 1)[0] < math.inf
    case.calls = lambda _: []
    assert run(case, 1)[0] > 1e30
