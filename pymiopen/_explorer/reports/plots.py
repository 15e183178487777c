"""Plots of time against workspace, and of time against one dimension of a problem."""

import io
import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from pymiopen._core.descriptors.sizes import format_bytes
from pymiopen._core.extras import optional
from pymiopen._ops.solvers.solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Point(NamedTuple):
    label: str
    workspace: int
    time: float
    usable: bool = True
    time_range: tuple[float, float] | None = None


def best_trade_offs(points: Sequence[Point]) -> list[Point]:
    """Returns the Pareto front of the usable points in time and workspace, from least workspace to most."""
    front: list[Point] = []
    for point in sorted((point for point in points if point.usable), key=lambda point: (point.workspace, point.time)):
        if not front or point.time < front[-1].time:
            front.append(point)
    return front


@cache
def _figure_type() -> "type[Figure]":
    class Figure(optional("matplotlib.figure", "notebook").Figure):  # type: ignore[misc]
        """A figure that displays in a notebook without pyplot and its global state."""

        def _repr_png_(self) -> bytes:
            data = io.BytesIO()
            self.savefig(data, format="png")
            return data.getvalue()

    return Figure


def _new_axes() -> "Axes":
    return _figure_type()(figsize=(8.5, 4.4), layout="constrained").add_subplot()


def _style_time_axis(axes: "Axes", steps: tuple[int, ...]) -> None:
    """Puts plain ticks and grid lines on a logarithmic y axis, at these multiples of each power of ten."""
    axes.yaxis.set_major_locator(optional("matplotlib.ticker", "notebook").LogLocator(subs=steps))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(alpha=0.25)


def draw(points: Sequence[Point], title: str, time_label: str, axes: "Axes | None" = None) -> "Figure":
    axes = axes or _new_axes()
    figure = cast("Figure", axes.figure)
    axes.set_title(title, fontsize=9, wrap=True)
    axes.set(xlabel="workspace", ylabel=time_label)
    if not points:
        axes.text(
            0.5, 0.5, "There are no times. On a GPU, benchmark() measures them.", ha="center", transform=axes.transAxes
        )
        axes.set(xticks=[], yticks=[])
        return figure
    front = best_trade_offs(points)
    groups: tuple[tuple[list[Point], str, dict[str, Any]], ...] = (
        (front, "best trade-offs", {"color": "#1f6fc0", "marker": "o", "drawstyle": "steps-post", "zorder": 3}),
        ([p for p in points if p.usable and p not in front], "others", {"color": "#777", "marker": "o", "ls": ""}),
        (
            [p for p in points if not p.usable],
            "known to be wrong",
            {"color": "#c77700", "marker": "o", "mfc": "none", "ls": ""},
        ),
    )
    for members, label, style in groups:
        if members:
            axes.plot([p.workspace for p in members], [p.time for p in members], label=label, **style)
    for point in points:
        if point.time_range:
            axes.vlines(point.workspace, *point.time_range, color="#1f6fc0", alpha=0.5, label="80% of real times")
    sizes = [point.workspace for point in points if point.workspace] or [1024]
    low, high = math.floor(math.log2(min(sizes))), math.ceil(math.log2(max(sizes))) + 1
    axes.set_xscale("symlog", base=2, linthresh=2**low, linscale=max((high - low) / 6, 0.5))
    ticks = [0, *(2**power for power in range(low, high + 1, (high - low) // 6 + 1))]
    axes.set_xticks(ticks, [format_bytes(tick).replace(".0 ", " ") for tick in ticks])
    times = [max(point.time, 1e-6) for point in points]
    axes.set(xlim=(-(2**low) / 5, 2**high), yscale="log", ylim=(min(times) / 2, max(times) * 2))
    _style_time_axis(axes, (1, 2, 5) if max(times) / min(times) < 100 else (1,))
    figure.legend(loc="outside lower center", ncols=3, fontsize=8, frameon=False)
    _label_points(axes, points)
    return figure


def _label_points(axes: "Axes", points: Sequence[Point]) -> None:
    """Labels each point on the side facing the plot's middle, at the nearest height free of points and labels."""
    figure = cast("Figure", axes.figure)
    figure.draw_without_rendering()  # settles the layout, so that sizes on the page are known
    inside = axes.get_window_extent()
    spots = axes.transData.transform([(point.workspace, point.time) for point in points])
    taken = [inside.frozen().from_bounds(x - 4, y - 4, 8, 8) for x, y in spots]
    for point, (x, _) in sorted(zip(points, spots, strict=True), key=lambda point: point[0].time):
        side = 1 if x < inside.x0 + 0.55 * inside.width else -1
        label = axes.annotate(
            point.label,
            (point.workspace, point.time),
            (0, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8,
        )
        for height in sorted(range(-150, 151, 2), key=lambda offset: abs(offset - 6)):
            label.xyann = (7 * side, height)
            box = label.get_window_extent()
            if inside.y0 <= box.y0 and box.y1 <= inside.y1 and not box.count_overlaps(taken):
                break
        taken.append(box)
        if abs(height) > 12:
            line = {"arrowstyle": "-", "color": "#aaa", "lw": 0.5}
            axes.annotate("", label.xy, label.xyann, textcoords="offset points", arrowprops=line)


def draw_ranges(
    series: Mapping[str, Mapping[float, Solution]], ticks: dict[float, str], name: str, axes: "Axes | None" = None
) -> "Figure":
    """Plots time against one dimension, with a line for each series. A vertical bar is the range of an estimate."""
    axes = axes or _new_axes()
    axes.set(xlabel=name, ylabel="expected ms (bars: 80% range of an estimate)")
    for label, solutions in series.items():
        (line,) = axes.plot(
            list(solutions), [solution.time_ms or 0 for solution in solutions.values()], "o-", label=label
        )
        lows, highs = zip(*(solution.bounds for solution in solutions.values()), strict=True)
        axes.vlines(list(solutions), lows, highs, color=line.get_color(), alpha=0.5)
    if series:
        axes.set(xscale="log", yscale="log")
        shown = sorted(ticks)[:: len(ticks) // 12 + 1]
        axes.set_xticks(shown, [ticks[tick] for tick in shown])
        _style_time_axis(axes, (1, 2, 5))
        axes.legend(fontsize=8, frameon=False)
    else:
        axes.text(0.5, 0.5, "There are no times.", ha="center", transform=axes.transAxes)
    return cast("Figure", axes.figure)
