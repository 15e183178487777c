"""What is printed while MIOpen's text is being collected. abort() stands for a GPU fault, which prints and aborts."""

import os
import signal
import sys

import pytest

import pymiopen as mi
from pymiopen._gpu.native.status import explained
from pymiopen._gpu.workers.config import local_config
from pymiopen._gpu.workers.process import Worker
from support import ROOT, python

FAULT = "Memory access fault by GPU node-2"


def fault():
    with explained():
        os.write(2, b"said earlier\n")
    with explained(), explained():
        os.write(2, f"{FAULT}\n".encode())
        os.abort()


@pytest.mark.parametrize(
    "before", ["", "import os, time\nif not os.fork(): os.close(1); os.close(2); time.sleep(5); os._exit(0)"]
)
def test_a_faults_message_and_faulthandlers_reach_the_user(before):
    code = f"""
import faulthandler, resource
from gpu.native.test_stderr import *
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
faulthandler.enable()
with explained(): pass
{before}
fault()
"""
    done = python(code, status=-signal.SIGABRT)
    assert done.stderr.startswith(f"said earlier\n{FAULT}\nFatal Python error: Aborted")


def test_a_workers_last_words_are_in_its_error():
    with (
        Worker(local_config().with_variables(PYTHONPATH=os.pathsep.join([str(ROOT / "tests"), *sys.path]))) as worker,
        pytest.raises(mi.WorkerError, match=FAULT),
    ):
        worker.call(60, exec, "from gpu.native.test_stderr import fault; fault()", {})


def test_a_python_with_no_memfd_create_serves():
    code = """
    import os
    vars(os).pop("memfd_create", None)
    from pymiopen._gpu.native.stderr import captured_stderr
    with captured_stderr() as text: os.write(2, b"said")
    print(text.decode())
    """
    assert python(code).stdout == "said\n"
