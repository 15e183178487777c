"""Each solver is checked before its first result is handed over. Faults are planted around real launches."""

import os
import warnings
from pathlib import Path

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._explorer import explore
from pymiopen._gpu.device.array import copy_into, memset, view_of
from pymiopen._gpu.workers.config import local_config
from pymiopen._ops.conv import launcher as launcher
from pymiopen._ops.solvers import check as solver_check, known_faults, run_tasks, store
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.table import Solver, find_solver, solver_table
from simulations import multi_pass_error, winograd
from support import (
    DIRECTIONS,
    agree,
    in_new_process,
    library_double,
    sample,
    sample_like,
    spec,
    torch_all,
    torch_conv,
)

pytestmark = pytest.mark.virtual


@pytest.fixture(autouse=True)
def no_verdicts_yet(empty_store, monkeypatch):
    monkeypatch.setattr(launcher, "_warned", type(launcher._warned)(99))


def plant(monkeypatch, wrap):
    """Has `wrap(launch, arrays)` run in place of every solver but the naive one."""
    real = launcher.SolverLauncher._with_workarounds

    def with_fault(self, ranking, choice):
        solve, workarounds = real(self, ranking, choice)

        def faulty(arrays, stream, workspace):
            wrap(lambda given: solve(given, stream, workspace), arrays)

        return solve if choice.naive or ranking is not self._ranking else faulty, workarounds

    monkeypatch.setattr(launcher.SolverLauncher, "_with_workarounds", with_fault)


def overwrite(array, values):
    copy_into(array, mi.to_device(values), mi.Handle().stream)


def dropping(position, index):
    def wrap(launch, arrays):
        values = arrays[position].numpy()
        values[index] = 0
        launch([mi.to_device(values) if at == position else array for at, array in enumerate(arrays)])

    return wrap


def keeping_old(index):
    def wrap(launch, arrays):
        before = arrays[2].numpy()
        launch(arrays)
        after = arrays[2].numpy()
        after[index] = before[index]
        overwrite(arrays[2], after)

    return wrap


def wrong_border(launch, arrays):
    launch(arrays)
    result = arrays[2].numpy()
    result[..., -1] = result[..., -2]
    overwrite(arrays[2], result)


def past_the_end(launch, arrays):
    launch(arrays)
    memset(view_of(arrays[2], spec(1, dtype=arrays[2].dtype), arrays[2].size), 0, mi.Handle().stream)


FAULTS = {
    "a dropped term": (dropping(0, (-1, -1, -1, -1)), "sampled outputs differ"),
    "a dropped element of the second input": (dropping(1, (-1, -1, -2, -2)), "sampled outputs differ"),
    "a wrong border": (wrong_border, "sampled outputs differ"),
    "an unwritten tail": (keeping_old((-1, -1, -1, -1)), "1 of .* left unwritten"),
    "one unwritten element": (keeping_old((1, 2, 1, 1)), "1 of .* left unwritten"),
    "a write past the end": (past_the_end, "written outside"),
    "no launch": (lambda launch, arrays: None, "left unwritten"),
}


def operands(direction, x, w, dy):
    return dict(zip(DIRECTIONS, ((x, w), (dy, w), (dy, x)), strict=True))[direction]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.quick_cases(8)
