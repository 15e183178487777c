"""The worker's side: runs the calls that arrive on standard input, and answers on standard output."""

import os
import pickle
import queue
import resource
import shutil
import signal
import sys
import threading
import traceback
from pathlib import Path

from pymiopen._gpu.workers.errors import WorkerUnavailableError
from pymiopen.errors import Error

LENGTH_BYTES = 8
TASK_STARTED = b"!"  # sent before a task is called, so that an earlier crash is not blamed on the task


def framed(value: object) -> bytes:
    """Encodes a request or an answer as its length followed by its pickle."""
    message = pickle.dumps(value)
    return len(message).to_bytes(LENGTH_BYTES) + message


def _read(requests: "queue.SimpleQueue[bytes]", scratch: Path) -> None:
    while length := sys.stdin.buffer.read(LENGTH_BYTES):
        requests.put(sys.stdin.buffer.read(int.from_bytes(length)))
    # The parent has exited. Clean up from this thread, because the current task may hang.
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # some probes are expected to crash
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(requests, Path(sys.argv[1])), daemon=True).start()
    while True:
        task = pickle.loads(requests.get())
        answers.write(TASK_STARTED)
        answers.flush()
        try:
            answer = framed((task(), None))
        except Error as error:
            answer = framed((None, error))
        except Exception:
            answer = framed((None, WorkerUnavailableError(f"The worker failed. {traceback.format_exc()[-1000:]}")))
        answers.write(answer)
        answers.flush()


if __name__ == "__main__":
    main()
