"""Lays out the sections of a sweep's report, for the terminal and for an HTML page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pymiopen._core.descriptors.sizes import count, exact_bytes, format_bytes, milliseconds, roughly
from pymiopen._explorer.reports import log_sections, plots, tables
from pymiopen._explorer.reports.actions import action_blocks, actions_for, is_from_this_gpu
from pymiopen._explorer.reports.display import Bars, Block, Paragraph, Table, render_html
from pymiopen._explorer.reports.layer import Layer, largest_workspace, total_of
from pymiopen._explorer.reports.summary import headline_blocks, slowest_first, variant_blocks
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._ops.solvers.time import TimeSource
from pymiopen._virtual.targets import Target, data_sheet

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN = 10
_MOST_BARS = 8
_DIRECTIONS = {"forward": "forward", "backward_data": "data", "backward_weights": "weights"}


def _speed_cells(layer: Layer, time_ms: float | None, gpu: Target | None) -> list[str]:
    """Returns two cells: the layer's TFLOP/s, and its speed as a share of the data sheet's roofline."""
    if not time_ms:
        return ["", ""]
    problem = layer.problem
    rate = roughly(2 * problem.multiply_adds / time_ms / 1e9)
    if gpu is None:
        return [rate, ""]
    computing = problem.multiply_adds / gpu.multiply_adds_per_ms(problem.x.dtype.name)
    moving = problem.nbytes / gpu.gigabytes_per_second / 1e6
    return [rate, f"{max(computing, moving) / time_ms:.0%}"]


def layer_cells(layer: Layer) -> dict[str, str]:
    """Returns the cells that begin a layer's row in a table, by heading."""
    problem = layer.problem
    shape = problem.in_words(direction=False, format=False)
    return {"name": layer.name, "shape": shape, "type": f"{problem.x.dtype.name} {problem.layout or 'mixed'}"}


def _layer_table(layers: Sequence[Layer], total: float | None, *, on_this_gpu: bool) -> Table:
    """Returns the table of layers. Speeds use a trace's times if it is from this GPU, and else the expected times."""
    setup, rows = layers[0].solutions.setup, []
    gpu = data_sheet(setup.arch, setup.units, setup.gpu)
    mixed = len({layer.expected.basis for layer in layers if layer.expected}) > 1
    for layer in layers:
        problem, expected, pick = layer.problem, layer.expected, layer.pick if layer.was_run_here else None
        time_ms = layer.measured_ms if on_this_gpu else expected.time_ms if expected else None
        ran = " and ".join(ran.name for ran in layer.ran if layer.measured_ms and on_this_gpu)
        tflops, of_roofline = _speed_cells(layer, time_ms, gpu)
        row = layer_cells(layer) | {
            "direction": _DIRECTIONS[problem.direction],
            ">calls": f"{layer.calls:,}",
            "expected": tables.short_name(expected.name) if expected else "unknown",
            ">ms": tables.time_text(expected),
            "time source": expected.basis.partition(" from ")[0] if expected and expected.time_ms and mixed else "",
            "solver used": tables.short_name(ran),
            ">measured ms": milliseconds(layer.measured_ms and float(f"{layer.measured_ms:.3g}")),
            ">share": f"{layer.time_ms / total:.1%}" if layer.time_ms and total else "",
            ">TFLOP/s": tflops,
            ">of limit": of_roofline,
            ">workspace": tables.size_text(expected.workspace_size if expected else None),
            ">10^9 multiply-adds": "" if total else f"{layer.calls * problem.multiply_adds / 1e9:,.3f}",
            "pymiopen's pick": pick.name if pick else "",
            ">virtual ms": milliseconds(pick.time_ms) if pick and pick.time_source is TimeSource.VIRTUAL else "",
            "verdict": pick.verification.verdict if pick and pick.verification else "",
        }
        rows.append(row)
    optional = (
        ">workspace",
        ">of limit",
        "time source",
        ">TFLOP/s",
        ">share",
        "type",
        "solver used",
        "pymiopen's pick",
    )
    return Table.from_dicts(
        rows, styles=["bad" if layer.failure else "" for layer in layers], filters=True, optional=optional
    )


