"""Convolutions in pieces. Values are checked at a lowered threshold, and choices at the real one."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st

import pymiopen as mi
from pymiopen._ops.solvers import known_faults, routes
from pymiopen._ops.solvers.table import solver_table
from support import (
    DIRECTIONS,
    agree,
    convolutions,
    in_new_process,
    sample,
    sample_like,
    spec,
    torch_all,
    torch_conv,
)


def lower_threshold(patch, most):
    """As if every fast solver were wrong for a tensor of more than `most` bytes, as some are past INT_MAX."""
    fast = tuple(solver.name for solver in solver_table().values() if not solver.naive)
    fault = known_faults.SolverFault(
        fast, lambda problem: problem.largest_nbytes > most, "size", "planted", by_size=True
    )
    patch.setattr(known_faults, "FAULTS", (*known_faults.FAULTS, fault))
    patch.setattr(routes, "MOST_BYTES", most)


def check_all_directions(x, w, **geometry):
    conv = mi.Convolution(x, w, **geometry)
    dy = sample_like(conv.y)
    wanted = torch_all(x, w, dy, **geometry)
    for direction, operands in zip(DIRECTIONS, ((x, w), (dy, w), (dy, x)), strict=True):
        agree(getattr(conv, direction)(*operands), wanted[direction])
    return conv


@pytest.mark.parametrize(
    "x, w, geometry, most, how",
    [
        ((7, 4, 9, 9), (4, 4, 3, 3), {"padding": 1}, 4000, "3 pieces along the batch, of at most 3"),
        ((1, 4, 17, 12, 12), (4, 4, 3, 3, 3), {"padding": 1}, 17000, "overlapping pieces along D"),
        ((1, 4, 3, 40, 12), (4, 4, 3, 3, 3), {"padding": 1}, 6000, "overlapping pieces along H"),
        ((2, 3, 56, 56), (8, 3, 7, 7), {"stride": 2, "padding": 3}, 16000, "overlapping pieces along H"),
        ((1, 4, 41, 9), (4, 2, 2, 2), {"padding": "same", "groups": 2}, 2000, "overlapping pieces along H"),
        ((1, 4, 20, 5), (4, 3, 4, 4), {"transposed": True, "stride": 3}, 3000, "overlapping pieces along H"),
        ((1, 2, 500), (2, 2, 2), {"stride": 5, "dilation": 2, "padding": 4}, 900, "overlapping pieces along W"),
    ],
)
def test_pieces_give_the_values_of_the_whole(monkeypatch, x, w, geometry, most, how):
    lower_threshold(monkeypatch, most)
    conv = check_all_directions(sample(x), sample(w), **geometry)
    for direction in DIRECTIONS:
        choice = conv.solution(direction)
        assert how in choice.split
        assert how in conv.explain(direction)
        assert not choice.naive


@settings(max_examples=40)
@given(convolutions(), st.sampled_from([2, 3, 5]))
@pytest.mark.slow
def test_any_geometry_and_layout_in_pieces(case, parts):
    """Debian's only solver for channels-last is the naive one, so here any solver counts as fast for a piece."""
    x, w, geometry = case
    most = mi.Problem(x, w, **geometry).largest_nbytes // parts
    assume(w.nbytes <= most)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(routes, "MOST_BYTES", most)
        patch.setattr(routes, "fast_solution", lambda ranking, limit: ranking.problem.largest_nbytes <= most)
        assume(check_all_directions(x, w, **geometry).solution().split)


def test_weight_gradients_add_up_in_float32(monkeypatch):
    lower_threshold(monkeypatch, 16)
    x = np.ones((1, 2, 4096, 1), ml_dtypes.bfloat16)
    conv = mi.Convolution(x, spec(2, 2, 1, 1, dtype="bfloat16"))
    assert conv.solution("backward_weights").split.startswith("1,024 ")
    assert (conv.backward_weights(x, x) == 4096).all()  # in bfloat16, the sum would stall at 1,024


@pytest.mark.parametrize("last", [False, True])
def test_pieces_that_overflow_may_cancel(monkeypatch, last):
    monkeypatch.setattr(routes, "MOST_BYTES", 384)
    monkeypatch.setattr(routes, "fast_solution", lambda ranking, limit: ranking.problem.largest_nbytes <= 384)
    x, dy = sample((2, 3, 8, 8), "float16", last), sample((2, 4, 7, 6), "float16", last)
    x[:] = x[:1] * 100 + 1000
    dy[0], dy[1], dy[1, :, 0, 0] = 10, -10, [-9, -8, -7, -6]
    conv = mi.Convolution(x, sample((4, 3, 2, 3), "float16", last))
    assert conv.solution("backward_weights").split
    agree(conv.backward_weights(dy, x), torch_all(x, np.zeros((4, 3, 2, 3)), dy)["backward_weights"])


def test_a_function_splits_under_its_bias_and_activation(monkeypatch):
    lower_threshold(monkeypatch, 5000)
    x, w, bias = sample((5, 3, 13, 11)), sample((4, 3, 3, 3)), sample((4,))
    agree(mi.conv(x, w, bias, activation="relu", fuse=False), torch_conv(x, w, bias).relu())
    assert "pieces along the batch" in mi.explain(x, w, bias, activation="relu", fuse=False)
    mi.clear_cache()


def test_a_named_solver_is_never_split(monkeypatch):
    lower_threshold(monkeypatch, 5000)
    x, w = spec(5, 3, 13, 11), spec(4, 3, 3, 3)
    assert mi.Convolution(x, w, solver="ConvDirectNaiveConvFwd").solution().split is None
    with pytest.raises(mi.NoSolverError, match="known to be wrong"):
        mi.Convolution(x, w, solver="GemmFwdRest").solution()


def print_choices_for_large_images():
    for shape in (1, 96, 512, 512, 88), (1, 96, 4736, 4736), (1, 128, 17, 480, 640):
        x, w = spec(*shape, dtype="float16"), spec(32, shape[1], *[3] * (len(shape) - 2), dtype="float16")
        for direction in DIRECTIONS:
            choice = mi.Convolution(x, w, padding=1).solution(direction)
            print(choice.name, choice.split)


@pytest.mark.virtual
@pytest.mark.slow
def test_video_and_large_images_leave_the_naive_solver():
    done = in_new_process(print_choices_for_large_images, device=("--skip-kernels",))
    lines = done.stdout.splitlines()
    assert len(lines) == 9
    assert all("Naive" not in line and "overlapping pieces" in line for line in lines), done.stdout


@pytest.mark.virtual
def test_a_large_problem_stays_whole_if_pieces_gain_nothing():
    assert mi.Convolution(spec(4096, 64, 56, 56), spec(64, 64, 3, 3)).solution().split is None  # GEMM takes it
    x, w = spec(4096, 61, 56, 56, layout="NHWC"), spec(61, 61, 3, 3, layout="NHWC")
    assert mi.Convolution(x, w).solution().split is None  # the pieces would be naive too
