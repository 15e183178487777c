"""Finds the files of user databases, and keeps the virtual device's times apart from a real GPU's."""

import os
from collections.abc import Iterable
from pathlib import Path

from pymiopen._core.descriptors.sizes import as_list
from pymiopen._core.formats.user_db import FIND_DB, PERF_DB, VIRTUAL_MARK
from pymiopen.errors import ArgumentError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

VIRTUAL_WARNING = "These times are the CPU's, from pymiopen's virtual device. Never let a GPU's MIOpen read them.\n"


def as_paths(given: Paths) -> list[Path]:
    paths: list[str | os.PathLike[str]] = as_list(given)
    if not paths or not all(isinstance(given_path, str | os.PathLike) for given_path in paths):
        raise ArgumentError(f"A database is the path of a folder or a file, or a list of those; not {given!r:.60}.")
    return [Path(given_path).expanduser() for given_path in paths]


def files_in(paths: Iterable[Path]) -> list[Path]:
    """Returns the find-db and perf-db files among `paths`, at any depth, as each rank often has its own folder."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise ArgumentError(f"There is no file or folder {path}.")
        inside = sorted(file for file in path.rglob("*db.txt") if file.is_file()) if path.is_dir() else [path]
        if not (databases := [file for file in inside if file.name.endswith((FIND_DB, PERF_DB))]):
            raise ArgumentError(f"{path} has no user database: no file whose name ends in {FIND_DB} or {PERF_DB}.")
        found += databases
    return list({file.resolve(): file for file in found}.values())


def real_gpu_db_folders() -> list[Path]:
    """Returns the user database folders of a real GPU's MIOpen. The virtual device overrides MIOPEN_USER_DB_PATH."""
    own = "PYMIOPEN_VIRTUAL_HOST_DB" if "PYMIOPEN_VIRTUAL_TARGET" in os.environ else "MIOPEN_USER_DB_PATH"
    usual = [Path(home, ".config/miopen") for home in (Path.home(), os.environ.get("TMPDIR") or "/tmp")]
    return [*usual, Path(os.environ[own]).expanduser()] if os.environ.get(own) else usual


def require_same_kind_of_times(folder: Path, *, virtual: bool) -> None:
    """Raises if writing to `folder` would mix virtual times with a GPU's, or let a GPU's MIOpen read virtual ones."""
    if not virtual and (folder / VIRTUAL_MARK).exists():
        raise ArgumentError(f"{folder} has times from the virtual device. Name another folder for a GPU's.")
    if virtual and any(folder.resolve().is_relative_to(read_folder.resolve()) for read_folder in real_gpu_db_folders()):
        raise ArgumentError(
            f"A GPU's MIOpen would read {folder}, and these times are virtual: the CPU's. Name another."
        )
    if virtual and any(folder.glob("*db.txt")) and not (folder / VIRTUAL_MARK).exists():
        raise ArgumentError(f"{folder} has a GPU's records, and these times are virtual: the CPU's. Name a new folder.")
