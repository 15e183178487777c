"""The tasks that compile or launch a solver. They run in a worker, as they may crash or hang."""

import contextlib
import statistics
import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.formats.user_db import FIND_DB, PERF_DB, read_lines, write_line
from pymiopen._gpu.device.array import DeviceArray, memset
from pymiopen._gpu.device.exchange import empty, to_device
from pymiopen._gpu.device.pool import empty_cache
from pymiopen._gpu.device.streams import elapsed_ms, null_stream
from pymiopen._gpu.device.typing import HostArray
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.native.build import find_mode, user_db_folder
from pymiopen._gpu.native.convolution import NativeConvolution, is_convolution_solver
from pymiopen._gpu.native.status import explained
from pymiopen._gpu.runtime.binding import bind
from pymiopen._gpu.workers import miopen
from pymiopen._gpu.workers.errors import WorkerUnavailableError, is_crash
from pymiopen._gpu.workers.process import Worker
from pymiopen._ops.solvers.check import SolverCheck, check_runs
from pymiopen._ops.solvers.find_modes import DEFAULT, find_mode_named
from pymiopen._ops.solvers.results import Search, Timing
from pymiopen._ops.solvers.table import Solver
from pymiopen._ops.solvers.verdicts import Verdicts
from pymiopen.errors import Error, HipError, NoSolverError, OutOfMemoryError
from pymiopen.reference import gpu
from pymiopen.reference.deviation import measure_deviation
from pymiopen.reference.sampling import random

_POISON = 0xFF  # NaN in every float type
_BENCHMARK_MS = 2000


def prepare(worker: Worker, timeout: float, task: Callable[[], None]) -> None:
    """Has a worker call `start` or `make_data`. A crash raises WorkerUnavailableError, and blames no solver."""
    try:
        worker.call(timeout, task)
    except Error as error:
        if not is_crash(error):
            raise
        worker.restart()
        raise WorkerUnavailableError(f"The worker failed before any solver ran. {error}") from None


def start() -> None:
    """Loads MIOpen and creates its handle, so that later time limits and timings do not include that."""
    miopen.handle()


def _convolution(problem: Problem, solver: Solver) -> NativeConvolution:
    handle = miopen.handle()
    if not is_convolution_solver(solver.id):
        raise NoSolverError(f"This MIOpen has no convolution solver with id {solver.id}.")
    return NativeConvolution(handle, problem.plain)


def _verdicts(problem: Problem) -> Verdicts:
    miopen.handle()
    return Verdicts(problem, miopen.device(), miopen.users_own_db())


def note_crash(problem: Problem, solver: Solver, evidence: str) -> None:
    verdicts = _verdicts(problem)
    verdicts.keep(solver.id, verdicts.tuning(solver.id), "crashed", evidence)


def compile_solver(problem: Problem, solver: Solver) -> None:
    _convolution(problem, solver).compile(solver.id)


@lru_cache(maxsize=1)
def _inputs(plain: Problem) -> list[DeviceArray]:
    return [random(spec, seed) for seed, spec in enumerate(plain.inputs)]


@lru_cache(maxsize=1)
def _reference(plain: Problem) -> DeviceArray:
    (first, second), stream = _inputs(plain), null_stream(miopen.device())
    with stream.active():
        return gpu.convolve(plain, first, second, plain.output, stream)


def make_data(problem: Problem, with_reference: bool) -> None:
    """Generates the inputs, and the reference result if wanted, before any solver's kernel runs."""
    _reference(problem.plain) if with_reference else _inputs(problem.plain)
    null_stream(miopen.device()).synchronize()


def _first_run(
    problem: Problem, solver: Solver, inputs: Sequence[DeviceArray] = ()
) -> tuple[DeviceArray, Callable[[], None], float]:
    """Runs a solver with NaN in its output and workspace. Returns the output, a rerun function and the time."""
    convolution = _convolution(problem, solver)
    size, stream = convolution.workspace_size(solver.id), null_stream(miopen.device())
    convolution.compile(solver.id)
    out, scratch = empty(problem.plain.output), empty(TensorSpec((size,), "uint8"))
    for array in (out, scratch):
        memset(array, _POISON, stream)
    launch = bind(convolution.immediate(solver.id, size), workspace_size=size)
    run = partial(launch, [*(inputs or _inputs(problem.plain)), out], stream, Workspace(buffer=scratch))
    try:
        with explained():
            return out, run, elapsed_ms(stream, run)
    finally:
        stream.synchronize()  # raises a GPU fault, even one that the launch reported as another error


