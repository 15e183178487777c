"""Compiling, verifying and timing one solver in a worker. Whatever happens to the worker becomes the result."""

import contextlib
import math
import platform
import time
from collections.abc import Callable

import platformdirs
from filelock import BaseFileLock, FileLock

from pymiopen.device.runtime import device_info
from pymiopen.errors import Error, HipError, MIOpenError, OutOfMemoryError, WorkerError
from pymiopen.explorer.asking import worker_tasks
from pymiopen.explorer.asking.parallel import new_worker
from pymiopen.explorer.asking.worker_tasks import Reply, ask
from pymiopen.explorer.results import Compilation, Timing, Verification
from pymiopen.spec.known_faults import Mend, faults_of
from pymiopen.spec.problem import Problem
from pymiopen.spec.solvers import Solver
from pymiopen.workers.local import QUERY_SECONDS
from pymiopen.workers.process import Place, WorkerTimeoutError

TIMEOUT = 300.0


class SolverRunner:
    """One worker on one device, for one problem."""

    def __init__(self, place: Place, problem: Problem, timeout: float, device: int | None = None) -> None:
        self.place, self.problem, self.timeout = place, problem, timeout
        self.device = place.devices[0] if device is None else device
        self.worker = new_worker(place)
        self._started = time.monotonic()

    def _ask(self, task: Callable[..., Reply], solver: Solver, **arguments: object) -> Reply:
        ask(self.worker, worker_tasks.start, QUERY_SECONDS, self.device)
        self._started = time.monotonic()
        try:
            problem = self.problem.to_dict()
            return ask(self.worker, task, self.timeout, self.device, problem=problem, solver=solver.id, **arguments)
        except HipError:
            self.worker.restart()  # after a fault, a GPU refuses all further work from the process
            raise

    def _turn(self) -> BaseFileLock:
        """Tasks and processes take turns at running kernels on a GPU, so that none disturbs another's timing."""
        gpu = "virtual" if self.place.virtual else device_info(self.device).bus
        folder = platformdirs.user_cache_path("pymiopen", ensure_exists=True)
        return FileLock(folder / f"timing-{platform.node()}-{gpu}.lock")

    def _unrunnable(self) -> str:
        if self.problem.mixed or self.problem.impossible:
            return f"The problem has {'mixed layouts' if self.problem.mixed else 'an impossible geometry'}."
        if not self.problem.runnable:
            return "MIOpen runs int8 only forward."
        return ""

    def compile(self, solver: Solver, applicable: bool | None) -> Compilation:
        status, message = "compiled", "" if applicable else "That it compiles does not make it applicable."
        try:
            self._ask(worker_tasks.compile_solver, solver)
        except WorkerError as error:
            status, message = "timed out" if isinstance(error, WorkerTimeoutError) else "crashed", str(error)
        except Error as error:
            status, message = "failed", str(error)
        return Compilation(solver.name, status, time.monotonic() - self._started, message, applicable)

    def verify(self, solver: Solver) -> Verification:
        reason = self._unrunnable()
        if self.problem.y.dtype == "int8":
            reason = "Solvers differ in how they narrow a sum to int8. Verify the problem with int32 output."
        if reason:
            return Verification(solver.name, "cannot run here", None, reason)
        here = "On the virtual device, which may itself be at fault; confirm on a GPU. " if self.place.virtual else ""
        try:
            with contextlib.nullcontext() if self.place.virtual else self._turn():
                found = self._ask(worker_tasks.verify_solver, solver)
        except Error as error:
            too_slow = isinstance(error, WorkerTimeoutError) and self.place.virtual
            if isinstance(error, WorkerError | HipError) and not (too_slow or isinstance(error, OutOfMemoryError)):
                return Verification(solver.name, "crashed", None, here + str(error))
            return Verification(solver.name, "cannot run here", None, _brief(error))
        size = found["error"] if math.isfinite(found["error"]) else None
        if found["mismatch"]:
            mended = [fault.what for fault in faults_of(solver.id, self.problem, "") if fault.mend is Mend.SUM_IMAGES]
            note = f" It is known to be wrong with {mended[0]}; pymiopen's plans mend that." if mended else ""
            return Verification(solver.name, "wrong", size, here + found["mismatch"] + note)
        return Verification(solver.name, "right", size, "")

    def time(self, solver: Solver, repeats: int) -> Timing:
        """The naive solver runs once."""
        if reason := self._unrunnable():
            return Timing(solver.name, None, None, 0, reason)
        try:
            with self._turn():
                found = self._ask(worker_tasks.time_solver, solver, repeats=0 if solver.naive else repeats)
        except Error as error:
            return Timing(solver.name, None, None, 0, _brief(error))
        return Timing(solver.name, **found, message="")


def _brief(error: Error) -> str:
    return error.text if isinstance(error, MIOpenError) and error.text else str(error)
