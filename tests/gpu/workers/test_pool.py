"""A failure stops the workers of its own call, and no others."""

import os
import signal
import threading

import pytest

import pymiopen as mi
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.pool import in_parallel, private_worker


def test_a_failure_stops_its_own_workers_and_not_another_threads():
    ready, failed, waiting, outcomes = threading.Event(), threading.Event(), threading.Event(), []

    def bystander(_):
        with private_worker(WorkerConfig()) as worker:
            before = worker.call(60, os.getpid)
            ready.set()
            failed.wait(60)
            return worker.call(60, os.getpid) == before

    def doomed(fails):
        if fails:
            waiting.wait(60)
            raise ZeroDivisionError
        worker = private_worker(WorkerConfig())
        waiting.set()
        with pytest.raises(mi.WorkerError) as stopped:
            worker.call(60, signal.pause)
        outcomes.append("No answer" not in str(stopped.value))

    other = threading.Thread(target=in_parallel, args=(bystander, [0], 1, "", lambda _, same: outcomes.append(same)))
    other.start()
    assert ready.wait(60)
    with pytest.raises(ZeroDivisionError):
        in_parallel(doomed, [False, True], 2, "", lambda *_: None)
    failed.set()
    other.join()
    assert outcomes == [True, True]