def run_solver(problem: Problem, solver: Solver, inputs: Sequence[HostArray]) -> HostArray:
    """Returns the solver's result for host inputs. The inputs and the result have the shapes of `problem.plain`."""
    miopen.handle()
    uploaded = [to_device(array, layout=problem.plain.layout) for array in inputs]
    return _first_run(problem, solver, uploaded)[0].numpy()


def verify_solver(problem: Problem, solver: Solver) -> tuple[float, str]:
    """Compares a solver with the reference. Returns the relative error, and the mismatch in words or ""."""
    out, _, _ = _first_run(problem, solver)
    try:
        deviation = measure_deviation(out, _reference(problem.plain), problem.plain, solver.algorithm)
    except OutOfMemoryError:
        raise
    except HipError as error:
        raise WorkerUnavailableError(f"The solver ran, but its result could not be compared. {error}") from None
    if not deviation.failures:
        _verdicts(problem).forget_crash(solver.id)
    return deviation.relative_error, str(deviation) if deviation.failures else ""


def check_solver(problem: Problem, solver: Solver) -> str | None:
    """Runs a plan's first-use check on the bare solver, with no workaround. Returns the fault, or None."""
    convolution, stream = _convolution(problem, solver), null_stream(miopen.device())
    size = convolution.workspace_size(solver.id)
    convolution.compile(solver.id)
    solve = bind(convolution.immediate(solver.id, size), workspace_size=size)
    with Workspace() as workspace, explained(), stream.active():
        return SolverCheck(problem.plain, check_runs(problem.plain, solver), solve, stream, workspace).find_fault(None)


def time_solver(problem: Problem, solver: Solver, repeats: int) -> Timing:
    """Times up to `repeats` runs after a warm-up, or fewer of a slow solver. With 0, times the warm-up itself."""
    _, run, first = _first_run(problem, solver)
    if solver.naive and first > _BENCHMARK_MS:  # loading its kernel is then a small part of that time
        repeats = 0
    times: list[float] = []
    deadline = time.monotonic() + _BENCHMARK_MS / 1000
    while len(times) < repeats and (len(times) < 3 or time.monotonic() < deadline):
        times.append(elapsed_ms(null_stream(miopen.device()), run))
    times = times or [first]
    return Timing(solver.name, statistics.median(times), max(times) - min(times), len(times), "")


def _largest_that_fits(sizes: set[int]) -> DeviceArray:
    for size in sorted(sizes, reverse=True):
        with contextlib.suppress(OutOfMemoryError):
            return empty(TensorSpec((size,), "uint8"))
    return empty(TensorSpec((0,), "uint8"))


def find(problem: Problem, solvers: Sequence[Solver], *, thorough: bool) -> Search:
    """Runs Find 2.0 among the solvers that the worker's variables admit, with the workspace that `solvers` need.

    Left to itself, MIOpen allocates none for GEMM on a dilated layer, and then leaves GEMM out.
    """
    plain, lines = problem.plain, dict[str, str]()
    convolution = NativeConvolution(miopen.handle(), plain)
    try:
        with _largest_that_fits({convolution.known_workspace_size(solver.id) or 0 for solver in solvers}) as workspace:
            timings = dict(convolution.find(workspace.ptr, workspace.nbytes, thorough=thorough))
    finally:
        empty_cache()  # a shared worker lives on, and would keep the memory
    if user_db_folder() != miopen.users_own_db():
        for ending, key in ((FIND_DB, plain.db_key), (PERF_DB, plain.perf_key)):
            for path in user_db_folder().glob(f"*{ending}"):
                for line in read_lines(path):
                    if line.key == key and not line.damage:
                        lines[path.name] = write_line(key, line.entries).strip()
    return Search(timings, lines, dynamic_only=not thorough and find_mode_named(find_mode()) == DEFAULT)
