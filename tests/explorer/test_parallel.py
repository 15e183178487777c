"""A failure stops the workers of its own call, and no others."""

import threading

import pytest

import pymiopen as mi
from pymiopen.explorer.asking.parallel import in_parallel, new_worker
from pymiopen.workers.process import Place


def test_a_failure_stops_its_own_workers_and_not_another_threads():
    ready, failed, waiting, outcomes = threading.Event(), threading.Event(), threading.Event(), []

    def bystander(_):
        with new_worker(Place()) as worker:
            before = worker.call("os:getpid", 60)
            ready.set()
            failed.wait(60)
            return worker.call("os:getpid", 60) == before

    def doomed(fails):
        if fails:
            waiting.wait(60)
            raise ZeroDivisionError
        worker = new_worker(Place())
        waiting.set()
        with pytest.raises(mi.WorkerError) as stopped:
            worker.call("signal:pause", 60)
        outcomes.append("No answer" not in str(stopped.value))

    other = threading.Thread(target=in_parallel, args=(bystander, [0], 1, "", lambda _, same: outcomes.append(same)))
    other.start()
    assert ready.wait(60)
    with pytest.raises(ZeroDivisionError):
        in_parallel(doomed, [False, True], 2, "", lambda *_: None)
    failed.set()
    other.join()
    assert outcomes == [True, True]
