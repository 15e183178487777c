"""Paragraphs, tables and bar charts for a terminal, a notebook or a web page. Text is never read as markup."""

import io
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import rich.box
import rich.table
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.text import Text

if TYPE_CHECKING:
    import jinja2

_LONGEST_WORD = 20  # characters; a longer word may be broken across lines
_WIDE_TERMINAL = 130  # characters; in a narrower terminal each column gets its least width
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = ""  # "title", "heading", "verdict", "context", "finding", "code" or plain


@dataclass(frozen=True)
class Table:
    """A table of text. A heading that starts with ">" marks a numeric column. Wholly empty columns are left out."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    styles: Sequence[str] = ()  # for each row: "picked", "muted", "bad" or plain
    filters: bool = False  # whether the HTML form has a search box that filters the rows
    optional: Sequence[str] = ()  # the columns that a narrow terminal leaves out, in that order

    @classmethod
    def from_dicts(cls, rows: Sequence[Mapping[str, str]], **options: Any) -> "Table":
        """Builds a table from rows that map the same headings, in the same order, to their cells."""
        return cls(list(rows[0]) if rows else [], [list(row.values()) for row in rows], **options)

    def shown(self) -> list[int]:
        return [index for index in range(len(self.columns)) if any(row[index] for row in self.rows)]

    def styled_rows(self, shown: Sequence[int]) -> Iterator[tuple[str, list[str]]]:
        for row, style in zip(self.rows, self.styles or [""] * len(self.rows), strict=True):
            yield style, [row[index] for index in shown]

    def _least_width(self, index: int) -> int:
        """Returns the least width at which a column breaks no number and no word of ordinary length."""
        name, cells = self.columns[index], [row[index] for row in self.rows]
        words = [name[1:], *cells] if name.startswith(">") else " ".join([name, *cells]).split()
        return min(max(map(len, words)), _LONGEST_WORD)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        shown = {index: self._least_width(index) for index in self.shown()}

        def fits() -> bool:
            return sum(width + 2 for width in shown.values()) <= options.max_width

        for name in self.optional:
            if not fits():
                shown.pop(self.columns.index(name), None)
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        tight = bool(self.optional) and fits() and options.max_width < _WIDE_TERMINAL
        for index, width in shown.items():
            name = self.columns[index]
            number = name.startswith(">")
            table.add_column(
                _literal_text(name.lstrip(">")),
                justify="right" if number else "left",
                overflow="fold",
                no_wrap=number,
                width=width if tight else None,
            )
        for style, row in self.styled_rows(list(shown)):
            table.add_row(*map(_literal_text, row), style=_RICH_STYLES.get(style))
        yield table


@dataclass(frozen=True)
class Bars:
    """A bar chart. Each bar is a label, a share from 0 to 1, and an amount as text."""

    bars: Sequence[tuple[str, float, str]]

    @property
    def longest(self) -> float:
        return max((share for _, share, _ in self.bars), default=0) or 1


Block = Paragraph | Table | Bars
_LONGEST_BAR = 24
_RICH_STYLES = {
    "verdict": "bold",
    "title": "bold",
    "heading": "bold",
    "context": "dim",
    "picked": "bold",
    "muted": "dim",
    "bad": "red",
    "code": "cyan",
}


def _literal_text(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("\ufffd", text), _RICH_STYLES.get(style, ""))


def as_rich(blocks: Sequence[Block]) -> Group:
    parts: list[RenderableType] = []
    for block in blocks:
        if isinstance(block, Paragraph):
            if parts and block.style in ("title", "heading"):
                parts.append(Text())
            marked = {"finding": f"* {block.text}", "code": textwrap.indent(block.text, "    ")}
            parts.append(_literal_text(marked.get(block.style, block.text), block.style))
        elif isinstance(block, Bars):
            chart = rich.table.Table.grid(padding=(0, 1))
            for is_number in (True, False, True, False):
                chart.add_column(justify="right" if is_number else "left", overflow="fold")
            for label, share, amount in block.bars:
                bar = "\u2588" * round(share / block.longest * _LONGEST_BAR)
                chart.add_row(*map(_literal_text, (f"{share:.0%}", bar, amount, label)))
            parts.append(chart)
        elif block.rows:
            parts.append(block)
    return Group(*parts)


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.PackageLoader("pymiopen._explorer.reports")
    return jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )


def render_html(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


class Displayed:
    """A mixin that renders a class's `blocks` for str(), rich and notebooks. The repr is one short line."""

    def blocks(self) -> list[Block]:
        """Returns the paragraphs, tables and charts to display."""
        raise NotImplementedError

    def _in_brief(self) -> str:
        raise NotImplementedError

    def __rich__(self) -> Group:
        return as_rich(self.blocks())

    def _repr_html_(self) -> str:
        return render_html("cell.html", blocks=self.blocks())

    def __str__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=150, force_jupyter=False, force_terminal=False, color_system=None).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._in_brief()}>"
