"""mi.compare: problems or a whole model, over GPUs, releases, sizes or two builds of MIOpen."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from pymiopen._core.descriptors.geometry import PerAxis
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import as_bool, as_list, between, seconds
from pymiopen._core.descriptors.tensor import DType
from pymiopen._explorer.builds import compare_libraries
from pymiopen._explorer.explore import explore_all, with_input_settings
from pymiopen._explorer.layer_runs import Steps
from pymiopen._explorer.listing.databases import Database
from pymiopen._explorer.listing.query import QueryOptions, start_worker
from pymiopen._explorer.reports.across_builds import BuildComparison
from pymiopen._explorer.reports.across_gpus import ModelComparison
from pymiopen._explorer.reports.across_problems import Comparison
from pymiopen._explorer.reports.solutions import SolverChoice
from pymiopen._explorer.sweep import report_on
from pymiopen._explorer.workloads import ranges
from pymiopen._explorer.workloads.inputs import Source, is_model_or_file, read_workload
from pymiopen._explorer.workloads.problems import as_problems
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._gpu.workers.targets import config_for
from pymiopen._ops.solvers.solution import TIMEOUT
from pymiopen._virtual.choosing import Library
from pymiopen.errors import ArgumentError


def compare(
    problem: "Source | Workload",
    *,
    inputs: object = None,
    training: bool = False,
    autocast: DType | bool | None = None,
    targets: str | Iterable[str | None] | None = None,
    rocm: str | Iterable[str] | None = None,
    libraries: Iterable[Library] | None = None,
    layouts: str | Iterable[str] | None = None,
    dtypes: "DType | Iterable[DType] | None" = None,
    batch: int | Iterable[int] | None = None,
    channels: int | Iterable[int] | None = None,
    filters: int | Iterable[int] | None = None,
    size: int | Iterable[PerAxis] | None = None,
    benchmark: bool = False,
    compile: bool = False,
    verify: bool = False,
    solvers: SolverChoice = None,
    tolerance: float = 0.1,
    timeout: float = TIMEOUT,
    workspace_limit: int | str | None = None,
    database: Database = None,
    library: Library = None,
    find_mode: str | None = None,
) -> Comparison | ModelComparison | BuildComparison:
    """Compares problems or a whole model over GPUs, releases of ROCm, layouts, types, sizes or two builds of MIOpen.

    Args:
        problem: a Problem, text with MIOpenDriver commands or find-db keys, or a list of those. Or a whole model:
            a file, or anything of PyTorch's that `mi.sweep` takes.
        inputs: a model's, as for `mi.sweep`.
        training: whether to trace a model's gradients too.
        autocast: the type to trace a model under.
        targets: one or several architectures ("gfx942") or products ("MI300X"); by default the local GPU.
        rocm: one or several releases to answer for, such as "7.2"; by default the current one.
        libraries: two builds to compare solver by solver, before and after, on one target. Each is as for `library`.
        layouts: one or several layouts, such as "NHWC"; by default the problem's own.
        dtypes: one or several element types, such as "float16"; by default the problem's own.
        batch: one or several numbers of images; by default, like the next three, the problem's own.
        channels: numbers of input channels. A depthwise layer stays depthwise.
        filters: numbers of output channels.
        size: spatial sizes of x, each one number for all axes or a tuple with one for each.
        benchmark: whether to time each pick; or with `libraries`, each solver.
        compile: with `libraries`, whether to compile each solver that applies.
        verify: with `libraries`, whether to check each solver against the reference.
        solvers: with `libraries`, one or several names or ids to compare; by default all that apply in either.
        tolerance: with `libraries`, how much slower a solver may get on a real GPU, as a fraction.
        timeout: the seconds that each solver may take.
        workspace_limit: as for `mi.explore`, like the next three.
        database: a find-db, or a folder of them, to read in place of the installed one.
        library: the MIOpen to ask.
        find_mode: how PyTorch has MIOpen choose a solver.

    Returns:
        A Comparison, which is a list with the Solutions of each combination. For a whole model, a ModelComparison,
        which is a list of Reports. With `libraries`, a BuildComparison, which has `rows` and `regressions`.

    Raises:
        ArgumentError: if the sizes make more than 10,000 combinations, or both libraries are the same file.
        NoSolverError: if no solver that was asked for applies in either library.

    Examples:
        >>> command = "MIOpenDriver convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1"
        >>> table = mi.compare(command, targets="MI300X", layouts=["NCHW", "NHWC"])
        >>> [solutions.problem.layout for solutions in table]
        ['NCHW', 'NHWC']
    """
    switches = as_bool("compile", compile), as_bool("verify", verify), as_bool("benchmark", benchmark)
    timeout, tolerance = seconds("timeout", timeout), between("tolerance", tolerance, 0)
    if libraries is None and (compile or verify or solvers is not None):
        raise ArgumentError("compile, verify and solvers are for comparing two libraries. mi.sweep checks one.")
    if libraries is not None and library is not None:
        raise ArgumentError("Give two libraries to compare, or one library to ask, but not both.")
    gpus: list[str | None] = as_list(targets)
    releases: list[str | None] = as_list(rocm)
    variants = [
        QueryOptions.checked(target, workspace_limit, database, release, library, find_mode)
        for target, release in itertools.product(gpus, releases)
    ]
    if not variants:
        raise ArgumentError("targets or rocm is empty.")
    what: Any = list(problem) if isinstance(problem, Iterator) and not is_model_or_file(problem) else problem
    sizes = {"batch": batch, "channels": channels, "filters": filters, "size": size}
    is_model = is_model_or_file(what) or inputs is not None or training or autocast is not None

    if libraries is not None:
        if is_model or not isinstance(what, Workload):
            what = read_workload(what, inputs, training, autocast)
        steps = Steps(variants[0].target, None, *switches, timeout)
        problems = _varied(what, sizes, layouts, dtypes)
        return compare_libraries(what, problems, variants, libraries, solvers, steps, tolerance)
    if is_model:
        if benchmark or any(each is not None for each in (layouts, dtypes, *sizes.values())):
            raise ArgumentError(
                "A whole model is compared over targets and releases alone. Its report has other layouts and types."
            )
        return report_on_each(read_workload(what, inputs, training, autocast), variants)
    variants = [with_input_settings(options, what) for options in variants]
    return _solutions(_varied(what, sizes, layouts, dtypes), variants, timeout if benchmark else None)


def _varied(what: object, sizes: Mapping[str, Any], layouts: Any, dtypes: Any) -> list[Problem]:
    """Returns the problems at every combination of the sizes, layouts and types."""
    combinations = itertools.product(ranges.resize_all(as_problems(what), sizes), as_list(layouts), as_list(dtypes))
    return [sized.replace(layout=layout, dtype=dtype) for sized, layout, dtype in combinations]


def compare_builds(
    what: "Source | Workload", before: Library, after: Library, *, target: str | None = None, **options: Any
) -> BuildComparison:
    """Compares two builds of MIOpen. It is `compare(what, libraries=[before, after], targets=target, **options)`."""
    return cast(BuildComparison, compare(what, libraries=[before, after], targets=target, **options))


def report_on_each(workload: Workload, variants: list[QueryOptions]) -> ModelComparison:
    for config in [config_for(options.target, options.library) for options in variants]:
        start_worker(config)
    return ModelComparison(report_on(workload, options) for options in variants)


def _solutions(problems: list[Problem], variants: list[QueryOptions], benchmark_seconds: float | None) -> Comparison:
    found = Comparison()
    for options in variants:
        start_worker(config_for(options.target, options.library))
        found += explore_all(problems, options)
    for solutions in found:
        if benchmark_seconds and solutions.pick:
            solutions.benchmark([solutions.pick], timeout=benchmark_seconds)
    return found
