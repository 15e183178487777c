import json
import re

import pytest

import pymiopen as mi
from support import cli, in_new_process, spec

pytestmark = pytest.mark.virtual
ASSEMBLY = "ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC"
LAST = "convfp16 -c 96 -k 32 -I NHWC -f NHWC -O NHWC "


def applies(problem, solver, target):
    return solver in mi.explore(problem, target=target)


@pytest.mark.parametrize(
    "command, along, shape",
    [
        ("-n 1 -H 64 -W 64", "size", (1, 96, 4729, 4729)),
        ("-n 1 -H 9000 -W 9000", "size", (1, 96, 4729, 4729)),
        ("-n 1 -H 4096 -W 64", "width", (1, 96, 4096, 5461)),
    ],
)
def test_the_assembly_solver_stops_where_an_image_passes_4_gib(command, along, shape):
    limit = mi.find_limit(LAST + command, ASSEMBLY, along, target="gfx942")
    assert limit.last.x.shape == shape
    assert limit.last.x.nbytes < 2**32 <= limit.next.x.nbytes
    assert [applies(problem, ASSEMBLY, "gfx942") for problem in (limit.last, limit.next)] == [True, False]
    assert {("bytes of x", 32), ("batch stride of x", 31)} <= {(each.name, each.power) for each in limit.crossings}


def test_a_1d_layer_grows_along_its_length_alone():
    command = "MIOpenDriver conv -n 1 -c 128 -H 1 -W 26881 -k 128 -y 1 -x 11 -q 5 -F 1"
    by_size, by_width = (mi.find_limit(command, "GemmFwdRest", along) for along in ("size", "width"))
    assert (by_size.last, by_size.next) == (by_width.last, by_width.next)


def test_a_solver_that_takes_only_multiples_is_searched_in_steps():
    layer, solver = "convfp16 -n 8 -c 32 -H 8 -W 8 -k 64 -p 1 -q 1 -F 1", "ConvHipImplicitGemmV4R1Fwd"
    limit = mi.find_limit(layer, solver, "channels", target="gfx1030")
    assert (limit.next.x.shape[1] - limit.last.x.shape[1], "in steps of 16" in limit.searched) == (16, True)
    assert limit.last.w.nbytes < 2**31 <= limit.next.w.nbytes


def test_a_limit_that_is_no_power_of_two_and_one_that_is_not_there():
    layer = "conv -n 1 -c 96 -H 64 -W 64 -k 32 -F 1"
    gemm = json.loads(cli("limit", "--solver", "GemmFwdRest", "--target", "MI300X", "--json", *layer.split()).stdout)
    (workspace,) = (each for each in gemm["quantities"] if "workspace" in each["name"])
    assert workspace["last"] <= 2 * 7_287_183_769 < workspace["next"]  # MIOpen's ceiling for float32
    assert not any(each["power"] for each in gemm["quantities"])
    naive = mi.find_limit(layer, 85, "batch", up_to=1000, target="MI300X")
    assert (naive.last.x.shape[0], naive.next, "as far as was searched" in str(naive)) == (1000, None, True)


def test_it_says_when_the_solver_applies_again(monkeypatch):
    """No solver here has such a gap at a doubling, so one is planted."""
    from pymiopen._explorer.limits import _ProblemSeries

    real = _ProblemSeries.solution
    monkeypatch.setattr(
        _ProblemSeries,
        "solution",
        lambda self, value: self._listing["GemmBwdRest"] if 7 <= value <= 9 else real(self, value),
    )
    limit = mi.find_limit("conv -n 1 -c 4 -H 9 -W 9 -k 4 -F 1", "GemmFwdRest", "batch", target="gfx90a")
    assert (limit.last.x.shape[0], "It applies again at 10" in limit.searched) == (6, True)


def test_where_a_solver_stops_being_right():
    """GEMM adds up the batch of a weight gradient in bfloat16."""
    problem = mi.Problem(
        spec(1, 8, 4, 4, dtype="bfloat16"), spec(8, 8, 1, 1, dtype="bfloat16"), direction="backward_weights"
    )
    limit = mi.find_limit(problem, "GemmWrw1x1_stride1", "batch", check="right", target="gfx90a")
    verdicts = [mi.explore(each, target="gfx90a")[limit.solver].verify().verdict for each in (limit.last, limit.next)]
    assert (verdicts, limit.next.x.shape[0] - limit.last.x.shape[0]) == (["right", "wrong"], 1)
    assert "elements differ" in limit.failure


def print_the_limit_of_gemms_batch():
    limit = mi.find_limit("conv -n 8 -c 4 -H 64 -W 64 -k 4 -F 1", "GemmFwdRest", "batch", check="right")
    print(limit.next, limit.searched)


@pytest.mark.slow
def test_what_there_is_no_memory_or_time_to_check_is_no_limit():
    done = in_new_process(print_the_limit_of_gemms_batch, device=("--memory", "16 MiB"))
    assert re.match(r"None Searched batch from 8 .* could not be checked: Cannot allocate", done.stdout)
    with pytest.raises(mi.NoSolverError, match="was not seen to pass"):
        mi.find_limit("conv -n 8 -c 4 -k 4 -F 1", 85, check="right", target="gfx90a", timeout=1e-6)


@pytest.mark.parametrize(
    "arguments, options, error, words",
    [
        (("GemmFwd1x1_0_1",), {}, mi.NoSolverError, "not applicable"),
        (("GemmBwdRest",), {}, mi.NoSolverError, "wrong direction"),
        ((85, "length"), {}, mi.ArgumentError, "along is one of"),
        ((85, "depth"), {}, mi.ArgumentError, "2-D has no depth"),
        ((85,), {"check": "fast"}, mi.ArgumentError, "check is one of"),
        ((85,), {"up_to": 1}, mi.NoSolverError, "within up_to"),
    ],
)
def test_a_mistake_is_named(arguments, options, error, words):
    with pytest.raises(error, match=words):
        mi.find_limit("conv -n 1 -c 4 -H 9 -W 9 -k 4 -F 1", *arguments, target="gfx90a", **options)
