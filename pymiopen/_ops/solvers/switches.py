"""Finds the MIOPEN_DEBUG_* variable that switches a solver off, by trying those that the library has."""

import re

from pymiopen._core.descriptors.problem import Problem
from pymiopen._gpu.native.build import known_variables
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.pool import private_worker, shared_worker
from pymiopen._gpu.workers.process import QUERY_SECONDS
from pymiopen._ops.solvers import query_tasks
from pymiopen._ops.solvers.table import Solver

_PREFIX, _MOST_TRIED = "MIOPEN_DEBUG_", 8


def applying(config: WorkerConfig, problems: list[Problem]) -> list[set[int]]:
    """Returns the ids of the solvers that apply to each problem."""
    answers = shared_worker(config).call(QUERY_SECONDS, query_tasks.applicable, problems)
    return [set(sizes or ()) for sizes, _ in answers]


def find_switch(config: WorkerConfig, problem: Problem, solver: Solver) -> tuple[str, set[int]] | None:
    """Returns a variable that switches the solver off when 0, and the ids of others that it switches off too."""
    variables = shared_worker(config).call(QUERY_SECONDS, known_variables)
    switches = [name for name in variables if name.startswith(_PREFIX) and not name.endswith("PERF_VALS")]
    likeliest = sorted(switches, key=lambda name: (-_name_similarity(name, solver), name))[:_MOST_TRIED]
    (before,), found = applying(config, [problem]), []
    for name in dict.fromkeys([*likeliest, solver.algorithm_variable]):
        with private_worker(config.with_variables(**{name: "0"})) as worker:
            ((sizes, _),) = worker.call(QUERY_SECONDS, query_tasks.applicable, [problem])
        if solver.id not in (sizes or ()):
            found.append((name, before - set(sizes or ()) - {solver.id}))
            if not found[-1][1]:
                break
    return min(found, key=lambda switch: len(switch[1]), default=None)


def _name_similarity(variable: str, solver: Solver) -> int:
    """Scores a variable's name: each word adds its length if the solver's name has it, or else subtracts it."""
    name = re.sub(r"\W|_", "", f"{solver.name}{solver.algorithm}").upper().replace("FORWARD", "FWD")
    words = variable.removeprefix(_PREFIX).split("_")
    return sum(len(word) if word in name else -len(word) for word in words)
