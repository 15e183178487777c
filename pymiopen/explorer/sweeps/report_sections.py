"""How a sweep's report is laid out, for the terminal and as a page."""

import html
from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pymiopen.explorer.rendering import plots, tables
from pymiopen.explorer.rendering.display import Block, Paragraph, Table, as_html, count, milliseconds, styled
from pymiopen.explorer.sweeps.model import Layer, SweptModel
from pymiopen.spec.sizes import exact_bytes, format_bytes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN = 10


def _slowest_first(report: SweptModel) -> list[Layer]:
    return sorted(
        report.layers,
        key=lambda layer: (-(report.time_of(layer.pick) or 0) * layer.calls, -layer.problem.multiply_adds),
    )


def _layer_table(report: SweptModel, layers: list[Layer]) -> Table:
    rows, total = [], report.total().time_ms
    for layer in layers:
        pick, best, time = layer.pick, layer.solutions.best_recorded, report.time_of(layer.pick)
        rows.append(
            [
                str(layer.problem),
                f"{layer.calls:,}",
                pick.name if pick else "none",
                tables.size(pick.workspace_size if pick else None),
                milliseconds(time),
                f"{time * layer.calls / total:.1%}" if time and total else "",
                milliseconds(best.recorded_ms if best else None),
                milliseconds(pick.time_ms) if pick and pick.time_source == "virtual" else "",
                pick.verification.verdict if pick and pick.verification else "",
            ]
        )
    columns = ["layer", ">calls", "solver", ">workspace", ">ms", ">share", ">AMD's best ms", ">virtual ms", "verdict"]
    return Table(columns, rows, ["bad" if layer.failure else "" for layer in layers])


def _some(report: SweptModel, layers: list[Layer], shown: int | None) -> Iterator[Block]:
    yield _layer_table(report, layers[:shown])
    if shown and len(layers) > shown:
        yield Paragraph(f"And {len(layers) - shown} more; the CSV, JSON and HTML reports have them all.", "context")


def _time(report: SweptModel, shown: int | None) -> Iterator[Block]:
    layers, own = report.layers, report.total()
    best = report.total(lambda layer: fastest.recorded_ms if (fastest := layer.solutions.best_recorded) else None)
    sources = {
        "measured" if pick.time_source == "measured" else "database"
        for layer in layers
        if (pick := layer.pick) and report.time_of(pick)
    }
    yield Paragraph("Where the time goes", "heading")
    lines = []
    for label, total, source in (
        ("This build's picks", own, " and ".join(sorted(sources))),
        ("The fastest solvers on record, for AMD's own build", best, "database"),
    ):
        amount = (
            f"{milliseconds(total.time_ms)} ms over all calls ({source})" if total.untimed < len(layers) else "no total"
        )
        lines.append(f"{label}: {amount}; {total.untimed} of {count(len(layers), 'layer')} have no time.")
    if any(layer.pick and layer.pick.time_source == "virtual" for layer in layers):
        lines.append(tables.VIRTUAL_TIMES + " They are in no total.")
    yield Paragraph("\n".join(lines))
    solvers = Counter(layer.pick.name if layer.pick else "none" for layer in layers)
    yield Paragraph("Solvers: " + ", ".join(f"{name} ({number})" for name, number in solvers.most_common()) + ".")
    yield from _some(report, _slowest_first(report), shown)


def _trouble(report: SweptModel, shown: int | None) -> Iterator[Block]:
    caveat = f" This build has no {report.setup.lacks}; AMD's own may do better." if report.setup.lacks else ""
    naive = [layer for layer in _slowest_first(report) if layer.naive]
    yield Paragraph(f"On the naive solver: {count(len(naive), 'layer')}", "heading")
    if naive:
        yield Paragraph(f"The naive solver is as a rule much the slowest.{caveat}")
        yield from _some(report, naive, shown)
    unsolved = [layer for layer in report.layers if layer.pick is None]
    if unsolved:
        yield Paragraph(f"With no solver: {count(len(unsolved), 'layer')}", "heading")
        causes = Counter(str(finding) for layer in unsolved for finding in layer.solutions.findings[:1])
        yield from (
            Paragraph(f"{count(number, 'layer')}: {cause}", "finding") for cause, number in causes.most_common(shown)
        )
    wrong = [
        (layer, each)
        for layer in report.layers
        for each in layer.solutions.findings
        if each.kind in ("known_wrong", "int_max")
    ]
    if wrong:
        yield Paragraph("Too large for some solvers", "heading")
        yield from (Paragraph(f"{layer.problem}: {finding}", "finding") for layer, finding in wrong[:shown])
    picks = [layer.pick for layer in report.layers if layer.pick]
    results = Counter(
        result
        for pick in picks
        for result in (pick.compilation and pick.compilation.status, pick.verification and pick.verification.verdict)
        if result
    )
    if results:
        yield Paragraph("Checks", "heading")
        yield Paragraph(", ".join(f"{number} {result}" for result, number in results.most_common()) + ".")
        yield from (
            Paragraph(f"{layer.problem}: {layer.failure}", "finding") for layer in report.layers if layer.failure
        )


def _limits(report: SweptModel) -> list[int]:
    """Sizes at which some layer's pick changes: the largest, then about half as much each time, then none."""
    sizes = {each.workspace_size or 0 for layer in report.layers for each in layer.solutions if each.usable}
    limits = [report.workspace_size]
    for size in sorted(sizes, reverse=True):
        if 0 < size <= limits[-1] // 2 and len(limits) < 5:
            limits.append(size)
    if limits[-1]:
        limits.append(0)
    return limits


