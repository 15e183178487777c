"""Compiling, verifying, timing and tuning a sweep's layers, as tasks that may run on other machines."""

import contextlib
import os
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from pymiopen import __version__
from pymiopen.explorer.asking.parallel import in_parallel
from pymiopen.explorer.asking.places import find_place
from pymiopen.explorer.asking.solver_runner import SolverRunner
from pymiopen.explorer.listing import Terms
from pymiopen.explorer.results import Tuning
from pymiopen.explorer.solution import compile_on, time_on, verify_on
from pymiopen.explorer.solutions import Solutions
from pymiopen.explorer.sweeps.journal import Data, Journal, digest

_ENDS = 1 << 20  # bytes at each end of a library, which have its build id and its symbols
_PLACES = ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR")  # these change from run to run


@dataclass(frozen=True)
class Options:
    terms: Terms
    compile: bool
    verify: bool
    benchmark: bool
    tune: bool
    exhaustive: bool
    timeout: float

    @property
    def runs_kernels(self) -> bool:
        return self.verify or self.benchmark or self.tune


@dataclass
class Tried:
    layers: list[tuple[Solutions, Tuning | None]]
    journal: Journal
    unfinished: int  # layers whose worker was killed, which the journal does not have


def try_all(
    options: Options,
    layers: list[Solutions],
    width: int,
    executor: Executor | None,
    journal_path: str | os.PathLike[str] | None,
) -> Tried:
    identity: list[str] = []
    in_parallel(_identity, [layers[0].setup.library], 1, "", lambda _, found: identity.append(found), executor)
    given = {digest((identity, options, data)): data for data in (each.to_dict(brief=True) for each in layers)}
    journal, cut_short = Journal(journal_path, given), dict[str, Data]()
    due = [name for name in given if name not in journal.done]

    def keep(numbered: tuple[int, Data], result: Data) -> None:
        if result["killed"]:
            cut_short[due[numbered[0]]] = result
        else:
            journal.add(due[numbered[0]], result)

    work = list(enumerate(given[name] for name in due))
    in_parallel(partial(_try_layer, options), work, width, "Trying solvers", keep, executor)
    results = [cut_short.get(name) or journal.done[name] for name in given]
    tried = [(Solutions.from_dict(each["solutions"]), each["tuning"] and Tuning(**each["tuning"])) for each in results]
    return Tried(tried, journal, len(cut_short))


def _identity(library: str) -> str:
    """What results depend on besides a Setup, as several builds have one path and version."""
    variables = {
        name: value for name, value in os.environ.items() if name.startswith("MIOPEN_") and name not in _PLACES
    }
    facts: list[object] = [__version__, sorted(variables.items()), os.environ.get("PYMIOPEN_VIRTUAL_SKIP_KERNELS")]
    with contextlib.suppress(OSError), Path(library).open("rb") as file:  # another machine may have it elsewhere
        facts += [digest(file.read(_ENDS)), file.seek(max(file.seek(0, os.SEEK_END) - _ENDS, 0)), digest(file.read())]
    return digest(facts)


def _try_layer(options: Options, numbered: tuple[int, Data]) -> Data:
    place, solutions, tuning = find_place(options.terms.target), Solutions.from_dict(numbered[1]), None
    runner = SolverRunner(place, solutions.problem, options.timeout, place.devices[numbered[0] % len(place.devices)])
    with runner.worker:
        if solutions.pick and options.compile:
            compile_on(runner, solutions.pick)
        if solutions.pick and options.verify:
            verify_on(runner, solutions.pick)
        for solution in solutions.worth_timing() if options.benchmark else ():
            time_on(runner, solution)
    if options.tune:
        wrong = [each for each in solutions if each.verification and each.verification.failed]
        solvers = [each.solver for each in solutions.worth_timing() if each not in wrong]
        tuning = asdict(runner.tune(solvers, exhaustive=options.exhaustive))
    return {"solutions": solutions.to_dict(brief=True), "tuning": tuning, "killed": runner.killed}
