"""The records of a find-db file."""

import contextlib
import mmap
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from pymiopen._core.formats.keys import KEY

Record = dict[str, tuple[float, int]]
"""A solver's milliseconds and workspace bytes, by its name."""

# Solver:time,workspace,Algorithm; or in older files Algorithm:Solver,time,workspace,Algorithm,unused.
_ENTRY = re.compile(r"(?:^|;)(?:miopenConvolution\w+:)?([^;:,]+)[:,](\d+\.?\d*(?:e[-+]?\d+)?),(\d+),")
SYSTEM_ENDING = ".HIP.fdb.txt"
GPU = r"(gfx(?:1\d{3}|[89]\w\w))(?:_(\d+)|([0-9a-f]+))"  # with its units in decimal, or in hex
_NAME = re.compile(GPU + r"\.HIP\.(?:fdb|.*\.ufdb)\.txt(?:\.(?:bz2|gz|xz|zst))?")
_MOST_IN_DECIMAL = 64
_FEW = 8  # keys, for which searches are quicker than a pass over the lines
_PASTED = re.compile(rf"({KEY.pattern})=(\S+)")


def gpu_of(name: str) -> tuple[str, int] | None:
    """The architecture and the units, as HIP counts them, in the name of a find-db: AMD's or a user's."""
    match = _NAME.fullmatch(name)
    return match and gpu_in(match)


def gpu_in(match: re.Match[str]) -> tuple[str, int]:
    """For a pattern whose first groups are those of GPU."""
    arch, units = match[1], int(match[2]) if match[2] else int(match[3], 16)
    # AMD's newer files for RDNA are named by compute units in hex, of which HIP counts pairs.
    return arch, units // 2 if arch.startswith("gfx1") and match[3] else units


def system_name(arch: str, units: int) -> str:
    """The start of the name of AMD's find-db, such as gfx942130."""
    return f"{arch}_{units}" if units <= _MOST_IN_DECIMAL else f"{arch}{units:x}"


def read_records(database: Path, keys: Collection[str]) -> dict[str, Record]:
    """The records that a find-db file has for these keys; none if there is no file to read."""
    if len(keys) <= _FEW:
        return {key: record for key in keys if (record := read_record(database, key))}
    wanted, records = {key.encode() for key in keys}, {}
    with contextlib.suppress(OSError), database.open("rb") as lines:
        for line in lines:
            if line[: line.find(b"=")] in wanted:
                key, _, text = line.decode(errors="replace").partition("=")
                records[key] = _record(text)
    return records


def read_record(database: Path, key: str) -> Record:
    """The record for one key; empty if there is none, or no file to read."""
    return _record(read_entries(database, key))


def read_unchanging_record(database: Path, key: str) -> Record:
    """As `read_record`, for one of AMD's large files. After one pass over it, a key that it lacks costs nothing."""
    return read_record(database, key) if hash(key.encode()) in _hashes_of_keys(database) else {}


@cache
def _hashes_of_keys(database: Path) -> set[int]:
    with contextlib.suppress(OSError), database.open("rb") as lines:
        return {hash(line[: line.find(b"=")]) for line in lines}
    return set()


def read_entries(database: Path, key: str) -> str:
    """What follows a key in a find-db or a perf-db, found in milliseconds; empty if there is nothing."""
    start = f"{key}=".encode()
    try:
        with database.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            content.seek(content.find(b"\n" + start) + 1)  # or else to the first line
            line = content.readline()
    except (OSError, ValueError):  # an empty file cannot be mapped
        return ""
    return line[len(start) :].decode(errors="replace").strip() if line.startswith(start) else ""


def all_records(database: Path) -> Iterator[tuple[str, Record]]:
    with database.open(encoding="utf-8-sig", errors="replace") as lines:
        for key, _, text in (line.partition("=") for line in lines):
            yield key, _record(text)


def records_in(text: str) -> dict[str, Record]:
    """The records among other text, as a user would paste them."""
    found = ((key, _record(entries)) for key, entries in _PASTED.findall(text))
    return {key: record for key, record in found if record}


def _record(text: str) -> Record:
    return {name: (float(time), int(size)) for name, time, size in _ENTRY.findall(text)}


def write_record(key: str, record: Record, algorithms: Mapping[str, str] = {}) -> str:
    """One line of a find-db file. `algorithms` has MIOpen's names, such as miopenConvolutionFwdAlgoGEMM, by solver."""
    entries = (f"{name}:{time},{size},{algorithms.get(name, '')}" for name, (time, size) in record.items())
    return f"{key}={';'.join(entries)}\n"


def nearest_find_db(paths: Iterable[Path], arch: str, units: int) -> Path | None:
    """Returns the one of AMD's find-dbs that MIOpen reads on a GPU. It sends the MI308X to the MI300X's."""
    wanted = 304 if (arch, units) == ("gfx942", 80) else units
    distances = {path: abs(gpu[1] - wanted) for path in paths if (gpu := gpu_of(path.name)) and gpu[0] == arch}
    return min(distances, key=distances.__getitem__, default=None)
