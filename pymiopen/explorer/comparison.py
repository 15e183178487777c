"""mi.compare: one problem over several targets, layouts, dtypes and sizes."""

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pymiopen.explorer import ranges
from pymiopen.explorer.explore import as_problems, explore
from pymiopen.explorer.rendering import tables
from pymiopen.explorer.rendering.display import Block, Displayed, Paragraph, Table, milliseconds, optional
from pymiopen.explorer.solutions import Solutions, as_list
from pymiopen.spec.problem import PerAxis, Problem
from pymiopen.spec.sizes import flag
from pymiopen.spec.tensor import DType

if TYPE_CHECKING:
    from pandas import DataFrame


def summary(solutions: Solutions) -> dict[str, Any]:
    """A problem's outcome in one flat row."""
    problem, pick, best = solutions.problem, solutions.pick, solutions.best_recorded
    return {
        "direction": problem.direction,
        "layout": problem.layout or "mixed",
        "dtype": problem.x.dtype.name,
        "solver": pick and pick.name,
        "workspace_size": pick and pick.workspace_size,
        "time_ms": pick and pick.time_ms,
        "time_source": pick.time_source if pick else "none",
        "miopen_pick": solutions.miopen_pick and solutions.miopen_pick.name,
        "best_recorded": best and best.name,
        "best_recorded_ms": best and best.recorded_ms,
        "db_key": problem.db_key,
        "arch": solutions.setup.arch,
        "build": tables.brief(solutions.setup),
        "database": solutions.setup.database,
    }


def _shapes(problem: Problem) -> dict[str, Any]:
    return ranges.dimensions(problem) | {"filter_size": problem.w.shape[2:], "groups": problem.groups}


def _shape_words(problem: Problem) -> str:
    """The problem's text, less the direction, type and layout, which have columns."""
    return "transposed " * problem.transposed + str(problem).partition(f" {problem.x.dtype} ")[2].partition(" ")[2]


class Comparison(Displayed, list[Solutions]):
    """The Solutions of each combination, which show as one table."""

    def to_pandas(self) -> "DataFrame":
        """A DataFrame with a row for each combination: its shapes, its pick, and the fastest solver on record."""
        return optional("pandas", "notebook").DataFrame(
            [{"target": each.target or each.setup.arch} | _shapes(each.problem) | summary(each) for each in self]
        )

    def blocks(self) -> list[Block]:
        shapes = [_shape_words(each.problem) for each in self]
        one_shape = len(set(shapes)) == 1
        rows = [
            [
                each.target or each.setup.arch,
                "" if one_shape else shape,
                *(row[name] for name in ("direction", "layout", "dtype")),
                row["solver"] or "none",
                tables.size(row["workspace_size"]),
                milliseconds(row["time_ms"]),
                row["time_source"],
                row["best_recorded"] or "",
                milliseconds(row["best_recorded_ms"]),
            ]
            for each, shape, row in zip(self, shapes, map(summary, self), strict=True)
        ]
        columns = [
            "target",
            "problem",
            "direction",
            "layout",
            "dtype",
            "pick",
            ">workspace",
            ">ms",
            "source",
            "AMD's fastest",
            ">its ms",
        ]
        notes = [line for each in self for line in str(each.setup).splitlines()]
        if any("virtual" in row for row in rows):
            notes.append(tables.VIRTUAL_TIMES)
        title = [Paragraph(shapes[0], "title")] if one_shape else []
        return [*title, Table(columns, rows), Paragraph("\n".join(dict.fromkeys(notes)), "context")]


def _names(given: str | Iterable[str | None] | None) -> list[str | None]:
    return [given] if given is None or isinstance(given, str) else as_list(given)


def compare(
    problem: Problem | str | Iterable[Problem | str],
    *,
    targets: str | Iterable[str | None] | None = None,
    layouts: str | Iterable[str] | None = None,
    dtypes: "DType | Iterable[DType] | None" = None,
    batch: int | Iterable[int] | None = None,
    channels: int | Iterable[int] | None = None,
    filters: int | Iterable[int] | None = None,
    size: int | Iterable[PerAxis] | None = None,
    benchmark: bool = False,
    workspace_limit: int | str | None = None,
) -> Comparison:
    """The pick for a problem on each target, in each layout and dtype and at each size, as one table.

    Args:
        problem: a Problem, text with MIOpenDriver commands or find-db keys, or a list of those.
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
    """
    benchmark = flag("benchmark", benchmark)
    wanted = {"batch": batch, "channels": channels, "filters": filters, "size": size}
    lists = {name: ranges.listed(name, values) for name, values in wanted.items() if values is not None}
    resized = [each for given in as_problems(problem) for each in ranges.over(given, lists)]
    combinations = itertools.product(resized, _names(layouts), as_list(dtypes))
    problems = [each.replace(layout=layout, dtype=dtype) for each, layout, dtype in combinations]
    found = Comparison(
        each for target in _names(targets) for each in explore(problems, target=target, workspace_limit=workspace_limit)
    )
    for solutions in found if benchmark else ():
        if solutions.pick:
            solutions.benchmark([solutions.pick])
    return found
