"""Standard library functions are the tasks here, as they crash and hang on demand."""

import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import pymiopen as mi
from pymiopen._gpu.workers import miopen
from pymiopen._gpu.workers.config import WorkerConfig, local_config
from pymiopen._gpu.workers.errors import WorkerTimeoutError, WorkerUnavailableError, is_crash
from pymiopen._gpu.workers.process import Worker
from support import in_new_process, running


def test_a_crash_or_a_hang_is_an_error_and_the_next_call_works():
    with Worker(WorkerConfig()) as worker:
        first = worker.call(60, os.getpid)
        with pytest.raises(mi.WorkerError, match="died of SIGABRT"):
            worker.call(60, os.abort)
        second = worker.call(60, os.getpid)
        with pytest.raises(WorkerTimeoutError):
            worker.call(0.2, signal.pause)
        third, scratch = worker.call(60, os.getpid), worker.call(60, os.getenv, key="MIOPEN_USER_DB_PATH")
        assert Path(scratch).is_dir()
    assert len({first, second, third}) == 3
    assert not any(map(running, (first, second, third)))
    assert not Path(scratch).exists()


def test_our_errors_cross_and_printing_does_not_disturb():
    with Worker(WorkerConfig()) as worker:
        assert worker.call(60, print, flush=True) is None
        with pytest.raises(mi.ParseError, match="Found no"):
            worker.call(60, mi.Problem.parse, "")


def test_a_hung_worker_goes_when_its_parent_is_killed():
    program = Path(__file__).parent / "programs/hang_a_worker.py"
    with subprocess.Popen([sys.executable, program], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        os.kill(parent.pid, signal.SIGKILL)
    deadline = time.monotonic() + 30
    while running(child):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("interpreter", ["/bin/false", "/no/such/python", "", "frozen"])
def test_a_worker_that_cannot_start_is_no_crash(interpreter, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "frozen", interpreter == "frozen", raising=False)
    with Worker(WorkerConfig() if interpreter == "frozen" else WorkerConfig(interpreter)) as worker:
        with pytest.raises(WorkerUnavailableError, match="No worker can start") as caught:
            worker.call(60, os.getpid)
        assert not is_crash(caught.value)
    assert not list(tmp_path.iterdir())


def test_an_exception_of_pythons_is_no_crash():
    with Worker(WorkerConfig()) as worker, pytest.raises(WorkerUnavailableError, match="FileNotFoundError"):
        worker.call(60, os.stat, "/no/such/file")


def test_a_worker_whose_folder_was_cleaned_away_starts_again():
    with Worker(WorkerConfig()) as worker:
        shutil.rmtree(worker.call(60, os.getcwd))
        assert Path(worker.call(60, os.getcwd)).is_dir()


def test_a_worker_that_writes_the_users_db_shares_its_locks_and_leaves_their_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert local_config().environment("scratch")["TMPDIR"] == "scratch"
    with Worker(local_config().writing_the_users_db()) as worker:
        assert worker.call(60, os.getenv, "TMPDIR") == str(tmp_path)
        worker._child.stdin.close()  # as when its parent dies
        worker._child.wait()
    assert tmp_path.is_dir()


def test_a_worker_has_the_visibility_that_hip_read(monkeypatch):
    before = local_config().environment("").get("HIP_VISIBLE_DEVICES")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "7")
    assert local_config().environment("").get("HIP_VISIBLE_DEVICES") == before
    with Worker(replace(local_config(), bus="f-f-f")) as worker, pytest.raises(WorkerUnavailableError, match="f-f-f"):
        worker.call(60, miopen.device)


def ask_with_the_wrong_index():
    with Worker(replace(local_config(1), device=0)) as worker:
        assert worker.call(60, miopen.device) == 1


@pytest.mark.virtual
def test_a_worker_finds_its_gpu_by_the_bus():
    in_new_process(ask_with_the_wrong_index)
