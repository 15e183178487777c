"""An integration suite to copy. `pytest` runs it on your GPU, and `pytest --miopen-target gfx90a` without one."""

import pytest

import pymiopen as mi

R = mi.reference
LAYERS = mi.Problem.parse(
    """
    MIOpenDriver conv -n 2 -c 8 -H 14 -W 14 -k 8 -y 3 -x 3 -p 1 -q 1 -g 2
    MIOpenDriver convfp16 -n 2 -c 6 -H 9 -W 9 -k 4 -y 1 -x 1 -I NHWC -f NHWC -O NHWC -F 1
    """
)


@pytest.mark.miopen_solvers(*LAYERS)
def test_every_applicable_solver(miopen_problem, miopen_solver, miopen_random):
    operands = [miopen_random(spec) for spec in miopen_problem.inputs]
    got, wanted = miopen_solver.run(*operands), mi.reference.run(miopen_problem, *operands)
    mi.testing.assert_close(got, wanted, problem=miopen_problem, algorithm=miopen_solver.algorithm)


def test_conv_bias_clamp(miopen_handle, miopen_random):
    x, w, bias = (miopen_random(mi.TensorSpec(shape, "float16")) for shape in ((2, 8, 9, 9), (4, 8, 3, 3), (4,)))
    plan = (
        mi.FusionPlan(x).conv(w).bias().activation("clamp", min=0, max=6).compile(fallback=True, handle=miopen_handle)
    )
    mi.testing.assert_close(plan(x, w, bias), R.conv(x, w, then=[R.bias(bias), R.clamp(0, 6)]))


@pytest.mark.miopen_large
@pytest.mark.miopen_arch("gfx90a", "gfx94", "gfx950")
@pytest.mark.miopen_needs_solver("ConvHipImplicitGemmGroupFwdXdlops")
@pytest.mark.miopen_memory("32 GiB")
@pytest.mark.parametrize("direction", ["forward", "backward_data", "backward_weights"])
@pytest.mark.parametrize("shape", [(1, 96, 4736, 4736), (1, 96, 512, 512, 88)], ids=["2d", "3d"])
def test_past_int_max(shape, direction, miopen_random):
    w = mi.TensorSpec((32, 96, *[3] * (len(shape) - 2)), "float16")
    problem = mi.Problem(mi.TensorSpec(shape, "float16"), w, direction=direction)
    operands = [miopen_random(spec) for spec in problem.inputs]
    with mi.Convolution(problem) as conv:
        mi.testing.assert_close(getattr(conv, direction)(*operands), R.run(problem, *operands), problem=problem)
