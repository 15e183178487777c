"""Paragraphs and tables, shown alike in a terminal, a notebook and a web page. All text stays text."""

import html
import importlib
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import rich.box
import rich.table
from rich.console import Console, Group, RenderableType
from rich.text import Text

from pymiopen.errors import LibraryNotFoundError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = ""  # "title", "heading", "verdict", "context", "finding" or plain


@dataclass(frozen=True)
class Table:
    """A column whose name starts with ">" holds numbers. Columns that are empty throughout are left out."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    styles: Sequence[str] = ()  # for each row: "picked", "muted", "bad" or plain

    def shown(self) -> list[int]:
        return [index for index in range(len(self.columns)) if any(row[index] for row in self.rows)]

    def styled_rows(self) -> Iterator[tuple[str, list[str]]]:
        shown = self.shown()
        for row, style in zip(self.rows, self.styles or [""] * len(self.rows), strict=True):
            yield style, [row[index] for index in shown]


Block = Paragraph | Table
_RICH_STYLES = {
    "verdict": "bold",
    "title": "bold",
    "heading": "bold",
    "context": "dim",
    "picked": "bold",
    "muted": "dim",
    "bad": "red",
}


def as_rich(blocks: Sequence[Block]) -> Group:
    def plain(text: str, style: str = "") -> Text:
        return Text(_CONTROL.sub("\ufffd", text), _RICH_STYLES.get(style, ""))

    parts: list[RenderableType] = []
    for block in blocks:
        if isinstance(block, Paragraph):
            if parts and block.style in ("title", "heading"):
                parts.append(Text())
            parts.append(plain(f"* {block.text}" if block.style == "finding" else block.text, block.style))
        elif block.rows:
            table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for name in (block.columns[index] for index in block.shown()):
                number = name.startswith(">")
                table.add_column(
                    plain(name.lstrip(">")), justify="right" if number else "left", overflow="fold", no_wrap=number
                )
            for style, row in block.styled_rows():
                table.add_row(*map(plain, row), style=_RICH_STYLES.get(style))
            parts.append(table)
    return Group(*parts)


def as_html(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Paragraph):
            tag = {"title": "h3", "heading": "h4"}.get(block.style, "p")
            parts.append(f'<{tag} class="{block.style}">{html.escape(block.text)}</{tag}>')
        elif block.rows:
            names = [block.columns[index] for index in block.shown()]
            kinds = [' class="number"' if name.startswith(">") else "" for name in names]
            head = "".join(
                f"<th{kind}>{html.escape(name.lstrip('>'))}</th>" for kind, name in zip(kinds, names, strict=True)
            )
            parts.append(f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>')
            for style, row in block.styled_rows():
                cells = "".join(f"<td{kind}>{html.escape(text)}</td>" for kind, text in zip(kinds, row, strict=True))
                parts.append(f'<tr class="{style}">{cells}</tr>')
            parts.append("</tbody></table></div>")
    return "\n".join(parts)


def styled(body: str) -> str:
    return f'<style>{Path(__file__).with_name("style.css").read_text()}</style>\n<div class="pymiopen">{body}</div>'


def sorting_script() -> str:
    return f"<script>{Path(__file__).with_name('sorting.js').read_text()}</script>"


class Displayed:
    """Gives a class that has `blocks` its text, its rich form and its notebook form."""

    def blocks(self) -> list[Block]:
        """The paragraphs and tables that this shows as."""
        raise NotImplementedError

    def __rich__(self) -> Group:
        return as_rich(self.blocks())

    def _repr_html_(self) -> str:
        return styled(as_html(self.blocks()))

    def __repr__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=150, force_jupyter=False, force_terminal=False, color_system=None).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def optional(module: str, extra: str) -> ModuleType:
    """A module that comes with one of pymiopen's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise LibraryNotFoundError(
            f"This needs {package}, from pymiopen's `{extra}` extra: pip install {package}"
        ) from error