def test_a_faulty_solver_gives_way_or_raises_if_named(fault, direction, dtype, monkeypatch):
    x, w, (wrap, words) = sample((3, 8, 19, 17), dtype), sample((12, 4, 3, 3), dtype), FAULTS[fault]
    geometry, gemm = {"padding": 1, "groups": 2}, {"forward": 91, "backward_data": 97, "backward_weights": 102}
    plant(monkeypatch, wrap)
    named, default = mi.Convolution(x, w, solver=gemm, **geometry), mi.Convolution(x, w, **geometry)
    dy = sample_like(default.y)
    given = operands(direction, x, w, dy)
    for _ in range(2):
        with pytest.raises(mi.NoSolverError, match=f"Gemm.*known to be wrong.*{words}"):
            getattr(named, direction)(*map(np.zeros_like, given))  # as a warm-up would be
    with pytest.warns(mi.SolverWarning, match="in place of") as caught:
        agree(getattr(default, direction)(*given), torch_all(x, w, dy, **geometry)[direction])
    assert {warning.filename for warning in caught} == {__file__}
    assert any("in place of Gemm" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    "x, w, direction, wrap",
    [
        ((1, 512, 7, 7), (512, 512, 3, 3), "forward", dropping(1, (300, 77, 1, 2))),
        ((2, 256, 14, 14), (64, 256, 3, 3), "forward", dropping(0, (slice(None), -1, slice(None), slice(None)))),
        ((16, 4, 56, 56), (8, 4, 3, 3), "backward_weights", dropping(0, (-1, slice(None), -1, -1))),
        ((16, 4, 56, 56), (8, 4, 3, 3), "backward_weights", dropping(1, (5, slice(None), slice(None), 0))),
    ],
    ids=["one weight of 2 million", "the last channel", "the last pixel of 50,000", "one image's border"],
)
def test_a_dropped_term_shows_in_a_sum_too_long_for_bfloat16(x, w, direction, wrap, monkeypatch):
    problem = mi.Problem(spec(*x, dtype="bfloat16"), spec(*w, dtype="bfloat16"), padding=1, direction=direction)
    plant(monkeypatch, wrap)
    with pytest.raises(mi.NoSolverError, match="sampled outputs differ"):
        mi.Convolution(problem, solver=91 if direction == "forward" else 102).solution(direction)


def test_int8_a_piece_and_an_unevenly_padded_problem_are_checked_too(monkeypatch):
    plant(monkeypatch, wrong_border)
    x, w = sample((5, 4, 9, 9)), sample((4, 4, 2, 2))
    monkeypatch.setattr(launcher.SolverLauncher, "choice", lambda _: pytest.fail("the first call must do it"))
    with pytest.raises(mi.NoSolverError, match="known to be wrong"):
        mi.Convolution(spec(*x.shape, dtype="int8"), spec(*w.shape, dtype="int8"), solver=91)(*map(np.int8, (x, w)))
    monkeypatch.setattr("pymiopen._ops.solvers.routes.MOST_BYTES", 3000)
    monkeypatch.setattr("pymiopen._ops.solvers.routes.fast_solution", lambda ranking, _: ranking.problem.x.shape[0] < 5)
    with pytest.warns(mi.SolverWarning, match="[12]x4x10x10"):
        agree(mi.Convolution(x, w, padding="same")(x, w), torch_conv(x, w, padding="same"))


@pytest.mark.parametrize(
    "solver, command",
    [
        ("ConvOclDirectFwd", "convfp16 -n 1 -c 512 -H 24 -W 24 -k 8 -F 1"),
        ("GemmWrw1x1_stride1", "convbfp16 -n 512 -c 4 -H 1 -W 1 -k 4 -y 1 -x 1 -F 4"),
        ("GemmWrwUniversal", "convfp16 -n 2560 -c 4 -H 2 -W 2 -k 4 -y 2 -x 2 -F 4"),
        ("ConvHipImplicitGemmV4R1Fwd", "convfp16 -n 8 -c 32 -H 94 -W 2 -k 128 -y 5 -x 1 -p 2 -u 3 -F 1"),
        pytest.param(
            "ConvDirectNaiveConvFwd", "convfp16 -n 65540 -c 256 -H 1 -W 1 -k 256 -y 1 -x 1 -g 256 -F 1", id="2^32"
        ),
    ],
)
@pytest.mark.quick_cases(2)
def test_it_finds_miopens_own_faults_with_the_list_emptied(solver, command, monkeypatch):
    (problem,) = mi.Problem.parse(command)
    assert known_faults.faults_of(mi.explore(problem)[solver].solver, problem, "gfx90a")
    monkeypatch.setattr(known_faults, "FAULTS", ())
    with pytest.raises(mi.NoSolverError, match="known to be wrong for this problem"):
        mi.Convolution(problem, solver=solver).solution(problem.direction)


def accumulating_atomically(parts):
    def wrap(launch, arrays):
        dy, total = arrays[0].numpy(), np.zeros(arrays[2].shape, arrays[2].dtype)
        for images in np.array_split(np.arange(len(dy)), parts):
            some = np.zeros_like(dy)
            some[images] = dy[images]
            launch([mi.to_device(some), *arrays[1:]])
            total = total + arrays[2].numpy()
        overwrite(arrays[2], total)

    return wrap


