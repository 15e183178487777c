"""Finding the find-dbs that have times for a GPU: the user's own, AMD's, and those of other GPUs."""

import hashlib
import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import platformdirs

from pymiopen._core.caches import cache_entry
from pymiopen._core.files import atomic_path
from pymiopen._core.formats.find_db import SYSTEM_ENDING, all_records, gpu_of, nearest_find_db
from pymiopen._core.formats.text_files import opened_text
from pymiopen._core.formats.user_db import FIND_DB, has_virtual_times
from pymiopen.errors import ArgumentError

Database = str | os.PathLike[str] | None

MOST_BYTES = 2 << 30  # of a find-db's text. AMD's largest has under a tenth of that
_COMPRESSED = (".bz2", ".gz", ".xz", ".zst")
# Where find-dbs are, relative to ROCm's folder, PyTorch's, the site-packages of either, or a virtual environment.
_WITHIN = ("", "share/miopen/db/", "*/share/miopen/db/", "../_rocm_sdk*/share/miopen/db/")
_IN_AN_ENVIRONMENT = "lib/python*/site-packages/*/share/miopen/db/"


class FindDb(NamedTuple):
    """A find-db file, which may be compressed, and the GPU whose times it has."""

    path: Path
    arch: str
    units: int


@dataclass(frozen=True)
class Databases:
    amds: Path | None  # AMD's records for this very GPU, as plain text
    borrowed: Path | None  # a sibling GPU's records, which MIOpen reads if this GPU has none
    trainable: list[FindDb]  # every find-db that a forecast may learn from, the preferred first
    yours: list[Path]  # the user's own measurements on this GPU, as plain text; the preferred last


class GivenDbs(NamedTuple):
    """The find-dbs that `database=` names."""

    files: tuple[Path, ...] = ()
    in_a_folder: bool = False


def fetched_folder() -> Path:
    return platformdirs.user_cache_path("pymiopen") / "find-dbs"


def given_dbs(database: object) -> GivenDbs:
    if not isinstance(database, str | os.PathLike):
        raise ArgumentError(f"database must be the path of a find-db file or of a folder, not {database!r:.60}.")
    path = Path(database).expanduser().absolute()
    if path.is_dir():
        patterns = [f"{folder}gfx*fdb.txt*" for folder in (*_WITHIN, _IN_AN_ENVIRONMENT)]
        if found := sorted({file for pattern in patterns for file in path.glob(pattern) if gpu_of(file.name)}):
            return GivenDbs(tuple(found), in_a_folder=True)
        raise ArgumentError(
            f"There is no find-db in {path}, nor in share/miopen/db. One is named like gfx942130{SYSTEM_ENDING}."
        )
    try:
        readable = any(record for _, record in itertools.islice(all_records(plain_text(path)), 100))
    except OSError as error:
        raise ArgumentError(f"Cannot read {database}: {error.strerror}.") from None
    if not readable:
        raise ArgumentError(f"{path} is not a find-db. One is named like gfx942130{SYSTEM_ENDING}.")
    return GivenDbs((path,))


def plain_text(path: Path) -> Path:
    """Returns the path itself, or a cached unpacked copy of a compressed file, as records are looked up in place."""
    if path.suffix not in _COMPRESSED:
        return path
    stat = path.stat()
    name = hashlib.sha256(repr((str(path.resolve()), stat.st_size, stat.st_mtime_ns)).encode()).hexdigest()[:16]
    copy = cache_entry("unpacked", name) / path.stem
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(copy) as draft:
            unpack(path, draft, str(path))
    return copy


def unpack(packed: Path, plain: Path, name: str) -> None:
    with opened_text(packed, name) as text, plain.open("w", encoding="utf-8", newline="") as output:
        for block in iter(lambda: text.read(1 << 20), ""):
            output.write(block)
            if output.tell() > MOST_BYTES:
                raise ArgumentError(f"{name:.200} unpacks to more than {MOST_BYTES >> 30} GiB, and is no find-db.")


def find_databases(
    arch: str, units: int, given: GivenDbs, folders: Iterable[Path], user_db: Path | None, *, takes_nearest: bool
) -> Databases:
    """Returns the find-dbs for a GPU. A `given` file comes before `folders`; a given folder of AMD's replaces them.

    `takes_nearest` is whether MIOpen reads the find-db with the nearest number of units when the GPU has none.
    """
    named = [FindDb(path, *(gpu_of(path.name) or (arch, units))) for path in given.files]
    if named and not given.in_a_folder and named[0].arch != arch:
        raise ArgumentError(f"{named[0].path.name} has the records of another architecture than {arch}.")
    if given.in_a_folder and any(FIND_DB not in path.name for path in given.files):
        folders = []
    elif (
        named
        and all(FIND_DB in path.name for path in given.files)
        and not any(found[1:] == (arch, units) for found in named)
    ):
        raise ArgumentError(f"{named[0].path.name} has the measurements of another GPU than {arch} with {units} units.")
    installed = (path for folder in folders for path in sorted(folder.glob(f"gfx*{SYSTEM_ENDING}")))
    measured = sorted(user_db.glob(f"gfx*{FIND_DB}"), reverse=True) if user_db else []
    every = named + [FindDb(path, *gpu) for path in (*installed, *measured) if (gpu := gpu_of(path.name))]

    amds = [found for found in every if FIND_DB not in found.path.name]
    readable = [found.path for found in amds if takes_nearest or found.units == units]
    amds = [found for found in amds if not _is_copy(found, amds)]
    own = [found.path for found in amds if (found.arch, found.units) == (arch, units)]
    yours = [found.path for found in every if FIND_DB in found.path.name and (found.arch, found.units) == (arch, units)]
    yours = [plain_text(path) for path in reversed(yours) if not has_virtual_times(path)]
    borrowed = None if own else nearest_find_db(readable, arch, units)
    return Databases(plain_text(own[0]) if own else None, borrowed and plain_text(borrowed), amds, yours)


def _is_copy(found: FindDb, others: list[FindDb]) -> bool:
    """Whether a file repeats a larger sibling's, as AMD's MI300A file does the MI300X's. Only copies share a size."""
    larger = (other for other in others if other.arch == found.arch and other.units > found.units)
    return any(other.path.stat().st_size == found.path.stat().st_size for other in larger)
