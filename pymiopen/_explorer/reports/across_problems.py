"""Comparison: the Solutions of a problem over targets, releases, layouts, types and sizes, shown as one table."""

import math
from typing import TYPE_CHECKING, Any

from pymiopen._core.descriptors.sizes import count, milliseconds
from pymiopen._core.extras import optional
from pymiopen._explorer.reports import plots, tables
from pymiopen._explorer.reports.display import Block, Displayed, Paragraph, Table
from pymiopen._explorer.reports.solutions import Solutions
from pymiopen._explorer.reports.tables import problem_row
from pymiopen._explorer.workloads.ranges import dimensions
from pymiopen._ops.solvers.solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame


def _combination(solutions: Solutions) -> dict[str, Any]:
    """Returns the columns that tell one combination from another."""
    problem = solutions.problem
    return {
        "target": solutions.target or solutions.setup.arch,
        "rocm": solutions.setup.rocm,
        **dimensions(problem),
        "filter_size": problem.w.shape[2:],
        "groups": problem.groups,
        "direction": problem.direction,
        "layout": problem.layout or "mixed",
        "dtype": problem.x.dtype.name,
    }


class Comparison(Displayed, list[Solutions]):
    """The Solutions of each combination of target, release, layout, type and size. They print as one table."""

    def to_pandas(self) -> "DataFrame":
        """Returns a DataFrame with a row for each combination: its shapes, expected solver and pymiopen's pick."""
        return optional("pandas", "notebook").DataFrame([_combination(each) | problem_row(each) for each in self])

    def plot(self, axes: "Axes | None" = None) -> "Figure":
        """Returns a matplotlib figure of the expected time against the dimension that has the most values.

        Args:
            axes: the matplotlib axes to draw on; by default those of a new figure.
        """
        rows = list(map(_combination, self))
        counts = {name: len({row[name] for row in rows}) for name in rows[0]}
        along = max(dimensions(self[0].problem), key=counts.__getitem__)
        series, ticks = dict[str, dict[float, Solution]](), {}
        for row, solutions in sorted(zip(rows, self, strict=True), key=lambda pair: _axis_position(pair[0][along])):
            if (expected := solutions.expected) and expected.time_ms:
                label = ", ".join(
                    _axis_label(name, value) for name, value in row.items() if name != along and counts[name] > 1
                )
                series.setdefault(label or _axis_label("", row["target"]), {})[_axis_position(row[along])] = expected
                ticks[_axis_position(row[along])] = _axis_label("", row[along])
        return plots.draw_ranges(series, ticks, along, axes)

    def blocks(self) -> list[Block]:
        shapes = [solutions.problem.in_words(direction=False, format=False) for solutions in self]
        one_shape = len(set(shapes)) == 1
        one_release = len({solutions.setup.rocm for solutions in self}) == 1
        rows = [
            {
                "target": solutions.target or solutions.setup.arch,
                "ROCm": "" if one_release else solutions.setup.rocm,
                "problem": "" if one_shape else shape,
                **{name: row[name] for name in ("direction", "layout", "dtype")},
                "expected solver": row["expected"] or "unknown",
                ">workspace": tables.size_text(row["expected_workspace_size"]),
                ">time": solutions.expected.time_text if solutions.expected and solutions.expected.time_ms else "",
                "time source": solutions.expected.basis if solutions.expected else "",
                "pymiopen's pick": row["solver"] or "none",
                ">virtual ms": milliseconds(row["time_ms"]) if row["time_source"] == "virtual" else "",
            }
            for solutions, shape, row in zip(self, shapes, map(problem_row, self), strict=True)
        ]
        notes = [line for solutions in self for line in tables.setup_lines(solutions.setup).splitlines()]
        if any(row[">virtual ms"] for row in rows):
            notes.append(tables.VIRTUAL_TIMES)
        title = [Paragraph(shapes[0], "title")] if one_shape else []
        return [*title, Table.from_dicts(rows), Paragraph("\n".join(dict.fromkeys(notes)), "context")]

    def _in_brief(self) -> str:
        return f"the Solutions of {count(len(self), 'combination')}"


def _axis_position(value: int | tuple[int, ...]) -> float:
    return math.prod(value) if isinstance(value, tuple) else value


def _axis_label(name: str, value: object) -> str:
    text = "x".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return text if isinstance(value, str) else f"{name} {text}".strip()
