import ctypes
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._gpu.workers.config import local_config
from pymiopen._gpu.workers.miopen import write_find_db
from pymiopen._gpu.workers.pool import shared_worker
from pymiopen._ops.solvers.ordering import in_order
from pymiopen._ops.solvers.table import find_solver
from support import DIRECTIONS, agree, in_new_process, sample, sample_like, spec, torch_all, torch_conv

X, W = sample((2, 8, 14, 14)), sample((16, 8, 3, 3))


@pytest.mark.parametrize("solver", ["GemmFwdRest", " gemmfwdrest", 91, "91", find_solver(91)])
def test_a_solver_is_named_in_any_way(solver):
    conv = mi.Convolution(X, W, padding=1, solver=solver)
    agree(conv.forward(X, W), torch_conv(X, W, padding=1))
    assert (conv.solution().name, conv.solution().workspace_size) == ("GemmFwdRest", 8 * 9 * 14 * 14 * 4)


def test_a_solution_from_the_explorer_is_proven_again():
    pointwise = mi.explore(X, sample((16, 8, 1, 1)))["GemmFwd1x1_0_1"]
    assert pointwise.applicable
    with pytest.raises(mi.NoSolverError, match="does not apply"):
        mi.conv(X, W, solver=pointwise)


# Each crashes MIOpen or runs wrongly with status 0: MLIR, CK, another primitive's, a backward one, a 1x1 one.
@pytest.mark.parametrize("solver", [98, 137, 4, 106, 86, 82, 13, 88, 0, 9999, -1, "GemmFwdRst", 1.5])
def test_a_solver_that_does_not_apply_never_reaches_miopen(solver):
    with pytest.raises(mi.NoSolverError):
        mi.conv(
            sample((2, 8, 14, 14), "float16"), sample((16, 8, 3, 3), "float16"), solver=solver, dilation=9, padding=9
        )


def test_a_transposed_forward_takes_backward_solvers():
    w = sample((8, 4, 3, 3))
    agree(mi.conv_transpose(X, w, solver="ConvDirectNaiveConvBwd"), torch_conv(X, w, transposed=True))
    with pytest.raises(mi.NoSolverError, match="ConvDirectNaiveConvBwd"):
        mi.conv_transpose(X, w, solver="ConvDirectNaiveConvFwd")


@pytest.mark.virtual
@pytest.mark.parametrize(
    "direction, solver, taps",
    [
        ("forward", "ConvOclDirectFwd", 3),  # which GetSolution does not list
        ("forward", "ConvOclDirectFwd1x1", 1),
        ("forward", "ConvHipImplicitGemmV4R4Fwd", 3),  # inline multiply-adds, buffer loads
        ("backward_data", "GemmBwdRest", 3),
        ("backward_weights", "ConvOclBwdWrW1x1", 1),  # a reduction that counts on lockstep
        ("backward_weights", "ConvOclBwdWrW53", 3),
        ("backward_weights", "GemmWrwUniversal", 3),
    ],
)
def test_solvers_of_every_kind_are_right(direction, solver, taps):
    x, w = sample((16, 32, 14, 14)), sample((32, 32, taps, taps))
    conv = mi.Convolution(x, w, solver={direction: solver})
    dy = sample_like(conv.y)
    operands = dict(zip(DIRECTIONS, ((x, w), (dy, w), (dy, x)), strict=True))[direction]
    agree(getattr(conv, direction)(*operands), torch_all(x, w, dy)[direction])


def run_without_assembly_kernels():
    warnings.simplefilter("ignore")
    x, w = np.ones((2, 16, 14, 14), "f"), np.ones((32, 16, 3, 3), "f")
    conv = mi.Convolution(x, w)
    assert (conv.forward(x, w) == 144).all()
    print(conv.solution(), mi.Convolution(x, w).tune().timings)
    try:
        mi.conv(x, w, solver=next(iter(conv.solution().passed_over)))
    except mi.MIOpenError as error:
        print(error.call, error.status, error.text)


@pytest.mark.virtual
@pytest.mark.slow
def test_solvers_that_the_build_lacks_are_passed_over_quietly():
    done = in_new_process(run_without_assembly_kernels, env={"MIOPEN_FIND_MODE": "FAST"}, assembly=True)
    assert "this build of MIOpen has no assembly kernels" in done.stdout
    assert "miopenConvolutionForwardCompileSolution 7 " in done.stdout
    assert ".s" in done.stdout.partition("CompileSolution 7")[2]  # MIOpen's own words name the missing file
    assert done.stderr == ""


