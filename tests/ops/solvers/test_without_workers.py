"""What plans do when a worker cannot be had, and what they have a worker try first."""

import os
import sys
from unittest import mock

import pytest

import pymiopen as mi
from pymiopen._gpu.workers.config import local_config
from pymiopen._gpu.workers.process import Worker
from pymiopen._ops.solvers import run_tasks
from pymiopen._ops.solvers.check import SolverCheck
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.table import find_solver
from support import agree, always_searching, in_new_process, sample, sample_like, spec, torch_all, torch_conv

X, W = sample((1, 8, 37, 5)), sample((16, 8, 3, 3))


def with_no_interpreter():
    sys.executable = "/bin/false"
    spying = mock.patch.object(SolverCheck, "find_fault", autospec=True, side_effect=SolverCheck.find_fault)
    with spying as spy:
        agree(mi.conv(X, W, W[:, 0, 0, 0]), torch_conv(X, W, W[:, 0, 0, 0]))
    assert spy.call_count == 1
    assert "No worker can start" in mi.explain(X, W)
    for options in {"deterministic": True}, {"workspace": mi.Workspace(limit=0)}, {"solver": "GemmFwdRest"}:
        conv = mi.Convolution(X, W, **options)
        dy = sample_like(conv.y)
        agree(conv(X, W), torch_conv(X, W))
        agree(conv.backward_weights(dy, X), torch_all(X, W, dy)["backward_weights"])
    with pytest.raises(mi.NoSolverError, match="a worker must tell"):
        mi.conv(X, W, solver="ConvOclDirectFwd")
    with pytest.raises(mi.WorkerError, match="No worker can start"):
        mi.Convolution(X, W).tune()


@always_searching
def with_one_again():
    choice = mi.Convolution(X, W).solution()
    assert choice.timings
    assert not choice.naive
    assert not choice.passed_over


@pytest.mark.slow
def test_miopens_own_offers_run_checked_and_nothing_lasts(default_mode, tmp_path):
    for step in with_no_interpreter, with_one_again:
        default_mode(step, MIOPEN_CUSTOM_CACHE_DIR=str(tmp_path / "cache"))


@always_searching
def when_workers_stop_starting():
    assert mi.Convolution(spec(1, 8, 7, 7), W, deterministic=True).solution()  # whose worker stays, and lists solvers
    with mock.patch("subprocess.Popen", side_effect=BlockingIOError(11, "Resource temporarily unavailable")):
        agree(mi.conv(X, W), torch_conv(X, W))
        assert "temporarily unavailable" in mi.explain(X, W)
    with_one_again.__wrapped__()


@pytest.mark.slow
def test_a_search_whose_worker_cannot_start_is_made_later(default_mode):
    default_mode(when_workers_stop_starting)


def test_a_crash_while_pymiopen_makes_the_data_is_not_the_solvers(monkeypatch, empty_store):
    """A test double, as pymiopen's own kernels do not crash."""
    call, tasks = Worker.call, []

    def crashing(worker, timeout, task, *arguments):
        tasks.append(task)
        return call(worker, timeout, os.abort if "make_data" in str(task) else task, *arguments)

    monkeypatch.setattr(Worker, "call", crashing)
    with SolverRunner(local_config(), mi.Problem(X, W), 60) as runner:
        verification = runner.verify(find_solver("GemmFwdRest"))
    assert (verification.verdict, runner.killed) == ("cannot run here", True)
    assert "before any solver ran" in verification.message
    assert run_tasks.note_crash not in tasks


def patch_embedding():
    x, w = sample((1, 3, 224, 224)), sample((8, 3, 32, 32))
    with pytest.warns(mi.SolverWarning, match="ConvOclDirectFwdGen, which is known to crash.*SIGFPE"):
        agree(mi.conv(x, w, stride=32, workspace=mi.Workspace(limit=0)), torch_conv(x, w, stride=32))
    with pytest.raises(mi.NoSolverError, match="known to crash"):
        mi.conv(x, w, stride=32, solver="ConvOclDirectFwdGen")


@pytest.mark.virtual
@pytest.mark.slow
def test_a_solver_whose_compilation_divides_by_zero_ends_only_a_worker():
    in_new_process(patch_embedding, device=("--target", "gfx1030"))
