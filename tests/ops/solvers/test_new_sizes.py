"""Once a layer has been measured, another size of it starts no search, compile or process, and is still checked."""

import contextlib
import sqlite3
import sys
from unittest import mock

import pytest
import torch

import pymiopen as mi
from pymiopen._gpu.device import kernels
from pymiopen._gpu.native.build import kernel_cache_folder, user_db_folder
from pymiopen._gpu.native.fusion import NativePlan
from pymiopen._gpu.workers.process import Worker
from pymiopen._ops.conv.launcher import SolverLauncher
from pymiopen._ops.solvers import layers
from pymiopen._ops.solvers.check import SolverCheck
from pymiopen._ops.solvers.ranking import Ranking, SolverOrder
from pymiopen._ops.solvers.table import find_solver
from support import agree, always_searching, sample, sample_like, spec, torch_all, torch_conv

# The type, the channels and the leading spatial sizes of x, w's shape, and the geometry.
LAYERS = {
    "image": ("float32", (8, 20), (16, 8, 3, 3), {}),
    "1x1": ("float16", (8, 20), (16, 8, 1, 1), {}),
    "dilated audio": ("bfloat16", (8,), (8, 8, 5), {"dilation": 3, "padding": 6}),
    "depthwise": ("float16", (8,), (8, 1, 5), {"groups": 8}),
    "upsampling": ("float32", (8,), (8, 4, 4), {"transposed": True, "stride": 2}),
    "video": ("float16", (4, 3, 12), (4, 4, 2, 3, 3), {"padding": "same"}),
}


def through_a_plan(x, w, bias, geometry):
    conv = mi.Convolution(x, w, **geometry)
    dy = sample_like(conv.y)
    wanted = torch_all(x, w, dy, **geometry)
    for direction, operands in {"forward": (x, w), "backward_data": (dy, w), "backward_weights": (dy, x)}.items():
        agree(getattr(conv, direction)(*operands), wanted[direction])


def through_a_function(x, w, bias, geometry):
    function, rest = (mi.conv_transpose, {"stride": 2}) if "transposed" in geometry else (mi.conv, geometry)
    agree(function(x, w, bias, activation="sigmoid", **rest), torch_conv(x, w, bias, **geometry).sigmoid())


def through_pytorch(x, w, bias, geometry):
    function, rest = (mi.torch.conv_transpose, {"stride": 2}) if "transposed" in geometry else (mi.torch.conv, geometry)
    dtype = getattr(torch, x.dtype.name)
    tensors = [torch.from_numpy(array.astype("f")).to(dtype).requires_grad_() for array in (x, w, bias)]
    y = function(*tensors, **rest)
    agree(y, torch_conv(x, w, bias, **geometry))
    wanted = torch_all(x, w, y.detach(), **geometry)
    for got, direction in zip(torch.autograd.grad(y, tensors, y), ("backward_data", "backward_weights"), strict=False):
        agree(got, wanted[direction])


def run_layer(name, batch, length, ways=(through_a_plan, through_a_function, through_pytorch)):
    dtype, leading, w, geometry = LAYERS[name]
    filters = w[1] if "transposed" in geometry else w[0]
    for way in ways:
        way(sample((batch, *leading, length), dtype), sample(w, dtype), sample((filters,), dtype), geometry)


@contextlib.contextmanager
def nothing_slow():
    """Fails if the block calls a worker, starts a process, makes a fusion plan or loads a kernel of ours."""
    started, modules = [], len(kernels._modules)
    sys.addaudithook(lambda event, what: event == "subprocess.Popen" and started.append(what))
    with mock.patch.object(Worker, "call") as called, mock.patch.object(NativePlan, "compile") as fused:
        yield
    assert (called.call_count, fused.call_count, started, len(kernels._modules)) == (0, 0, [], modules)


def compiled_by_miopen():
    """The kernels in its cache. A test in another process may add to them, so this process must have its own."""
    caches = sorted(kernel_cache_folder().rglob("*.ukdb"))
    return [sqlite3.connect(path).execute("SELECT count(*) FROM kern_db").fetchone() for path in caches]


@always_searching
def new_sizes_are_cheap(name):
    run_layer(name, 2, 44)
    compiled = compiled_by_miopen()
    assert compiled or name == "1x1"
    spying = mock.patch.object(SolverCheck, "find_fault", autospec=True, side_effect=SolverCheck.find_fault)
    with nothing_slow(), spying as spy:
        for batch, length in [(2, 45), (3, 64), (2, 37), (5, 131), (2, 256)]:
            checks = spy.call_count
            run_layer(name, batch, length)
            assert spy.call_count >= checks + 3
    assert compiled_by_miopen() == compiled


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.slow
def test_a_new_size_starts_no_search_compile_or_process_and_is_checked(name, default_mode, tmp_path):
    default_mode(new_sizes_are_cheap, name, MIOPEN_CUSTOM_CACHE_DIR=str(tmp_path / "cache"))


@always_searching
def first_process():
    assert mi.Convolution(spec(2, 8, 20, 44), spec(16, 8, 3, 3)).solution().timings