def with_record(function, record, **options):
    """Calls `function(record)` in a process that has an empty user find-db."""
    with tempfile.TemporaryDirectory() as folder:
        return in_new_process(function, record, env={"MIOPEN_USER_DB_PATH": folder}, **options)


def write_record(x, w, record):
    """Puts (solver, time, workspace size) entries in the user's find-db."""
    entries = ";".join(f"{name}:{time},{size},miopenConvolutionFwdAlgoDirect" for name, time, size in record)
    write_find_db(f"{mi.Problem(x, w).db_key}={entries}\n".encode())


def run_with_a_solver_that_does_not_launch(record):
    x, w = np.ones_like(X), np.ones_like(W)
    write_record(x, w, record)
    conv = mi.Convolution(x, w)
    assert (conv.forward(x, w) == 72).all()
    print(conv.solution())
    try:
        mi.conv(x, w, solver="ConvHipImplicitGemmForwardV4R4Xdlops")
    except mi.MIOpenError as error:
        print(error)


@pytest.mark.virtual
def test_a_failed_launch_moves_on_and_a_stale_workspace_size_is_not_believed():
    record = [("ConvHipImplicitGemmForwardV4R4Xdlops", 1, 0), ("GemmFwdRest", 2, 64)]
    done = with_record(run_with_a_solver_that_does_not_launch, record)
    assert done.stdout.startswith("GemmFwdRest (id 91, GEMM), workspace 41,472 bytes")
    assert "passed over ConvHipImplicitGemmForwardV4R4Xdlops: it does not launch" in done.stdout
    assert "miopenConvolutionForwardImmediate failed with status 7" in done.stdout
    assert done.stderr == ""


def print_choice_without_workspace(record):
    write_record(X, W, record)
    print(mi.Convolution(X, W, workspace=mi.Workspace(limit=0)).solution())


@pytest.mark.virtual
def test_a_limit_looks_beyond_what_miopen_offers():
    done = with_record(print_choice_without_workspace, [("GemmFwdRest", 1, 41472)])
    assert done.stdout.startswith("ConvOclDirectFwd ")
    assert (
        "GemmFwdRest: over the workspace limit: needs 41,472 bytes (40.5 KiB), and the limit is 0 bytes" in done.stdout
    )


def print_choices_for_a_huge_tensor(record):
    x, w = (spec(256, 256, size, size, dtype="float16", layout="NHWC") for size in (224, 3))
    write_record(x, w, record)
    print(mi.Convolution(x, w).solution())
    try:
        mi.Convolution(x, w, solver=107).solution()
    except mi.NoSolverError as error:
        print("refused:", error)


@pytest.mark.virtual
def test_a_solver_known_to_be_wrong_at_this_size_is_not_taken():
    done = with_record(print_choices_for_a_huge_tensor, [(find_solver(107).name, 1, 0)], assembly=True)
    chosen, refused = done.stdout.split("refused:")
    assert chosen.startswith("ConvDirectNaiveConvFwd")
    assert "known to be wrong with a tensor of more than INT_MAX" in chosen
    assert "pull/9768" in refused


@pytest.mark.virtual
def test_a_solver_that_sums_in_float16_is_refused_in_float16():
    x, w = np.ones((1, 512, 24, 24), np.float16), np.ones((8, 512, 3, 3), np.float16)
    with pytest.raises(mi.NoSolverError, match="accumulates in float16"):
        mi.conv(x, w, solver="ConvOclDirectFwd")
    assert (mi.conv(x, w, workspace=mi.Workspace(limit=0)) == 4608).all()
    assert mi.explore(x, w)["ConvOclDirectFwd"].verify().verdict == "wrong"


@pytest.mark.virtual
def test_a_kernel_that_needs_lockstep_is_refused_and_not_run_wrongly():
    with pytest.raises(mi.MIOpenError, match="lockstep"):
        mi.conv(sample((2, 32, 14, 14)), sample((32, 32, 5, 5)), padding=2, solver="fft")


def test_a_limit_that_excludes_the_solver_gives_sizes_and_alternatives():
    conv = mi.Convolution(X, W, solver="GemmFwdRest", workspace=mi.Workspace(limit=1000))
    for _ in range(2):
        with pytest.raises(mi.WorkspaceError, match=r"(?s)41,472 bytes.*1,000 bytes.*ConvDirectNaiveConvFwd \(0 B\)"):
            conv.forward(X, W)
    dy = sample_like(conv.y)
    agree(conv.backward_data(dy, W), torch_all(X, W, dy)["backward_data"])


