"""Solution.run and mi.reference.run, against PyTorch."""

import numpy as np
import pytest

import pymiopen as mi
from support import DIRECTIONS, agree, channels_last, sample, sample_like, spec, torch_all

LAYERS = {
    "1-D": ((2, 4, 11), (6, 2, 3), {"stride": 2, "padding": 1, "groups": 2}),
    "transposed": ((2, 4, 5, 4), (4, 3, 3, 2), {"stride": 2, "output_padding": 1, "transposed": True}),
    "same": ((2, 3, 5, 6), (4, 3, 2, 4), {"padding": "same"}),
}


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.quick_cases(3)
def test_both_take_any_direction_with_the_problems_geometry(name, direction):
    x_shape, w_shape, geometry = LAYERS[name]
    problem = mi.Problem(spec(*x_shape), spec(*w_shape), direction=direction, **geometry)
    wanted = torch_all(*map(sample_like, (problem.x, problem.w, problem.y)), **geometry)[direction]
    first, second = map(sample_like, problem.inputs)
    solution = next(each for each in mi.explore(problem) if each.naive)
    on_host, on_device = solution.run(channels_last(first), second), solution.run(mi.to_device(first), second)
    assert (type(on_host), type(on_device)) == (np.ndarray, mi.DeviceArray)
    for got in (on_host, on_device.numpy(), mi.reference.run(problem, first, second)):
        agree(got, wanted)


def test_a_solver_runs_with_no_workaround():
    """GEMM adds up a half-precision batch in half precision, so 512 ones make 256."""
    x, w = (np.ones((count, 2, 1, 1, 1), spec(dtype="bfloat16").dtype) for count in (512, 2))
    problem = mi.Problem(x, w, direction="backward_weights")
    solution = mi.explore(problem)["GemmWrw1x1_stride1"]
    assert np.unique(solution.run(x, x)).tolist() == [256]
    assert np.unique(mi.Convolution(problem, solver=solution).backward_weights(x, x)).tolist() == [512]


@pytest.mark.virtual
def test_a_crash_is_an_error(empty_store):
    x, w = sample((1, 3, 64, 64)), sample((8, 3, 32, 32))
    with pytest.raises(mi.WorkerError, match=r"ConvOclDirectFwdGen gave no result.*died of SIG"):
        mi.explore(x, w, stride=32)["ConvOclDirectFwdGen"].run(x, w)


def test_operands_that_are_not_the_problems_are_refused():
    x, w = sample((2, 3, 5, 5)), sample((4, 3, 3, 3))
    problem = mi.Problem(x, w, padding=1)
    solutions = mi.explore(problem)
    for run in (solutions["GemmFwdRest"].run, lambda *operands: mi.reference.run(problem, *operands)):
        for operands, error in [
            ((x,), mi.ArgumentError),
            ((x[:1], w), mi.ShapeError),
            ((x, w.astype("e")), mi.DTypeError),
        ]:
            with pytest.raises(error, match="takes"):
                run(*operands)
    with pytest.raises(mi.NoSolverError, match="GemmFwd1x1_0_1 cannot run"):
        solutions["GemmFwd1x1_0_1"].run(x, w)
    with pytest.raises(mi.ShapeError, match=r"gives \(2, 4, 5, 5\)"):
        mi.testing.assert_close(mi.conv(x, w), mi.reference.conv(x, w), problem=problem)


@pytest.mark.slow
@pytest.mark.virtual
def test_gemms_rounding_of_each_tap_is_within_the_tolerance_at_a_real_size():
    """Two of this wav2vec2 layer's three million elements lie more than three roundings from the reference."""
    (problem,) = mi.Problem.parse("convfp16 -n 2 -c 512 -H 1 -W 3199 -k 512 -y 1 -x 3 -v 2 -F 2")
    assert mi.explore(problem, target="gfx1100").without_estimate("GemmBwdRest").verify().verdict == "right"
