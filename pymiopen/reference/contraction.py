"""A convolution in any direction, as launches of the one kernel in contraction.hip. Needs no GPU library."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pymiopen.problem.convolution import Problem
from pymiopen.problem.directions import DIRECTIONS
from pymiopen.problem.tensor import TensorSpec

PLAN_NUMBERS = 11 * 7 + 6
_MAX_BLOCKS = 1 << 23  # HIP takes fewer than 2^32 threads in a launch
_BUSY_BLOCKS = 1024  # enough to fill a large GPU; fixed, so that the order of a sum does not depend on the device
_TERM_WINDOW = 256


class Axis(NamedTuple):
    length: int
    a: int = 0
    b: int = 0
    out: int = 0
    position: tuple[int, ...] = (0, 0, 0)


class _Part(NamedTuple):
    """The kernel's Plan, without the split."""

    origin: Axis
    group: Axis
    column: Axis
    rows: list[Axis]
    terms: list[Axis]
    limit: tuple[int, ...]


@dataclass(frozen=True)
class Contraction:
    """With several `splits`, the kernel writes that many float64 outputs, and `add_splits` makes the result."""

    source: str
    splits: int
    swapped: bool  # whether the kernel's `a` is the second operand
    launches: list[tuple[int, tuple[int, ...]]]  # blocks, and the arguments after the pointers


def source_of(name: str, **defines: object) -> str:
    folder = Path(__file__).parent
    lines = "".join(f"#define {key} {value}\n" for key, value in defines.items())
    return (folder / "elements.hip").read_text() + lines + (folder / name).read_text()


