"""Deleting the compiled runtimes and translated kernels that nothing uses any more, or that have grown too many."""

import contextlib
import fcntl
import os
import shutil
from functools import cache
from pathlib import Path

from pymiopen._core.caches import bytes_in
from pymiopen._virtual.tools import host_python

_USERS = "users"
MOST_BYTES = 1 << 30  # of the kernels that MIOpen has compiled for one build, and of their translations


@cache
def hold(folder: Path) -> None:
    """Keeps other processes from pruning a folder while this one lives. In a read-only cache nothing is pruned."""
    with contextlib.suppress(OSError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        fcntl.flock(os.open(f"{folder}.held", os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_SH)


@cache
def hold_within_bound(folder: Path) -> None:
    """Holds a folder of kernels; but first deletes it, if it is past its bound and no other process holds it."""
    with contextlib.suppress(OSError):
        if bytes_in(folder) > MOST_BYTES:
            _delete_unless_held(folder)
    hold(folder)


def claim(folder: Path, user: str) -> None:
    """Notes that an environment uses this folder and no other of its kind. `user` names it, on this kind of CPU.

    Those others are deleted, unless another environment that still exists has claimed them or a process holds them.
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
