"""Perf-db keys, such as 2x8x7x7x1x1x1x1x16x2x0x0x0x1x1x0x1x1x0x0x1xNCHWxFP32xF. They hold only one of x and y."""

import re

from pymiopen._core.formats.keys import Key, type_code, types_in
from pymiopen._core.formats.tensors import Tensor
from pymiopen.errors import ParseError

PERF_KEY = re.compile(
    r"(?<![\w-])[23](?:x\d{1,19}){20}x(N[CDHW]{3,4})x((?:FP32|FP16|BF16|INT8|INT32)+)x([FBW])(xTF32)?\b"
)


def read_perf_key(match: re.Match[str]) -> Key:
    rank, channels, *numbers = map(int, match[0].split("x")[:21])

    def per_axis(start: int) -> tuple[int, ...]:
        height, width, depth = numbers[start : start + 3]
        return (depth, height, width)[-rank:]

    size, taps, padding, stride, dilation = map(per_axis, (0, 3, 8, 11, 14))
    (others, batch), groups, (layout, code, direction) = numbers[6:8], numbers[18], match.groups()[:3]
    if 0 in (groups, *stride):
        raise ParseError(f"{match[0]} has a stride or a number of groups of 0.")
    if direction != "F" and max(stride) > 1:
        raise ParseError(f"{match[0]} is the key of a strided gradient, from which the size of x cannot be told.")
    reaches = [gap * (tap - 1) - 2 * pad for tap, gap, pad in zip(taps, dilation, padding, strict=True)]
    if direction == "F":
        x = (channels, *size)
        y = (others, *((n - reach - 1) // step + 1 for n, reach, step in zip(size, reaches, stride, strict=True)))
    else:
        x, y = (others, *map(sum, zip(size, reaches, strict=True))), (channels, *size)
    types = types_in(code)
    x_type, w_type, y_type = types if direction == "F" else types[::-1]
    return Key(
        x=Tensor((batch, *x), x_type, layout),
        w=Tensor((y[0], x[0] // groups, *taps), w_type, layout),
        y=Tensor((batch, *y), y_type, layout),
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        direction=direction,
        tf32=bool(match[4]),
        text=match[0],
    )


def write_perf_key(key: Key) -> str:
    first, last = (key.x, key.y) if key.direction == "F" else (key.y, key.x)

    def per_axis(values: tuple[int, ...], depth: int) -> tuple[int, ...]:
        return (*values[-2:], values[0] if len(values) == 3 else depth)

    parts = [
        len(key.stride),
        first.shape[1],
        *per_axis(first.shape[2:], 1),
        *per_axis(key.w.shape[2:], 1),
        last.shape[1],
        first.shape[0],
        *(number for values in (key.padding, key.stride, key.dilation) for number in per_axis(values, 0)),
        0,
        key.groups,
        first.layout,
        type_code(first, key.w, last),
        key.direction,
    ]
    return "x".join(map(str, parts)) + ("xTF32" if key.tf32 else "")