def by_winograd(tile, accumulator):
    return lambda _, arrays: overwrite(arrays[2], winograd(arrays[0].numpy(), arrays[1].numpy(), tile, accumulator))


def with_factors_cut_to_bfloat16(launch, arrays):
    cut = [(array.numpy().astype("f").view("I") & 0xFFFF0000).view("f").astype(array.dtype) for array in arrays[:2]]
    launch([*map(mi.to_device, cut), arrays[2]])


@pytest.mark.parametrize(
    "algorithm, command, wrap",
    [
        ("Winograd", "convfp16 -n 1 -c 2048 -H 10 -W 10 -k 16 -F 1", by_winograd(2, np.float16)),
        ("Winograd", "convbfp16 -n 1 -c 1024 -H 14 -W 14 -k 16 -F 1", by_winograd(3, np.float32)),
        ("Winograd", "conv -n 1 -c 1024 -H 14 -W 14 -k 16 -F 1", by_winograd(6, np.float32)),
        ("ImplicitGEMM", "convbfp16 -n 32 -c 2 -H 28 -W 28 -k 4 -F 4", accumulating_atomically(32)),
        ("ImplicitGEMM", "convfp16 -n 32 -c 1 -H 57 -W 57 -k 4 -F 4", accumulating_atomically(32)),
        ("GEMM", "convfp16 -n 2 -c 8 -H 9 -W 9 -k 512 -F 2", with_factors_cut_to_bfloat16),
        ("ImplicitGEMM", "conv -n 2 -c 512 -H 9 -W 9 -k 8 -F 1", with_factors_cut_to_bfloat16),
    ],
    ids=["Winograd in float16", "F(3, 3)", "F(6, 3)", "atomic bfloat16", "atomic float16", "MI200", "below TF32"],
)
def test_the_arithmetic_of_real_gpus_passes(algorithm, command, wrap, monkeypatch):
    """Simulations, as those solvers do not run here."""
    (problem,), check_runs = mi.Problem.parse(command), solver_check.check_runs
    monkeypatch.setattr(launcher, "check_runs", lambda plain, _: check_runs(plain, Solver(0, "", algorithm)))
    plant(monkeypatch, wrap)
    solver = {"forward": 91, "backward_data": 97, "backward_weights": 102}[problem.direction]
    assert mi.Convolution(problem, solver=solver).solution(problem.direction).id == solver


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_each_multi_pass_winograd_solver_passes_or_is_listed_as_too_coarse(dtype):
    """A simulation, as those solvers do not run here. None is then ever stored as wrong for its rounding."""
    problem = mi.Problem(spec(4, 2, 18, 18, dtype=dtype), spec(2, 2, 3, 3, dtype=dtype), direction="backward_weights")
    solvers = [solver for solver in solver_table().values() if solver.name.startswith("ConvWinograd3x3Multipass")]
    assert len(solvers) == 13
    for solver in solvers:
        tiles = list(map(int, solver.name[:-1].partition("<")[2].split("-")))
        error = multi_pass_error(tiles[:2], tiles[-2:], problem.x.dtype)
        if known_faults.known_wrong(solver, problem, "gfx90a"):
            assert error > 0.1, solver.name
        else:
            assert error * problem.sum_length**0.5 < solver_check.check_runs(problem, solver)[0].absolute, solver.name


def test_it_is_paid_once_with_at_most_three_runs_and_one_wait(monkeypatch, tmp_path):
    launches, waits, download = [], [], solver_check.download
    plant(monkeypatch, lambda launch, arrays: launches.append(launch(arrays)))
    x, w = mi.to_device(sample((1, 256, 6, 6), "bfloat16")), mi.to_device(sample((4, 256, 3, 3), "bfloat16"))
    monkeypatch.setattr(solver_check, "download", lambda array, stream: waits.append(1) or download(array, stream))
    monkeypatch.setattr(mi.Stream, "synchronize", lambda _: waits.append(1))

    def counts():
        launches.clear(), waits.clear()
        with mi.Handle() as handle:
            mi.Convolution(x, w, solver=91, handle=handle)(x, w)
        return len(launches), len(waits)

    assert [counts(), counts()] == [(4, 1), (1, 0)]
    store.shared().path.write_bytes(b"rig\xff" * 5000)
    monkeypatch.setenv("PYMIOPEN_SKIP_CHECKS", "1")
    assert counts() == (1, 0)
    monkeypatch.delenv("PYMIOPEN_SKIP_CHECKS")
    assert [counts(), counts()] == [(4, 1), (1, 0)]

    monkeypatch.setenv("MIOPEN_USER_DB_PATH", str(tmp_path))
    for entries, wanted in (("Another:1,2", (1, 0)), ("Another:1,2;GemmFwdRest:8,8", (4, 1))):
        (tmp_path / "gfx90a68.HIP.3_5_1_.udb.txt").write_text(f"{mi.Problem(x, w).perf_key}={entries}\n")
        assert counts() == wanted