def contraction(problem: Problem, first: TensorSpec, second: TensorSpec, result: TensorSpec) -> Contraction:
    """The launches for a problem whose operands have these strides and types. `result` is packed."""
    direction = DIRECTIONS[problem.direction]
    roles = [*direction.reads, direction.writes]
    if problem.transposed:  # which is an ordinary convolution with x and y exchanged
        roles = [{"x": "y", "y": "x"}.get(role, role) for role in roles]
    x, w, y = (_in_3d(dict(zip(roles, (first, second, result), strict=True))[role]) for role in "xwy")
    parts = list(_parts(problem, roles[2], x, w, y))
    swapped = roles[0] == "y" and roles[1] == "x"
    a, b = (second, first) if swapped else (first, second)

    columns = parts[0].column.length
    tile_rows, tile_columns, thread_rows, depth = (128, 64, 8, 16) if columns > 16 else (256, 16, 4, 8) if columns > 4 else (256, 4, 1, 8)
    tiles = [-(-_count(part.rows) // tile_rows) * -(-columns // tile_columns) * problem.groups for part in parts]
    terms = max(_count(part.terms) for part in parts)
    wanted = max(1, min(_BUSY_BLOCKS // max(tiles), terms // (2 * _TERM_WINDOW)))
    per_split = max(1, -(-terms // (wanted * depth))) * depth
    splits = max(1, -(-terms // per_split))

    launches = []
    for part, count in zip(parts, tiles, strict=True):
        axes = (part.origin, part.group, part.column, *part.rows, *part.terms)
        numbers = (*(n for axis in axes for n in (*axis[:4], *axis.position)), *part.limit, splits, per_split, result.size)
        blocks = count * splits
        launches += [(min(_MAX_BLOCKS, blocks - start), (start, *numbers)) for start in range(0, blocks, _MAX_BLOCKS)]
    reach = max(
        max(part.limit) + sum(max(map(abs, axis.position)) * axis.length for axis in (part.origin, *part.rows, *part.terms))
        for part in parts
    )
    row, term = parts[0].rows[-1], parts[0].terms[-1]
    source = source_of(
        "contraction.hip",
        A=f"{a.dtype}_",
        B=f"{b.dtype}_",
        OUT="double" if splits > 1 else f"{result.dtype}_",
        RESULT=f"{result.dtype}_",
        POSITION="int" if reach < 1 << 28 else "long long",
        ROWS=tile_rows,
        COLUMNS=tile_columns,
        THREAD_ROWS=thread_rows,
        DEPTH=depth,
        A_BY_TERM=int(term.length >= 7 and (abs(term.a) < abs(row.a) or term.length > row.length and abs(term.a) <= 2)),
        B_BY_TERM=int(abs(term.b) <= abs(parts[0].column.b)),
    )
    return Contraction(source, splits, swapped, launches)


class _Tensor(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def _lifted(numbers: Sequence[int], filler: int) -> tuple[int, ...]:
    return (*[filler] * (3 - len(numbers)), *numbers)


def _in_3d(spec: TensorSpec) -> _Tensor:
    return _Tensor((*spec.shape[:2], *_lifted(spec.shape[2:], 1)), (*spec.strides[:2], *_lifted(spec.strides[2:], 0)))


def _count(axes: Sequence[Axis]) -> int:
    return math.prod(axis.length for axis in axes)


def _along(axis: int, step: int) -> tuple[int, ...]:
    return tuple(step * (each == axis) for each in range(3))


def _parts(problem: Problem, written: str, x: _Tensor, w: _Tensor, y: _Tensor) -> Iterator[_Part]:
    """y[n, k, o] gathers x[n, c, o * stride + tap * dilation - padding] * w[k, c, tap]."""
    stride, padding, dilation = _lifted(problem.stride, 1), _lifted(problem.padding, 0), _lifted(problem.dilation, 1)
    filters, channels = w.shape[0] // problem.groups, w.shape[1]
    group_steps = {"x": channels * x.strides[1], "w": filters * w.strides[0], "y": filters * y.strides[1]}

    def part(roles: str, origin: Axis, column: Axis, rows: list[Axis], terms: list[Axis], limit: tuple[int, ...]) -> _Part:
        # The axis that moves least in `a` varies fastest, so that neighbouring threads read neighbouring elements.
        rows, terms = (sorted(axes, key=lambda axis: (axis.length > 1, -abs(axis.a))) for axes in (rows, terms))
        a, b, out = (group_steps[role] for role in roles)
        return _Part(origin, Axis(problem.groups, a, b, out), column, rows, terms, limit)

    if written != "x":
        # Forward, outputs are rows and taps are terms. For the weights' gradient they change places.
        outputs = [(y.shape[0], x.strides[0], y.strides[0], _along(0, 0))]
        taps = [(channels, x.strides[1], w.strides[1], _along(0, 0))]
        for j in range(3):
            outputs.append((y.shape[2 + j], stride[j] * x.strides[2 + j], y.strides[2 + j], _along(j, stride[j])))
            taps.append((w.shape[2 + j], dilation[j] * x.strides[2 + j], w.strides[2 + j], _along(j, dilation[j])))
        start = -sum(pad * step for pad, step in zip(padding, x.strides[2:], strict=True))
        origin = Axis(1, a=start, position=tuple(-pad for pad in padding))
        forward = written == "y"
        rows = [Axis(length, a, 0, out, at) for length, a, out, at in (outputs if forward else taps)]
        terms = [Axis(length, a, b, 0, at) for length, a, b, at in (taps if forward else outputs)]
        column = Axis(filters, 0, w.strides[0], y.strides[1]) if forward else Axis(filters, 0, y.strides[1], w.strides[0])
        yield part("xwy" if forward else "xyw", origin, column, rows, terms, x.shape[2:])
        return

    # Positions of x that are equal modulo the stride are reached by the same taps. Each such phase is a launch.
    for phase in itertools.product(*(range(min(step, length)) for step, length in zip(stride, x.shape[2:], strict=True))):
        rows, terms = [Axis(x.shape[0], y.strides[0], 0, x.strides[0])], [Axis(filters, y.strides[1], w.strides[0])]
        a = b = out = 0
        position = []
        for j, offset in enumerate(phase):
            reaching = [tap for tap in range(w.shape[2 + j]) if (offset + padding[j] - tap * dilation[j]) % stride[j] == 0]
            first, gap = min(reaching, default=0), stride[j] // math.gcd(stride[j], dilation[j])
            back = -gap * dilation[j] // stride[j]
            position.append((offset + padding[j] - first * dilation[j]) // stride[j])
            a, b, out = a + position[j] * y.strides[2 + j], b + first * w.strides[2 + j], out + offset * x.strides[2 + j]
            length = len(range(offset, x.shape[2 + j], stride[j]))
            rows.append(Axis(length, y.strides[2 + j], 0, stride[j] * x.strides[2 + j], _along(j, 1)))
            terms.append(Axis(len(reaching), back * y.strides[2 + j], gap * w.strides[2 + j], 0, _along(j, back)))
        column = Axis(channels, 0, w.strides[1], x.strides[1])
        yield part("ywx", Axis(1, a, b, out, tuple(position)), column, rows, terms, y.shape[2:])
