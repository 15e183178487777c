"""The sections that a sweep and a diagnosis share: a log's messages, the solvers that ran, and what was left out."""

from collections.abc import Iterator, Sequence

from pymiopen._core.descriptors.sizes import count, milliseconds
from pymiopen._explorer.reports.display import Bars, Block, Paragraph, Table
from pymiopen._explorer.workloads.log_messages import MOST_NAMED
from pymiopen._explorer.workloads.workload import BadLine, LeftOut, Message, Profile, Ran
from pymiopen._ops.solvers.solution import Solution

_EFFECTS = {"fails": "Fails", "slower": "Costs speed", "unknown": "Unknown to pymiopen", "harmless": "Harmless"}


def _first_few(names: list[str]) -> str:
    return "; ".join(names) + ("; and perhaps more" if len(names) >= MOST_NAMED else "")


def message_blocks(messages: Sequence[Message], shown: int | None = None) -> Iterator[Block]:
    if messages:
        lines, kinds = count(sum(message.count for message in messages), "line"), count(len(messages), "kind")
        to_act_on = sum(message.matters for message in messages)
        yield Paragraph(f"MIOpen's warnings and errors: {lines} of {kinds}; {to_act_on} to act on", "heading")
    for message in messages[:shown]:
        parts = {
            "Meaning": message.meaning,
            "Solvers": _first_few(message.solvers),
            "Layers": _first_few(message.layers),
            "Remedy": message.remedy,
        }
        yield Paragraph(f"{_EFFECTS[message.effect]}, {count(message.count, 'time')}: {message.text}", "finding")
        yield Paragraph("\n".join(f"{name}: {text}" for name, text in parts.items() if text))
        sources = f" Sources: {' '.join(message.sources)}" if message.sources else ""
        yield Paragraph(f"First at {message.where}.{sources}", "context")
    yield from and_more(len(messages), shown)


def profile_blocks(profile: Profile | None) -> Iterator[Block]:
    if profile and profile.time_by_solver:
        yield Paragraph(f"Convolution time on the {profile.gpu or 'GPU'}, by solver", "heading")
        total = sum(profile.time_by_solver.values()) or 1
        yield Bars(
            [(solver, time / total, f"{milliseconds(time)} ms") for solver, time in profile.time_by_solver.items()]
        )


def _expected_cells(expected: Solution | None) -> list[str]:
    if expected is None:
        return ["unknown", "", ""]
    return [expected.name, expected.time_text, expected.basis if expected.time_ms else ""]


def ran_blocks(
    rows: Sequence[tuple[str, Ran, Solution | None]], shown: int | None = None, *, compared: bool = True
) -> Iterator[Block]:
    if not rows:
        return
    cells = [
        [layer, ran.name, milliseconds(ran.time_ms), ran.basis, *(_expected_cells(expected) if compared else [""] * 3)]
        for layer, ran, expected in sorted(rows, key=lambda row: -(row[1].time_ms or 0))[:shown]
    ]
    yield Paragraph("What really ran", "heading")
    columns = ["layer", "solver", ">ms", "time source", "expected solver", "expected time", "expected time source"]
    yield Table(columns, cells)
    yield from and_more(len(rows), shown)


def left_out_blocks(left_out: Sequence[LeftOut], shown: int | None = None) -> Iterator[Block]:
    if left_out:
        yield Paragraph(
            f"Not counted in the totals: {count(sum(left.calls for left in left_out), 'other call')}", "heading"
        )
        rows = [[left.what, f"{left.calls:,}", ", ".join(left.names), left.reason] for left in left_out[:shown]]
        yield Table(["operation", ">calls", "modules", "reason"], rows)
        yield from and_more(len(left_out), shown)


def bad_line_blocks(bad_lines: Sequence[BadLine], total: int, shown: int | None) -> Iterator[Block]:
    if total:
        rows = [[f"{bad.source}:{bad.line}", bad.error, bad.text] for bad in bad_lines[:shown]]
        first = f", of which the first {len(rows)}" if len(rows) < total else ""
        yield Paragraph(f"Left out: {count(total, 'bad line')}{first}", "heading")
        yield Table(["line", "error", "text"], rows)


def and_more(total: int, shown: int | None) -> Iterator[Block]:
    """Yields the line "And N more" if only `shown` of `total` items were listed."""
    if shown and total > shown:
        yield Paragraph(f"And {total - shown} more; the saved reports have them all.", "context")
