"""Reads and writes find-db records, and parses the names of find-db files."""

import contextlib
import mmap
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from pymiopen._core.formats.keys import KEY

Record = dict[str, tuple[float, int]]
"""Maps a solver's name to its (milliseconds, workspace bytes)."""

# Solver:time,workspace,Algorithm; or in older files Algorithm:Solver,time,workspace,Algorithm,unused.
_ENTRY = re.compile(r"(?:^|;)(?:miopenConvolution\w+:)?([^;:,]+)[:,](\d+\.?\d*(?:e[-+]?\d+)?),(\d+),")
SYSTEM_ENDING = ".HIP.fdb.txt"
GPU = r"(gfx(?:1\d{3}|[89]\w\w))(?:_(\d+)|([0-9a-f]+))"  # the architecture, then compute units in decimal or hex
_NAME = re.compile(GPU + r"\.HIP\.(?:fdb|.*\.ufdb)\.txt(?:\.(?:bz2|gz|xz|zst))?")
_MOST_IN_DECIMAL = 64
_MOST_KEYS_TO_SEARCH = 8  # for more keys, one pass over the lines is quicker than a search for each
_PASTED = re.compile(rf"({KEY.pattern})=(\S+)")


def gpu_of(name: str) -> tuple[str, int] | None:
    """Returns (architecture, HIP's compute-unit count) from a system or user find-db's file name, or None."""
    match = _NAME.fullmatch(name)
    return match and gpu_in(match)


def gpu_in(match: re.Match[str]) -> tuple[str, int]:
    """Returns (architecture, HIP's compute-unit count) from a match whose first groups are the pattern GPU's."""
    arch, units = match[1], int(match[2]) if match[2] else int(match[3], 16)
    # AMD's newer files for RDNA are named by compute units in hex, of which HIP counts pairs.
    return arch, units // 2 if arch.startswith("gfx1") and match[3] else units


def system_name(arch: str, units: int) -> str:
    """Returns the stem of the file name of a GPU's system find-db, such as gfx942130."""
    return f"{arch}_{units}" if units <= _MOST_IN_DECIMAL else f"{arch}{units:x}"


def read_records(database: Path, keys: Collection[str]) -> dict[str, Record]:
    """Returns the records that a find-db has for these keys. An unreadable file has none."""
    if len(keys) <= _MOST_KEYS_TO_SEARCH:
        return {key: record for key in keys if (record := read_record(database, key))}
    wanted, records = {key.encode() for key in keys}, {}
    with contextlib.suppress(OSError), database.open("rb") as lines:
        for line in lines:
            if line[: line.find(b"=")] in wanted:
                key, _, text = line.decode(errors="replace").partition("=")
                records[key] = _record(text)
    return records


def read_record(database: Path, key: str) -> Record:
    """Returns the record for one key. The record is empty if the key is absent or the file is unreadable."""
    return _record(read_entries(database, key))


def read_unchanging_record(database: Path, key: str) -> Record:
    """Returns a record from a large system find-db. The file's keys are indexed once, so later misses read nothing."""
    return read_record(database, key) if hash(key.encode()) in _hashes_of_keys(database) else {}


@cache
def _hashes_of_keys(database: Path) -> set[int]:
    with contextlib.suppress(OSError), database.open("rb") as lines:
        return {hash(line[: line.find(b"=")]) for line in lines}
    return set()


def read_entries(database: Path, key: str) -> str:
    """Returns the text after `key=` in a find-db or perf-db, or "". The mmap search takes milliseconds."""
    start = f"{key}=".encode()
    try:
        with database.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            content.seek(content.find(b"\n" + start) + 1)  # with no match, this seeks to the first line
            line = content.readline()
    except (OSError, ValueError):  # an empty file cannot be mapped
        return ""
    return line[len(start) :].decode(errors="replace").strip() if line.startswith(start) else ""


def all_records(database: Path) -> Iterator[tuple[str, Record]]:
    with database.open(encoding="utf-8-sig", errors="replace") as lines:
        for key, _, text in (line.partition("=") for line in lines):
            yield key, _record(text)


def records_in(text: str) -> dict[str, Record]:
    """Returns the find-db records that occur in pasted text, by key."""
    found = ((key, _record(entries)) for key, entries in _PASTED.findall(text))
    return {key: record for key, record in found if record}


def _record(text: str) -> Record:
    return {name: (float(time), int(size)) for name, time, size in _ENTRY.findall(text)}


def write_record(key: str, record: Record, algorithms: Mapping[str, str] = {}) -> str:
    """Returns one find-db line. `algorithms` maps solvers to MIOpen's names, such as miopenConvolutionFwdAlgoGEMM."""
    entries = (f"{name}:{time},{size},{algorithms.get(name, '')}" for name, (time, size) in record.items())
    return f"{key}={';'.join(entries)}\n"


def nearest_find_db(paths: Iterable[Path], arch: str, units: int) -> Path | None:
    """Returns the system find-db that MIOpen reads on a GPU. MIOpen gives the MI308X the MI300X's file."""
    wanted = 304 if (arch, units) == ("gfx942", 80) else units
    distances = {path: abs(gpu[1] - wanted) for path in paths if (gpu := gpu_of(path.name)) and gpu[0] == arch}
    return min(distances, key=distances.__getitem__, default=None)
