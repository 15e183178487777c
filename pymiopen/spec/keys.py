"""Find-db keys, such as 16-14-14-3x3-32-14-14-2-1x1-1x1-1x1-0-NCHW-FP32-F, and their records."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from pymiopen.errors import ParseError
from pymiopen.spec.directions import DIRECTIONS
from pymiopen.spec.problem import Problem
from pymiopen.spec.tensor import LAYOUTS, TensorSpec

# Loose, so that a damaged key is reported and not passed over.
KEY = re.compile(r"(?<![\w-])\d+-\d+-[\dx-]{1,200}-[NC][A-Z]{3}[\w-]*")
_TYPES = {"float32": "FP32", "float16": "FP16", "bfloat16": "BF16", "int8": "INT8", "int32": "INT32"}
_NUMBER = r"\d{1,19}"
_FIELDS = re.compile(
    "-".join(
        [
            *[rf"((?:{_NUMBER}-){{2,3}}{_NUMBER})", r"([\dx]+)", rf"((?:{_NUMBER}-){{2,3}}{_NUMBER})", f"({_NUMBER})"],
            *[r"([\dx]+)"] * 3,
            "0",
            r"([A-Z]+(?:-[A-Z]+-[A-Z]+)?)",
            f"((?:{'|'.join(_TYPES.values())})+)",
            rf"([FBW])(?:_g({_NUMBER}))?",
        ]
    )
)


def write_key(problem: Problem) -> str:
    plain = problem.plain
    # Backward keys start with y.
    first, last = (plain.x, plain.y) if plain.direction == "forward" else (plain.y, plain.x)
    tensors = (first, plain.w, last)
    # MIOpen takes strides that never grow as channels-first, whatever they were meant to be.
    falling = all(list(spec.strides) == sorted(spec.strides, reverse=True) for spec in tensors)
    layouts = [LAYOUTS[first.ndim][0]] if falling else [str(spec.layout) for spec in tensors]
    types = [_TYPES[spec.dtype.name] for spec in tensors]
    parts = [
        *first.shape[1:],
        _crossed(plain.w.shape[2:]),
        *last.shape[1:],
        first.shape[0],
        *map(_crossed, (plain.padding, plain.stride, plain.dilation)),
        0,
        *layouts,
        types[0] if len(set(types)) == 1 else "".join(types),
        DIRECTIONS[plain.direction].letter,
    ]
    return "-".join(map(str, parts)) + (f"_g{plain.groups}" if plain.groups > 1 else "")


def with_dtype(key: str, dtype: str) -> str:
    """The key of the same floating-point problem in another type."""
    return re.sub("FP32|FP16|BF16", _TYPES[dtype], key)


def _crossed(numbers: Iterable[int]) -> str:
    return "x".join(map(str, numbers))


def read_key(key: str) -> Problem:
    match = _FIELDS.fullmatch(key)
    if not match or re.search(r"xx|-x|x-", key):
        cause = "has cast types, which pymiopen does not cover" if "_c" in key else "is not a whole find-db key"
        raise ParseError(f"{key} {cause}. One looks like 16-14-14-3x3-32-14-14-2-1x1-1x1-1x1-0-NCHW-FP32-F")
    first, taps, last, (batch,), padding, stride, dilation = (
        [int(number) for number in re.split("[-x]", text)] for text in match.groups()[:7]
    )
    layouts = (match[8].split("-") * 3)[:3]
    names = {short: name for name, short in _TYPES.items()}
    types = ([names[short] for short in re.findall("|".join(names), match[9])] * 3)[:3]
    direction = next(each.name for each in DIRECTIONS.values() if each.letter == match[10])
    if direction != "forward":
        first, last, layouts, types = last, first, layouts[::-1], types[::-1]
    groups = int(match[11] or 1)
    if not groups or first[0] % groups:
        raise ParseError(f"{key} has {groups} groups, which do not divide its {first[0]} channels.")
    problem = Problem(
        TensorSpec((batch, *first), types[0], layouts[0]),
        TensorSpec((last[0], first[0] // groups, *taps), types[1], layouts[1]),
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        direction=direction,
        y_layout=layouts[2],
        y_dtype=types[2],
    )
    if list(problem.y.shape[1:]) != last:
        raise ParseError(
            f"{key} has an impossible geometry: its input, filter, padding, stride and dilation give an output of "
            f"size {_crossed(problem.y.shape[2:])}, not {_crossed(last[1:])}."
        )
    return problem


Record = dict[str, tuple[float, int]]
"""A solver's milliseconds and workspace bytes, by its name."""


def read_records(database: Path, keys: Collection[str]) -> dict[str, Record]:
    """The records that a find-db file has for these keys, in one pass over it."""
    wanted, records = {key.encode() for key in keys}, {}
    with database.open("rb") as lines:
        for line in lines:
            if line[: line.find(b"=")] in wanted:
                key, _, text = line.decode(errors="replace").partition("=")
                entries = re.findall(r"([^;:]+):(\d+\.?\d*(?:e[-+]?\d+)?),(\d+),", text)
                records[key] = {name: (float(time), int(size)) for name, time, size in entries}
    return records
