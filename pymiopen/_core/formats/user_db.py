"""Parses the file names and lines of a user database, strictly enough to detect damage."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from pymiopen._core.formats.find_db import GPU, gpu_in
from pymiopen._core.formats.keys import UNSUPPORTED, read_key
from pymiopen.errors import ParseError

FIND_DB, PERF_DB = ".ufdb.txt", ".udb.txt"
VIRTUAL_MARK = "VIRTUAL-TIMES.txt"

# Such as gfx90a68.HIP.3_5_1_abc.ufdb.txt, with the compute units in hex, or batchnorm_gfx1030_36.HIP.3_5_1_.udb.txt.
_NAME = re.compile(rf"(?:[a-z]+_)?{GPU}\.(?:HIP|OpenCL)\.((\d+_\d+_\d+).*?)(?:_fusion)?\.uf?db\.txt")
_FIND_ENTRY = re.compile(r"(?:[^,]+,(?=.*,.*,.*,))?(\d+\.?\d*(?:e[-+]?\d+)?),\d+,([^,]+)(?:,[^,]*)?")
_ALGORITHM = "fusion|miopenConvolution{}Algo(GEMM|Direct|FFT|Winograd|ImplicitGEMM)"
_ALGORITHMS = {
    letter: re.compile(_ALGORITHM.format(name))
    for letter, name in zip("FBW", ("Fwd", "BwdData", "BwdWeights"), strict=True)
}
_CONVOLUTION_KEY = re.compile(r"-[NC][A-Z]{3,4}-\w+-[FBW](?:_\w+)?$")


class UserDbName(NamedTuple):
    """The GPU and MIOpen build in a user database's file name. MIOpen reads only the file that matches its own."""

    arch: str
    units: int
    build: str
    version: str

    @classmethod
    def of(cls, name: str) -> "UserDbName | None":
        if match := _NAME.fullmatch(name):
            return cls(*gpu_in(match), match[4], match[5].replace("_", "."))
        return None


@dataclass(frozen=True)
class Line:
    number: int
    key: str
    entries: dict[str, str]  # by solver; in an older find-db, by algorithm
    damage: str = ""
    hidden: str = ""  # why MIOpen will not find this record, though it is undamaged


def has_virtual_times(file: Path) -> bool:
    return file.with_name(VIRTUAL_MARK).exists()


def time_of(entry: str) -> float:
    """Returns the milliseconds in an entry of an undamaged find-db line."""
    match = _FIND_ENTRY.fullmatch(entry)
    assert match
    return float(match[1])


def read_lines(path: Path) -> Iterator[Line]:
    finds = not path.name.endswith(PERF_DB)
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        for number, raw in enumerate(file, 1):
            if not (text := raw.removeprefix("\ufeff").strip()):
                continue
            line = read_line(text, finds=finds, number=number)
            if line.damage:
                yield line
            elif not finds and not raw.endswith(("\n", "\r")):  # a truncated perf-db entry still looks valid
                yield Line(number, line.key, {}, "it has no line end, so it may be cut short")
            else:
                yield replace(line, hidden=_stray_bytes(raw))


def _stray_bytes(raw: str) -> str:
    """Describes a leading byte-order mark or space, which editors add and MIOpen reads as part of the key; else ""."""
    if raw.startswith("\ufeff"):
        return "it starts with a byte-order mark"
    return "it starts with a space" if raw[0].isspace() else ""


def read_line(text: str, *, finds: bool, number: int = 0) -> Line:
    key, _, contents = text.partition("=")
    pairs = [entry.partition(":")[::2] for entry in contents.split(";")]
    damage = ""
    if not (text.isascii() and text.isprintable()):
        damage = "it has bytes that are not text"
    elif not key or not contents:
        damage = "it is not a key, = and a record"
    elif not all(name and value for name, value in pairs):
        damage = "an entry lacks its solver or its values"
    elif finds:
        damage = _find_damage(key, [value for _, value in pairs])
    elif re.search(r"x[FBW](xTF32)?=", contents):
        damage = "two records run into each other"
    elif any(value.endswith(",") for _, value in pairs):
        damage = "an entry's parameters are cut short"
    return Line(number, key, {} if damage else dict(pairs), damage)


def _find_damage(key: str, values: list[str]) -> str:
    """Describes the damage in a find-db line, or returns "". Keys of other operations are not checked."""
    matches = [_FIND_ENTRY.fullmatch(value) for value in values]
    if not all(matches) or "=" in "".join(values):
        return "an entry is not a time, a workspace size and an algorithm"
    if UNSUPPORTED.search(key) or not (_CONVOLUTION_KEY.search(key) or "miopenConvolution" in values[0]):
        return ""
    try:
        algorithm = _ALGORITHMS[read_key(key).direction]
    except ParseError:
        return "its key is not whole"
    if not all(match and algorithm.fullmatch(match[2]) for match in matches):
        return "an entry's algorithm is cut short, or of another direction"
    return ""


def write_line(key: str, entries: Mapping[str, str]) -> str:
    return f"{key}={';'.join(f'{name}:{value}' for name, value in entries.items())}\n"
