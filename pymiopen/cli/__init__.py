"""The command line. Each command imports the rest of the package only when it runs, so that it starts quickly."""

import gc
import io
import sys

import typer

from pymiopen import __version__
from pymiopen.cli import comparing, databases, diagnose, doctor, explorer, sweeps, virtual
from pymiopen.errors import Error

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(doctor.doctor)
# These commands take a pasted MIOpenDriver command, whose flags are unknown options to typer.
for command in (explorer.explore, explorer.verify, comparing.limit, comparing.compare):
    app.command(context_settings={"ignore_unknown_options": True})(command)
app.command()(sweeps.sweep)
app.command()(sweeps.diff)
app.command()(diagnose.diagnose)
app.add_typer(databases.app, name="db")
app.add_typer(virtual.app, name="virtual")


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Tools for AMD's MIOpen. Exit status: 0 fine, 1 a check failed, 2 bad input or set-up."""
    if version:
        print(f"pymiopen {__version__}")
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a log may have characters that the terminal lacks
    gc.set_threshold(100_000)  # a sweep makes many small objects and keeps them, so collecting often only costs time
    try:
        app(prog_name="pymiopen")
    except (Error, OSError) as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python scans all those objects again at exit
