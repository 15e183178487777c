"""Compiling, verifying, timing and tuning a sweep's layers, as tasks that may run on other machines."""

import contextlib
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from pymiopen import __version__
from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.journal import Journal, digest
from pymiopen._explorer.reports.layer import Layer
from pymiopen._gpu.workers.pool import cores, in_parallel
from pymiopen._gpu.workers.targets import find_places
from pymiopen._ops.solvers.results import Results, Tuning
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.solution import Solution

_ENDS = 1 << 20  # bytes at each end of a library, which have its build id and its symbols
_PLACES = ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR")  # these change from run to run


class Steps(NamedTuple):
    """What is done for each layer, and where."""

    target: str | None
    library: str | None
    compile: bool
    verify: bool
    benchmark: bool
    tune: bool
    exhaustive: bool
    timeout: float

    @property
    def run_kernels(self) -> bool:
        return self.verify or self.benchmark or self.tune


Task = tuple[int, Problem, Solution | None, list[Solution]]
"""A layer's number, its problem, its pick, and the solutions that are worth timing."""


@dataclass
class LayerRun:
    results: dict[int, Results]  # by solver
    tuning: Tuning | None
    killed: bool  # whether a worker was, from outside, so that the layer is to be run again


def run_layers(
    steps: Steps, layers: Sequence[Layer], executor: Executor | None, journal_path: str | os.PathLike[str] | None
) -> tuple[list[Layer], Journal, int]:
    """Gives the layers with their results, the journal that keeps those, and the number that it lacks."""
    identity: list[str] = []
    in_parallel(
        _identity, [layers[0].solutions.setup.library], 1, "", lambda _, found: identity.append(found), executor
    )
    digests = [digest((identity, steps, layer.solutions.to_dict(brief=True))) for layer in layers]
    journal, runs = Journal(journal_path, digests), dict[str, LayerRun]()
    for name, saved in journal.read().items():
        with contextlib.suppress(msgspec.MsgspecError):
            runs[name] = msgspec.json.decode(saved, type=LayerRun)

    def keep(task: Task, run: LayerRun) -> None:
        runs[digests[task[0]]] = run
        if not run.killed:
            journal.add(digests[task[0]], msgspec.json.encode(run))

    tasks: list[Task] = [
        (number, layer.problem, layer.pick, layer.solutions.worth_timing())
        for number, layer in enumerate(layers)
        if digests[number] not in runs
    ]
    in_parallel(
        partial(_run_layer, steps), tasks, 1 if executor else _at_once(steps), "Running solvers", keep, executor
    )
    done = [_with_results(layer, runs[name]) for layer, name in zip(layers, digests, strict=True)]
    return done, journal, sum(runs[name].killed for name in digests)


def _at_once(steps: Steps) -> int:
    places = find_places(steps.target, steps.library)
    return len(places) if steps.run_kernels and not places[0].virtual else cores()


def _with_results(layer: Layer, run: LayerRun) -> Layer:
    for solver, results in run.results.items():
        vars(layer.solutions[solver].results).update(vars(results))
    return replace(layer, tuning=run.tuning)


def _identity(library: str) -> str:
    """What results depend on besides a Setup, as several builds have one path and version."""
    variables = {
        name: value for name, value in os.environ.items() if name.startswith("MIOPEN_") and name not in _PLACES
    }
    facts: list[object] = [__version__, sorted(variables.items()), os.environ.get("PYMIOPEN_VIRTUAL_SKIP_KERNELS")]
    with contextlib.suppress(OSError), Path(library).open("rb") as file:  # another machine may have it elsewhere
        facts += [digest(file.read(_ENDS)), file.seek(max(file.seek(0, os.SEEK_END) - _ENDS, 0)), digest(file.read())]
    return digest(facts)


def _run_layer(steps: Steps, task: Task) -> LayerRun:
    (number, problem, pick, contenders), places, tuning = task, find_places(steps.target, steps.library), None
    with SolverRunner(places[number % len(places)], problem, steps.timeout) as runner:
        if pick and steps.compile:
            pick.compile_on(runner)
        if pick and steps.verify:
            pick.verify_on(runner)
        for solution in contenders if steps.benchmark else ():
            solution.time_on(runner)
        if steps.tune:
            right = [
                solution for solution in contenders if not (solution.verification and solution.verification.failed)
            ]
            tuning = runner.tune([solution.solver for solution in right], exhaustive=steps.exhaustive)
    results = {solution.id: solution.results for solution in (pick, *contenders) if solution}
    return LayerRun(results, tuning, runner.killed)
