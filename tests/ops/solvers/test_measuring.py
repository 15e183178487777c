"""Solvers are timed where no record ranks them. The virtual device's launcher turns that off, so these turn it on."""

import threading

import pytest

import pymiopen as mi
from pymiopen._gpu.native import build
from pymiopen._gpu.workers.miopen import write_find_db
from pymiopen._ops.solvers import measuring
from pymiopen._ops.solvers.ranking import Ranking
from pymiopen._ops.solvers.results import Search
from pymiopen._ops.solvers.runner import SolverRunner
from support import agree, always_searching, in_new_process, sample, spec, torch_conv

X, W = spec(2, 3, 9, 9), spec(5, 3, 3, 3)


@pytest.fixture
def on_fresh_db(tmp_path):
    def run(function, *arguments, mode="DYNAMIC_HYBRID"):
        variables = {"MIOPEN_USER_DB_PATH": str(tmp_path), "MIOPEN_FIND_MODE": mode}
        done = in_new_process(function, *arguments, env=variables)
        assert done.stderr == ""
        return done.stdout.splitlines()

    return run


def records(folder):
    return "".join(path.read_text() for path in folder.glob("*.ufdb.txt"))


@always_searching
def print_choice_and_fastest_twice():
    for _ in range(2):
        choice = mi.Convolution(X, W).solution()
        print(choice.name, min(choice.timings, key=choice.timings.get, default=None))


@pytest.mark.parametrize("mode", ["DYNAMIC_HYBRID", "NORMAL"])
@pytest.mark.slow
def test_a_problem_is_measured_once_and_never_on_the_naive_solver(on_fresh_db, tmp_path, mode):
    first, again = on_fresh_db(print_choice_and_fastest_twice, mode=mode)
    name, fastest = first.split()
    assert name == fastest
    assert again == f"{name} None"
    kept = records(tmp_path)
    assert name in kept
    assert "Naive" not in kept
    assert on_fresh_db(print_choice_and_fastest_twice, mode=mode) == [again, again]
    assert records(tmp_path) == kept


@always_searching
def print_timings(keywords):
    print(mi.Convolution(X, W, **keywords).solution().timings)


@pytest.mark.parametrize(
    "keywords, mode",
    [({}, "FAST"), ({}, "2"), ({"deterministic": True}, "NORMAL"), ({"solver": "GemmFwdRest"}, "NORMAL")],
)
def test_when_nothing_is_measured(on_fresh_db, tmp_path, keywords, mode):
    assert on_fresh_db(print_timings, keywords, mode=mode) == ["{}"]
    assert records(tmp_path) == ""


def print_whether_orders_are_reliable():
    for size in 56, 55:
        problem = mi.Problem(spec(32, 64, size, 56), spec(64, 64, 3, 3), padding=1)
        print(Ranking(mi.Handle()._context(), problem).order_is_reliable)


@pytest.mark.virtual
@pytest.mark.parametrize("target", ["gfx90a", "gfx1030"])  # whose records are in the newer and the older form
def test_amds_record_spares_the_search(target):
    done = in_new_process(print_whether_orders_are_reliable, device=("--target", target), assembly=True)
    assert done.stdout.split() == ["True", "False"]


@always_searching
def print_naive_and_timed_out(seconds=measuring.SECONDS):
    measuring.SECONDS = seconds
    conv = mi.Convolution(X, W)
    print(conv.solution().naive, "No answer within 1e-05 s" in conv.explain())


@always_searching
def print_whether_tune_times():
    print(bool(mi.Convolution(X, W).tune().timings))


@pytest.mark.slow
def test_a_search_that_takes_too_long_is_given_up_for_good(on_fresh_db, tmp_path):
    assert on_fresh_db(print_naive_and_timed_out, 1e-5) == ["False True"]
    assert on_fresh_db(print_naive_and_timed_out) == ["False True"]
    assert records(tmp_path) == ""
    assert on_fresh_db(print_whether_tune_times) == ["True"]
    assert on_fresh_db(print_naive_and_timed_out) == ["False False"]


@always_searching
def print_choices_without_and_with_a_record():
    for record in "", "ConvOclDirectFwd:0.1,0,miopenConvolutionFwdAlgoDirect":
        write_find_db(f"{mi.Problem(X, W).db_key}={record}\n".encode() if record else b"")
        for exact in False, True:
            conv = mi.Convolution(X, W, deterministic=exact)
            print(conv.solution().name, mi.explore(conv.problem).pick.name)


