import io
import re
import shlex

import pytest

import pymiopen as mi
from pymiopen._gpu.workers.targets import config_for
from pymiopen._ops.solvers import shrinking
from pymiopen._ops.solvers.results import Verification
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.switches import find_switch
from pymiopen._ops.solvers.table import find_solver
from support import cli, host_environment, host_python, run

pytestmark = pytest.mark.virtual
LONG_BATCH = "convbfp16 -n 700 -c 12 -H 5 -W 7 -k 10 -y 1 -x 1 -F 4"  # which GEMM adds up in bfloat16


def block(report, language):
    return re.search(rf"```{language}\n(.*?)```", report, re.S)[1]


@pytest.mark.slow
def test_a_wrong_problem_shrinks_and_the_reports_script_shows_the_fault(capsys):
    solution = mi.explore(LONG_BATCH, target="gfx90a")["GemmWrw1x1_stride1"]
    smaller, report = solution.shrink(), capsys.readouterr().out
    assert smaller.multiply_adds < solution.problem.multiply_adds / 100
    assert mi.Problem.parse(block(report, "sh")) == [smaller]
    assert "verdict='wrong'" in run(host_python(), "-c", block(report, "python"), env=host_environment()).stdout
    assert "`MIOPEN_DEBUG_CONV_GEMM=0`" in report
    assert f"MIOpen {mi.explore(smaller, target='gfx90a').setup.version} " in report


@pytest.mark.slow
def test_the_implicit_gemm_fault_shrinks_and_miopens_own_driver_confirms_it():
    solver, layer = "ConvHipImplicitGemmV4R1Fwd", "convfp16 -n 8 -c 32 -H 34 -W 1 -k 64 -y 3 -x 1 -F 1"
    report = cli("verify", "--shrink", "--target", "gfx1030", "--solver", solver, layer, status=1).stdout
    assert mi.Problem.parse(block(report, "sh"))[0].x.shape == (8, 32, 10, 1)
    assert "`MIOPEN_DEBUG_CONV_IMPLICIT_GEMM_HIP_FWD_V4R1=0`\n" in report
    driver = cli("virtual", "run", "--target", "gfx1030", "--", *shlex.split(block(report, "sh")), status=None)
    assert "FAILED" in driver.stdout


def test_a_crash_stays_a_crash_and_the_time_limit_holds(monkeypatch):
    """No solver crashes at chosen sizes here, so the verdicts are a test double."""

    def verify(runner, solver):
        x, crashes = runner.problem.x.shape, runner.problem.x.shape[1] >= 5 and runner.problem.stride[1] > 1
        return Verification(solver.name, "crashed" if crashes else "wrong" if x[0] > 1 else "right", None, "")

    monkeypatch.setattr(SolverRunner, "verify", verify)
    layer = "conv -n 64 -c 48 -H 57 -W 57 -k 32 -y 5 -x 5 -p 2 -q 2 -u 3 -v 3 -g 2 -F 2"
    solution, report = mi.explore(layer, target="gfx90a")[86], io.StringIO()
    smaller = solution.shrink(file=report)
    assert (smaller.x.shape[:2], smaller.y.shape[2:], smaller.stride) == ((1, 5), (1, 1), (1, 2))
    assert "### ConvDirectNaiveConvBwd crashes on gfx90a" in report.getvalue()
    monkeypatch.setattr(shrinking._Shrinker, "out_of_time", property(lambda self: len(self.tried) >= 2))
    assert solution.shrink(file=report) == solution.problem.replace(x_shape=(1, 48, 57, 57))
    assert "The time ran out" in report.getvalue()


@pytest.mark.parametrize("solver, words", [("GemmWrw1x1_stride1", "it is right"), ("GemmFwdRest", "wrong direction")])
def test_there_must_be_a_fault(solver, words):
    with pytest.raises(mi.ArgumentError, match=f"nothing to shrink.*{words}"):
        mi.explore(LONG_BATCH.replace("700", "1"), target="gfx90a")[solver].shrink()


@pytest.mark.parametrize(
    "solver, variable",
    [
        ("ConvOclDirectFwd", "CONV_DIRECT_OCL_FWD"),
        ("ConvDirectNaiveConvFwd", "CONV_DIRECT_NAIVE_CONV_FWD"),
        ("ConvBinWinogradRxSf2x3g1", "AMD_WINOGRAD_RXS_F2X3_G1"),
        ("ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC", "CONV_IMPLICIT_GEMM_ASM_FWD_GTC_XDLOPS_NHWC"),
    ],
)
@pytest.mark.quick_cases(1)
def test_a_solvers_own_switch_is_found(solver, variable):
    (problem,) = mi.Problem.parse("conv -n 2 -c 4 -H 9 -W 9 -k 4 -F 1")
    assert find_switch(config_for("gfx90a"), problem, find_solver(solver)) == (f"MIOPEN_DEBUG_{variable}", set())