def _chart_blocks(layers: Sequence[Layer], *, measured: bool) -> Iterator[Block]:
    """Yields a bar chart of the layers by measured time, or else by expected time, or else by multiply-adds."""
    if measured:
        heading, amounts = "Where the trace's time went", [layer.calls * (layer.measured_ms or 0) for layer in layers]
    elif total_of(layers).time_ms:
        heading, amounts = "Where the time goes", [layer.time_ms or 0 for layer in layers]
    else:
        heading, amounts = "Where the arithmetic is", [layer.calls * layer.problem.multiply_adds for layer in layers]
    ranked = sorted(zip((layer.label for layer in layers), amounts, strict=True), key=lambda pair: -pair[1])
    if rest := ranked[_MOST_BARS:]:
        ranked[_MOST_BARS:] = [(count(len(rest), "other layer"), sum(amount for _, amount in rest))]
    unit = "multiply-adds" if "arithmetic" in heading else "ms"
    if len(ranked) > 1:
        yield Paragraph(heading, "heading")
        yield Bars([(label, amount / sum(amounts), f"{roughly(amount)} {unit}") for label, amount in ranked if amount])


def _layer_blocks(layers: Sequence[Layer], shown: int | None, *, on_this_gpu: bool) -> Iterator[Block]:
    yield Paragraph("Layers", "heading")
    solvers = Counter(layer.expected.name if layer.expected else "unknown" for layer in layers)
    yield Paragraph(
        "Solvers: " + ", ".join(f"{name} ({number})" for name, number in solvers.most_common()) + ".", "context"
    )
    yield _layer_table(slowest_first(layers)[:shown], total_of(layers).time_ms, on_this_gpu=on_this_gpu)
    yield from log_sections.and_more(len(layers), shown)
    note = (
        'Times are for one call. "data" and "weights" are gradients. The limit is the data sheet\'s, in arithmetic or '
        f"memory, and speeds go by the {'measured' if on_this_gpu else 'expected'} times."
    )
    if any(layer.was_run_here and layer.pick and layer.pick.time_source is TimeSource.VIRTUAL for layer in layers):
        note += f" {tables.VIRTUAL_TIMES} They are in no total."
    yield Paragraph(note, "context")


def _check_blocks(layers: Sequence[Layer]) -> Iterator[Block]:
    picks = [layer.pick for layer in layers if layer.pick]
    results = Counter(
        result
        for pick in picks
        for result in (pick.compilation and pick.compilation.status, pick.verification and pick.verification.verdict)
        if result
    )
    if results:
        yield Paragraph("Checks", "heading")
        yield Paragraph(", ".join(f"{number} {result}" for result, number in results.most_common()) + ".")
        yield from (Paragraph(f"{layer.label}: {layer.failure}", "finding") for layer in layers if layer.failure)


def _workspace_limits(layers: Sequence[Layer]) -> list[int]:
    """Returns workspace limits at which some layer's solver changes, halving or more from the largest down to 0."""
    sizes = {solution.workspace_size or 0 for layer in layers for solution in layer.solutions.by_time}
    limits = [max((layer.expected.workspace_size or 0 for layer in layers if layer.expected), default=0)]
    for size in sorted(sizes, reverse=True):
        if 0 < size <= limits[-1] // 2 and len(limits) < 5:
            limits.append(size)
    if limits[-1]:
        limits.append(0)
    return limits


def _time_within(layer: Layer, limit: int) -> float | None:
    expected = layer.solutions.expected_within(limit)
    return expected.time_ms * layer.calls if expected and expected.time_ms else None


def _workspace_blocks(layers: Sequence[Layer]) -> Iterator[Block]:
    if not (largest := largest_workspace(layers)):
        return
    yield Paragraph("Workspace", "heading")
    steady, *smaller = _workspace_limits(layers)
    after = f" After the searches, {format_bytes(steady)} is enough." if steady < largest else ""
    yield Paragraph(f"One workspace of {exact_bytes(largest)} serves the whole model.{after}")
    rows = []
    for limit in smaller:
        changed = [layer for layer in layers if layer.solutions.expected_within(limit) != layer.expected]
        known = [new - layer.time_ms for layer in changed if layer.time_ms and (new := _time_within(layer, limit))]
        cost = f"+{roughly(max(sum(known), 0))}" if known else "unknown"
        rows.append([format_bytes(limit), str(len(changed)), cost, str(len(changed) - len(known) or "")])
    yield Table([">smaller limit", ">layers affected", ">total extra ms", ">layers with no time"], rows)


