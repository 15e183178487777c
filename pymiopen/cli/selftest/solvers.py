"""Self-tests of MIOpen's solvers: each one unguarded, pymiopen's choice among them, and their times and forecasts."""

import warnings
from functools import partial

import pymiopen as mi
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import INT_MAX, format_bytes
from pymiopen._gpu.workers.config import local_config
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.running import faults_worked_around
from pymiopen._ops.solvers.solution import Solution
from pymiopen.cli.selftest.cases import LAYERS, problems_of
from pymiopen.cli.selftest.rows import Row, State, run_case

_SOLVER_SECONDS = 120
_NO_FORECAST = "No record. A forecast needs the extra pymiopen[forecast], and `pymiopen db fetch` may help."
_COPIES = 4  # the inputs, the reference and the check need this many copies of a problem's tensors


def _bytes_needed(problem: Problem) -> int:
    return _COPIES * problem.nbytes


def _why_too_large(needs: int, memory_limit: int) -> str:
    return f"It needs {format_bytes(needs)}, and may use {format_bytes(memory_limit)}." if needs > memory_limit else ""


def every_solver(layer: str, small: bool, memory_limit: int) -> list[Row]:
    """Verifies each solver of a layer in every direction, within `memory_limit` bytes of device memory."""
    problems, rows = problems_of(layer, small=small), []
    with SolverRunner(local_config(), problems[0], _SOLVER_SECONDS, shares_gpu=True) as runner:
        for solutions in mi.explore(problems):
            runner.move_to(solutions.problem, _SOLVER_SECONDS)
            rows += [_solver_row(solution, runner, memory_limit) for solution in solutions.fitting]
            rows += [] if solutions else [Row(str(solutions.problem), State.NOT_RUN, "No solver applies.")]
    return rows


def _solver_row(solution: Solution, runner: SolverRunner, memory_limit: int) -> Row:
    """Verifies one solver, and compares the outcome with the list of known faults and the first-use check."""
    row = partial(Row, str(solution.problem), solver=solution.name)
    if why_not := _why_too_large(_bytes_needed(solution.problem) + (solution.workspace_size or 0), memory_limit):
        return row(State.NOT_RUN, why_not)
    verified = solution.verify_on(runner)
    if not (verified.ok or verified.failed):
        return row(State.NOT_RUN, verified.message)
    listed = bool(solution.known_wrong)
    hidden = bool(faults_worked_around(solution.solver, solution.problem))
    fault = "it crashes" if verified.verdict == "crashed" else runner.check(solution.solver)
    if verified.failed:
        guards = ["The list of faults lacks it."] * (not listed and not hidden)
        guards += ["The first-use check passes it."] * (not fault)
        state = [State.MIOPENS_FAULT, State.DISAGREES, State.WRONG][len(guards)]
        guards += ["The list of faults has it, so plans avoid that."] * (listed or hidden)
        return row(state, " ".join([f"{verified.verdict.capitalize()}.", *guards, verified.message]))
    if listed or (fault and not hidden):
        objection = f"the list has it as {solution.known_wrong}" if listed else f"the first-use check says: {fault}"
        return row(State.DISAGREES, f"It is right, but {objection}.")
    return row(State.OK)


def times(small: bool, memory_limit: int) -> list[Row]:
    """Times every usable solver of every layer. No other part may use the GPU meanwhile."""
    problems = [problem for layer in LAYERS for problem in problems_of(layer, small=small)]
    rows = []
    with SolverRunner(local_config(), problems[0], _SOLVER_SECONDS) as runner:
        for solutions in mi.explore(problems):
            runner.move_to(solutions.problem, _SOLVER_SECONDS)
            for solution in solutions.fitting:
                if solution.usable and _bytes_needed(solution.problem) + (solution.workspace_size or 0) <= memory_limit:
                    timing = solution.time_on(runner, 3)
                    state = State.OK if timing.runs else State.NOT_RUN
                    rows.append(Row(str(solution.problem), state, timing.message, solution.name, timing.median_ms))
    return rows


def plans(layer: str, small: bool, memory_limit: int) -> list[Row]:
    def run(problem: Problem) -> str:
        if why_not := _why_too_large(_bytes_needed(problem), memory_limit):
            raise MemoryError(why_not)
        operands = [mi.testing.random(spec, seed) for seed, spec in enumerate(problem.inputs)]
        with mi.Convolution(problem, workspace=mi.Workspace(memory_limit - _bytes_needed(problem))) as conv:
            got, solution = getattr(conv, problem.direction)(*operands), conv.solution(problem.direction)
        mi.testing.assert_close(
            got, mi.reference.run(problem, *operands), problem=problem, algorithm=solution.algorithm
        )
        return solution.name

    with warnings.catch_warnings(action="ignore"):
        return [run_case(str(problem), partial(run, problem)) for problem in problems_of(layer, small=small)]


def past_int_max() -> list[Row]:
    """Compiles every solver that applies to a tensor with a stride past INT_MAX. It allocates no tensor."""
    rows = []
    for size in ((4736, 4736), (512, 512, 88)):
        x, w = mi.TensorSpec((1, 96, *size), "float16"), mi.TensorSpec((32, 96, *[3] * len(size)), "float16")
        assert x.strides[0] > INT_MAX
        for direction in ("forward", "backward_data", "backward_weights"):
            solutions = mi.explore(Problem(x, w, direction=direction))
            for done in solutions.compile(
                [each for each in solutions.fitting if each.in_build], timeout=_SOLVER_SECONDS
            ):
                state = State.OK if done.status == "compiled" else State.MIOPENS_FAULT
                rows.append(Row(str(solutions.problem), state, f"{done.status} {done.message}", done.solver))
    return rows


def forecasts(small: bool) -> list[Row]:
    """Returns the explorer's expected solver and time for each problem. Without an installed find-db there is none."""
    rows = []
    for solutions in mi.explore([problem for layer in LAYERS for problem in problems_of(layer, small=small)]):
        if (expected := solutions.expected) and expected.time_ms is not None:
            rows.append(Row(str(solutions.problem), State.OK, expected.basis, expected.name, expected.time_ms))
        else:
            rows.append(Row(str(solutions.problem), State.NOT_RUN, _NO_FORECAST))
    return rows
