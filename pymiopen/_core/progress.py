"""Progress bars on stderr, shown only in a terminal or a notebook."""

from importlib.util import find_spec

from rich.console import Console
from rich.progress import Progress


def progress_bars(wanted: bool = True) -> Progress:
    """Returns a rich Progress. It is disabled in a notebook without ipywidgets, where rich would only warn."""
    console = Console(stderr=True)
    visible = find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal
    return Progress(console=console, transient=True, disable=not (wanted and visible), redirect_stdout=False)