def _tuning_blocks(layers: Sequence[Layer], shown: int | None) -> Iterator[Block]:
    tunings = [(layer, layer.tuning) for layer in slowest_first(layers) if layer.tuning]
    if tunings:
        statuses = Counter(tuning.status for _, tuning in tunings).most_common()
        yield Paragraph("Tuning: " + ", ".join(f"{number} {status}" for status, number in statuses), "heading")
        tunings.sort(key=lambda pair: pair[1].status == "tuned")
        rows = [
            [layer.label, tuning.solver or tuning.status, milliseconds(tuning.time_ms), tuning.message]
            for layer, tuning in tunings
        ]
        yield Table(
            ["layer", "fastest solver", ">virtual ms" if layers[0].solutions.setup.virtual else ">ms", "message"],
            rows[:shown],
        )
        yield from log_sections.and_more(len(rows), shown)


def blocks(workload: Workload, layers: Sequence[Layer], shown: int | None = _SHOWN) -> list[Block]:
    calls = sum(layer.calls for layer in layers)
    title = f"{', '.join(workload.sources)}: {count(len(layers), 'distinct layer')}, {count(calls, 'call')}"
    measured, on_this_gpu = any(layer.measured_ms for layer in layers), is_from_this_gpu(workload, layers)
    logged = [(layer.label, ran, layer.expected) for layer in layers for ran in layer.ran if not layer.measured_ms]
    return [
        Paragraph(title, "title"),
        *headline_blocks(workload, layers),
        *action_blocks(actions_for(workload, layers), shown),
        *_chart_blocks(layers, measured=measured and on_this_gpu),
        *_layer_blocks(layers, shown, on_this_gpu=measured and on_this_gpu),
        *log_sections.profile_blocks(workload.profile),
        *log_sections.message_blocks(workload.messages, shown),
        *_check_blocks(layers),
        *_tuning_blocks(layers, shown),
        *log_sections.ran_blocks(logged, shown),
        *variant_blocks(layers),
        *_workspace_blocks(layers),
        *log_sections.left_out_blocks(workload.left_out, shown),
        *log_sections.bad_line_blocks(workload.bad_lines, workload.bad_count, shown),
        *(Paragraph(note, "finding") for note in workload.notes),
        Paragraph(
            tables.setup_lines(layers[0].solutions.setup, here=any(layer.was_run_here for layer in layers)), "context"
        ),
    ]


def plot(layers: Sequence[Layer], axes: "Axes | None" = None) -> "Figure":
    """Plots total time against workspace limit. Only layers with a time at every limit count, so totals compare."""
    limits = _workspace_limits(layers)
    times = [[_time_within(layer, limit) for limit in limits] for layer in layers]
    timed = [[time or 0 for time in row] for row in times if None not in row]
    totals = [sum(column) for column in zip(*timed, strict=True)]
    points = [
        plots.Point(f"{milliseconds(total)} ms", limit, total) for limit, total in zip(limits, totals, strict=False)
    ]
    title = f"Time by workspace limit, for the {len(timed)} of {count(len(times), 'layer')} with a time at every limit"
    return plots.draw(
        points, f"{title}\n{tables.gpu_and_release(layers[0].solutions.setup)}", "ms over all calls", axes
    )


def page(workload: Workload, layers: Sequence[Layer]) -> str:
    details = [(layer.label, _details(layer)) for layer in slowest_first(layers)]
    return render_html(
        "page.html",
        sources=workload.sources,
        blocks=blocks(workload, layers, None),
        heading="Every layer's solvers",
        details=details,
    )


def _details(layer: Layer) -> list[Block]:
    solutions = layer.solutions
    if layer.was_run_here or not solutions.setup.virtual:
        return tables.solution_blocks(solutions, solutions.findings)[1:]
    return tables.expected_blocks(solutions, solutions.findings)
