"""pymiopen db check, merge and fetch."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import pymiopen as mi
from pymiopen.cli.options import Database
from pymiopen.cli.output import AsJson, show, show_json

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Check and merge user databases, and fetch AMD's.")


def _report(kind: str, inspection: "mi.Inspection", as_json: bool) -> None:
    if as_json:
        show_json(kind, **asdict(inspection))
    else:
        show(inspection)


@app.command()
def check(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Folders or files; by default your user database.", show_default=False)
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="The database's GPU; by default the local one, or the one in its file names.")
    ] = None,
    database: Database = None,
    as_json: AsJson = False,
) -> None:
    """Fail on damaged lines, files for another GPU or version, and records much slower than AMD's."""
    inspection = mi.check_db(paths or None, target=target, database=database)
    _report("db check", inspection, as_json)
    raise typer.Exit(int(bool(inspection.flaws)))


@app.command()
def merge(
    paths: Annotated[list[Path], typer.Argument(help="The folders or files to merge. They are not changed.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the merged database.")],
    as_json: AsJson = False,
) -> None:
    """Merge several user databases into one. Each solver keeps its best time, and damaged lines are left out."""
    _report("db merge", mi.merge_db(paths, output), as_json)


@app.command()
def fetch(
    target: Annotated[
        list[str] | None, typer.Option(help="A GPU such as gfx1201 or MI355X; by default all. It may be repeated.")
    ] = None,
    ref: Annotated[str, typer.Option(help="A branch, tag or commit of ROCm/rocm-libraries.")] = "develop",
    repository: Annotated[str | None, typer.Option(metavar="URL", help="A mirror of that repository.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download AMD's newest find-dbs into your cache, for explore and sweep."""
    from pymiopen._explorer.listing.fetching import REPOSITORY

    fetched = mi.fetch_db(target or None, ref=ref, repository=repository or REPOSITORY)
    if as_json:
        show_json("db fetch", databases=[asdict(database) for database in fetched])
    else:
        for database in fetched:
            print(f"{database.path}: {database.records:,} records, from {database.url}")
