"""Plans an element-wise pass or a reduction: how threads divide a tensor, and how many launches it takes.

tiling.hip and passes.hip have the device code, and define team, cell, run, strip and part. The choices depend only on
the shape and on the GPU's number of compute units, so results are bitwise reproducible.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from pymiopen._core.descriptors.sizes import ceil_div
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.kernels.calls import BLOCK, MAX_BLOCKS, KernelCall, source
from pymiopen.errors import ShapeError

STATE_BYTES = 32  # the largest size of an Op's State or Result
_MOST_STEPS = 16  # a thread's most steps in one part, which keeps its float32 sums short
_FEW_STEPS = 4  # one team does this many steps in the time that two more launches would take
_MOST_COUNTED = 2**31 - 2**16  # the largest count that fits an int, with room for a block's threads past the end


@dataclass(frozen=True)
class ReductionSets:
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
    def by_channel(cls, x: TensorSpec) -> "ReductionSets":
        return replace(cls.by_group(x, x.shape[1]), whole_batch=True)

    @classmethod
    def by_group(cls, x: TensorSpec, groups: int) -> "ReductionSets":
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
    """How threads divide a tensor. The struct of this name in tiling.hip explains the fields."""

    size: int
    length: int
    items: int
    cells: int
    channels: int
    per_set: int
    sets_per_image: int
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
    """The shape of the partial states that a merge kernel combines; mirrors the struct in passes.hip."""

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


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


@dataclass(frozen=True)
class Passes:
    """Builds the kernel calls for the struct Op in `file`. `op` has the values of its fields other than pointers."""

    file: str
    x: TensorSpec
    sets: ReductionSets
    units: int
    op: Mapping[str, object]
    defines: Mapping[str, object] = field(default_factory=dict)
    inputs: int = 1
    reduces: bool = True
    fixed_depth: int | None = None

    def __post_init__(self) -> None:
        sets = self.sets
        planes = sets.images * sets.channels
        in_a_set = sets.size // sets.count if self.reduces and sets.count < planes else 0
        if max(planes, in_a_set // 2, self._period if self.by_columns else 0) > _MOST_COUNTED:
            raise ShapeError(
                f"{self.x} is too large for pymiopen's kernels, which take up to 2^31 planes or rows, "
                "and 2^32 elements of one channel or group. Split it."
            )

    @cached_property
    def by_columns(self) -> bool:
        """Whether threads treat the tensor as a matrix: if it is channels-last, or many images of small planes."""
        sets = self.sets
        return sets.channels_last or (sets.whole_batch and sets.pixels < 256 and sets.images >= 16)

    @property
    def _period(self) -> int:
        """The number of elements after which the channels repeat, when tiling by columns."""
        return self.sets.channels * (1 if self.sets.channels_last else self.sets.pixels)

    @property
    def _matrices(self) -> int:
        return 1 if self.sets.whole_batch else self.sets.images

    @cached_property
    def lanes(self) -> int:
        """The number of elements in a thread's vector. A reduction by columns takes four, as each has its own state.

        Rows that are no whole number of vectors are joined until they are. With too few rows, a thread has one column.
        """
        lanes = 4 if self.by_columns and self.reduces else 16 // self.x.dtype.itemsize
        if self.by_columns and self._period % lanes and self.sets.size // self._matrices // self._period < 1024:
            return 1
        return lanes

    @cached_property
    def depth(self) -> int:
        """The number of vector loads that a thread has in flight for each input."""
        if self.fixed_depth:
            return self.fixed_depth
        if self.lanes * self.x.dtype.itemsize < 16:
            return 16 if self.lanes == 1 else 8
        return 4 if self.inputs == 1 else 3

    @property
    def is_even(self) -> bool:
        """Whether each vector is wholly within a run or a matrix."""
        return (self.sets.size // self._matrices if self.by_columns else self.sets.pixels) % self.lanes == 0

    def call(self, name: str, blocks: int, scratch: Mapping[str, int] | None = None, **arguments: object) -> KernelCall:
        if "tiling" in arguments:
            name += "_even" if self.is_even else "_ragged"
        shape = {"COLUMNS": int(self.by_columns), "LANES": self.lanes, "DEPTH": self.depth}
        text = source(self.file, TYPE=self.x.dtype.name, **shape, **self.defines)
        return KernelCall(text, name, min(blocks, MAX_BLOCKS), {"op": self.op, **arguments}, scratch or {})

    def elementwise(self) -> KernelCall:
        """Returns the call of the element-wise pass.

        By rows, blocks are short, so that they go through memory in order. By columns they are longer, because each
        thread first fetches its lanes' parameters.
        """
        tiling = self._teams(self._cells(whole_sets=False), one_step=not self.by_columns)
        most = 1 if not self.by_columns else _MOST_STEPS if self.reduces else 2
        tiling = self._split(tiling, 8 * self.units, most)
        return self.call("elementwise", tiling.blocks, self.results if self.reduces else {}, tiling=tiling)

    def reduction(self, *, writes: bool = True) -> list[KernelCall]:
        """Returns the calls that reduce each set and then, if the Op `writes` a tensor, compute its elements."""
        if tiling := self.single_launch(writes=writes):
            return [self.call("whole", tiling.blocks, tiling=tiling)]
        first, tiling = self.partial_states(whole_sets=True)
        merging = self.merging(tiling)
        merge = self.call("merge", merging.blocks, {**first.scratch, **self.results}, merging=merging)
        return [first, merge, self.elementwise()] if writes else [first, merge]

    @property
    def results(self) -> dict[str, int]:
        return {"results": self.sets.count * STATE_BYTES}

    def single_launch(self, *, writes: bool = True) -> Tiling | None:
        """Returns a single-launch tiling, in which each team has whole sets; None if three launches are faster."""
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
        """Returns the first of three launches, and its tiling. By rows, a cell is a whole set or else one plane."""
        tiling = self._teams(self._cells(whole_sets=whole_sets))
        tiling = self._split(tiling, (4 if self.by_columns else 8) * self.units, _MOST_STEPS)
        states = tiling.parts * tiling.cells * (self.lanes if self.by_columns else 1)
        return self.call("in_parts", tiling.blocks, {"parts": states * STATE_BYTES}, tiling=tiling), tiling

    def merging(self, tiling: Tiling) -> Merging:
        """Returns the Merging that combines the partial states of `tiling` into one state for each set."""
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
            cells = self._matrices * strips
            return Tiling(size, length, ceil_div(size, length), cells, *naming, strips=strips, run=run)
        vectors = ceil_div(sets.pixels + lanes - math.gcd(sets.pixels, lanes), lanes)  # from the worst alignment
        planes = Tiling(sets.size, sets.pixels, vectors, sets.images * sets.channels, *naming)
        if not whole_sets or sets.count == planes.cells:
            return planes
        runs = planes.cells // sets.count
        cell_step, run_step = (1, sets.channels) if sets.whole_batch else (runs, 1)
        joined = planes._replace(items=runs * vectors, cells=sets.count, runs=runs, vectors=vectors)
        return joined._replace(cell_step=cell_step, run_step=run_step)

    def _teams(self, tiling: Tiling, strips: int = 16, *, one_step: bool = False) -> Tiling:
        """Sizes the teams: the smallest that still fill the GPU, as small teams have the least to merge.

        With `one_step`, teams are large enough to hold their share in registers, if possible. By columns, a block has
        at least `strips` strips side by side.
        """
        to_fill = max(tiling.cells * tiling.items // (2 * self.units * BLOCK), 1)
        steps = 1 if one_step else min(max(to_fill // self.depth, 1), _MOST_STEPS)
        team_size = min(ceil_div(tiling.items, min(to_fill, steps * self.depth)), BLOCK)
        if self.by_columns:
            teams = max(BLOCK // team_size // 4 * 4, min(strips * max(4 // self.lanes, 1), tiling.strips))
            teams = ceil_div(tiling.cells, ceil_div(tiling.cells, teams))
            return tiling._replace(teams=teams, team_size=min(BLOCK // teams, team_size))
        if tiling.items > 1:  # pairs of threads read whole 32-byte sectors
            team_size = 2 * ceil_div(max(team_size, min(tiling.items, 4 if one_step else 2)), 2)
        teams = BLOCK // team_size
        return tiling._replace(teams=teams, team_size=max(BLOCK // teams // 2 * 2, 1))

    def _split(self, tiling: Tiling, blocks: int, most_steps: int) -> Tiling:
        """Splits cells into enough parts for about `blocks` blocks, or into more if a part would pass `most_steps`."""
        steps, to_fill = self._steps(tiling), max(blocks // self._blocks(tiling, 1), 1)
        return self._in_parts(tiling, ceil_div(steps, min(ceil_div(steps, to_fill), most_steps)))

    def _steps(self, tiling: Tiling) -> int:
        return ceil_div(tiling.items, tiling.team_size * self.depth)

    def _blocks(self, tiling: Tiling, parts: int) -> int:
        if self.by_columns:
            return ceil_div(tiling.cells, tiling.teams) * parts
        return ceil_div(tiling.cells * parts, tiling.teams)

    def _in_parts(self, tiling: Tiling, parts: int) -> Tiling:
        return tiling._replace(parts=parts, blocks=self._blocks(tiling, parts))
