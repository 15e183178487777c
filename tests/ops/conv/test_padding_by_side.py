"""Padding that differs by side, against PyTorch's convolution of a padded x."""

import pickle

import pytest
import torch

import pymiopen as mi
from support import F, agree, sample, sample_like, spec, torch_conv, wide

LAYERS = {
    "causal audio": ((2, 4, 13), (6, 4, 3), [(6, 0)], {"dilation": 3}),
    "causal video": ((1, 3, 4, 5, 6), (4, 3, 3, 3, 3), [(2, 0), 1, 1], {}),
    "strided": ((2, 4, 7, 8), (4, 2, 3, 3), [(0, 1), (3, 1)], {"stride": 2, "groups": 2}),
}


def by_pytorch(x, w, dy, padding, geometry):
    x, w = wide(x).requires_grad_(), wide(w).requires_grad_()
    sides = [zeros for each in reversed(padding) for zeros in (each if isinstance(each, tuple) else (each, each))]
    y = torch_conv(F.pad(x, sides), w, **geometry)
    return y, *torch.autograd.grad(y, (x, w), wide(dy))


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.quick_cases(3)
def test_every_interface(name, last):
    x_shape, w_shape, padding, geometry = LAYERS[name]
    x, w = sample(x_shape, last=last), sample(w_shape, last=last)
    problem = mi.Problem(x, w, padding=padding, **geometry)
    conv, dy = mi.Convolution(x, w, padding=padding, **geometry), sample_like(problem.y)
    y, dx, dw = by_pytorch(x, w, dy, padding, geometry)
    for direction, operands, wanted in [
        ("forward", (x, w), y),
        ("backward_data", (dy, w), dx),
        ("backward_weights", (dy, x), dw),
    ]:
        directed = problem.replace(direction=direction)
        agree(getattr(conv, direction)(*operands), wanted)
        agree(mi.reference.run(directed, *operands), wanted)
        agree(mi.reference.run(directed, *map(mi.to_device, operands)).numpy(), wanted)
    agree(mi.explore(problem).pick.run(x, w), y)
    agree(mi.conv(x, w, activation="relu", padding=padding, **geometry), y.relu())
    agree(
        mi.FusionPlan(x).conv(w, padding=padding, **geometry).activation("relu").compile(fallback=True)(x, w), y.relu()
    )
    leaves = [torch.from_numpy(each).requires_grad_() for each in (x, w)]
    ours = mi.torch.conv(*leaves, padding=padding, **geometry)
    for pair in zip((ours, *torch.autograd.grad(ours, leaves, torch.from_numpy(dy))), (y, dx, dw), strict=True):
        agree(*pair)


def test_a_problem_keeps_it():
    problem = mi.Problem(spec(1, 2, 9, 9), spec(2, 2, 3, 3), padding=[(2, 0), 1])
    assert str(problem).endswith("padding [(2, 0), (1, 1)]")
    assert problem == mi.Problem.from_dict(problem.to_dict()) == pickle.loads(pickle.dumps(problem))
    assert problem.replace(x_shape=(1, 2, 20, 9)).y.shape == (1, 2, 20, 9)
    assert problem != problem.replace(padding=[(0, 2), 1])
    assert problem.replace(padding=[(1, 1), (1, 1)]) == problem.replace(padding=1)
    assert "<html" in mi.sweep([problem]).to_html().lower()


@pytest.mark.parametrize(
    "rank, options, words",
    [
        (1, {"padding": (2, 0)}, r"for each side \[\(2, 0\)\]"),
        (2, {"padding": [(2, 0)]}, "each of the 2 spatial axes"),
        (1, {"padding": [(1, 2, 3)]}, "a pair"),
        (1, {"padding": [(-1, 2)]}, "padding"),
        (1, {"padding": [(1, 2)], "transposed": True}, "Slice its result"),
    ],
)
def test_what_is_unclear_is_refused(rank, options, words):
    with pytest.raises(mi.ShapeError, match=words):
        mi.Problem(spec(1, 2, *[9] * rank), spec(2, 2, *[3] * rank), **options)
