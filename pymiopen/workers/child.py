"""The worker's side: runs the tasks named on standard input, and answers on standard output."""

import json
import os
import pkgutil
import queue
import resource
import shutil
import signal
import sys
import threading

from pymiopen import errors


def _read(requests: "queue.SimpleQueue[str]") -> None:
    for line in sys.stdin:
        requests.put(line)
    # The parent is gone, even if the task in hand hangs.
    shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _answer(task: str, arguments: dict[str, object]) -> dict[str, object]:
    try:
        return {"result": pkgutil.resolve_name(task)(**arguments)}
    except errors.MIOpenError as error:
        return {"error": "MIOpenError", "details": [error.call, error.status, error.text]}
    except errors.Error as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return {"error": kind.__name__, "details": list(map(str, error.args))}


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # some probes are expected to crash
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(requests,), daemon=True).start()
    while True:
        print(json.dumps(_answer(*json.loads(requests.get()))), file=answers, flush=True)


if __name__ == "__main__":
    main()