@pytest.mark.virtual
def test_the_naive_solver_warns_once_per_problem_at_the_callers_line():
    x, w = sample((2, 7, 5, 11), last=True), sample((3, 7, 3, 3), last=True)
    with warnings.catch_warnings(record=True, action="always") as caught:
        mi.conv(x[:1], w, solver="ConvDirectNaiveConvFwd")
        mi.conv(x, w)
        mi.Convolution(x, w).forward(x, w)
    assert [(each.category, each.filename) for each in caught] == [(mi.PerformanceWarning, __file__)]


@pytest.mark.virtual
@pytest.mark.slow
def test_tune_takes_the_fastest_and_writes_the_find_db():
    x, w = sample((2, 3, 9, 9)), sample((5, 3, 3, 3))
    conv = mi.Convolution(x, w)
    choice = conv.tune()
    assert "GemmFwdRest" in choice.timings  # which Find drops if it has too little workspace
    assert choice.name == min(choice.timings, key=choice.timings.get) == conv.solution().name
    agree(conv.forward(x, w), torch_conv(x, w))
    (database,) = Path(os.environ["MIOPEN_USER_DB_PATH"]).glob("*.ufdb.txt")
    assert conv.problem.db_key in database.read_text()
    assert mi.explore(conv.problem)[choice.id].time_source == "virtual"

    exact = mi.Convolution(x, w, padding=1, deterministic=True)
    assert exact.tune().timings
    assert exact.problem.db_key not in database.read_text()


@pytest.mark.virtual
def test_deterministic_mode_leaves_out_solvers_that_add_atomically():
    x, w, solver = spec(16, 32, 14, 14), spec(32, 32, 3, 3), "ConvHipImplicitGemmWrwV4R4Xdlops"
    assert solver in mi.explore(x, w, direction="backward_weights")
    with pytest.raises(mi.NoSolverError, match="does not apply"):
        mi.Convolution(x, w, deterministic=True, solver={"backward_weights": solver}).solution("backward_weights")


@pytest.mark.parametrize(
    "flags", ["conv -F 2", "convfp16 -F 4 -m trans", "convint8 -F 1", "conv -F 1 -I NHWC -f NHWC -O NHWC"]
)
@pytest.mark.quick_cases(1)
def test_an_explored_problem_can_be_run(flags):
    solutions = mi.explore(f"MIOpenDriver {flags} -n 2 -c 4 -H 9 -W 9 -k 6 -u 2")
    problem = solutions.problem
    conv = mi.Convolution(problem, solver=solutions.pick)
    x, w, dy = sample_like(problem.x), sample_like(problem.w), sample_like(conv.y)
    operands = dict(zip(DIRECTIONS, ((x, w), (dy, w), (dy, x)), strict=True))[problem.direction]
    wanted = torch_all(x, w, dy, stride=(2, 1), transposed=problem.transposed)[problem.direction]
    agree(getattr(conv, problem.direction)(*operands), wanted)
    assert conv.solution(problem.direction).name == solutions.pick.name
    with pytest.raises(mi.ArgumentError, match="its own"):
        mi.Convolution(problem, padding=1)


def run_with_no_memory_for_gemm():
    x, w = np.ones((1, 16, 12, 24, 24), "f"), np.ones((2, 16, 3, 3, 3), "f")  # GEMM needs 8.4 MB
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert (mi.conv(x, w) == 432).all()
    print(caught[0].message, mi.explain(x, w), sep="\n")
    for keywords in {"solver": "GemmFwdRest"}, {"deterministic": True}:
        try:
            mi.conv(x, w, **keywords)
        except mi.WorkspaceError as error:
            print("raised:", error)


@pytest.mark.virtual
def test_with_no_memory_for_its_workspace_a_solver_gives_way():
    moved_on, *raised = in_new_process(run_with_no_memory_for_gemm, device=("--memory", "4 MiB")).stdout.split(
        "raised:"
    )
    assert moved_on.startswith("MIOpen's naive solver")
    assert "not GemmFwdRest  it needs 8,363,520 bytes" in moved_on
    assert ["ConvDirectNaiveConvFwd (0 B)" in text for text in raised] == [True, True]


