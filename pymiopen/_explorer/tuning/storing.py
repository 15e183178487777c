"""Writing a sweep's tuned records into a user database."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pymiopen._core.files import replace_file
from pymiopen._core.formats.user_db import VIRTUAL_MARK
from pymiopen._explorer.tuning import folders
from pymiopen._ops.solvers.results import Tuning
from pymiopen.errors import ArgumentError


def require_writable(folder: Path, *, virtual: bool) -> None:
    """Raises if the records could not be stored in `folder`, so that a sweep fails before hours of tuning."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise ArgumentError(f"Cannot write the database {folder}: {existing} is not a writable folder.")
    folders.require_same_kind_of_times(folder, virtual=virtual)


def store(folder: Path, tunings: Iterable[Tuning], *, virtual: bool) -> None:
    """Writes tuned records into `folder`. Each replaces the line with the same key, and all other lines stay."""
    require_writable(folder, virtual=virtual)
    new: defaultdict[str, dict[bytes, bytes]] = defaultdict(dict)
    for tuning in tunings:
        for name, line in tuning.lines.items():
            new[Path(name).name][line.partition("=")[0].encode()] = line.encode()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if virtual:
            (folder / VIRTUAL_MARK).write_text(folders.VIRTUAL_WARNING)
        for name, lines in new.items():
            old = (folder / name).read_bytes().splitlines(keepends=True) if (folder / name).exists() else []
            kept = [line for line in old if line.partition(b"=")[0] not in lines]
            cut_short = kept.pop() if kept and not kept[-1].endswith(b"\n") else b""  # a newline would hide the cut
            replace_file(folder / name, b"".join([*kept, *(line + b"\n" for line in lines.values()), cut_short]))
    except OSError as error:
        raise ArgumentError(f"Cannot write the database {folder}: {error.strerror}.") from None
