"""The folders that pymiopen keeps in the user's cache, and the size limit of each."""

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
    """Returns the path of an entry in a cache folder, for the caller to read or create.

    An existing entry is marked as used. For a new entry, the least recently used entries are evicted to make room.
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
    """Returns the disk usage of a file, or of a folder and its contents."""
    return sum(each.lstat().st_blocks * 512 for each in (path, *(path.rglob("*") if path.is_dir() else ())))
