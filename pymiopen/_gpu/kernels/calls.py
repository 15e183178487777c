"""KernelCall: one launch, with its arguments by the names that the kernel's source gives them."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pymiopen._core.descriptors.sizes import ceil_div
from pymiopen._core.descriptors.tensor import TensorSpec

INCLUDE_PATH = [Path(__file__).parent]
BLOCK = 256
MAX_BLOCKS = 1 << 23  # HIP takes fewer than 2^32 threads in a launch
MOST_IN_AN_INT = 1 << 29
_FORMATS = {"int64": "q", "int": "i", "unsigned": "I", "float": "f", "double": "d"}  # the struct module's codes

Member = tuple[str | int, ...]  # the path to a value in a kernel's parameters, such as ("plan", "row", 2, "length")


def index_type(largest: int) -> str:
    """Returns the C type for indices up to about `largest`, with headroom for adding a few of them."""
    return "int" if largest < MOST_IN_AN_INT else "long long"


def blocks_for(count: int) -> int:
    """Returns the number of blocks for a grid-stride loop over `count` elements."""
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
    """Returns the text of a file on INCLUDE_PATH, preceded by these macros, with each #include expanded once."""
    included = set()

    def expanded(name: str) -> str:
        if name in included:
            return ""
        included.add(name)
        text = next(folder / name for folder in INCLUDE_PATH if (folder / name).exists()).read_text()
        return re.sub(r'#include "(.+)"', lambda found: expanded(found[1]), text)

    return "".join(f"#define {name} {value}\n" for name, value in defines.items()) + expanded(file)


class Declaration(NamedTuple):
    """A kernel's parameters, with each struct flattened into its fields. The pointers come first."""

    signature: str  # a format of the struct module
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
    """Yields the format code and path of each scalar in a declaration such as `float *a, b[3]`. Padding has no path."""
    statement = re.sub(r"\b(const|volatile|__restrict__)\b\s*", "", statement)
    (kind, _), *names = re.findall(r"(\*?\w+)((?:\[\w+\])*)", statement)
    for name, brackets in names:
        lengths = [_length(text, length) for length in re.findall(r"\w+", brackets)]
        for index in itertools.product(*map(range, lengths)):
            yield from _value(text, kind, name, (*path, name.lstrip("*"), *index))


def _length(text: str, length: str) -> int:
    return int(length if length.isdecimal() else re.findall(rf"#define {length} (\d+)", text)[0])


def _value(text: str, kind: str, name: str, path: Member) -> Iterator[tuple[str, Member]]:
    if name.startswith("*"):
        yield "P", path
    elif kind == "Index":
        yield "q" if "#define INDEX long long" in text else "i", path
    elif kind in _FORMATS:
        yield _FORMATS[kind], path
    else:  # a struct; its fields must come before its methods and aliases
        pattern = rf"struct {kind}(?: : \w+)? {{(.*?)(?:}}|__device__|DEVICE|static|using|struct)"
        statements = re.findall(pattern, text, re.DOTALL)[0].split(";")[:-1]
        members = [member for statement in statements for member in _fields(text, statement, path)]
        padding: list[tuple[str, Member]] = [("0q", ())] if any(code in ("P", "q", "d") for code, _ in members) else []
        yield from padding + members + padding


@dataclass(frozen=True)
class KernelCall:
    """One launch of a kernel. Its pointers are given at each launch, by name.

    `arguments` has a mapping or a named tuple for each struct, a sequence for each array, and an int for each Divisor.
    """

    source: str
    name: str
    blocks: int
    arguments: Mapping[str, Any]
    scratch: Mapping[str, int] = field(default_factory=dict)  # the bytes of each scratch buffer, by pointer name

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
    """Returns the call of a grid-stride kernel over this many elements, compiled for `spec`'s type."""
    return KernelCall(source(file, TYPE=spec.dtype.name), name, blocks_for(elements), arguments)
