"""Compiles, verifies, times and searches solvers in a worker process, whose crash or hang becomes the result."""

import contextlib
import math
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Concatenate, Literal

import platformdirs
from filelock import FileLock

from pymiopen._core.closing import Closing
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.user_db import FIND_DB
from pymiopen._gpu.device.typing import HostArray
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.errors import WorkerKilledError, WorkerTimeoutError, WorkerUnavailableError, is_crash
from pymiopen._gpu.workers.pool import private_worker, shared_worker
from pymiopen._gpu.workers.process import QUERY_SECONDS, Arguments, Result, Worker
from pymiopen._ops.solvers import run_tasks
from pymiopen._ops.solvers.known_faults import Workaround, faults_of
from pymiopen._ops.solvers.results import Compilation, Failure, Search, Timing, Tuning, Verification
from pymiopen._ops.solvers.table import Solver, find_solver
from pymiopen.errors import Error, HipError, MIOpenError, SetupError, WorkerError

_WITHOUT_NAIVE = {f"MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_{direction}": "0" for direction in ("FWD", "BWD", "WRW")}


class SolverRunner(Closing):
    """Runs one problem's solvers in a private worker. `timeout` is the seconds that each may take.

    With `shares_gpu`, untimed runs do not take the GPU's lock, so the caller must time nothing meanwhile.
    """

    def __init__(self, config: WorkerConfig, problem: Problem, timeout: float, *, shares_gpu: bool = False) -> None:
        self.config, self.problem, self.timeout = config, problem, timeout
        self._untimed_lock = contextlib.nullcontext if shares_gpu or config.virtual else self._gpu_lock
        self.killed = False  # whether a worker was killed or could not start, which says nothing of the solver
        self._worker = private_worker(config)
        self._started = time.monotonic()

    def move_to(self, problem: Problem, timeout: float) -> None:
        """Switches to another problem and keeps the worker, as a search over sizes does."""
        self.problem, self.timeout, self.killed = problem, timeout, False

    def close(self) -> None:
        self._worker.close()

    def _call(
        self,
        worker: Worker,
        timeout: float,
        task: Callable[Concatenate[Problem, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        try:
            run_tasks.prepare(worker, QUERY_SECONDS, run_tasks.start)
            if task in (run_tasks.verify_solver, run_tasks.time_solver):
                run_tasks.prepare(
                    worker, timeout, partial(run_tasks.make_data, self.problem, task is run_tasks.verify_solver)
                )
            self._started = time.monotonic()
            return worker.call(timeout, task, self.problem, *arguments, **keywords)
        except WorkerUnavailableError:
            self.killed = True
            raise
        except HipError:
            worker.restart()  # after a fault, a GPU refuses all further work from the process
            raise

    def _launch(
        self,
        task: Callable[Concatenate[Problem, Solver, Arguments], Result],
        solver: Solver,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Calls a task that launches the solver. If that crashes, plans will not run it on this problem."""
        try:
            return self._call(self._worker, self.timeout, task, solver, *arguments, **keywords)
        except Error as error:
            if is_crash(error):
                with contextlib.suppress(Error):
                    self._call(self._worker, QUERY_SECONDS, run_tasks.note_crash, solver, str(error))
            raise

    @contextlib.contextmanager
    def _gpu_lock(self) -> Iterator[None]:
        """Holds the GPU's lock file, so that no other task or process of pymiopen's disturbs a timing."""
        name = f"timing-{platform.node()}-{self.config.bus or 'virtual'}.lock"
        lock = FileLock(platformdirs.user_cache_path("pymiopen") / name)
        try:
            lock.acquire()
        except OSError as error:
            raise SetupError(f"Cannot write {lock.lock_file}: {error.strerror}. XDG_CACHE_HOME moves it.") from None
        try:
            yield
        finally:
            lock.release()

    def _why_unrunnable(self) -> str:
        if self.problem.mixed or self.problem.impossible:
            return f"The problem has {'mixed layouts' if self.problem.mixed else 'an impossible geometry'}."
        if not self.problem.runnable:
            return "MIOpen runs int8 only forward."
        return ""

    def compile(self, solver: Solver, applicable: bool | None) -> Compilation:
        status: Literal["compiled", Failure] = "compiled"
        message = "" if applicable else "That it compiles does not make it applicable."
        try:
            self._call(self._worker, self.timeout, run_tasks.compile_solver, solver)
        except Error as error:
            status, message = _failure(error), str(error)
        return Compilation(solver.name, status, time.monotonic() - self._started, message, applicable)

    def run(self, solver: Solver, inputs: Sequence[HostArray]) -> HostArray:
        """Returns the solver's result for these inputs. Unlike `verify` and `time`, it raises every failure."""
        try:
            with self._untimed_lock():
                return self._launch(run_tasks.run_solver, solver, inputs)
        except WorkerError as error:
            raise type(error)(f"{solver.name} gave no result for {self.problem}. {error}") from None

    def verify(self, solver: Solver) -> Verification:
        reason = self._why_unrunnable()
        if self.problem.y.dtype == "int8":
            reason = "Solvers differ in how they narrow a sum to int8. Verify the problem with int32 output."
        if reason:
            return Verification(solver.name, "cannot run here", None, reason)
        here = "On the virtual device, which may itself be at fault; confirm on a GPU. " if self.config.virtual else ""
        try:
            with self._untimed_lock():
                relative_error, mismatch = self._launch(run_tasks.verify_solver, solver)
        except SetupError:
            raise
        except Error as error:
            hung = isinstance(error, WorkerTimeoutError) and not self.config.virtual  # the virtual device is just slow
            if is_crash(error) or hung or isinstance(error, WorkerKilledError):
                return Verification(solver.name, "crashed", None, here + str(error))
            return Verification(solver.name, "cannot run here", None, _brief(error))
        size = relative_error if math.isfinite(relative_error) else None
        if not mismatch:
            return Verification(solver.name, "right", size, "")
        for fault in faults_of(solver, self.problem, ""):
            if fault.workaround in (Workaround.SUM_IMAGES, Workaround.SPLIT_LAUNCH):
                mismatch += f" It is known to be wrong with {fault.what}; pymiopen's plans work around that."
                break
        return Verification(solver.name, "wrong", size, here + mismatch)

    def check(self, solver: Solver) -> str | None:
        """Says why a plan's first-use check would refuse the solver; None if the solver passes."""
        try:
            with self._untimed_lock():
                return self._launch(run_tasks.check_solver, solver)
        except SetupError:
            raise
        except Error as error:
            return f"it could not be made. {_brief(error)}"

    def time(self, solver: Solver, repeats: int) -> Timing:
        """Times up to `repeats` runs after a warm-up, but only one of the naive solver."""
        if reason := self._why_unrunnable():
            return Timing(solver.name, None, None, 0, reason)
        try:
            if not self.config.virtual:  # so that others do not wait while this worker starts and compiles
                self._call(self._worker, self.timeout, run_tasks.compile_solver, solver)
            with self._gpu_lock():
                return self._launch(run_tasks.time_solver, solver, 1 if solver.naive else repeats)
        except SetupError:
            raise
        except Error as error:
            return Timing(solver.name, None, None, 0, _brief(error))

    def search(self, config: WorkerConfig, solvers: Sequence[Solver], timeout: float, *, usual: bool = False) -> Search:
        """Has MIOpen time these solvers, with the variables of `config`. Raises MIOpen's errors and the worker's.

        The `usual` search is PyTorch's without the naive solver: it takes every dynamic solver, with enough workspace
        for `solvers`. If a search crashes, each solver is run alone, and those that do not crash are searched again.
        """
        try:
            if usual:
                return self._usual_search(config, solvers, timeout)
            return self._search_among(config, solvers, timeout)
        except Error as error:
            if not (is_crash(error) or isinstance(error, MIOpenError)):  # some GPU faults come as MIOpenError
                raise
            crashes = {solver.id: crash for solver in solvers if (crash := self._crash_of(solver))}
            if not crashes and not usual:
                raise
        others = [solver for solver in solvers if solver.id not in crashes]
        found = self._search_among(config, others, timeout) if others else Search()
        return replace(found, crashes=crashes)

    def _usual_search(self, config: WorkerConfig, solvers: Sequence[Solver], timeout: float) -> Search:
        worker = shared_worker(config.with_variables(**_WITHOUT_NAIVE))  # shared, as a model has many layers
        try:
            return self._call(worker, timeout, run_tasks.find, solvers, thorough=False)
        except MIOpenError:
            worker.restart()
            raise

    def _search_among(self, config: WorkerConfig, solvers: Sequence[Solver], timeout: float) -> Search:
        only = ";".join(str(solver.id) for solver in solvers)
        with private_worker(config.with_variables(MIOPEN_DEBUG_FIND_ONLY_SOLVER=only)) as worker:
            return self._call(worker, timeout, run_tasks.find, solvers, thorough=True)

    def _crash_of(self, solver: Solver) -> str | None:
        try:
            self._launch(run_tasks.time_solver, solver, 0)
        except WorkerUnavailableError:
            raise
        except Error as error:
            self._worker.restart()
            return str(error) if is_crash(error) else None
        return None

    def tune(self, solvers: Sequence[Solver], *, exhaustive: bool) -> Tuning:
        """Searches to fill a tuning database. If `exhaustive`, kernel parameters are tuned for half of each timeout."""
        solvers = [solver for solver in solvers if not (self.config.virtual and solver.needs == "assembly")]
        if reason := self._why_unrunnable():
            return Tuning("skipped", reason)
        if self.problem.deterministic or self.problem.allow_tf32:
            return Tuning("skipped", "Its record would be taken for that of the ordinary problem.")
        if not solvers:
            return Tuning("skipped", "No solver can run it here.")
        config = self.config
        if exhaustive:
            most_ms = f"{self.timeout * 500:.0f}"
            config = config.with_variables(MIOPEN_FIND_ENFORCE="SEARCH_DB_UPDATE", MIOPEN_TUNING_TIME_MS_MAX=most_ms)
        self._worker.restart()  # frees the tensors of any earlier run
        with self._gpu_lock():
            try:
                found = self.search(config, solvers, self.timeout * len(solvers))
            except Error as error:
                return Tuning(_failure(error), str(error))
        timings, lines, crashes = found.timings, found.lines, found.crashes
        left_out = " ".join(f"{find_solver(solver).name} is left out. {crash}" for solver, crash in crashes.items())
        if crashes and not timings:
            return Tuning("crashed", left_out)
        if not timings or not any(name.endswith(FIND_DB) for name in lines):
            return Tuning("failed", "MIOpen recorded nothing, as when a solver's workspace cannot be allocated.")
        fastest = min(timings, key=timings.__getitem__)
        return Tuning("tuned", left_out, find_solver(fastest).name, timings[fastest], lines)


def _failure(error: Error) -> Failure:
    if isinstance(error, WorkerError) and type(error) is not WorkerUnavailableError:
        return "timed out" if isinstance(error, WorkerTimeoutError) else "crashed"
    return "failed"


def _brief(error: Error) -> str:
    return error.text if isinstance(error, MIOpenError) and error.text else str(error)
