"""Listing the solvers of a batch of problems: a worker's answers, made into Solutions with their reasons."""

from collections.abc import Sequence
from functools import partial

from pymiopen.errors import MIOpenError, WorkerError
from pymiopen.explorer import advice
from pymiopen.explorer.asking.worker_tasks import Answer, Installation, ask, list_solvers
from pymiopen.explorer.results import Finding, Setup
from pymiopen.explorer.solution import Solution
from pymiopen.explorer.solutions import Solutions
from pymiopen.formats.find_db import Record
from pymiopen.spec.directions import DIRECTIONS
from pymiopen.spec.known_faults import known_wrong
from pymiopen.spec.problem import Problem
from pymiopen.spec.solvers import ALGORITHMS, PARTS, Solver, find_solver, solver_table
from pymiopen.virtual.targets import current_target
from pymiopen.workers.local import QUERY_SECONDS
from pymiopen.workers.process import Place, Worker

BATCH = 1000


def list_solutions(
    worker: Worker, problems: Sequence[Problem], target: str | None, limit: int | None
) -> list[Solutions]:
    """If a problem crashes MIOpen, halving the batch finds it, and the others still get their answers."""
    variants = [advice.variants(problem) for problem in problems]
    keys = sorted({key for some in variants for key in some.values()})
    failure = ""
    try:
        reply = ask(worker, list_solvers, QUERY_SECONDS, problems=[each.to_dict() for each in problems], keys=keys)
    except (WorkerError, MIOpenError) as error:
        reply = ask(worker, list_solvers, QUERY_SECONDS, problems=[], keys=keys)  # raises if nothing works at all
        if len(problems) > 1:
            halves = problems[: len(problems) // 2], problems[len(problems) // 2 :]
            return [found for half in halves for found in list_solutions(worker, half, target, limit)]
        failure, reply["answers"] = str(error), [{"offered": [], "sizes": [], "complete": False}]
    setup = _setup(reply["setup"], worker.place)
    registered, results = frozenset(reply["registered"]), []
    for problem, others, answer in zip(problems, variants, reply["answers"], strict=True):
        system, user = reply["system_records"].get(problem.db_key, {}), reply["user_records"].get(problem.db_key, {})
        describe = partial(_solution, problem, setup, system, user)
        ranked = _ranked(describe, answer, limit)
        rest = partial(
            _rejected, describe, problem, setup, {each.id for each in ranked}, registered, answer["complete"]
        )
        solutions = Solutions(
            problem, setup, target, limit, ranked, rest, answer["offered"][0][0] if answer["offered"] else None
        )
        recorded = ((name, reply["system_records"].get(key)) for name, key in others.items())
        best_times = {each: min(time for time, _ in record.values()) for each, record in recorded if record}
        solutions.findings = list(advice.findings(solutions, best_times))
        if failure:
            text = f"MIOpen failed when asked about this problem. {failure}"
            solutions.findings = [Finding("query_failed", text, "expect the same failure; change the layer's shape.")]
        results.append(solutions)
    return results


def _setup(found: Installation, place: Place) -> Setup:
    return Setup(
        library=found["library"],
        version=found["version"],
        package=place.package,
        missing=tuple(found["missing"]),
        device=found["device"],
        arch=found["arch"],
        units=found["units"],
        memory=found["memory"],
        database=found["database"],
        virtual=place.virtual,
    )


def _solution(
    problem: Problem, setup: Setup, system: Record, user: Record, solver: Solver, applicable: bool | None
) -> Solution:
    solution = Solution(id=solver.id, name=solver.name, algorithm=solver.algorithm, applicable=applicable, reason="")
    solution.in_build = solver.needs not in setup.missing
    if solver.name in system:
        solution.recorded_ms, solution.workspace_size = system[solver.name]
        solution.time_ms, solution.time_source = solution.recorded_ms, "database"
    if solver.name in user:  # which MIOpen reads first. On the virtual device it can hold only CPU times
        solution.time_ms, solution.time_source = user[solver.name][0], "virtual" if current_target() else "database"
    if applicable or solver.name in system:
        solution.known_wrong = known_wrong(solver.id, problem, setup.arch)
    return solution


def _ranked(describe: "partial[Solution]", answer: Answer, limit: int | None) -> list[Solution]:
    offered, ranked = dict(answer["offered"]), []
    for number, size in answer["sizes"]:
        solution = describe(find_solver(number), True)
        solution.workspace_size = size
        if solution.algorithm == "unknown":
            solution.algorithm = ALGORITHMS.get(offered[number], "unknown")
        solution.reason = solution.objection(limit) or ""
        ranked.append(solution)
    return ranked


def _rejected(
    describe: "partial[Solution]",
    problem: Problem,
    setup: Setup,
    applicable: set[int],
    registered: frozenset[int],
    complete: bool,
) -> list[Solution]:
    letter, rejected = DIRECTIONS[problem.plain.direction].letter, []
    for solver in solver_table().values():
        if solver.id in applicable:
            continue
        solution = describe(solver, False)
        solution.in_build &= solver.id in registered
        if letter not in solver.directions:
            solution.reason = "wrong direction"
        elif solver.id not in registered:
            solution.reason = "absent from this build: this version of MIOpen does not have it"
        elif solver.needs in setup.missing and solver.needs != "assembly":  # those can still say if they apply
            solution.reason = f"absent from this build: it has no {PARTS[solver.needs]}"
        elif complete and solver.name_confirmed:
            solution.reason = "not applicable"
        else:
            solution.applicable, solution.reason = (
                None,
                "unknown: MIOpen did not offer it, and would not say if it applies",
            )
        rejected.append(solution)
    return rejected
