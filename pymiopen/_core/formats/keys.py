"""Find-db keys, such as 16-14-14-3x3-32-14-14-2-1x1-1x1-1x1-0-NCHW-FP32-F."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from pymiopen._core.formats.tensors import Tensor
from pymiopen.errors import ParseError

# Loose, so that a damaged key is reported and not passed over.
KEY = re.compile(r"(?<![\w-])\d+-\d+-[\dx-]{1,200}-[NC][A-Z]{3}[\w-]*")
_TYPES = {"float32": "FP32", "float16": "FP16", "bfloat16": "BF16", "int8": "INT8", "int32": "INT32"}
UNSUPPORTED = re.compile(r"-[FBW](?:_g\d+)?(?:_cxTF32)?_[cs][iwo]")
_NUMBER = r"\d{1,19}"
_FIELDS = re.compile(
    "-".join(
        [
            *[rf"((?:{_NUMBER}-){{2,3}}{_NUMBER})", r"([\dx]+)", rf"((?:{_NUMBER}-){{2,3}}{_NUMBER})", f"({_NUMBER})"],
            *[r"([\dx]+)"] * 3,
            "0",
            r"([A-Z]+(?:-[A-Z]+-[A-Z]+)?)",
            f"((?:{'|'.join(_TYPES.values())})+)",
            rf"([FBW])(?:_g({_NUMBER}))?(_cxTF32)?",
        ]
    )
)


class Key(NamedTuple):
    """A 2-D or 3-D convolution that is not transposed. x, w and y have their forward roles in every direction."""

    x: Tensor
    w: Tensor
    y: Tensor
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    direction: str  # F, B or W
    tf32: bool = False
    text: str = ""  # the key's source text, for error messages

    def require_output(self, shape: tuple[int, ...]) -> None:
        """Raises ParseError unless y has the `shape` that the geometry implies. AMD's own databases have such keys."""
        if shape != self.y.shape:
            raise ParseError(
                f"{self.text} has an impossible geometry: its input, filter, padding, stride and dilation give an "
                f"output of size {_join_with_x(shape[2:])}, not {_join_with_x(self.y.shape[2:])}."
            )


def write_key(key: Key) -> str:
    # Backward keys start with y.
    first, last = (key.x, key.y) if key.direction == "F" else (key.y, key.x)
    tensors = (first, key.w, last)
    layouts = (
        [first.layout] if all(tensor.channels_first for tensor in tensors) else [tensor.layout for tensor in tensors]
    )
    parts = [
        *first.shape[1:],
        _join_with_x(key.w.shape[2:]),
        *last.shape[1:],
        first.shape[0],
        *map(_join_with_x, (key.padding, key.stride, key.dilation)),
        0,
        *layouts,
        type_code(*tensors),
        key.direction,
    ]
    return "-".join(map(str, parts)) + (f"_g{key.groups}" if key.groups > 1 else "") + ("_cxTF32" if key.tf32 else "")


def type_code(*tensors: Tensor) -> str:
    types = [_TYPES[tensor.dtype] for tensor in tensors]
    return types[0] if len(set(types)) == 1 else "".join(types)


def types_in(code: str) -> list[str]:
    """Returns the dtypes of the three tensors from a `type_code`, such as "FP16"."""
    names = {short: name for name, short in _TYPES.items()}
    return ([names[short] for short in re.findall("|".join(names), code)] * 3)[:3]


def _join_with_x(numbers: Iterable[int]) -> str:
    return "x".join(map(str, numbers))


def read_key(key: str) -> Key:
    match = _FIELDS.fullmatch(key)
    if not match or re.search(r"xx|-x|x-", key):
        cause = "is not a whole find-db key"
        if UNSUPPORTED.search(key):
            cause = "has cast types or tensors that are not packed, which pymiopen does not cover"
        raise ParseError(f"{key} {cause}. One looks like 16-14-14-3x3-32-14-14-2-1x1-1x1-1x1-0-NCHW-FP32-F")
    first, taps, last, (batch,), padding, stride, dilation = (
        tuple(map(int, re.split("[-x]", text))) for text in match.groups()[:7]
    )
    layouts = (match[8].split("-") * 3)[:3]
    types = types_in(match[9])
    if match[10] != "F":
        first, last, layouts, types = last, first, layouts[::-1], types[::-1]
    groups = int(match[11] or 1)
    if not groups or first[0] % groups:
        raise ParseError(f"{key} has {groups} groups, which do not divide its {first[0]} channels.")
    return Key(
        x=Tensor((batch, *first), types[0], layouts[0]),
        w=Tensor((last[0], first[0] // groups, *taps), types[1], layouts[1]),
        y=Tensor((batch, *last), types[2], layouts[2]),
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        direction=match[10],
        tf32=bool(match[12]),
        text=key,
    )