def _workspace(report: SweptModel) -> Iterator[Block]:
    yield Paragraph("Workspace", "heading")
    yield Paragraph(f"One workspace of {exact_bytes(report.workspace_size)} serves the whole model.")
    rows = []
    for limit in _limits(report)[1:]:
        changed = [
            (layer, other)
            for layer in report.layers
            if layer.pick and (other := layer.solutions.pick_within(limit)) is not layer.pick
        ]
        times = [(report.time_of(layer.pick), report.time_of(other), layer.calls) for layer, other in changed]
        known = [(new - old) * calls for old, new, calls in times if old is not None and new is not None]
        naive = sum(bool(other and other.solver.naive) for _, other in changed)
        cost = f"{sum(known):+,.2f}" if known else "unknown"
        rows.append([format_bytes(limit), str(len(changed)), str(naive), cost, str(len(times) - len(known))])
    yield Table([">smaller limit", ">layers that change", ">to naive", ">ms over all calls", ">with no time"], rows)


def _layout(report: SweptModel) -> Iterator[Block]:
    yield Paragraph("The other layout", "heading")
    rows = []
    for old, new in dict.fromkeys((layer.problem.layout, layer.other.problem.layout) for layer in report.layers):
        layers = [layer for layer in report.layers if (layer.problem.layout, layer.other.problem.layout) == (old, new)]
        naive = sum(bool(layer.other.pick and layer.other.pick.solver.naive) for layer in layers)
        row = [f"{old or 'mixed'} to {new}", str(len(layers)), f"{sum(layer.naive for layer in layers)} to {naive}"]
        for attribute in ("pick", "best_recorded"):
            pairs = [
                ([getattr(each, attribute) for each in (layer.solutions, layer.other)], layer.calls) for layer in layers
            ]
            known = [
                [each.recorded_ms * calls for each in pair]
                for pair, calls in pairs
                if all(each and each.recorded_ms for each in pair)
            ]
            before, after = (milliseconds(sum(each[side] for each in known)) for side in (0, 1))
            row.append(f"{before} to {after} ({count(len(known), 'layer')})" if known else "no layer has both")
        rows.append(row)
    yield Table(
        ["change", ">layers", ">on naive", "recorded ms, this build's picks", "recorded ms, AMD's own build"], rows
    )


def blocks(report: SweptModel, shown: int | None = _SHOWN) -> list[Block]:
    calls = sum(layer.calls for layer in report.layers)
    title = f"{', '.join(report.sources)}: {count(len(report.layers), 'distinct layer')}, {count(calls, 'call')}"
    result: list[Block] = [Paragraph(title, "title"), Paragraph(str(report.setup), "context")]
    result += [*_time(report, shown), *_trouble(report, shown), *_workspace(report), *_layout(report)]
    if report.bad_count:
        rows = [[f"{each.source}:{each.line}", each.error, each.text] for each in report.bad_lines[:shown]]
        first = f", of which the first {len(rows)}" if len(rows) < report.bad_count else ""
        result += [
            Paragraph(f"Left out: {count(report.bad_count, 'bad line')}{first}", "heading"),
            Table(["line", "cause", "text"], rows),
        ]
    return result


def plot(report: SweptModel, axes: "Axes | None" = None) -> "Figure":
    """Over the layers that have a time at every limit, so that the points are comparable."""
    limits = _limits(report)
    times = [[report.time_of(layer.solutions.pick_within(limit)) for limit in limits] for layer in report.layers]
    timed = [
        [(time or 0) * layer.calls for time in row]
        for layer, row in zip(report.layers, times, strict=True)
        if None not in row
    ]
    totals = [sum(column) for column in zip(*timed, strict=True)]
    points = [
        plots.Point(f"{milliseconds(total)} ms", limit, total) for limit, total in zip(limits, totals, strict=False)
    ]
    title = f"Time by workspace limit, for the {len(timed)} of {count(len(times), 'layer')} with a time at every limit"
    return plots.draw(points, f"{title}\n{tables.brief(report.setup)}", "ms over all calls", axes)


def page(report: SweptModel) -> str:
    plotting = find_spec("matplotlib") is not None
    parts = [as_html(blocks(report, None))]
    parts.append(
        plots.as_image(plot(report)) if plotting else as_html([Paragraph("For plots, install matplotlib.", "context")])
    )
    parts.append(
        as_html([Paragraph(f"Every layer's solvers, slowest first; the first {_SHOWN} with a plot", "heading")])
    )
    for rank, layer in enumerate(_slowest_first(report)):
        body = as_html(tables.solutions(layer.solutions, with_setup=False)[1:])
        if plotting and rank < _SHOWN and report.time_of(layer.pick):
            body += plots.as_image(layer.solutions.plot())
        tag = "<details open>" if rank == 0 else "<details>"
        parts.append(f"{tag}<summary>{html.escape(str(layer.problem))}</summary>{body}</details>")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>pymiopen sweep: {html.escape(', '.join(report.sources))}</title></head>\n"
        f'<body style="max-width: 84em; margin: 1em auto; padding: 0 1em">{styled("".join(parts))}</body></html>\n'
    )
