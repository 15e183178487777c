"""The self-test's rows as tables, and as one Markdown file."""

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
    """1 if pymiopen itself was wrong or crashed; otherwise 130 after Ctrl-C, as a shell has it, or 0."""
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


def troubles(sections: Sections) -> Table:
    rows = [row for rows in sections.values() for row in rows if row.state not in (State.OK, State.NOT_RUN)]
    return _table(sorted(rows, key=lambda row: list(State).index(row.state)))


def _times(sections: Sections) -> tuple[Table, str]:
    """The fastest solver that was right beside what was expected, and a sentence on how far apart they are."""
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


def _cell(text: str) -> str:
    """Markdown and HTML in it stay text."""
    brief = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]} ..."
    return re.sub(r"([\\|`*<>\[\]&~]|(?<!\w)_)", r"\\\1", " ".join(brief.split()))


def _lines(title: str, table: Table, text: str = "") -> Iterator[str]:
    yield from (f"## {title}", "", *([text, ""] if text else []))
    if not (shown := table.shown()):
        yield from ("Nothing.", "")
        return
    yield "| " + " | ".join(table.columns[index].removeprefix(">") for index in shown) + " |"
    yield "|" + "|".join("--:" if table.columns[index].startswith(">") else "---" for index in shown) + "|"
    for _, cells in table.styled_rows(shown):
        yield "| " + " | ".join(_cell(_anonymous(cell)) for cell in cells) + " |"
    yield ""


def _anonymous(text: str) -> str:
    """MIOpen's errors start with the host's name, and paths outside the home folder may have the user's."""
    text = without_home(text)
    for name, stand_in in ((platform.node(), "HOST"), (platform.node().partition(".")[0], "HOST"), (_user(), "USER")):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stand_in, text) if name else text
    return text


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container that is run under a bare number
        return ""


def markdown(setup: Table, sections: Sections, *, virtual: bool) -> str:
    """It has no user name, host name or home folder."""
    where = "This is from the virtual device, at small sizes. Its times are a CPU's." if virtual else ""
    times, agreement = _times(sections)
    lines = ["# pymiopen doctor --full", "", *_lines("Set-up", setup, where), *_lines("Overview", overview(sections))]
    lines += [*_lines("What needs a look", troubles(sections)), *_lines("Times", times, where or agreement)]
    for section, rows in sections.items():
        lines += _lines(section, _table(rows)) if section != FORECAST else ()
    return "\n".join(lines)
