"""The parent's side of a worker: starts the process, calls it, and turns its crashes into errors."""

import contextlib
import os
import pickle
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import ParamSpec, TypeVar

from pymiopen._core.closing import Closing
from pymiopen._core.interrupts import Lock, uninterrupted
from pymiopen._core.log import DEBUG, INFO, timed
from pymiopen._gpu.workers.child import LENGTH_BYTES, TASK_STARTED, framed
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.errors import WorkerKilledError, WorkerTimeoutError, WorkerUnavailableError
from pymiopen.errors import WorkerError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

QUERY_SECONDS = 120  # for a task that compiles and launches nothing
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGXCPU)
_HEAD = len(TASK_STARTED) + LENGTH_BYTES  # the bytes of an answer before its pickle
_STDERR_DELAY_SECONDS = 0.1  # a worker's captured stderr reaches its log only after the worker has died


class Worker(Closing):
    """A subprocess that calls functions for this one. It starts on the first call, and again after a crash."""

    def __init__(self, config: WorkerConfig) -> None:
        self.config = config
        self._child: subprocess.Popen[bytes] | None = None
        self._call_lock = Lock()
        self.closed = self._has_answered = False

    def _start(self) -> subprocess.Popen[bytes]:
        if not self.config.python or (getattr(sys, "frozen", False) and self.config.python == sys.executable):
            raise WorkerUnavailableError("No worker can start, as this program has no Python interpreter to start.")
        with contextlib.ExitStack() as undo:
            try:
                scratch = tempfile.mkdtemp(prefix="pymiopen-worker-")
                undo.callback(shutil.rmtree, scratch, ignore_errors=True)
                log = undo.enter_context(Path(scratch, "stderr").open("a+b"))
                child = subprocess.Popen(
                    [self.config.python, "-P", "-m", "pymiopen._gpu.workers.child", scratch],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=self.config.environment(scratch),
                    cwd=scratch,
                    start_new_session=True,  # so that the compilers it starts can be killed with it
                )
            except OSError as error:
                raise WorkerUnavailableError(f"No worker can start: {error}.") from None
            self._log, self._stop = log, weakref.finalize(self, _stop, child, undo.pop_all(), os.getpid())
        return child

    def _is_ready(self) -> bool:
        """Whether the process is running and still has its scratch folder, which a temp-file cleaner may delete."""
        return self._child is not None and self._child.poll() is None and Path(self._log.name).exists()

    def call(
        self,
        timeout: float | None,
        task: Callable[Arguments, Result],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Calls a module's function in the subprocess. An mi.Error that it raises is raised here."""
        request = framed(partial(task, *arguments, **keywords))
        name = getattr(getattr(task, "func", task), "__name__", task)
        with self._call_lock, timed(DEBUG, "A worker's task %s", name), uninterrupted:
            try:
                if not self.closed and not self._is_ready():
                    self._reset()
                    with timed(INFO, "Starting a worker for %s, in case MIOpen crashes", name) as step:
                        self._child = self._start()
                        step.outcome = f"process {self._child.pid}"
                if self.closed or self._child is None:
                    raise WorkerKilledError("The worker was stopped.")
                answer = uninterrupted.allow_during(partial(self._exchange, self._child, request, timeout))
            except BaseException:  # Ctrl-C too: a late answer would be taken for the next one
                self._reset()
                raise
        result: Result
        result, error = pickle.loads(answer[_HEAD:])
        if error:
            raise error
        return result

    def _exchange(self, child: subprocess.Popen[bytes], request: bytes, timeout: float | None) -> bytearray:
        assert child.stdin and child.stdout
        self._log.truncate(0)
        deadline = None if timeout is None else time.monotonic() + timeout
        with contextlib.suppress(BrokenPipeError):
            child.stdin.write(request)
            child.stdin.flush()
        answer, waiting = bytearray(), select.poll()
        waiting.register(child.stdout, select.POLLIN)
        while len(answer) < _HEAD + int.from_bytes(answer[len(TASK_STARTED) : _HEAD]):
            if not waiting.poll(None if deadline is None else min(max(deadline - time.monotonic(), 0) * 1000, 2e9)):
                raise (WorkerTimeoutError if answer or self._has_answered else WorkerUnavailableError)(
                    f"No answer within {timeout:g} s."
                )
            if not (chunk := os.read(child.stdout.fileno(), 1 << 20)):
                raise self._exit_error(child.wait(), in_its_task=bool(answer))
            answer += chunk
        self._has_answered = True
        return answer

    def _exit_error(self, status: int, *, in_its_task: bool) -> WorkerError:
        if -status in _FROM_OUTSIDE:
            return WorkerKilledError(
                f"The worker was killed from outside ({signal.Signals(-status).name}), as by a scheduler or "
                "for want of memory."
            )
        time.sleep(_STDERR_DELAY_SECONDS)
        self._log.seek(0)
        how = f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        stderr_tail = self._log.read().decode(errors="replace").strip()[-1000:]
        if in_its_task:
            return WorkerError(f"The worker {how}. {stderr_tail}".strip())
        return WorkerUnavailableError(f"No worker can start: it {how}. {stderr_tail}".strip())

    def restart(self) -> None:
        """Stops the process, so that the next call starts a new one."""
        with self._call_lock:
            self._reset()

    def _reset(self) -> None:
        if self._child is not None:
            with uninterrupted:
                self._child, self._has_answered = None, False
                self._stop()

    def close(self) -> None:
        """Kills the process, even during another thread's call."""
        self.closed = True
        if child := self._child:
            _kill(child)
        self.restart()


def _kill(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _stop(child: subprocess.Popen[bytes], scratch: contextlib.ExitStack, owner: int) -> None:
    if os.getpid() == owner:
        _kill(child)
        with contextlib.suppress(BrokenPipeError), child:  # closes the pipes, and waits
            pass
        scratch.close()