def test_a_verdict_that_cannot_be_stored_holds_for_the_process(monkeypatch, tmp_path):
    store.shared().path.mkdir()
    launches, x, w = [], sample((1, 2, 5, 5)), sample((2, 2, 3, 3))
    plant(monkeypatch, lambda launch, arrays: launches.append(launch(arrays)))
    for _ in range(2):
        agree(mi.Convolution(x, w, solver=91)(x, w), torch_conv(x, w))
    assert len(launches) == 3


def problem_with_an_unlisted_fault():
    known_faults.FAULTS = ()
    (problem,) = mi.Problem.parse("convfp16 -n 1 -c 512 -H 24 -W 24 -k 8 -F 1")
    return problem


def refuse_the_wrong_solver(may_check):
    problem = problem_with_an_unlisted_fault()
    if not may_check:
        del solver_check.SolverCheck.find_fault
    with pytest.raises(mi.NoSolverError, match="known to be wrong for this problem"):
        mi.Convolution(problem, solver="ConvOclDirectFwd").solution(problem.direction)


def print_the_explorers_verdict():
    problem = problem_with_an_unlisted_fault()
    config = explore.config_for(None).with_variables(MIOPEN_CUSTOM_CACHE_DIR=os.environ["MIOPEN_CUSTOM_CACHE_DIR"])
    explore.config_for = lambda *_: config
    found = mi.explore(problem)
    print(found["ConvOclDirectFwd"].verification.verdict, found["ConvOclDirectFwd"].usable, *found.findings)


@pytest.mark.slow
def test_another_process_and_the_explorer_have_the_verdict(tmp_path):
    variables = {"MIOPEN_CUSTOM_CACHE_DIR": str(tmp_path)}
    for may_check in True, False:
        in_new_process(refuse_the_wrong_solver, may_check, env=variables)
    said = in_new_process(print_the_explorers_verdict, env=variables).stdout
    assert said.startswith("wrong False ConvOclDirectFwd is known to be wrong for this problem on the Virtual MI210")
    assert "MIOPEN_DEBUG_CONV_DIRECT_OCL_FWD=0" in said


def check_with_little_memory(filters, store_path):
    store.shared().path = Path(store_path)
    channels = 52 - filters
    x, w = (mi.to_device(np.ones(shape, "f")) for shape in [(1, channels, 256, 256), (filters, channels, 1, 1)])
    y, real = mi.empty(mi.Problem(x, w).y), launcher.SolverLauncher._with_workarounds

    def with_fault(self, ranking, choice):
        solve, workarounds = real(self, ranking, choice)
        return (solve if choice.naive else lambda *_: None), workarounds

    mi.Convolution(x, w, solver="GemmFwd1x1_0_1")(x, w, out=y)
    assert (y.numpy() == channels).all() and (x.numpy() == 1).all()
    launcher.SolverLauncher._with_workarounds = with_fault
    with pytest.warns(mi.SolverWarning, match="left unwritten"):
        mi.Convolution(x, w, deterministic=True)(x, w, out=y)
    assert (y.numpy() == channels).all() and (x.numpy() == 1).all()


@pytest.mark.parametrize("filters", [48, 4], ids=["no room for y", "nor for x"])
@pytest.mark.quick_cases(1)
def test_it_works_when_the_tensors_fill_most_of_the_memory(filters, tmp_path):
    device = ("--memory", "15 MiB")  # of which x and y take 13
    in_new_process(check_with_little_memory, filters, str(tmp_path / "store"), device=device)


def check_twice_with_no_kernels():
    for _ in range(2):
        with pytest.raises(mi.HipError, match="none of its kernels ran"):
            mi.Convolution(spec(1, 3, 131, 2), spec(1, 3, 1, 1)).solution()


