"""mi.sweep: every convolution of a model, from its log or from a trace."""

import contextlib
import hashlib
import json
import os
import sys
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

from pymiopen.errors import ArgumentError, SetupError
from pymiopen.explorer.advice.remedies import other_layout
from pymiopen.explorer.asking.parallel import cores, in_parallel, kernels_at_once, new_worker
from pymiopen.explorer.asking.places import find_place
from pymiopen.explorer.asking.solver_runner import TIMEOUT, SolverRunner
from pymiopen.explorer.explore import Database, as_problems, explore_all, start_worker, terms_of
from pymiopen.explorer.inquiry import Inquiry
from pymiopen.explorer.listing import BATCH, Terms
from pymiopen.explorer.solution import compile_on, time_on, verify_on
from pymiopen.explorer.solutions import Solutions
from pymiopen.explorer.sweeps.call_counts import Logs, tally
from pymiopen.explorer.sweeps.model import Layer
from pymiopen.explorer.sweeps.report import Report
from pymiopen.spec.problem import Problem
from pymiopen.spec.sizes import flag, seconds
from pymiopen.spec.tensor import DType
from pymiopen.workers.process import Place, Worker

if TYPE_CHECKING:
    import torch
    from typing_extensions import TypeIs

Data = dict[str, Any]


@dataclass(frozen=True)
class _Options:
    terms: Terms
    compile: bool
    verify: bool
    benchmark: bool
    timeout: float


def sweep(
    logs: "Logs | torch.nn.Module",
    *,
    inputs: object = None,
    training: bool = False,
    autocast: DType | bool | None = None,
    target: str | None = None,
    workspace_limit: int | str | None = None,
    database: Database = None,
    compile: bool = False,
    verify: bool = False,
    benchmark: bool = False,
    timeout: float = TIMEOUT,
    executor: Executor | None = None,
    journal: str | os.PathLike[str] | None = None,
) -> Report:
    """Explores every distinct convolution of a model.

    Args:
        logs: a PyTorch model, which is traced on fake tensors and left as it was. Or Problems; or a path, an open text
            file or text, from a run with MIOPEN_ENABLE_LOGGING_CMD=1; or a list of those.
        inputs: a model's arguments, as a tuple, a dict of keywords or one tensor. Meta tensors and TensorSpecs serve.
        training: whether to trace a model in training mode, with the gradients that it needs; or else for inference.
        autocast: the type to trace a model under, or False for none; by default that of any torch.autocast around.
        target: an architecture ("gfx942") or a product ("MI300X"); by default the local GPU. Any other GPU is explored
            on the virtual device.
        workspace_limit: the most workspace that a solver may use, in bytes or as text such as "1 GiB"; by default no
            limit.
        database: the path of a find-db, such as another ROCm's, whose records take the place of the installed ones.
        compile: whether to compile each layer's pick, which on a local GPU warms the kernel cache.
        verify: whether to check each layer's pick against the reference.
        benchmark: whether to time each layer's usable solvers.
        timeout: the seconds that each solver may take.
        executor: where tasks run; by default local threads, one for each GPU or core. Each task starts its own worker
            process.
        journal: the file that keeps each layer's results as they arrive, so that the same call resumes an interrupted
            sweep; by default one in the user's cache.
    """
    terms = terms_of(target, workspace_limit, database, {})
    compile, verify, benchmark = flag("compile", compile), flag("verify", verify), flag("benchmark", benchmark)
    timeout, training = seconds("timeout", timeout), flag("training", training)
    if _is_model(logs):
        from pymiopen.explorer.sweeps.tracing.trace import trace

        if executor is None:
            start_worker(terms)
        found = trace(logs, inputs, training, autocast)
    elif inputs is not None or training or autocast is not None:
        raise ArgumentError(f"inputs, training and autocast are for a torch.nn.Module, not a {type(logs).__name__}.")
    else:
        found = tally(logs)
    options = _Options(replace(terms, pasted=found.records), compile, verify, benchmark, timeout)
    width = 1 if executor else kernels_at_once(find_place(target))  # a cluster's client needs no MIOpen
    others = {problem: problem.replace(layout=other_layout(problem)) for problem in as_problems(found.calls)}
    answers = _explore(options, list(dict.fromkeys([*others, *others.values()])), width, executor)
    if compile or verify or benchmark:
        running = width if verify or benchmark else cores()
        answers |= _try_all(options, [answers[problem] for problem in found.calls], running, executor, journal)
    layers = [
        Layer(answers[problem], calls, answers[others[problem]], found.names.get(problem, []))
        for problem, calls in found.calls.items()
    ]
    return Report(found.sources, layers, found.bad_lines, found.bad_count, found.left_out, found.notes)


