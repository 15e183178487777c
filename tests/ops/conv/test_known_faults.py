"""Inputs on which a solver, left to itself, is wrong with status 0."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import pymiopen as mi
from pymiopen._core.descriptors import pieces
from pymiopen._ops.solvers import known_faults
from support import agree, in_new_process, library_double, sample, sample_like, spec, torch_all, torch_conv

HALVES = [np.float16, ml_dtypes.bfloat16]


@pytest.mark.parametrize("solver", [None, "GemmBwdRest"])
@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("sign", [1, -1])
def test_overflow_gives_infinity(dtype, solver, sign):
    w = np.full((8, 8, 3, 3), 1 / 8, dtype)
    conv = mi.Convolution(spec(2, 8, 28, 28, dtype=dtype), w, padding=1, solver={"backward_data": solver})
    for value in (np.inf, float(ml_dtypes.finfo(dtype).max) * 0.9):
        dy = np.full(conv.y.shape, sign * value, dtype)
        assert (conv.backward_data(dy, w) == sign * np.inf).all()
        assert (mi.conv_transpose(dy, w, padding=1, solver=solver) == sign * np.inf).all()


@pytest.mark.parametrize("shape", [(2, 4, 9), (2, 4, 9, 8), (2, 4, 5, 6, 7)])
def test_the_largest_finite_number_is_not_taken_for_overflow(shape):
    """Each element of dy goes through one tap, so the largest number arrives as it is, and twice that overflows."""
    w = np.zeros((4, 2, *[3] * (len(shape) - 2)), np.float16)
    w.reshape(4, 2, -1)[[0, 3], :, [1, 2]] = [1, 2]
    geometry = {"stride": 2, "padding": 1, "groups": 2}
    conv = mi.Convolution(spec(*shape, dtype="float16"), w, solver={"backward_data": "GemmBwdRest"}, **geometry)
    dy = np.where(sample_like(conv.y) > 0, 65504, 3).astype(np.float16)
    wanted = torch_all(np.zeros(shape), w, dy, **geometry)["backward_data"].half().numpy()
    assert {65504, np.inf} <= set(wanted.flat)
    np.testing.assert_array_equal(conv.backward_data(dy, w), wanted)


@pytest.mark.parametrize("dtype, batch", [(ml_dtypes.bfloat16, 512), (ml_dtypes.bfloat16, 1024), (np.float16, 2560)])
@pytest.mark.parametrize("solver, taps", [(None, 1), ("GemmWrw1x1_stride1", 1), ("GemmWrwUniversal", 2)])
def test_a_long_batch_does_not_stall(dtype, batch, solver, taps):
    x = np.ones((batch, 4, taps, taps), dtype)
    conv = mi.Convolution(x, x[:4], solver={"backward_weights": solver})
    assert (conv.backward_weights(np.ones(conv.y.shape, dtype), x) == batch).all()
    if solver:
        assert "added up in float32" in conv.explain("backward_weights")


@pytest.mark.parametrize("solver", [None, "GemmWrwUniversal"])
def test_parts_that_overflow_may_cancel(solver):
    x, dy = np.full((2, 2, 8, 8), 1000, np.float16), np.full((2, 2, 6, 6), 10, np.float16)
    dy[1], dy[1, :, 0, 0] = -10, -9
    conv = mi.Convolution(x, spec(2, 2, 3, 3, dtype="float16"), solver={"backward_weights": solver})
    assert (conv.backward_weights(dy, x) == 1000).all()


@pytest.mark.parametrize("geometry", [{"transposed": True, "stride": 2}, {"padding": "same"}, {"groups": 2}])
@pytest.mark.parametrize("size", [(9,), (9, 7), (4, 5, 6)])
def test_images_are_added_up_in_every_geometry(size, geometry):
    x, w = sample((3, 4, *size), "float16"), sample((4, 4 // geometry.get("groups", 1), *[2] * len(size)), "float16")
    conv = mi.Convolution(x, w, solver={"backward_weights": "GemmWrwUniversal"}, **geometry)
    dy = sample_like(conv.y)
    agree(conv.backward_weights(dy, x), torch_all(x, w, dy, **geometry)["backward_weights"])


@pytest.mark.parametrize(
    "x, w, geometry",
    [
        ((2, 10, 8, 8), (16, 5, 3, 3), {"groups": 2, "padding": 1}),
        ((1, 15, 1, 1), (21, 5, 1, 1), {"groups": 3}),
        ((4, 8, 1, 2), (2, 4, 5, 5), {"groups": 2, "padding": 2}),
        ((2, 4, 1, 32), (4, 4, 5, 5), {"padding": 2}),
        ((1, 4, 1, 16384), (2, 4, 1, 3), {}),
        ((1, 2, 6, 2800), (2, 2, 3, 3), {}),
    ],
)
@pytest.mark.slow
def test_wrw53_is_refused_where_it_is_wrong_and_the_default_is_right(x, w, geometry):
    x, w = sample(x), sample(w)
    named = mi.Convolution(x, w, solver={"backward_weights": "ConvOclBwdWrW53"}, **geometry)
    dy = sample_like(named.y)
    with pytest.raises(mi.NoSolverError):
        named.backward_weights(dy, x)
    default = mi.Convolution(x, w, workspace=mi.Workspace(limit=0), **geometry)
    agree(default.backward_weights(dy, x), torch_all(x, w, dy, **geometry)["backward_weights"])


PAST_IM2COLS_TILE = [
    ((1, 4, 3, 2049), (4, 4, 1, 2048), {}),
    ((1, 4, 8, 18), (4, 4, 1, 11), {}),
    ((1, 8, 8, 8), (8, 8, 3, 3), {"padding": 28, "dilation": 28}),
]


@pytest.mark.parametrize("x, w, geometry", PAST_IM2COLS_TILE)
@pytest.mark.slow
def test_gemm_is_refused_where_im2col_overruns_and_the_default_is_right(x, w, geometry):
    x, w = sample(x), sample(w)
    conv = mi.Convolution(x, w, **geometry)
    dy = sample_like(conv.y)
    wanted = torch_all(x, w, dy, **geometry)
    agree(conv.forward(x, w), wanted["forward"])
    agree(conv.backward_weights(dy, x), wanted["backward_weights"])
    with pytest.raises(mi.NoSolverError, match="im2col"):
        mi.conv(x, w, solver="GemmFwdRest", **geometry)


@pytest.mark.virtual
@pytest.mark.parametrize(
    "x, w, geometry",
    [
        *PAST_IM2COLS_TILE[1:],
        ((1, 3, 8, 18), (4, 3, 1, 11), {}),
        ((1, 4, 8, 8), (4, 4, 1, 11), {"padding": (0, 5)}),
        ((1, 8, 8, 8), (8, 8, 3, 3), {"padding": 24, "dilation": 24}),
        ((1, 8, 8, 8), (8, 8, 3, 3), {"padding": 36, "dilation": 36}),
    ],
)
@pytest.mark.quick_cases(2)
def test_the_rule_for_im2col_is_what_miopen_does(x, w, geometry):
    gemm = mi.explore(spec(*x), spec(*w), **geometry)["GemmFwdRest"]
    assert gemm.verify().failed == bool(gemm.known_wrong)


@pytest.mark.virtual
@pytest.mark.parametrize("solver, taps, stride", [("ConvOclBwdWrW53", 3, 1), ("ConvOclBwdWrW2<1>", 11, 2)])
def test_an_infinity_reaches_only_the_weights_that_depend_on_it(solver, taps, stride):
    x, w, geometry = sample((2, 2, 32, 32)), sample((4, 1, taps, taps)), {"groups": 2, "stride": stride}
    conv = mi.Convolution(x, w, solver={"backward_weights": solver}, **geometry)
    dy = sample_like(conv.y)
    x[1, 1, -1, -2] = dy[0, 0, 0, 0] = np.inf
    agree(conv.backward_weights(dy, x), torch_all(x, w, dy, **geometry)["backward_weights"])


@pytest.mark.virtual
def test_the_explorer_shows_what_a_solver_does_with_no_workaround():
    (problem,) = mi.Problem.parse("convbfp16 -n 300 -c 4 -H 3 -W 3 -k 4 -F 4")
    result = mi.explore(problem)["GemmWrwUniversal"].verify()
    assert result.verdict == "wrong"
    assert "plans work around that" in result.message


def test_grouped_convolutions_with_an_activation():
    x, w = np.ones((1, 3, 3, 3), np.float32), np.ones((3, 1, 3, 3), np.float32)
    assert mi.conv(x, w, np.zeros(3, np.float32), activation="relu", groups=3).ravel().tolist() == [9, 9, 9]
    x, w, bias = np.ones((1, 8, 1, 1), np.float32), np.ones((8, 4, 1, 1), np.float32), np.ones(8, np.float32)
    geometry = {"stride": 2, "padding": 1, "groups": 2}  # every window is padding
    agree(mi.conv(x, w, bias, activation="relu", **geometry), torch_conv(x, w, bias, **geometry))


@pytest.mark.parametrize("solver", [None, "naive"])
@pytest.mark.parametrize("x, last", [((11, 4, 5, 6), False), ((2, 2, 23, 6), True)])
def test_a_launch_that_is_too_large_runs_in_pieces(x, last, solver, monkeypatch):
    """At a lowered limit. The next test has the real one."""
    for module in (known_faults, pieces):
        monkeypatch.setattr(module, "MOST_WORK_ITEMS", 16 * 256)
    x, w = sample(x, last=last), sample((x[1], 1, 3, 3), last=last)
    geometry, naive = {"groups": x.shape[1], "padding": 1}, {"forward": 85, "backward_data": 86}
    conv = mi.Convolution(x, w, solver=solver and naive, workspace=mi.Workspace(limit=0), **geometry)
    wanted = torch_all(x, w, x, **geometry)
    for direction in naive:
        agree(getattr(conv, direction)(x, w), wanted[direction])
        assert ("runs in pieces" in conv.explain(direction)) == conv.solution(direction).naive


def run_past_2_to_the_32_work_items():
    x, w = np.ones((65540, 256, 1, 2), np.float16), np.ones((256, 1, 1, 3), np.float16)
    conv = mi.Convolution(x, w, padding=(0, 1), groups=256)
    assert (conv.forward(x, w) == 2).all() and (conv.backward_data(x, w) == 2).all()
    assert conv.solution().naive


@pytest.mark.virtual
@pytest.mark.slow
def test_a_depthwise_layer_just_past_2_to_the_32_work_items():
    in_new_process(run_past_2_to_the_32_work_items, device=("--target", "gfx942"))


@pytest.mark.virtual
@pytest.mark.slow
def test_a_half_precision_layer_with_no_workspace_avoids_v4r1():
    x, w = sample((8, 32, 94, 2), "float16"), sample((128, 32, 5, 1), "float16")
    geometry = {"stride": (3, 1), "padding": (2, 0)}
    agree(mi.conv(x, w, workspace=mi.Workspace(limit=0), **geometry), torch_conv(x, w, **geometry))
    assert "odd number of taps" in mi.explore(x, w, **geometry)["ConvHipImplicitGemmV4R1Fwd"].known_wrong


@pytest.mark.virtual
def test_winograd_is_kept_from_the_weight_gradient_that_faults_the_gpu():
    for width, faults in ((1023, False), (1024, True)):
        command = f"conv -n 2 -c 256 -H 1024 -W {width} -k 128 -p 1 -q 1 -F 4"
        assert bool(mi.explore(command, target="gfx1100", rocm="7.12")["ConvBinWinogradRxSf3x2"].known_wrong) == faults
    assert not mi.explore(command, target="gfx1100", rocm="7.13")["ConvBinWinogradRxSf3x2"].known_wrong


@pytest.mark.virtual
def test_the_opencl_1x1_solver_is_refused_in_float16():
    x, w = sample((16, 32, 4, 8), "float16"), sample((128, 32, 1, 1), "float16")
    with pytest.raises(mi.NoSolverError, match="accumulate in float16"):
        mi.conv(x, w, stride=(1, 2), solver="ConvOclDirectFwd1x1")
    agree(mi.conv(x, w, stride=(1, 2)), torch_conv(x, w, stride=(1, 2)))


def weight_gradients_workarounds():
    for dtype in "float16", "bfloat16":
        x, w = spec(4, 2, 5, 5, dtype=dtype), spec(2, 2, 3, 3, dtype=dtype)
        print("one by one" in mi.Convolution(x, w, solver={"backward_weights": 102}).explain("backward_weights"))


@pytest.mark.virtual
def test_a_fault_that_the_librarys_version_shows_to_be_mended_gets_no_workaround(tmp_path, capsys):
    """A test double gives the version of ROCm 7.14, which adds up a bfloat16 batch in float32."""
    weight_gradients_workarounds()
    assert capsys.readouterr().out.split() == ["True", "True"]
    double = library_double(Path(__file__).with_name("newer_version_double.c"), tmp_path)
    done = in_new_process(weight_gradients_workarounds, env={"PYMIOPEN_LIBRARY": str(double)})
    assert done.stdout.split() == ["True", "False"]
