"""mi.compare: one problem over several targets, layouts, dtypes and sizes, or one model over several targets."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from pymiopen._core.descriptors.problem import PerAxis, Problem
from pymiopen._core.descriptors.sizes import as_list, count, flag, milliseconds
from pymiopen._core.descriptors.tensor import DType
from pymiopen._core.extras import optional
from pymiopen._explorer import ranges
from pymiopen._explorer.explore import as_the_input_has_it, explore_all
from pymiopen._explorer.listing.databases import Database
from pymiopen._explorer.listing.query import Options, start_worker
from pymiopen._explorer.reports import plots, tables
from pymiopen._explorer.reports.across_gpus import ModelComparison
from pymiopen._explorer.reports.display import Block, Displayed, Paragraph, Table
from pymiopen._explorer.reports.solutions import Solutions
from pymiopen._explorer.reports.tables import summary
from pymiopen._explorer.sweep import report_on
from pymiopen._explorer.workloads.inputs import Source, is_a_whole_model, read_workload
from pymiopen._explorer.workloads.problems import as_problems
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._gpu.workers.targets import find_place
from pymiopen._ops.solvers.solution import Solution
from pymiopen._virtual.choosing import Library
from pymiopen.errors import ArgumentError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame


def _shapes(problem: Problem) -> dict[str, Any]:
    return ranges.dimensions(problem) | {"filter_size": problem.w.shape[2:], "groups": problem.groups}


class Comparison(Displayed, list[Solutions]):
    """The Solutions of each combination, which show as one table."""

    def to_pandas(self) -> "DataFrame":
        """A DataFrame with a row for each combination: its shapes, what is expected, and the pick."""
        return optional("pandas", "notebook").DataFrame(
            [
                {"target": solutions.target or solutions.setup.arch} | _shapes(solutions.problem) | summary(solutions)
                for solutions in self
            ]
        )

    def plot(self, axes: "Axes | None" = None) -> "Figure":
        """A matplotlib figure of the expected time against the dimension that has most values.

        Args:
            axes: the matplotlib axes to draw on; by default those of a new figure.
        """
        rows = [
            {"target": solutions.target or solutions.setup.arch, **_shapes(solutions.problem)}
            | {name: summary(solutions)[name] for name in ("direction", "layout", "dtype")}
            for solutions in self
        ]
        counts = {name: len({row[name] for row in rows}) for name in rows[0]}
        along = max(ranges.dimensions(self[0].problem), key=counts.__getitem__)
        series, ticks = dict[str, dict[float, Solution]](), {}
        for row, solutions in sorted(zip(rows, self, strict=True), key=lambda pair: _place(pair[0][along])):
            if (expected := solutions.expected) and expected.time_ms:
                label = ", ".join(
                    _words(name, value) for name, value in row.items() if name != along and counts[name] > 1
                )
                series.setdefault(label or _words("", row["target"]), {})[_place(row[along])] = expected
                ticks[_place(row[along])] = _words("", row[along])
        return plots.draw_ranges(series, ticks, along, axes)

    def blocks(self) -> list[Block]:
        shapes = [solutions.problem.in_words(direction=False, format=False) for solutions in self]
        one_shape = len(set(shapes)) == 1
        rows = [
            [
                solutions.target or solutions.setup.arch,
                "" if one_shape else shape,
                *(row[name] for name in ("direction", "layout", "dtype")),
                row["expected"] or "unknown",
                tables.size(row["expected_workspace_size"]),
                solutions.expected.time_text if solutions.expected and solutions.expected.time_ms else "",
                solutions.expected.basis if solutions.expected else "",
                row["solver"] or "none",
                milliseconds(row["time_ms"]) if row["time_source"] == "virtual" else "",
            ]
            for solutions, shape, row in zip(self, shapes, map(summary, self), strict=True)
        ]
        columns = ["target", "problem", "direction", "layout", "dtype", "expected", ">workspace", ">time", "source"]
        notes = [line for solutions in self for line in tables.context(solutions.setup).splitlines()]
        if any(row[-1] for row in rows):
            notes.append(tables.VIRTUAL_TIMES)
        title = [Paragraph(shapes[0], "title")] if one_shape else []
        table = Table([*columns, "pick here", ">virtual ms"], rows)
        return [*title, table, Paragraph("\n".join(dict.fromkeys(notes)), "context")]

    def _in_brief(self) -> str:
        return f"the Solutions of {count(len(self), 'combination')}"


def _place(value: int | tuple[int, ...]) -> float:
    return math.prod(value) if isinstance(value, tuple) else value


def _words(name: str, value: object) -> str:
    text = "x".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return text if isinstance(value, str) else f"{name} {text}".strip()


def _names(given: str | Iterable[str | None] | None) -> list[str | None]:
    return [given] if given is None or isinstance(given, str) else as_list(given)


def on_each_target(workload: Workload, targets: list[str | None], options: Options) -> ModelComparison:
    if not targets:
        raise ArgumentError("targets is empty.")
    for place in [find_place(target, options.library) for target in targets]:
        start_worker(place)
    return ModelComparison(report_on(workload, replace(options, target=target)) for target in targets)


def compare(
    problem: "Source | Workload",
    *,
    inputs: object = None,
    training: bool = False,
    autocast: DType | bool | None = None,
    targets: str | Iterable[str | None] | None = None,
    layouts: str | Iterable[str] | None = None,
    dtypes: "DType | Iterable[DType] | None" = None,
    batch: int | Iterable[int] | None = None,
    channels: int | Iterable[int] | None = None,
    filters: int | Iterable[int] | None = None,
    size: int | Iterable[PerAxis] | None = None,
    benchmark: bool = False,
    workspace_limit: int | str | None = None,
    database: Database = None,
    rocm: str | None = None,
    library: Library = None,
    find_mode: str | None = None,
) -> Comparison | ModelComparison:
    """Compares a problem over targets, layouts, types and sizes; or a whole model over targets.

    Args:
        problem: a Problem, text with MIOpenDriver commands or find-db keys, or a list of those. Or a whole model:
            a file, or anything of PyTorch's that `mi.sweep` takes.
        inputs: a model's, as for `mi.sweep`.
        training: whether to trace a model's gradients too.
        autocast: the type to trace a model under.
        targets: one or several architectures ("gfx942") or products ("MI300X"); by default the local GPU.
        layouts: one or several layouts, such as "NHWC"; by default the problem's own.
        dtypes: one or several element types, such as "float16"; by default the problem's own.
        batch: one or several numbers of images; by default, like the next three, the problem's own.
        channels: numbers of input channels. A depthwise layer stays depthwise.
        filters: numbers of output channels.
        size: spatial sizes of x, each one number for all axes or a tuple with one for each.
        benchmark: whether to time each pick.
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

    Returns:
        A Comparison: a list with the Solutions of each combination. For a whole model, a ModelComparison.

    Raises:
        ArgumentError: if the sizes make more than 10,000 combinations.

    Examples:
        >>> command = "MIOpenDriver convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1"
        >>> table = mi.compare(command, targets="MI300X", layouts=["NCHW", "NHWC"])
        >>> [solutions.problem.layout for solutions in table]
        ['NCHW', 'NHWC']
    """
    benchmark = flag("benchmark", benchmark)
    if isinstance(problem, Iterator) and not is_a_whole_model(problem):
        problem = list(cast("Iterator[Problem]", problem))
    wanted = {"batch": batch, "channels": channels, "filters": filters, "size": size}
    if is_a_whole_model(problem) or inputs is not None or training or autocast is not None:
        if benchmark or any(values is not None for values in (layouts, dtypes, *wanted.values())):
            raise ArgumentError("A whole model is compared over targets alone. Its report has other layouts and types.")
        options = Options.checked(None, workspace_limit, database, rocm, library, find_mode)
        return on_each_target(
            read_workload(cast("Source", problem), inputs, training, autocast), _names(targets), options
        )
    resized = ranges.over(as_problems(problem), wanted)
    types: list[object] = as_list(dtypes)
    combinations = itertools.product(resized, _names(layouts), types)
    problems = [sized.replace(layout=layout, dtype=dtype) for sized, layout, dtype in combinations]
    options = as_the_input_has_it(Options.checked(None, workspace_limit, database, rocm, library, find_mode), problem)
    found = Comparison()
    for target in _names(targets):
        start_worker(find_place(target, options.library))
        found += explore_all(problems, replace(options, target=target))
    for solutions in found if benchmark else ():
        if solutions.pick:
            solutions.benchmark([solutions.pick])
    return found