@pytest.mark.virtual
def test_the_naive_solver_comes_last_unless_a_record_has_it_first():
    gemm, naive = ("GemmFwdRest", 2, 41472), "ConvDirectNaiveConvFwd"
    assert mi.Convolution(X, W, workspace=mi.Workspace(limit=0)).solution().name == "ConvOclDirectFwd"
    assert with_record(print_choice_without_workspace, [gemm, (naive, 3, 0)]).stdout.split()[0] == "ConvOclDirectFwd"
    assert with_record(print_choice_without_workspace, [gemm, (naive, 1, 0)]).stdout.split()[0] == naive
    assert list(in_order([110, 87, 102], lambda: [24, 87, 102, 110], lambda: True)) == [110, 24, 87, 102]
    assert list(in_order([110, 87, 102], lambda: [24, 87, 102, 110], lambda: False)) == [110, 102, 24, 87]


def check_algorithms_left(switch, left):
    problem = mi.Problem(spec(8, 16, 16, 16), spec(32, 16, 3, 3), padding=2, dilation=2)
    found = mi.explore(problem)
    assert {each.algorithm for each in found} == left
    assert mi.Convolution(problem).solution().algorithm in left
    off = next(found[name] for name in (91, 85, 54) if found[name].algorithm not in left)
    assert off.reason == f"switched off by {switch}"
    with pytest.raises(mi.NoSolverError, match=f"{switch} switches it off"):
        mi.Convolution(problem, solver=off).solution()
    assert shared_worker(local_config()).call(60, os.getenv, key="MIOPEN_DEBUG_DISABLE_USER_DB") is None


@pytest.mark.virtual
@pytest.mark.parametrize(
    "variables, left",
    [
        ({"MIOPEN_DEBUG_CONV_GEMM": "0"}, {"Direct", "ImplicitGEMM"}),
        ({"MIOPEN_DEBUG_CONV_DIRECT": "0"}, {"GEMM", "ImplicitGEMM"}),
        ({"MIOPEN_DEBUG_CONV_IMPLICIT_GEMM": "0", "MIOPEN_DEBUG_DISABLE_USER_DB": "1"}, {"GEMM", "Direct"}),
    ],
)
@pytest.mark.slow
def test_an_algorithm_that_the_user_has_switched_off_stays_off(variables, left):
    in_new_process(check_algorithms_left, next(iter(variables)), left, env=variables)


@pytest.mark.virtual
def test_later_releases_names_are_known():
    ids = {"ConvHipDirectFwd11x11": 8, "ConvHipBwdWrW53": 24, "ConvDepthwiseBwdData2D": 186, "ConvHipConv": 220}
    assert {name: find_solver(name).id for name in ids} == ids
    problem = mi.Problem(X, W, direction="backward_weights")
    found = mi.explore(f"{problem.db_key}=ConvHipBwdWrW53:0.25,0,miopenConvolutionBwdWeightsAlgoDirect")
    assert (found.expected.name, found["ConvHipBwdWrW53"].time_ms) == ("ConvHipBwdWrW53", 0.25)


@pytest.mark.virtual
def test_gemm_solvers_of_one_handle_take_turns_across_streams():
    """They share rocBLAS's workspace. The virtual device runs a stream's work only when something waits for it."""
    x, w, streams = mi.to_device(X), mi.to_device(W), [mi.Stream(), mi.Stream()]
    for solver, waits in (("ConvDirectNaiveConvFwd", False), ("GemmFwdRest", True)):
        plans = [mi.Convolution(x, w, solver=solver) for _ in streams]
        results = [plan(x, w, stream=stream) for plan, stream in zip(plans, streams, strict=True)]
        mi.synchronize()
        first = (ctypes.c_float * 1).from_address(results[0].ptr)
        first[0] = 1e9
        for plan, stream, out in zip(plans, streams, results, strict=True):
            plan(x, w, out=out, stream=stream)
        streams[1].synchronize()
        assert (first[0] != 1e9) == waits


@pytest.mark.virtual
def test_the_kernel_for_wide_1x1_layers_needs_lockstep_too():
    x, w = sample((1, 1024, 7, 7)), sample((64, 1024, 1, 1))
    conv = mi.Convolution(x, w, solver={"backward_weights": "ConvOclBwdWrW1x1"})
    with pytest.raises(mi.MIOpenError, match="lockstep"):
        conv.backward_weights(sample_like(conv.y), x)
