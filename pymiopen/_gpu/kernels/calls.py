"""KernelCall: one launch, with its arguments by the names that the kernel's source gives them."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pymiopen._core.descriptors.tensor import TensorSpec

INCLUDE_PATH = [Path(__file__).parent]
BLOCK = 256
MAX_BLOCKS = 1 << 23  # HIP takes fewer than 2^32 threads in a launch
MOST_IN_AN_INT = 1 << 29
_FORMATS = {"int64": "q", "int": "i", "unsigned": "I", "float": "f", "double": "d"}  # the struct module's

Member = tuple[str | int, ...]  # the way to a value within a kernel's parameters, such as ("plan", "row", 2, "length")


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def index_type(largest: int) -> str:
    """The C type for indices that go up to about `largest`, and may be added a few at a time."""
    return "int" if largest < MOST_IN_AN_INT else "long long"


def blocks_for(count: int) -> int:
    """The grid for a kernel that strides over `count` elements."""
    return min(ceil_div(count, BLOCK), 1 << 16)


class Divisor(NamedTuple):
    """A number with the constants that turn a division by it into a multiplication, as in indices.hip."""

    value: int
    multiplier: int
    shift: int

    @classmethod
    def of(cls, value: int) -> "Divisor":
        shift = (value - 1).bit_length()
        return cls(value, ((1 << 32) * ((1 << shift) - value) // value + 1) % (1 << 32), shift)


@cache
def source(file: str, **defines: object) -> str:
    """The text of a file on INCLUDE_PATH, with these macros before it. Each file that it includes comes once."""
    included = set()

    def expanded(name: str) -> str:
        if name in included:
            return ""
        included.add(name)
        text = next(folder / name for folder in INCLUDE_PATH if (folder / name).exists()).read_text()
        return re.sub(r'#include "(.+)"', lambda found: expanded(found[1]), text)

    return "".join(f"#define {name} {value}\n" for name, value in defines.items()) + expanded(file)


class Declaration(NamedTuple):
    """A kernel's parameters, with each struct taken apart. Its pointers come first."""

    signature: str  # as the struct module describes them
    pointers: tuple[str, ...]
    constants: tuple[Member, ...]


@cache
def declaration(text: str, kernel: str) -> Declaration:
    text = re.sub(r"//.*", "", text)
    parameters = re.findall(
        rf"(?:KERNEL\S*|__global__ void(?: __launch_bounds__\([^)]*\))?)\s+{kernel}\((.*?)\)", text, re.DOTALL
    )[0]
    fields = [field for parameter in parameters.split(",") for field in _fields(text, parameter, ())]
    pointers = tuple(str(path[-1]) for code, path in fields if code == "P")
    constants = tuple(path for code, path in fields if path and code != "P")
    signature = "".join(code for code, _ in fields)
    if not signature.replace("0q", "").startswith("P" * len(pointers)):
        raise TypeError(f"The pointers of {kernel} must come first.")
    return Declaration(signature, pointers, constants)


def _fields(text: str, statement: str, path: Member) -> Iterator[tuple[str, Member]]:
    """The code and path of each plain value in a statement such as `const float *a, b[3]`. Padding has no path."""
    statement = re.sub(r"\b(const|volatile|__restrict__)\b\s*", "", statement)
    (kind, _), *names = re.findall(r"(\*?\w+)((?:\[\w+\])*)", statement)
    for name, brackets in names:
        lengths = [_length(text, length) for length in re.findall(r"\w+", brackets)]
        for index in itertools.product(*map(range, lengths)):
            yield from _value(text, kind, name, (*path, name.lstrip("*"), *index))


def _length(text: str, length: str) -> int:
    """That of an array: a number, or a macro for one."""
    return int(length if length.isdecimal() else re.findall(rf"#define {length} (\d+)", text)[0])


def _value(text: str, kind: str, name: str, path: Member) -> Iterator[tuple[str, Member]]:
    if name.startswith("*"):
        yield "P", path
    elif kind == "Index":
        yield "q" if "#define INDEX long long" in text else "i", path
    elif kind in _FORMATS:
        yield _FORMATS[kind], path
    else:  # a struct, whose data comes before anything else
        pattern = rf"struct {kind}(?: : \w+)? {{(.*?)(?:}}|__device__|DEVICE|static|using|struct)"
        statements = re.findall(pattern, text, re.DOTALL)[0].split(";")[:-1]
        members = [member for statement in statements for member in _fields(text, statement, path)]
        padding: list[tuple[str, Member]] = [("0q", ())] if any(code in ("P", "q", "d") for code, _ in members) else []
        yield from padding + members + padding


@dataclass(frozen=True)
class KernelCall:
    """`arguments` has a mapping or a named tuple for each struct, a sequence for each array, and a number for
    each Divisor. Pointers are given at each launch, by name.
    """

    source: str
    name: str
    blocks: int
    arguments: Mapping[str, Any]
    scratch: Mapping[str, int] = field(default_factory=dict)  # the bytes for each pointer that is no operand

    @property
    def declaration(self) -> Declaration:
        return declaration(self.source, self.name)

    @cached_property
    def constants(self) -> list[float]:
        values = []
        for path in self.declaration.constants:
            value: Any = self.arguments
            for name in path:
                if isinstance(value, int):
                    value = Divisor.of(value)
                value = getattr(value, name) if isinstance(value, tuple) and isinstance(name, str) else value[name]
            values.append(value)
        return values


def over_elements(file: str, name: str, spec: TensorSpec, elements: int, /, **arguments: object) -> KernelCall:
    """A call of a kernel that strides over this many elements, compiled for `spec`'s type."""
    return KernelCall(source(file, TYPE=spec.dtype.name), name, blocks_for(elements), arguments)