def test_a_check_in_which_no_kernel_ran_has_failed_and_leaves_no_verdict():
    in_new_process(check_twice_with_no_kernels, device=("--skip-kernels",), env={"PYMIOPEN_SKIP_CHECKS": "0"})


def measure_a_crashing_solver(by):
    x, w = np.ones((2, 3, 9, 9), "f"), np.ones((5, 3, 3, 3), "f")
    conv = mi.Convolution(x, w)
    if by == "tune":
        assert "ConvOclDirectFwd" in conv.tune().timings
    if by == "benchmark":
        found = mi.explore(conv.problem)
        assert "SIGABRT" in found.benchmark("GemmFwdRest")["GemmFwdRest"].timing.message
    with pytest.warns(mi.SolverWarning, match="in place of GemmFwdRest, which is known to crash.*SIGABRT"):
        assert (conv(x, w) == 27).all()
    with pytest.raises(mi.NoSolverError, match="known to crash"):
        mi.conv(x, w, solver="GemmFwdRest")


@pytest.mark.parametrize("by", ["first use", "tune", "benchmark"])
@pytest.mark.slow
def test_a_solver_that_crashed_while_it_was_measured_is_not_run(by, tmp_path):
    double = library_double(Path(__file__).with_name("solver_double.c"), tmp_path, "-DCRASHES=91", "-DMATH_TYPE=0")
    mode = "DYNAMIC_HYBRID" if by == "first use" else "FAST"
    variables = {"PYMIOPEN_LIBRARY": str(double), "MIOPEN_USER_DB_PATH": str(tmp_path), "MIOPEN_FIND_MODE": mode}
    in_new_process(measure_a_crashing_solver, by, env=variables)


def convolve_in_float32():
    assert mi.conv(np.ones((1, 1, 3, 3), "f"), np.ones((1, 1, 3, 3), "f")) == 9


def test_float32_is_not_left_to_tf32_where_miopen_has_that(tmp_path):
    double = library_double(Path(__file__).with_name("solver_double.c"), tmp_path, "-DCRASHES=0", "-DMATH_TYPE=1")
    in_new_process(convolve_in_float32, env={"PYMIOPEN_LIBRARY": str(double), "MIOPEN_TF32_OVERRIDE": "1"})


def test_no_right_solver_gets_a_warning():
    x, w = sample((8, 16, 14, 14), "float16"), sample((32, 16, 3, 3), "float16")
    with warnings.catch_warnings(action="error", category=mi.SolverWarning):
        conv = mi.Convolution(x, w, stride=(2, 1), padding=1)
        dy = sample_like(conv.y)
        for direction, wanted in torch_all(x, w, dy, stride=(2, 1), padding=1).items():
            agree(getattr(conv, direction)(*operands(direction, x, w, dy)), wanted)
            assert not conv.solution(direction).passed_over


def test_a_crash_is_forgotten_once_the_solver_is_verified():
    x, w = sample((1, 2, 5, 6)), sample((2, 2, 3, 3))
    arguments = mi.Problem(x, w), find_solver(91)
    run_tasks.note_crash(*arguments, "SIGSEGV")
    with pytest.raises(mi.NoSolverError, match="known to crash"):
        mi.Convolution(x, w, solver=91)(x, w)
    assert run_tasks.verify_solver(*arguments)[1] == ""
    agree(mi.Convolution(x, w, solver=91)(x, w), torch_conv(x, w))


def print_tuning():
    with SolverRunner(local_config(), *mi.Problem.parse("conv -n 2 -c 3 -H 9 -W 9 -k 5 -F 1"), 300) as runner:
        tuning = runner.tune([find_solver(91), find_solver(11)], exhaustive=False)
    print(tuning.status, tuning.solver, tuning.message)


@pytest.mark.slow
def test_a_solver_that_crashes_a_sweeps_search_is_left_out_of_the_record(tmp_path):
    double = library_double(Path(__file__).with_name("solver_double.c"), tmp_path, "-DCRASHES=91", "-DMATH_TYPE=0")
    said = in_new_process(print_tuning, env={"PYMIOPEN_LIBRARY": str(double)}).stdout
    assert said.startswith("tuned ConvOclDirectFwd GemmFwdRest is left out. The worker died of SIGABRT")
