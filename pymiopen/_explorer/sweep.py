"""mi.sweep: explores every convolution of a model, trace, ONNX file or log."""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import as_bool, count, seconds
from pymiopen._core.descriptors.tensor import DType
from pymiopen._explorer.explore import explore_all, with_input_settings
from pymiopen._explorer.layer_runs import Steps, Task, run_tasks
from pymiopen._explorer.listing.databases import Database
from pymiopen._explorer.listing.listing import Listing
from pymiopen._explorer.listing.query import QueryOptions, start_worker
from pymiopen._explorer.reports.files import attempt_all
from pymiopen._explorer.reports.layer import Layer
from pymiopen._explorer.reports.report import Report
from pymiopen._explorer.rerouting import rerouted
from pymiopen._explorer.tuning import folders, storing
from pymiopen._explorer.workloads.inputs import Source, read_workload
from pymiopen._explorer.workloads.problems import as_problems
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._gpu.workers.targets import config_for
from pymiopen._ops.solvers.solution import TIMEOUT
from pymiopen._virtual.choosing import Library
from pymiopen.errors import ArgumentError


def sweep(
    logs: "Source",
    *,
    inputs: object = None,
    training: bool = False,
    autocast: DType | bool | None = None,
    target: str | None = None,
    workspace_limit: int | str | None = None,
    database: Database = None,
    rocm: str | None = None,
    library: Library = None,
    find_mode: str | None = None,
    compile: bool = False,
    verify: bool = False,
    benchmark: bool = False,
    tune: bool = False,
    exhaustive: bool = False,
    db: str | os.PathLike[str] | None = None,
    timeout: float = TIMEOUT,
    executor: Executor | None = None,
    journal: str | os.PathLike[str] | None = None,
    _deliver: Callable[[Report], None] = lambda report: None,  # the journal is kept until this has succeeded
) -> Report:
    """Explores every distinct convolution of a model, and reports on the model as a whole.

    Args:
        logs: a PyTorch model, one of its methods, an ExportedProgram or any callable, which is traced on fake tensors
            and left as it was. Or the path of a trace from PyTorch's profiler, or of an ONNX file. Or Problems; or a
            path, an open file or text, from a run with MIOPEN_ENABLE_LOGGING_CMD=1; or a list of those.
        inputs: a model's arguments, as a tuple, a dict of keywords or one tensor. Meta tensors and TensorSpecs serve.
            For an ONNX file, a dict with the length of each dynamic axis, or the shape or an example array of each
            input. Where lengths depend on values, onnxruntime runs the model on the examples to find them.
        training: whether to trace a model in training mode, with the gradients that it needs; or else for inference.
        autocast: the type to trace a model under, or False for none; by default that of any torch.autocast around.
        target: an architecture ("gfx942") or a product ("MI300X"); by default a trace's GPU if that is AMD's, or else
            the local one. Any other GPU is explored on the virtual device.
        workspace_limit: the most workspace that a solver may use, in bytes or as text such as "1 GiB"; by default no
            limit.
        database: a find-db, plain or compressed, to read in place of the installed one; or ROCm's or PyTorch's folder.
            A user find-db counts as your own measurements.
        rocm: for a target, the release to answer for, such as "7.2"; by default the current one.
        library: the MIOpen to ask: the path of a libMIOpen, of its folder or of a ROCm; "torch" for PyTorch's; or for
            a target "debian" or a Debian suite such as "unstable". By default PYMIOPEN_LIBRARY, or else the usual one.
        find_mode: how PyTorch has MIOpen choose: "DYNAMIC_HYBRID", "HYBRID", "NORMAL" or "FAST", as MIOPEN_FIND_MODE
            has them; "immediate"; or "benchmark", for torch.backends.cudnn.benchmark. By default a log's, or
            MIOpen's own.
        compile: whether to compile each layer's pick, which on a local GPU warms the kernel cache.
        verify: whether to check each layer's pick against the reference.
        benchmark: whether to time each layer's usable solvers.
        tune: whether to have MIOpen search each layer's usable solvers, and record the times in `db`.
        exhaustive: whether tuning also searches each solver's kernel parameters, which takes far longer.
        db: the folder for tuned records, which MIOpen reads as MIOPEN_USER_DB_PATH. Its other records stay.
        timeout: the seconds that each solver may take.
        executor: where tasks run; by default local threads, one for each GPU or core. Each task runs its kernels in a
            worker process of its own.
        journal: the file that keeps each layer's results as they arrive, so that the same call resumes an interrupted
            sweep; by default one in the user's cache.

    Returns:
        A Report, with a Layer for each distinct problem.

    Raises:
        ParseError: if the logs have no convolution.
        TraceError: if the model cannot run on fake tensors.

    Examples:
        >>> log = "MIOpenDriver convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1\\n" * 3
        >>> report = mi.sweep(log, target="MI300X")
        >>> (layer,) = report.layers
        >>> layer.calls, report.total().time_ms == 3 * layer.expected.time_ms
        (3, True)
    """
    switches = {"compile": compile, "verify": verify, "benchmark": benchmark, "tune": tune, "exhaustive": exhaustive}
    options = QueryOptions.checked(target, workspace_limit, database, rocm, library, find_mode)
    steps = Steps(
        target,
        options.library,
        timeout=seconds("timeout", timeout),
        **{name: as_bool(name, on) for name, on in switches.items()},
    )
    if tune != (db is not None) or (exhaustive and not tune):
        raise ArgumentError("Tuning needs both tune and db, the folder for its results; exhaustive goes with those.")
    folder = None if db is None else folders.as_paths([db])[0]
    workload = read_workload(logs, inputs, training, autocast)
    if target is None and workload.profile and workload.profile.target:
        target = workload.profile.target
        options, steps = replace(options, target=target), steps._replace(target=target)
    if executor is None:
        start_worker(config_for(target, options.library))
    report = report_on(workload, options, executor)
    if not (steps.compile or steps.run_kernels):
        _deliver(report)
        return report

    if folder:
        storing.require_writable(folder, virtual=report.setup.virtual)
    tasks = [
        Task(number, layer.problem, [layer.pick] if layer.pick else [], layer.solutions.worth_timing())
        for number, layer in enumerate(report.layers)
    ]
    runs, kept = run_tasks(steps, [layer.solutions for layer in report.layers], tasks, executor, journal)
    report.layers = [replace(layer, tuning=run.tuning) for layer, run in zip(report.layers, runs, strict=True)]
    if unfinished := sum(run.killed for run in runs):
        report.notes.append(
            f"{count(unfinished, 'layer')} lost a worker to a signal from outside. The same sweep tries again."
        )
    deliver = partial(_deliver, report)
    try:
        attempt_all([partial(_store, report, folder), deliver] if folder else [deliver])
    except ArgumentError as error:
        raise ArgumentError(f"{error} The work is kept in {kept.path}, from which the same sweep resumes.") from None
    if not unfinished:
        kept.discard()
    return report


