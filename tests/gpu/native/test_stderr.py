"""What is printed while MIOpen's text is being collected. abort() stands for a GPU fault, which prints and aborts."""

import faulthandler
import os
import resource
import signal
import sys
import time
from pathlib import Path

import pytest

import pymiopen as mi
from pymiopen._gpu.native.status import explained
from pymiopen._gpu.workers.config import local_config
from pymiopen._gpu.workers.process import Worker
from support import ROOT, in_new_process, run

FAULT = "Memory access fault by GPU node-2"


def fault():
    with explained():
        os.write(2, b"said earlier\n")
    with explained(), explained():
        os.write(2, f"{FAULT}\n".encode())
        os.abort()


def fault_under_faulthandler(forks):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    with explained():
        pass
    if forks and not os.fork():  # a child that outlives its parent must not hold the message back
        os.close(1)
        os.close(2)
        time.sleep(5)
        os._exit(0)
    fault()


@pytest.mark.parametrize("forks", [False, True])
def test_a_faults_message_and_faulthandlers_reach_the_user(forks):
    done = in_new_process(fault_under_faulthandler, forks, status=-signal.SIGABRT)
    assert done.stderr.startswith(f"said earlier\n{FAULT}\nFatal Python error: Aborted")


def test_a_workers_last_words_are_in_its_error():
    with (
        Worker(local_config().with_variables(PYTHONPATH=os.pathsep.join([str(ROOT / "tests"), *sys.path]))) as worker,
        pytest.raises(mi.WorkerError, match=FAULT),
    ):
        worker.call(60, exec, "from gpu.native.test_stderr import fault; fault()", {})


def test_a_python_with_no_memfd_create_serves():
    assert run(sys.executable, Path(__file__).parent / "programs/without_memfd_create.py").stdout == "said\n"