def _is_model(given: object) -> "TypeIs[torch.nn.Module]":
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].nn.Module)


def _explore(
    options: _Options, problems: list[Problem], width: int, executor: Executor | None
) -> dict[Problem, Solutions]:
    results: list[Data] = []
    if executor is None and len(problems) <= BATCH:  # for which the explorer's own worker is ready
        results += (each.to_dict(brief=True) for each in explore_all(problems, options.terms))
    else:
        data = [each.to_dict() for each in problems]
        batches = [data[start : start + BATCH] for start in range(0, len(data), BATCH)]
        task = partial(_explore_batch, options)
        in_parallel(task, batches, width, "Exploring", lambda _, some: results.extend(some), executor)
    answers = {solutions.problem: solutions for solutions in map(Solutions.from_dict, results)}
    setups = {replace(each.setup, library="") for each in answers.values()}
    if len(setups) > 1:
        raise SetupError(
            "The executor's machines differ, and a report describes one:\n" + "\n\n".join(map(str, setups))
        )
    return answers


def _explore_batch(options: _Options, problems: list[Data]) -> list[Data]:
    with contextlib.ExitStack() as stack:
        workers: dict[str, Worker] = {}

        def worker_for(place: Place) -> Worker:
            if repr(place) not in workers:
                workers[repr(place)] = stack.enter_context(new_worker(place))
            return workers[repr(place)]

        inquiry = Inquiry(options.terms, find_place(options.terms.target), worker_for)
        return [each.to_dict(brief=True) for each in inquiry.solutions(list(map(Problem.from_dict, problems)))]


def _try_layer(options: _Options, numbered: tuple[int, Data]) -> Data:
    place, solutions = find_place(options.terms.target), Solutions.from_dict(numbered[1])
    runner = SolverRunner(place, solutions.problem, options.timeout, place.devices[numbered[0] % len(place.devices)])
    with runner.worker:
        if solutions.pick and options.compile:
            compile_on(runner, solutions.pick)
        if solutions.pick and options.verify:
            verify_on(runner, solutions.pick)
        for solution in solutions.worth_timing() if options.benchmark else ():
            time_on(runner, solution)
    return solutions.to_dict(brief=True)


def _try_all(
    options: _Options,
    layers: list[Solutions],
    width: int,
    executor: Executor | None,
    journal: str | os.PathLike[str] | None,
) -> dict[Problem, Solutions]:
    """A journal has a line for each finished layer, under a digest of everything that the result depends on."""
    given = {
        hashlib.sha256(repr((options, data)).encode()).hexdigest(): data
        for data in (each.to_dict(brief=True) for each in layers)
    }
    name = hashlib.sha256("".join(sorted(given)).encode()).hexdigest()[:16]
    path = Path(journal or platformdirs.user_cache_path("pymiopen") / "sweeps" / f"{name}.jsonl")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+", errors="replace")
    except OSError as error:
        raise ArgumentError(f"Cannot write the journal {path}: {error.strerror}.") from None
    with file:
        file.seek(0)
        done: dict[str, Data] = {}
        for line in filter(str.strip, file):
            if not '["'.startswith(line.rstrip()[:2]):
                raise ArgumentError(f"{path} is not a sweep's journal. Name a new file.")
            with contextlib.suppress(ValueError):  # the last line may have been cut off
                done.update([json.loads(line)])
        digests = [digest for digest in given if digest not in done]

        def keep(numbered: tuple[int, Data], result: Data) -> None:
            done[digests[numbered[0]]] = result
            print("\n" + json.dumps([digests[numbered[0]], result]), file=file, flush=True)

        work = list(enumerate(given[digest] for digest in digests))
        in_parallel(partial(_try_layer, options), work, width, "Trying solvers", keep, executor)
    if journal is None:
        path.unlink(missing_ok=True)
    return {solutions.problem: solutions for solutions in (Solutions.from_dict(done[digest]) for digest in given)}
