"""Plans a convolution in any direction as launches of the kernel in contraction.hip. Needs no GPU library."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import ceil_div, round_up
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.kernels.calls import MAX_BLOCKS, KernelCall, blocks_for

_BUSY_BLOCKS = 1056  # enough to fill a large GPU; fixed, so that the order of a sum does not depend on the device
_SHORTEST_SPLIT, _LONGEST_SPLIT = 384, 1 << 30


class _Loop(NamedTuple):
    """One loop of the contraction. `moves` maps "x", "w" or "y" to the (axis, distance) that each step moves in it."""

    length: int
    moves: dict[str, tuple[int, int]]


class _LoopNest(NamedTuple):
    rows: list[_Loop]
    columns: list[_Loop]
    terms: list[_Loop]
    start: dict[str, list[int]]  # the spatial position in each tensor when every loop is at 0


@dataclass(frozen=True)
class Contraction:
    """The launches for one problem. With `splits` > 1, `add_splits` sums that many float64 partial results."""

    splits: int
    swapped: bool  # whether the kernel's `a` is the second operand
    gaps: bool  # whether some outputs have no terms, and must be zeroed beforehand
    calls: list[KernelCall]
    add_splits: KernelCall


@cache
def _text(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def source_of(name: str, **defines: object) -> str:
    lines = "".join(f"#define {key} {value}\n" for key, value in defines.items())
    return _text("elements.hip") + lines + _text(name)


def untransposed_roles(problem: Problem) -> list[str]:
    """Returns the roles ("x", "w", "y") of the two operands and the result. A transposed convolution swaps x and y."""
    direction = DIRECTIONS[problem.direction]
    exchange = {"x": "y", "y": "x"} if problem.transposed else {}
    return [exchange.get(role, role) for role in (*direction.reads, direction.writes)]


def _loops(problem: Problem, written: str, x: TensorSpec, w: TensorSpec, y: TensorSpec) -> _LoopNest:
    """Returns the row, column and summation loops that compute the tensor `written`.

    Each product relates y[n, k, o], x[n, c, o * stride + tap * dilation - padding] and w[k, c, tap].
    """
    batch = _Loop(x.shape[0], {"x": (0, 1), "y": (0, 1)})
    channels = _Loop(w.shape[1], {"x": (1, 1), "w": (1, 1)})
    filters = _Loop(w.shape[0] // problem.groups, {"w": (0, 1), "y": (1, 1)})
    geometry = list(enumerate(zip(problem.stride, problem.dilation, problem.padding, strict=True), start=2))
    start = {"x": [-padding for padding in problem.padding]}
    if written != "x":
        outputs = [batch, *(_Loop(y.shape[j], {"x": (j, stride), "y": (j, 1)}) for j, (stride, _, _) in geometry)]
        taps = [channels, *(_Loop(w.shape[j], {"x": (j, dilation), "w": (j, 1)}) for j, (_, dilation, _) in geometry)]
        return (
            _LoopNest(outputs, [filters], taps, start) if written == "y" else _LoopNest(taps, [filters], outputs, start)
        )

    # Taps `period` apart reach the same positions of x, so write tap = phase + period * t, and let a row be a cell of
    # `stride` positions. Then x is at cell * stride + phase * dilation - padding, and o = cell - t * shift.
    rows, columns, terms = [batch], [channels], [filters]
    start = {"x": [], "y": []}
    for j, (stride, dilation, padding) in geometry:
        period, shift = stride // math.gcd(stride, dilation), dilation // math.gcd(stride, dilation)
        phases = min(period, w.shape[j])
        first, last = -(((phases - 1) * dilation - padding) // stride), (x.shape[j] - 1 + padding) // stride
        rows.append(_Loop(max(last - first + 1, 1), {"x": (j, stride), "y": (j, 1)}))
        columns.append(_Loop(phases, {"x": (j, dilation), "w": (j, 1)}))
        terms.append(_Loop(ceil_div(w.shape[j], period), {"y": (j, -shift), "w": (j, period)}))
        start["x"].append(first * stride - padding)
        start["y"].append(first)
    return _LoopNest(rows, columns, terms, start)


def _count(axes: list[_Loop]) -> int:
    return math.prod(axis.length for axis in axes)


def contraction(problem: Problem, first: TensorSpec, second: TensorSpec, result: TensorSpec) -> Contraction:
    """Plans the launches for a problem whose operands have these strides and dtypes. `result` must be packed."""
    given = untransposed_roles(problem)
    specs = dict(zip(given, (first, second, result), strict=True))
    roles = {"y": "xwy", "w": "xyw", "x": "ywx"}[given[2]]  # of the kernel's a, b and out
    loops = _loops(problem, given[2], specs["x"], specs["w"], specs["y"])

    def move(axis: _Loop, role: str) -> list[int]:
        along, distance = axis.moves.get(role, (0, 0))
        return [distance * specs[role].strides[along], *(distance if along == j else 0 for j in (2, 3, 4))]

    def ordered(axes: list[_Loop], role: str) -> list[_Loop]:
        """Sorts loops with the smallest stride innermost, so that neighbouring threads touch neighbouring elements."""
        return sorted(
            [_Loop(1, {})] * (4 - len(axes)) + axes, key=lambda axis: (axis.length > 1, -abs(move(axis, role)[0]))
        )

    rows = ordered(loops.rows, roles[0])
    columns = ordered(loops.columns, roles[2])
    terms = ordered(loops.terms, roles[0])
    starts = {role: (loops.start.get(role, []) + [0] * 3)[:3] for role in roles}
    reach = max(max(map(abs, start)) for start in starts.values()) + max(max(spec.shape[2:]) for spec in specs.values())
    reach += sum(
        axis.length * abs(far) for axis in rows + columns + terms for along, far in axis.moves.values() if along > 1
    )
    small = reach < 1 << 28
    tile_rows, tile_columns, depth = 128, 64, 16
    if _count(columns) <= 16 and _count(rows) > 128 and small:  # a narrow tile, within 48 KiB of shared memory
        tile_rows, tile_columns, depth = 512, round_up(_count(columns), 4), 8 if result.ndim < 5 else 4
    tiles = ceil_div(_count(rows), tile_rows) * ceil_div(_count(columns), tile_columns) * problem.groups
    parts = max(1, min(_BUSY_BLOCKS // tiles, _count(terms) // _SHORTEST_SPLIT))
    per_split = min(ceil_div(_count(terms), parts * depth) * depth, _LONGEST_SPLIT)
    splits = ceil_div(_count(terms), per_split)

    width = {role: 8 if role == roles[2] and splits > 1 else specs[role].dtype.itemsize for role in roles}

    def step(axis: _Loop, role: str) -> dict[str, object]:
        offset, *position = move(axis, role)
        return {"offset": offset * width[role], "position": position}

    def origin(role: str) -> dict[str, object]:
        offset = sum(at * stride for at, stride in zip(starts[role], specs[role].strides[2:], strict=False))
        return {"offset": offset * width[role], "position": starts[role]}

    def group_step(role: str) -> int:
        along = 0 if role == "w" else 1
        return specs[role].shape[along] // problem.groups * specs[role].strides[along] * width[role]

    plan: dict[str, object] = {
        name: [{"length": axis.length, "step": [step(axis, role) for role in roles]} for axis in axes]
        for name, axes in (("row", rows), ("column", columns), ("term", terms))
    }
    plan |= {
        "groups": problem.groups,
        "group_step": [group_step(role) for role in roles],
        "origin": [origin(role) for role in roles],
        "limit": [(*specs[role].shape[2:], 1, 1)[:3] for role in roles],
        "terms_per_split": per_split,
        "split_step": result.size * 8,
    }

    def by_term(across: _Loop, role: str) -> int:
        """Returns 1 if consecutive terms lie closer together in memory than consecutive rows or columns, else 0."""
        spread = [
            abs(move(axis, role)[0]) + 64 / axis.length if axis.length > 1 else math.inf for axis in (terms[-1], across)
        ]
        return int(spread[0] < spread[1])

    source = source_of(
        "contraction.hip",
        A=f"{specs[roles[0]].dtype}_",
        B=f"{specs[roles[1]].dtype}_",
        OUT="double" if splits > 1 else f"{result.dtype}_",
        RESULT=f"{result.dtype}_",
        RANK=max(result.ndim - 2, 2),
        POSITION="int" if small else "long long",
        ROWS=tile_rows,
        COLUMNS=tile_columns,
        DEPTH=depth,
        A_BY_TERM=by_term(rows[-1], roles[0]),
        B_BY_TERM=by_term(columns[-1], roles[1]),
    )
    gaps = given[2] == "x" and _count(loops.columns[1:]) < math.prod(problem.stride)
    blocks = tiles * splits
    calls = [
        KernelCall(source, "contract", min(MAX_BLOCKS, blocks - first), {"first_block": first, "plan": plan})
        for first in range(0, blocks, MAX_BLOCKS)
    ]
    calls.append(
        KernelCall(source, "redo", min(blocks, _BUSY_BLOCKS), {"layers": splits * problem.groups, "plan": plan})
    )
    add_splits = KernelCall(source, "add_splits", blocks_for(result.size), {"size": result.size, "splits": splits})
    return Contraction(splits, roles[0] != given[0], gaps, calls, add_splits)
