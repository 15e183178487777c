"""Deletes compiled runtimes and translated kernels that are unused or over their size limit."""

import contextlib
import fcntl
import os
import shutil
from functools import cache
from pathlib import Path

from pymiopen._core.caches import bytes_in
from pymiopen._virtual.tools import host_python

_USERS = "users"
MOST_BYTES = 1 << 30  # the limit for one build's compiled kernels, and again for their translations


@cache
def hold(folder: Path) -> None:
    """Keeps other processes from pruning a folder while this one lives. In a read-only cache nothing is pruned."""
    with contextlib.suppress(OSError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        fcntl.flock(os.open(f"{folder}.held", os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_SH)


@cache
def hold_within_bound(folder: Path) -> None:
    """Deletes a kernel folder that is over MOST_BYTES unless another process holds it, and then holds the folder."""
    with contextlib.suppress(OSError):
        if bytes_in(folder) > MOST_BYTES:
            _delete_unless_held(folder)
    hold(folder)


def claim(folder: Path, user: str) -> None:
    """Records that the environment `user` uses this folder, and deletes unused sibling folders with the same prefix.

    `user` identifies a Python environment and a CPU type. A sibling is kept if a process holds it, or if another
    environment that still exists has claimed it.
    """
    with contextlib.suppress(OSError):
        if not (folder / _USERS / user).is_symlink():
            (folder / _USERS).mkdir(exist_ok=True)
            (folder / _USERS / user).symlink_to(host_python())
    for other in folder.parent.glob(f"{folder.name.partition('-')[0]}-*"):
        if other != folder and other.is_dir() and not other.suffix:
            with contextlib.suppress(OSError):
                (other / _USERS / user).unlink(missing_ok=True)
                if not any(link.exists() for link in (other / _USERS).glob("*")):
                    _delete_unless_held(other)


def _delete_unless_held(folder: Path) -> None:
    with Path(f"{folder}.held").open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
        for ending in ("lock", "held"):
            Path(f"{folder}.{ending}").unlink(missing_ok=True)