def _store(report: Report, folder: Path) -> None:
    storing.store(folder, [layer.tuning for layer in report.layers if layer.tuning], virtual=report.setup.virtual)
    if report.setup.virtual:
        report.notes.append(
            f"{folder} has the CPU's times, for trying out with `pymiopen virtual run --db`. Give it to no GPU."
        )
    else:
        report.notes.append(
            f"With MIOPEN_USER_DB_PATH={folder.absolute()}, the same GPU and MIOpen use the tuned records."
        )


def report_on(workload: Workload, options: QueryOptions, executor: Executor | None = None) -> Report:
    """Explores each of the workload's problems in both layouts, and returns the Report. It runs no kernel."""
    options = with_input_settings(options, workload)
    if workload.enabled or workload.converted:
        workload, ours = rerouted(workload, _explorer_for(workload, options, executor))
        options = replace(options, through_pymiopen=ours)
    others = {problem: problem.replace(layout=problem.other_layout) for problem in as_problems(workload)}
    problems = list(dict.fromkeys([*others, *others.values()]))
    explored = explore_all(problems, options, executor)
    found, names, ran = dict(zip(problems, explored, strict=True)), workload.names, workload.ran
    layers = [
        Layer(
            found[problem],
            calls,
            found[others[problem]],
            names.get(problem, []),
            ran.get(problem, []),
            None,
            workload.measured_ms.get(problem),
        )
        for problem, calls in workload.calls.items()
    ]
    return Report(**vars(workload), layers=layers)


def _explorer_for(workload: Workload, options: QueryOptions, executor: Executor | None) -> Callable[[Problem], Listing]:
    """Returns a function that explores any problem. Without an executor, all its calls share one Query."""
    if executor is None:
        return explore_all(list(workload.calls), options)[0].what_if
    return cache(lambda problem: explore_all([problem], options, executor)[0])
