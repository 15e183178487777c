"""The launches of an element-wise pass or a reduction: how threads share a tensor, and how many launches it takes.

tiling.hip and passes.hip are the other half. The choices depend only on the shape and on the GPU's number of compute
units, so a result has the same bits on every run.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from pymiopen.errors import ShapeError
from pymiopen.kernels.calls import BLOCK, MAX_BLOCKS, KernelCall, ceil_div, source
from pymiopen.spec.tensor import TensorSpec

STATE_BYTES = 32  # the most that a state or a result takes
_BLOCKS_A_UNIT = 8  # that a reduction in parts aims for
_MOST_STEPS = 16  # of one thread in a part, which keeps its float32 sums short
_FILL = 4
_LEAST_TEAM = 4  # threads that read side by side
_STRIPS = 16
_WRITE_BLOCKS = 12
_IN_FLIGHT = (0, 64, 64)
_FEW_STEPS = 4  # which take one team no longer than two more launches would


@dataclass(frozen=True)
class Sets:
    """A packed tensor, and which of its elements are reduced together.

    A set is `per_set` neighbouring channels of one image or, with `whole_batch`, one channel of all the images.
    """

    images: int
    channels: int
    pixels: int
    channels_last: bool = False
    per_set: int = 1
    whole_batch: bool = False

    @classmethod
    def by_channel(cls, x: TensorSpec) -> "Sets":
        return replace(cls.by_group(x, x.shape[1]), whole_batch=True)

    @classmethod
    def by_group(cls, x: TensorSpec, groups: int) -> "Sets":
        pixels = math.prod(x.shape[2:])
        last = x.shape[1] > 1 and x.strides[1] == 1 if pixels > 1 else True
        return cls(x.shape[0], x.shape[1], pixels, last, x.shape[1] // groups)

    @property
    def size(self) -> int:
        return self.images * self.channels * self.pixels

    @property
    def count(self) -> int:
        return self.channels if self.whole_batch else self.images * self.channels // self.per_set


class Tiling(NamedTuple):
    """As in tiling.hip."""

    size: int
    length: int
    items: int
    cells: int
    channels: int
    per_set: int
    sets_per_image: int
    even: bool
    parts: int = 1
    teams: int = 1
    team_size: int = BLOCK
    blocks: int = 0
    runs: int = 1
    vectors: int = 1
    cell_step: int = 1
    run_step: int = 0
    strips: int = 1
    run: int = 1

    @property
    def blocks_a_part(self) -> int:
        return self.blocks // self.parts


class Merging(NamedTuple):
    """As in passes.hip."""

    total: int
    sets: int
    outer: int
    run: int
    teams: int

    @classmethod
    def of(cls, matrices: int, outer: int, sets: int, run: int) -> "Merging":
        team_size = min(_power_of_two(ceil_div(outer * run, 4)), BLOCK if matrices * sets < 1024 else BLOCK // 8)
        return cls(matrices * sets, sets, outer, run, BLOCK // team_size)

    @property
    def blocks(self) -> int:
        return ceil_div(self.total, self.teams)


def _round_up(count: int, unit: int) -> int:
    return ceil_div(count, unit) * unit


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


@dataclass(frozen=True)
class Passes:
    """The launches for the Op in `file`, whose fields but for its pointers are `op`."""

    file: str
    x: TensorSpec
    sets: Sets
    units: int
    op: Mapping[str, object]
    defines: Mapping[str, object] = field(default_factory=dict)
    inputs: int = 1
    reduces: bool = True
    fixed_depth: int | None = None

    def __post_init__(self) -> None:
        if max(self.sets.images * self.sets.channels, self.sets.size >> 8) >= 1 << 31:
            raise ShapeError(
                f"pymiopen's kernels take fewer than 2^31 planes or rows, and {self.x} has more. Split it."
            )

    @cached_property
    def by_columns(self) -> bool:
        """Small planes make poor runs, but many images of them make a good matrix."""
        sets = self.sets
        return sets.channels_last or (sets.whole_batch and sets.pixels < 256 and sets.images >= 16)

    @property
    def _period(self) -> int:
        """By columns: after how many elements the channels repeat."""
        return self.sets.channels * (1 if self.sets.channels_last else self.sets.pixels)

    @property
    def _matrices(self) -> int:
        return 1 if self.sets.whole_batch else self.sets.images

    @cached_property
    def lanes(self) -> int:
        """A column has a state of its own, so a reduction by columns takes only four. Rows that are no whole number
        of vectors are put side by side until they are; with too few rows for that, a thread takes one column."""
        lanes = 4 if self.by_columns and self.reduces else 16 // self.x.dtype.itemsize
        if self.by_columns and self._period % lanes and self.sets.size // self._matrices // self._period < 1024:
            return 1
        return lanes

    @cached_property
    def depth(self) -> int:
        return self.fixed_depth or min(
            max(_IN_FLIGHT[self.inputs] // (self.lanes * self.x.dtype.itemsize * self.inputs), 2), 16
        )

    def call(self, name: str, blocks: int, scratch: Mapping[str, int] | None = None, **arguments: object) -> KernelCall:
        shape = {"COLUMNS": int(self.by_columns), "LANES": self.lanes, "DEPTH": self.depth}
        text = source(self.file, TYPE=self.x.dtype.name, **shape, **self.defines)
        return KernelCall(text, name, min(blocks, MAX_BLOCKS), {"op": self.op, **arguments}, scratch or {})

    def elementwise(self) -> KernelCall:
        tiling = self._teams(self._cells(whole_sets=False), one_step=not self.by_columns)
        steps = min(max(self._blocks(tiling, self._steps(tiling)) // (self.units * _WRITE_BLOCKS), 1), 16)
        tiling = self._in_parts(tiling, ceil_div(self._steps(tiling), steps if self.by_columns else 1))
        return self.call("elementwise", tiling.blocks, self.results if self.reduces else {}, tiling=tiling)

    def reduction(self, *, writes: bool = True) -> list[KernelCall]:
        """Reduces each set and then, if the Op `writes` a tensor, goes over the elements."""
        if tiling := self.whole(writes=writes):
            return [self.call("whole", tiling.blocks, tiling=tiling)]
        first, tiling = self.partial_states(whole_sets=True)
        merging = self.merging(tiling)
        merge = self.call("merge", merging.blocks, {**first.scratch, **self.results}, merging=merging)
        return [first, merge, self.elementwise()] if writes else [first, merge]

    @property
    def results(self) -> dict[str, int]:
        return {"results": self.sets.count * STATE_BYTES}

    def whole(self, *, writes: bool = True) -> Tiling | None:
        """A tiling in which each team has whole sets, if that is the quicker way."""
        cells = self._cells(whole_sets=True)
        if self.by_columns and (cells.length != self.sets.channels or self.sets.per_set > 1):
            return None
        for strips in (16, 8, 4, 2):  # side by side; fewer waste memory traffic, but give a column more threads
            tiling = self._in_parts(self._teams(cells, strips, one_step=writes), 1)
            steps, fills = self._steps(tiling), tiling.blocks >= 2 * self.units
            if steps <= _FEW_STEPS or (fills and steps <= 4 * _MOST_STEPS and strips >= 16):
                return tiling
        return None

    def partial_states(self, *, whole_sets: bool) -> tuple[KernelCall, Tiling]:
        """The first of three launches. By rows, a part is of a set or else of one image's channel."""
        tiling = self._teams(self._cells(whole_sets=whole_sets))
        steps = self._steps(tiling)
        to_fill = max(self.units * _BLOCKS_A_UNIT // self._blocks(tiling, 1), 1)
        tiling = self._in_parts(tiling, ceil_div(steps, min(ceil_div(steps, to_fill), _MOST_STEPS)))
        states = tiling.parts * tiling.cells * (self.lanes if self.by_columns else 1)
        return self.call("in_parts", tiling.blocks, {"parts": states * STATE_BYTES}, tiling=tiling), tiling

    def merging(self, tiling: Tiling) -> Merging:
        """Of the states that `tiling` leaves, into one for each set."""
        if not self.by_columns:
            return Merging.of(1, tiling.parts, self.sets.count, tiling.cells // self.sets.count)
        outer, run = tiling.parts * tiling.length // self._period, tiling.run * self.sets.per_set
        return Merging.of(self._matrices, outer, self.sets.count // self._matrices, run)

    def _cells(self, *, whole_sets: bool) -> Tiling:
        sets, lanes = self.sets, self.lanes
        naming = (sets.channels, sets.per_set, 0 if sets.whole_batch else sets.channels // sets.per_set)
        if self.by_columns:
            size, length = sets.size // self._matrices, math.lcm(self._period, lanes)
            strips, run = length // lanes, self._period // sets.channels
            return Tiling(
                size,
                length,
                ceil_div(size, length),
                self._matrices * strips,
                *naming,
                size % lanes == 0,
                strips=strips,
                run=run,
            )
        vectors = ceil_div(sets.pixels + lanes - math.gcd(sets.pixels, lanes), lanes)  # from the worst alignment
        planes = Tiling(sets.size, sets.pixels, vectors, sets.images * sets.channels, *naming, sets.pixels % lanes == 0)
        if not whole_sets or sets.count == planes.cells:
            return planes
        runs = planes.cells // sets.count
        cells = planes._replace(items=runs * vectors, cells=sets.count, runs=runs, vectors=vectors)
        return (
            cells._replace(run_step=sets.channels) if sets.whole_batch else cells._replace(cell_step=runs, run_step=1)
        )

    def _teams(self, tiling: Tiling, strips: int = 0, *, one_step: bool = False) -> Tiling:
        """A small tensor is spread over more threads, each with fewer loads.

        A large one has small teams, which have less to merge, unless what it reads is to stay in registers.
        """
        each = max(tiling.cells * tiling.items // (2 * self.units * BLOCK), 1)
        most = self.depth * (1 if one_step else max(min(each // (self.depth * _FILL), _MOST_STEPS), 1))
        wanted = min(ceil_div(tiling.items, min(each, most)), BLOCK)
        if not self.by_columns:
            teams = BLOCK // _round_up(max(wanted, min(tiling.items, _LEAST_TEAM)), min(tiling.items, 2))
            return tiling._replace(teams=teams, team_size=BLOCK // teams // 2 * 2 or 1)
        teams = max(BLOCK // wanted // 4 * 4, min((strips or _STRIPS) * max(4 // self.lanes, 1), tiling.strips))
        teams = ceil_div(tiling.cells, ceil_div(tiling.cells, teams))
        return tiling._replace(teams=teams, team_size=min(BLOCK // teams, wanted))

    def _steps(self, tiling: Tiling) -> int:
        return ceil_div(tiling.items, tiling.team_size * self.depth)

    def _blocks(self, tiling: Tiling, parts: int) -> int:
        if self.by_columns:
            return ceil_div(tiling.cells, tiling.teams) * parts
        return ceil_div(tiling.cells * parts, tiling.teams)

    def _in_parts(self, tiling: Tiling, parts: int) -> Tiling:
        return tiling._replace(parts=parts, blocks=self._blocks(tiling, parts))