def later_process():
    with mock.patch.object(Worker, "call", side_effect=AssertionError):
        run_layer("image", 1, 50, [lambda x, w, *_: agree(mi.conv(x, w), torch_conv(x, w))])
        assert "x of 2x8x20x44" in mi.explain(spec(1, 8, 20, 50), spec(16, 8, 3, 3))


@pytest.mark.parametrize("mode", ["DYNAMIC_HYBRID", "FAST"])
@pytest.mark.slow
def test_a_measurement_serves_later_processes(mode, default_mode):
    default_mode(first_process)
    default_mode(later_process, MIOPEN_FIND_MODE=mode)


@always_searching
def far_sizes_and_other_layers_are_measured():
    def is_measured(height, **changes):
        return bool(mi.Convolution(spec(1, 16, height, 64), spec(16, 16, 3, 3), **changes).solution().timings)

    assert [is_measured(height) for height in (32, 8, 200, 300, 200)] == [True, False, False, True, False]
    assert is_measured(33, padding=1)
    assert sum(len(path.read_text().splitlines()) for path in user_db_folder().glob("*.ufdb.txt")) == 3


@pytest.mark.slow
def test_a_size_out_of_reach_and_another_layer_are_measured(default_mode):
    default_mode(far_sizes_and_other_layers_are_measured)


@pytest.fixture
def measured(empty_store):
    """Stores these solvers as the order of a layer, as measured at another size; and gives a problem of that layer."""

    def keep(*names, taps=3):
        problem = mi.Problem(spec(2, 8, 15, 17), spec(16, 8, taps, taps))
        ids = [find_solver(name).id for name in names]
        Ranking(mi.Handle()._context(), problem).keep_order(SolverOrder(ids, dict.fromkeys(ids, 1.0)))
        return problem.replace(x_shape=(2, 8, 16, 19))

    return keep


@pytest.mark.virtual
def test_a_measured_solver_runs_a_new_size_only_if_it_applies_there(measured):
    """Neither of the first two does: one says so when asked for its workspace, and one would just run."""
    problem = measured("GemmFwd1x1_0_2", "ConvBinWinogradRxSf3x2", "ConvDirectNaiveConvFwd", "GemmFwdRest")
    choice = mi.Convolution(problem).solution()
    assert (choice.name, choice.passed_over) == ("ConvDirectNaiveConvFwd", {})


@pytest.mark.virtual
def test_a_new_size_takes_the_naive_solver_before_it_compiles_one_and_says_so(measured):
    problem = measured("GemmFwdRest")
    x, w = map(sample_like, problem.inputs)
    conv = mi.Convolution(problem, workspace=mi.Workspace(limit=0))
    with pytest.warns(mi.PerformanceWarning, match="over the workspace limit"):
        agree(conv(x, w), torch_conv(x, w))
    assert conv.solution().naive
    assert mi.Convolution(problem, solver="ConvOclDirectFwd").solution().name == "ConvOclDirectFwd"


def test_a_solver_that_is_wrong_only_at_the_new_size_is_caught(measured, monkeypatch):
    problem, real = measured("GemmFwdRest"), SolverLauncher._with_workarounds
    assert mi.Convolution(problem.replace(x_shape=(2, 8, 15, 17))).solution().name == "GemmFwdRest"
    monkeypatch.setattr(
        SolverLauncher, "_with_workarounds", lambda *given: real(*given) if given[2].id != 91 else (lambda *_: None, [])
    )
    x, w = map(sample_like, problem.inputs)
    with pytest.warns(mi.SolverWarning, match="in place of GemmFwdRest"):
        agree(mi.Convolution(problem)(x, w), torch_conv(x, w))


def test_a_new_size_is_checked_in_at_most_two_runs(empty_store, monkeypatch):
    problem, runs = mi.Problem(spec(1, 256, 6, 6, dtype="bfloat16"), spec(4, 256, 3, 3, dtype="bfloat16")), []
    Ranking(mi.Handle()._context(), problem).keep_order(SolverOrder([91], {91: 1.0}))
    compare = SolverCheck._compare
    monkeypatch.setattr(SolverCheck, "_compare", lambda *given: runs.append(given[2].shape[3]) or compare(*given))
    for width in 7, 6, 8:
        mi.Convolution(problem.replace(x_shape=(1, 256, 6, width))).solution()
    assert runs == [5] * 3 + [4] * 3 + [6] * 2  # the third is spared once the measured size has had it


def test_results_are_found_by_layer_and_by_the_nearest_size(empty_store):
    def results(length, **geometry):
        problem = mi.Problem(spec(1, 64, length), spec(64, 64, 1), **geometry)
        return layers.LayerResults(str, 0, layers.layer_of(problem)), *layers.size_of(problem)

    nearest = layers.LayerResults.nearest
    for length in 10_000, 60_000:
        layers.LayerResults.keep(*results(length), f"at {length}")
    found = [nearest(*results(length)) for length in (1000, 1300, 20_000, 30_000, 480_000, 490_000)]
    assert [each and each.result for each in found] == [None, "at 10000", "at 10000", "at 60000", "at 60000", None]
    assert nearest(*results(10_000, stride=2)) is None
    empty_store._execute("UPDATE entries SET value = '[1, 2'")
    assert nearest(*results(10_000)) is None