@pytest.mark.virtual
def test_deterministic_mode_does_not_follow_the_users_records(on_fresh_db):
    gemm, direct = "GemmFwdRest GemmFwdRest", "ConvOclDirectFwd ConvOclDirectFwd"
    assert on_fresh_db(print_choices_without_and_with_a_record, mode="FAST") == [gemm, gemm, direct, gemm]


def test_tune_keeps_a_named_solver_and_leaves_out_the_naive_one():
    conv = mi.Convolution(spec(2, 3, 9, 8), spec(5, 3, 3, 3), solver="GemmFwdRest")
    choice = conv.tune()
    assert choice.name == "GemmFwdRest"
    assert choice.timings
    assert not any("Naive" in name for name in choice.timings)


def test_tune_has_a_timeout():
    x, w = sample((2, 3, 9, 7)), sample((5, 3, 3, 3))
    conv = mi.Convolution(x, w)
    with pytest.raises(mi.WorkerError, match="No answer within"):
        conv.tune(timeout=1e-5)
    with pytest.raises(mi.ArgumentError, match="positive"):
        conv.tune(timeout=0)
    agree(conv(x, w), torch_conv(x, w))


@pytest.mark.parametrize("search", ["first use", "tune"])
def test_other_threads_launch_during_a_search(monkeypatch, search, empty_store):
    """The search is held open until this thread's launch is through."""
    started, launched = threading.Event(), threading.Event()

    def held(*_, **__):
        started.set()
        results.append(launched.wait(60))
        return Search()

    x, w, results = sample((2, 3, 9, 6)), sample((5, 3, 3, 3)), []
    monkeypatch.setenv("MIOPEN_FIND_MODE", "FAST")
    conv, other = mi.Convolution(x, w), mi.Convolution(x, w, padding=1)
    conv(x, w)
    monkeypatch.setattr(SolverRunner, "search", held)
    monkeypatch.setattr(measuring, "FEWEST_CONTENDERS", 1)
    monkeypatch.setattr(measuring, "may_measure", lambda: search == "first use")
    thread = threading.Thread(
        target=other.tune if search == "tune" else lambda: mi.conv(x, w, w[:, 0, 0, 0], padding=2)
    )
    thread.start()
    assert started.wait(60)
    agree(conv(x, w), torch_conv(x, w))
    launched.set()
    thread.join()
    assert results == [True]


def test_a_home_folder_on_the_network_is_left_as_miopen_leaves_it(monkeypatch, tmp_path):
    """A test double names the file system, as there is no NFS here."""
    monkeypatch.delenv("MIOPEN_USER_DB_PATH", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TMPDIR", "/scratch")
    assert build._file_system(build.Path("/proc")) == 0x9FA0
    assert build.user_db_folder() == tmp_path / ".config/miopen"
    monkeypatch.setattr(build, "_file_system", lambda path: 0x6969)
    assert str(build.user_db_folder()) == "/scratch/.config/miopen"
    monkeypatch.setenv("MIOPEN_USER_DB_PATH", "~/db")
    assert build.user_db_folder() == tmp_path / "db"


def print_depthwise_choice():
    conv = mi.Convolution(spec(3, 96, 57, 57, dtype="float16"), spec(96, 1, 7, 7, dtype="float16"), groups=96)
    print(conv.solution().name, conv.solution().timings, mi.explore(conv.problem).pick.name)


@pytest.mark.virtual
@pytest.mark.slow
def test_a_depthwise_layer_stays_on_the_naive_solver_where_miopen_puts_it_first():
    done = in_new_process(
        print_depthwise_choice, device=("--target", "gfx942"), env={"MIOPEN_FIND_MODE": "DYNAMIC_HYBRID"}
    )
    assert done.stdout.split() == ["ConvDirectNaiveConvFwd", "{}", "ConvDirectNaiveConvFwd"]


def test_gemm_is_timed_on_a_dilated_layer_though_miopen_would_allocate_it_no_workspace(on_fresh_db, tmp_path):
    assert "GemmFwdRest" in on_fresh_db(print_timings, {"dilation": 3})[0]
    assert "GemmFwdRest" in records(tmp_path)
