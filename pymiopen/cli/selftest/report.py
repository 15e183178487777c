"""Formats the self-test's rows as tables, and as one Markdown file."""

import getpass
import platform
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pymiopen._core.formats.sharing import without_home
from pymiopen._explorer.reports.display import Table
from pymiopen.cli.selftest.rows import Row, State
from pymiopen.cli.selftest.running import FORECAST, SOLVERS, TIMES

Sections = Mapping[str, Sequence[Row]]
_LONGEST_CELL = 2000


def exit_status(sections: Sections) -> int:
    """Returns 1 if pymiopen itself was wrong or crashed; otherwise 130 after Ctrl-C, as a shell does, or 0."""
    states = {row.state for rows in sections.values() for row in rows}
    if states & {State.WRONG, State.CRASHED}:
        return 1
    return 130 if State.INTERRUPTED in states else 0


def overview(sections: Sections) -> Table:
    counts = {section: Counter(row.state for row in rows) for section, rows in sections.items()}
    cells = [[section, *(str(count[state] or "") for state in State)] for section, count in counts.items()]
    return Table(["part", *(f">{state}" for state in State)], cells)


def _table(rows: Sequence[Row]) -> Table:
    cells = [[row.state, row.case, row.solver, f"{row.ms:.3g}" if row.ms else "", row.detail] for row in rows]
    return Table(["state", "case", "solver", ">ms", "detail"], cells)


def failures(sections: Sections) -> Table:
    rows = [row for rows in sections.values() for row in rows if row.state not in (State.OK, State.NOT_RUN)]
    return _table(sorted(rows, key=lambda row: list(State).index(row.state)))


def _times_table(sections: Sections) -> tuple[Table, str]:
    """Returns a table of the fastest right solvers beside the forecast, and a sentence on how far they differ."""
    cells, ratios = [], []
    right = {(row.case, row.solver) for row in sections.get(SOLVERS, ()) if row.state == State.OK}
    for expected in sections.get(FORECAST, ()):
        timed = [row for row in sections.get(TIMES, ()) if row.case == expected.case and row.ms]
        timed = [row for row in timed if (row.case, row.solver) in right]
        if best := min(timed, key=lambda row: row.ms or 0, default=None):
            forecast = f"{expected.ms:.3g}" if expected.ms else ""
            cells.append([best.case, best.solver, f"{best.ms:.3g}", expected.solver, forecast, expected.detail])
            ratios += [best.ms / expected.ms] if best.ms and expected.ms else []
    table = Table(["case", "fastest", ">measured ms", "expected", ">expected ms", "from"], cells)
    if not ratios:
        return table, "No time could be compared."
    return (
        table,
        f"Over {len(ratios)} problems, the median measured time is {statistics.median(ratios):.3g} times the expected.",
    )


def _escaped(text: str) -> str:
    """Shortens a table cell, and escapes its Markdown and HTML."""
    brief = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]} ..."
    return re.sub(r"([\\|`*<>\[\]&~]|(?<!\w)_)", r"\\\1", " ".join(brief.split()))


def _markdown_table(title: str, table: Table, text: str = "") -> Iterator[str]:
    yield from (f"## {title}", "", *([text, ""] if text else []))
    if not (shown := table.shown()):
        yield from ("Nothing.", "")
        return
    yield "| " + " | ".join(table.columns[index].removeprefix(">") for index in shown) + " |"
    yield "|" + "|".join("--:" if table.columns[index].startswith(">") else "---" for index in shown) + "|"
    for _, cells in table.styled_rows(shown):
        yield "| " + " | ".join(_escaped(_anonymised(cell)) for cell in cells) + " |"
    yield ""


def _anonymised(text: str) -> str:
    """Removes the host's name, which starts MIOpen's errors, and the user's name and home folder."""
    text = without_home(text)
    for name, stand_in in ((platform.node(), "HOST"), (platform.node().partition(".")[0], "HOST"), (_user(), "USER")):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stand_in, text) if name else text
    return text


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container whose user id has no name
        return ""


def markdown(setup: Table, sections: Sections, *, virtual: bool) -> str:
    """Returns the whole report, with no user name, host name or home folder in it."""
    where = "This is from the virtual device, at small sizes. Its times are a CPU's." if virtual else ""
    times, agreement = _times_table(sections)
    lines = [
        "# pymiopen doctor --full",
        "",
        *_markdown_table("Set-up", setup, where),
        *_markdown_table("Overview", overview(sections)),
    ]
    lines += [
        *_markdown_table("What needs a look", failures(sections)),
        *_markdown_table("Times", times, where or agreement),
    ]
    for section, rows in sections.items():
        lines += _markdown_table(section, _table(rows)) if section != FORECAST else ()
    return "\n".join(lines)
