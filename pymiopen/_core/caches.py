"""The folders in the user's cache that pymiopen fills by itself, and the bound on each."""

import contextlib
import os
from pathlib import Path

import platformdirs

from pymiopen._core.files import remove

MOST_BYTES = {
    "kernels": 256 << 20,
    "forecasts": 512 << 20,
    "unpacked": 1 << 30,
    "kernels-by-build": 1 << 30,
    "sweeps": 256 << 20,
}


def cache_entry(folder: str, name: str) -> Path:
    """The path of a file or folder in one of those, which the caller is about to read or make.

    One that is there is marked as used. For a new one, the least recently used make room.
    """
    path = platformdirs.user_cache_path("pymiopen") / folder / name
    try:
        os.utime(path)
    except OSError:
        trim(path.parent, MOST_BYTES[folder])
    return path


def trim(folder: Path, most_bytes: int) -> None:
    """Deletes a folder's oldest entries until the rest fit. Other processes may be doing the same."""
    entries = []
    for path in folder.glob("*"):
        with contextlib.suppress(OSError):
            entries.append((path.stat().st_mtime_ns, bytes_in(path), path))
    for _, size, path in sorted(entries, reverse=True):
        if (most_bytes := most_bytes - size) < 0:
            remove(path)


def bytes_in(path: Path) -> int:
    """The disk space of a file, or of a folder with all that is in it."""
    return sum(each.lstat().st_blocks * 512 for each in (path, *(path.rglob("*") if path.is_dir() else ())))
