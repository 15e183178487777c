"""Compiling, verifying, timing and tuning the solvers of many problems, as tasks that may run on other machines."""

import contextlib
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from pymiopen import __version__
from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.journal import Journal, digest
from pymiopen._explorer.reports.solutions import Solutions
from pymiopen._gpu.workers.pool import cores, in_parallel
from pymiopen._gpu.workers.targets import configs_for
from pymiopen._ops.solvers.results import Results, Tuning
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.solution import Solution

_END_BYTES = 1 << 20  # at each end of a library, where its build id and its symbols are
_PATH_VARIABLES = ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR")  # these change from run to run


class Steps(NamedTuple):
    """The steps to run for each layer, and the GPU and library to run them on."""

    target: str | None
    library: str | None
    compile: bool
    verify: bool
    benchmark: bool
    timeout: float
    tune: bool = False
    exhaustive: bool = False

    @property
    def run_kernels(self) -> bool:
        return self.verify or self.benchmark or self.tune


class Task(NamedTuple):
    """One problem's work: `checked` solutions are compiled and verified, and `timed` ones are timed and tuned."""

    number: int
    problem: Problem
    checked: list[Solution]
    timed: list[Solution]


@dataclass
class LayerRun:
    results: dict[int, Results]  # by solver id
    tuning: Tuning | None
    killed: bool  # an outside signal killed a worker, so the layer must run again


def run_tasks(
    steps: Steps,
    listings: Sequence[Solutions],
    tasks: Sequence[Task],
    executor: Executor | None,
    journal_path: str | os.PathLike[str] | None,
) -> tuple[list[LayerRun], Journal]:
    """Runs each task that the journal has no result for, and stores the results in the task's solutions.

    Returns the runs, and the journal, which the caller discards once the results are delivered.
    """
    library, identity = listings[0].setup.library, list[str]()
    in_parallel(_environment_digest, [library], 1, "", lambda _, found: identity.append(found), executor)
    digests = [
        digest((identity, steps, [each.id for each in task.checked], listing.to_dict(brief=True)))
        for listing, task in zip(listings, tasks, strict=True)
    ]
    journal, runs = Journal(journal_path, digests), dict[str, LayerRun]()
    for name, saved in journal.read().items():
        with contextlib.suppress(msgspec.MsgspecError):
            runs[name] = msgspec.json.decode(saved, type=LayerRun)

    def keep(task: Task, run: LayerRun) -> None:
        runs[digests[task.number]] = run
        if not run.killed:
            journal.add(digests[task.number], msgspec.json.encode(run))

    pending = [task for task in tasks if digests[task.number] not in runs]
    width = 1 if executor else _parallelism(steps)
    in_parallel(partial(_run_layer, steps), pending, width, "Running solvers", keep, executor)
    for task, name in zip(tasks, digests, strict=True):
        for solution in (*task.checked, *task.timed):
            vars(solution.results).update(vars(runs[name].results[solution.id]))
    return [runs[name] for name in digests], journal


def _parallelism(steps: Steps) -> int:
    """Returns how many layers run in parallel: one for each real GPU if kernels run, or else one for each core."""
    configs = configs_for(steps.target, steps.library)
    return len(configs) if steps.run_kernels and not configs[0].virtual else cores()


def _environment_digest(library: str) -> str:
    """Hashes the environment and the library's bytes, as different builds can share a path and a version."""
    variables = {
        name: value for name, value in os.environ.items() if name.startswith("MIOPEN_") and name not in _PATH_VARIABLES
    }
    facts: list[object] = [__version__, sorted(variables.items()), os.environ.get("PYMIOPEN_VIRTUAL_SKIP_KERNELS")]
    with contextlib.suppress(OSError), Path(library).open("rb") as file:  # another machine may have it elsewhere
        head, tail_start = file.read(_END_BYTES), file.seek(max(file.seek(0, os.SEEK_END) - _END_BYTES, 0))
        facts += [digest(head), tail_start, digest(file.read())]
    return digest(facts)


def _run_layer(steps: Steps, task: Task) -> LayerRun:
    configs, tuning = configs_for(steps.target, steps.library), None
    with SolverRunner(configs[task.number % len(configs)], task.problem, steps.timeout) as runner:
        for solution in task.checked:
            if steps.compile:
                solution.compile_on(runner)
            if steps.verify:
                solution.verify_on(runner)
        for solution in task.timed if steps.benchmark else ():
            solution.time_on(runner)
        if steps.tune:
            right = [each.solver for each in task.timed if not (each.verification and each.verification.failed)]
            tuning = runner.tune(right, exhaustive=steps.exhaustive)
    return LayerRun({each.id: each.results for each in (*task.checked, *task.timed)}, tuning, runner.killed)
