"""The parent's side of a worker: starting it, calling it, and surviving it."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pymiopen import errors
from pymiopen._closing import Closing
from pymiopen._interrupts import Lock, uninterrupted
from pymiopen.errors import HipError, MIOpenError, OutOfMemoryError, WorkerError

_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGXCPU)
_LAST_WORDS_SECONDS = 0.1  # what it printed while collecting MIOpen's text arrives after its death


class WorkerTimeoutError(WorkerError):
    """A worker gave no answer in time, and was killed."""


class WorkerKilledError(WorkerError):
    """A worker was ended from outside, which says nothing about its task."""


def is_crash(error: Exception) -> bool:
    """Whether a task ended its worker or faulted the GPU, and so would do the same in the user's process."""
    blameless = (WorkerTimeoutError, WorkerKilledError, OutOfMemoryError)
    return isinstance(error, WorkerError | HipError) and not isinstance(error, blameless)


@dataclass(frozen=True)
class Place:
    """Where workers run: the interpreter, changes to the environment (None removes a variable), and the GPUs."""

    python: str = field(default_factory=lambda: sys.executable)
    variables: Mapping[str, str | None] = field(default_factory=dict)
    devices: tuple[int, ...] = (0,)  # alike, and the first is the one to use for a single question
    virtual: bool = False  # whether the interpreter runs on the virtual device
    package: str = ""  # the Debian package that the library is from

    def but(self, **variables: str | None) -> "Place":
        return replace(self, variables={**self.variables, **variables})


class Worker(Closing):
    """A subprocess that speaks JSON lines. It starts on the first call, and again after a crash.

    Its user find-db is a scratch folder, unless `place` sets MIOPEN_USER_DB_PATH.
    """

    def __init__(self, place: Place) -> None:
        self.place = place
        self._child: subprocess.Popen[bytes] | None = None
        self._turn = Lock()
        self.closed = False

    def _start(self) -> subprocess.Popen[bytes]:
        scratch = tempfile.mkdtemp(prefix="pymiopen-worker-")
        ours = {"MIOPEN_USER_DB_PATH": scratch, "TMPDIR": scratch, "MIOPEN_ENABLE_LOGGING_CMD": None}
        variables = {**os.environ, **ours, **self.place.variables}
        self._log = Path(scratch, "stderr")
        with self._log.open("ab") as log:
            child = subprocess.Popen(
                [self.place.python, "-P", "-m", "pymiopen.workers.child"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={name: value for name, value in variables.items() if value is not None},
                cwd=scratch,
                start_new_session=True,  # so that the compilers it starts can be killed with it
            )
        self._stop = weakref.finalize(self, _stop, child, scratch, os.getpid())
        return child

    def call(self, task: str, timeout: float | None, **arguments: object) -> Any:
        """The result of `task`, named as "module:function". An mi.Error that it raises is raised here."""
        with self._turn, uninterrupted:
            try:
                if not self.closed and (self._child is None or self._child.poll() is not None):
                    self._reset()
                    self._child = self._start()
                if self.closed or self._child is None:
                    raise WorkerKilledError("The worker was stopped.")
                request = json.dumps([task, arguments]).encode() + b"\n"
                reply = json.loads(uninterrupted.lifted_for(partial(self._exchange, self._child, request, timeout)))
            except BaseException:  # Ctrl-C too: a late answer would be taken for the next one
                self._reset()
                raise
        if "result" in reply:
            return reply["result"]
        if reply["error"] == "MIOpenError":
            raise MIOpenError(*reply["details"])
        raise getattr(errors, reply["error"])(*reply["details"])

    def _exchange(self, child: subprocess.Popen[bytes], request: bytes, timeout: float | None) -> bytearray:
        assert child.stdin and child.stdout
        os.truncate(self._log, 0)
        deadline = None if timeout is None else time.monotonic() + timeout
        with contextlib.suppress(BrokenPipeError):
            child.stdin.write(request)
            child.stdin.flush()
        answer, waiting = bytearray(), select.poll()
        waiting.register(child.stdout, select.POLLIN)
        while not answer.endswith(b"\n"):
            if not waiting.poll(None if deadline is None else min(max(deadline - time.monotonic(), 0) * 1000, 2e9)):
                raise WorkerTimeoutError(f"No answer within {timeout:g} s.")
            if not (chunk := os.read(child.stdout.fileno(), 1 << 20)):
                status = child.wait()
                if -status in _FROM_OUTSIDE:
                    raise WorkerKilledError(
                        f"The worker was killed from outside ({signal.Signals(-status).name}), as by a scheduler or "
                        "for want of memory."
                    )
                time.sleep(_LAST_WORDS_SECONDS)
                how = f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
                raise WorkerError(f"The worker {how}. {self._log.read_text(errors='replace').strip()[-1000:]}".strip())
            answer += chunk
        return answer

    def restart(self) -> None:
        """Has the next call start a new process."""
        with self._turn:
            self._reset()

    def _reset(self) -> None:
        if self._child is not None:
            with uninterrupted:
                self._child = None
                self._stop()

    def close(self) -> None:
        """Kills the process, also under a call from another thread."""
        self.closed = True
        if child := self._child:
            _kill(child)
        self.restart()


def _kill(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _stop(child: subprocess.Popen[bytes], scratch: str, owner: int) -> None:
    if os.getpid() == owner:
        _kill(child)
        with contextlib.suppress(BrokenPipeError), child:  # closes the pipes, and waits
            pass
        shutil.rmtree(scratch, ignore_errors=True)
