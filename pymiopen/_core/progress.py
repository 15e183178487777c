"""Progress bars, on stderr and only where someone is watching."""

from importlib.util import find_spec

from rich.console import Console
from rich.progress import Progress


def progress_bars(wanted: bool = True) -> Progress:
    """In a notebook they need ipywidgets, and rich would warn of its absence."""
    console = Console(stderr=True)
    visible = find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal
    return Progress(console=console, transient=True, disable=not (wanted and visible), redirect_stdout=False)
