"""Problem: one convolution in one direction, checked for everything that MIOpen does not check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from pymiopen._core.descriptors import operand_errors
from pymiopen._core.descriptors.directions import DIRECTIONS, as_direction
from pymiopen._core.descriptors.geometry import (
    Padding,
    PerAxis,
    check_ranks,
    output_channels,
    output_dtype,
    output_lengths,
    per_axis,
    refuse_int8,
    resolve_layouts,
    resolve_padding,
)
from pymiopen._core.descriptors.sizes import INT_MAX, as_bool, as_int
from pymiopen._core.descriptors.tensor import CHANNELS_LAST, LAYOUTS, TensorSpec, as_dtype, at_least_2d
from pymiopen._core.formats import logs
from pymiopen._core.formats.commands import GEOMETRY_HINT, Command, write_command
from pymiopen._core.formats.keys import Key, write_key
from pymiopen._core.formats.perf_keys import write_perf_key
from pymiopen._core.formats.tensors import Tensor
from pymiopen.errors import ArgumentError, Error, ParseError, ShapeError

_NAIVE_GROUP = 256  # the work-group size of the naive solver's kernels


@dataclass(frozen=True, init=False, repr=False)
class Problem:
    """A convolution of `x` with `w`, as in PyTorch, in one direction. `y` is worked out.

    Args:
        x: the input, (N, C, ...) with 1 to 3 spatial axes: a TensorSpec, or an array to describe.
        w: the filters, (K, C / groups, ...): a TensorSpec, or an array to describe.
        stride: the step between outputs: one number, or one for each spatial axis.
        padding: the zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
        dilation: the step between the filter's taps: one number, or one for each spatial axis.
        groups: the number of groups that the channels are split into.
        transposed: whether it is a transposed convolution, whose w is (C, K / groups, ...).
        output_padding: what a transposed convolution adds to the end of each spatial axis of y.
        direction: "forward", "backward_data" or "backward_weights".
        deterministic: whether to admit only solvers whose result is the same on every run.
        allow_tf32: whether float32 may be multiplied as TF32, for which MIOpen keeps other records. Plans ignore it.
        y_layout: the layout of y; by default that of x and w.
        y_dtype: the element type of y, which is x's. For int8 it is "int32" (the default), "int8" or "float32".

    x, w and y always name the forward roles. They get canonical strides in one shared layout if there is one; otherwise
    the problem is `mixed`, which can be explored but not run.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.

    Examples:
        >>> problem = mi.Problem(mi.TensorSpec((2, 8, 14, 14)), mi.TensorSpec((16, 8, 3, 3)), padding=1)
        >>> problem.y.shape, problem.db_key
        ((2, 16, 14, 14), '8-14-14-3x3-16-14-14-2-1x1-1x1-1x1-0-NCHW-FP32-F')
    """

    x: TensorSpec
    w: TensorSpec
    y: TensorSpec
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    transposed: bool
    output_padding: tuple[int, ...]
    direction: str
    deterministic: bool
    allow_tf32: bool
    end_padding: tuple[int, ...]  # the padding after x minus `padding`, which is the padding before x
    fusion: str = field(compare=False)  # the fused ops, if the problem was parsed from a fusion command

    def __init__(
        self,
        x: Any,
        w: Any,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        transposed: bool = False,
        output_padding: PerAxis = 0,
        direction: str = "forward",
        deterministic: bool = False,
        allow_tf32: bool = False,
        y_layout: str | None = None,
        y_dtype: Any = None,
        _to_explore: bool = False,
    ) -> None:
        x, w = TensorSpec.of(x, "x"), TensorSpec.of(w, "w")
        groups, transposed = as_int("groups", groups, 1, INT_MAX, ShapeError), as_bool("transposed", transposed)
        check_ranks(x, w)
        y_dtype = output_dtype(x, w, y_dtype)
        if (as_direction(direction).name != "forward" or transposed) and not _to_explore:
            refuse_int8(x)
        channels = output_channels(x, w, groups, transposed)
        rank = x.ndim - 2
        stride, dilation = per_axis("stride", stride, rank, 1), per_axis("dilation", dilation, rank, 1)
        output_padding = per_axis("output_padding", output_padding, rank, 0)
        if any(output_padding) and not transposed:
            raise ShapeError("output_padding is for transposed convolutions only.")
        if any(extra >= step for extra, step in zip(output_padding, stride, strict=True)):
            raise ShapeError(f"output_padding {output_padding} must be smaller than the stride {stride}.")
        extents = [gap * (taps - 1) + 1 for gap, taps in zip(dilation, w.shape[2:], strict=True)]
        padding, end_padding = resolve_padding(padding, extents, stride, transposed)

        padded = [length + more for length, more in zip(x.shape[2:], end_padding, strict=True)]
        lengths = output_lengths(padded, w.shape[2:], stride, padding, dilation, transposed, output_padding)
        if min(lengths) < 1 and not (_to_explore and transposed):
            raise ShapeError(
                f"padding {padding} leaves no output for x of size {x.shape[2:]}: it would be {tuple(lengths)}."
                if transposed
                else f"The filter spans {tuple(extents)}, more than x's size {x.shape[2:]} with padding {padding}."
            )
        y_shape = (x.shape[0], channels, *(max(length, 1) for length in lengths))
        x, w, y = resolve_layouts(x, w, y_shape, y_dtype, y_layout)
        self.__dict__.update(x=x, w=w, y=y, stride=stride, padding=padding, dilation=dilation, groups=groups)
        self.__dict__.update(transposed=transposed, output_padding=output_padding, direction=direction, fusion="")
        self.__dict__.update(deterministic=as_bool("deterministic", deterministic), end_padding=end_padding)
        self.__dict__.update(allow_tf32=as_bool("allow_tf32", allow_tf32) and x.dtype == "float32")

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Hashes only numbers, because the cached value is pickled and string hashes differ between processes."""
        kind = (self.x.strides, len(self.x.dtype.name), len(self.direction), self.transposed)
        return hash((self.x.shape, self.w.shape, self.stride, self.padding, self.dilation, self.groups, *kind))

    @staticmethod
    def parse(text: str) -> list["Problem"]:
        """The problems in MIOpenDriver commands, logs, API traces, or database keys and records, in order.

        Args:
            text: the text as pasted; prompts, log prefixes and wrapped lines do no harm.

        Anything that may be a typo raises ParseError.
        """
        if not isinstance(text, str):
            raise ArgumentError(f"Problem.parse takes text, not a {type(text).__name__}. For a file: path.read_text()")
        return logs.parse(text, problems_from)

    @cached_property
    def db_key(self) -> str:
        """The key of this problem in MIOpen's find-db."""
        return write_key(self._key)

    @property
    def perf_key(self) -> str:
        """The key of this problem in MIOpen's perf-db, which has tuned kernel parameters."""
        return write_perf_key(self._key)

    @property
    def _key(self) -> Key:
        return _as_key(self.plain)._replace(tf32=self.allow_tf32)

    @property
    def driver_command(self) -> str:
        """The MIOpenDriver command for this problem; a ParseError says why, if there is none."""
        return write_command(_as_command(self))

    @property
    def layout(self) -> str | None:
        """The layout that x, w and y share; None if they are mixed."""
        return self.x.layout if self.x.layout == self.w.layout == self.y.layout else None

    @property
    def other_layout(self) -> str:
        """The opposite layout. For a mixed problem it is channels-last, which at least one tensor already has."""
        first, last = LAYOUTS[self.x.ndim]
        return first if self.layout == last else last

    @property
    def mixed(self) -> bool:
        """Whether x, w and y differ in layout, so that MIOpen cannot run the problem."""
        return self.layout is None

    @property
    def impossible(self) -> bool:
        """Whether y should be empty. MIOpenDriver rounds that up to 1 for a transposed convolution, and runs it."""
        geometry = (self.stride, self.padding, self.dilation, self.transposed, self.output_padding)
        return self.transposed and min(output_lengths(self.x.shape[2:], self.w.shape[2:], *geometry)) < 1

    @property
    def runnable(self) -> bool:
        """False if it is `mixed` or `impossible`, or in int8 and not plainly forward. Those can only be explored."""
        backward = self.direction != "forward" or self.transposed
        return not (self.mixed or self.impossible or (backward and self.x.dtype == "int8"))

    def require_runnable(self) -> None:
        """Raises LayoutError, with the fix, if the problem is `mixed`; or DTypeError for int8 backward."""
        if self.direction != "forward" or self.transposed:
            refuse_int8(self.x)
        if not set(self.x.layouts) & set(self.w.layouts):
            raise operand_errors.mixed_layouts("x", self.x, "w", self.w)
        if self.mixed:
            raise operand_errors.mixed_layouts(
                "y", self.y, *(("x", self.x) if len(self.x.layouts) == 1 else ("w", self.w))
            )

    def tensor(self, role: str) -> TensorSpec:
        """One of the three tensors.

        Args:
            role: "x", "w" or "y".
        """
        return {"x": self.x, "w": self.w, "y": self.y}[role]

    @property
    def inputs(self) -> tuple[TensorSpec, TensorSpec]:
        """The two tensors that this direction reads, in the order of the call: (x, w), (y, w) or (y, x)."""
        first, second = DIRECTIONS[self.direction].reads
        return self.tensor(first), self.tensor(second)

    @property
    def output(self) -> TensorSpec:
        """The tensor that this direction writes: y, x or w."""
        return self.tensor(DIRECTIONS[self.direction].writes)

    @cached_property
    def plain(self) -> "Problem":
        """The same work as MIOpen is given it: 2-D or 3-D, not transposed, padded evenly, and in full precision."""
        none = (0,) * len(self.stride)
        changes: dict[str, object] = {"end_padding": none, "output_padding": none, "allow_tf32": False}
        if self.transposed:
            changes.update(x=self.y, y=self.x, transposed=False, direction=DIRECTIONS[self.direction].transposed)
        elif any(self.end_padding):
            spatial = [length + abs(more) for length, more in zip(self.x.shape[2:], self.end_padding, strict=True)]
            changes["x"] = self.x.like((*self.x.shape[:2], *spatial))
            changes["padding"] = tuple(map(min, self._sides))
        return self._with(**changes)._at_least_2d()

    @property
    def _sides(self) -> list[list[int]]:
        return [[before, before + more] for before, more in zip(self.padding, self.end_padding, strict=True)]

    @property
    def _padding_as_given(self) -> list[int] | list[list[int]] | str:
        if not any(self.end_padding):
            return list(self.padding)
        spans = (gap * (taps - 1) for gap, taps in zip(self.dilation, self.w.shape[2:], strict=True))
        is_same = max(self.stride) == 1 and self._sides == [[span // 2, span - span // 2] for span in spans]
        return "same" if is_same else self._sides

    @property
    def x_start(self) -> tuple[int, ...]:
        """The index at which x begins in the plain problem's x, which has the zeros of uneven padding in it."""
        return (0, 0, *(max(-more, 0) for more in self.end_padding))

    def _at_least_2d(self) -> "Problem":
        if self.x.ndim > 3:
            return self
        tall = {role: at_least_2d(self.tensor(role)) for role in "xwy"}
        ones = {name: (1, *getattr(self, name)) for name in ("stride", "dilation")}
        zeros = {name: (0, *getattr(self, name)) for name in ("padding", "output_padding", "end_padding")}
        return self._with(**tall, **ones, **zeros)

    @property
    def largest_tensor(self) -> int:
        """The number of elements in the largest of the tensors that MIOpen is given."""
        return max(self.plain.tensor(role).size for role in "xwy")

    @property
    def largest_nbytes(self) -> int:
        """The number of bytes in the largest of the tensors that MIOpen is given."""
        return max(self.plain.tensor(role).nbytes for role in "xwy")

    @property
    def strides_fit_int(self) -> bool:
        """Whether no stride is past INT_MAX, where solvers need 64-bit kernels or refuse."""
        return max(self.tensor(role).strides[0] for role in "xwy") <= INT_MAX

    @property
    def im2col_size(self) -> int:
        """The elements into which a GEMM solver unfolds one image."""
        plain = self.plain
        return plain.x.shape[1] * math.prod(plain.w.shape[2:]) * math.prod(plain.y.shape[2:])

    @property
    def naive_work_items(self) -> int:
        """The size of the naive solver's launch: a work-group for each filter, plane or row of the result.

        Some releases leave out the groups for a 2-D channels-last problem, so there this is an upper bound.
        """
        plain = self.plain
        if plain.direction == "backward_weights":
            return plain.w.shape[0] * _NAIVE_GROUP
        batch, channels, outermost = plain.output.shape[:3]
        return batch * (plain.groups * outermost if plain.layout in CHANNELS_LAST else channels) * _NAIVE_GROUP

    @property
    def nbytes(self) -> int:
        """The bytes of x, w and y together."""
        return self.x.nbytes + self.w.nbytes + self.y.nbytes

    @property
    def multiply_adds(self) -> int:
        """How many products the convolution sums in all."""
        return self.plain.y.size * math.prod(self.w.shape[1:])

    @property
    def sum_length(self) -> int:
        """How many products make one element of the result."""
        return max(self.multiply_adds // max(self.output.size, 1), 1)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, which `from_dict` reads."""
        data: dict[str, Any] = {
            role: {"shape": list(spec.shape), "dtype": spec.dtype.name, "layout": spec.layout}
            for role, spec in (("x", self.x), ("w", self.w), ("y", self.y))
        }
        data |= {name: list(getattr(self, name)) for name in ("stride", "dilation", "output_padding")}
        data |= {name: getattr(self, name) for name in ("groups", "transposed", "direction", "deterministic", "fusion")}
        data |= {"allow_tf32": True} if self.allow_tf32 else {}
        return data | {"padding": self._padding_as_given}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Problem":
        """The problem that `to_dict` described.

        Args:
            data: what `to_dict` gave.
        """
        rest = {name: value for name, value in data.items() if name not in ("x", "w", "y", "fusion")}
        x, w, y = TensorSpec(**data["x"]), TensorSpec(**data["w"]), data["y"]
        return cls(x, w, y_layout=y["layout"], y_dtype=y["dtype"], _to_explore=True, **rest)._with(
            fusion=data["fusion"]
        )

    def replace(
        self,
        *,
        direction: str | None = None,
        layout: str | None = None,
        dtype: Any = None,
        x_shape: Sequence[int] | None = None,
        w_shape: Sequence[int] | None = None,
        groups: int | None = None,
        padding: Padding | None = None,
    ) -> "Problem":
        """This problem in another direction, layout, element type or shape. What is not given stays.

        Args:
            direction: "forward", "backward_data" or "backward_weights".
            layout: the layout of all three tensors, such as "NHWC" or "channels_last".
            dtype: the element type of x and w, which y follows.
            x_shape: the shape of x, from which y's is worked out again.
            w_shape: the shape of w.
            groups: the number of groups.
            padding: the zeros on both sides of each spatial axis.
        """
        if padding is None:
            padding = self._padding_as_given
        same_dtype = dtype is None or as_dtype(dtype) == self.x.dtype
        return Problem(
            self.x.like(x_shape, dtype, layout),
            self.w.like(w_shape, dtype, layout),
            stride=self.stride,
            padding=padding,
            dilation=self.dilation,
            groups=self.groups if groups is None else groups,
            transposed=self.transposed,
            output_padding=self.output_padding,
            direction=direction or self.direction,
            deterministic=self.deterministic,
            allow_tf32=self.allow_tf32,
            y_layout=layout or self.y.layout,
            y_dtype=self.y.dtype if same_dtype else None,
            _to_explore=True,
        )._with(fusion=self.fusion)

    def _with(self, **changes: object) -> "Problem":
        other = object.__new__(Problem)
        other.__dict__.update({member.name: getattr(self, member.name) for member in fields(self)}, **changes)
        return other

    def settings(self) -> dict[str, object]:
        """The parameters that differ from their defaults."""
        defaults = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1, "output_padding": 0}
        values = {name: value for name, value in self.to_dict().items() if name in defaults}
        for name, value in values.items():
            if isinstance(value, list) and isinstance(value[0], list):
                values[name] = list(map(tuple, value))
            elif isinstance(value, list):
                values[name] = value[0] if len(set(value)) == 1 else tuple(value)
        return {name: value for name, value in values.items() if value != defaults[name]}

    def __str__(self) -> str:
        return self.in_words()

    def in_words(self, *, direction: bool = True, format: bool = True) -> str:
        """The problem as a line of text.

        Args:
            direction: whether to name the direction.
            format: whether to name the element type and the layout.
        """
        start = ["transposed"] if self.transposed else []
        if direction:
            start.append(self.direction)
        if format:
            start += [self.x.dtype.name, self.layout or "/".join(str(self.tensor(role).layout) for role in "xwy")]
        x, w = ("x".join(map(str, spec.shape)) for spec in (self.x, self.w))
        words = [" ".join([*start, x, "*", w])]
        words += [f"{name} {value}" for name, value in self.settings().items()]
        if self.deterministic:
            words.append("deterministic")
        if self.allow_tf32:
            words.append("TF32 allowed")
        return ", ".join(words)

    def __repr__(self) -> str:
        switches = ("transposed", "deterministic", "allow_tf32")
        settings = self.settings() | {name: True for name in switches if getattr(self, name)}
        if self.mixed:
            settings["y_layout"] = self.y.layout
        if self.x.dtype == "int8" and self.y.dtype != "int32":
            settings["y_dtype"] = self.y.dtype.name
        keywords = "".join(f"{name}={value!r}, " for name, value in settings.items())
        return f"Problem({self.x!r}, {self.w!r}, {keywords}direction={self.direction!r})"


def problems_from(given: Command | Key) -> tuple[Problem, ...]:
    """Returns the problem of a database key, or one problem for each direction of a driver command."""
    return (_from_key(given),) if isinstance(given, Key) else _from_command(given)


def _from_key(key: Key) -> Problem:
    problem = Problem(
        TensorSpec(*key.x),
        TensorSpec(*key.w),
        stride=list(key.stride),
        padding=list(key.padding),
        dilation=list(key.dilation),
        groups=key.groups,
        direction=next(entry.name for entry in DIRECTIONS.values() if entry.letter == key.direction),
        allow_tf32=key.tf32,
        y_layout=key.y.layout,
        y_dtype=key.y.dtype,
        _to_explore=True,
    )
    key.require_output(problem.y.shape)
    return problem


def _from_command(command: Command) -> tuple[Problem, ...]:
    try:
        problem = Problem(
            TensorSpec(*command.x),
            TensorSpec(*command.w),
            stride=command.stride,
            padding=command.padding,
            dilation=command.dilation,
            groups=command.groups,
            transposed=command.transposed,
            output_padding=command.output_padding,
            allow_tf32=command.tf32,
            y_layout=command.y_layout,
            y_dtype=command.x.dtype,
            _to_explore=True,
        )
    except Error as error:
        raise ParseError(f"{error} ({GEOMETRY_HINT})") from None
    if command.y_shape not in (None, problem.y.shape):
        raise ParseError(f"yDesc has shape {command.y_shape}, but the other descriptors give {problem.y.shape}.")
    wanted = [entry.name for entry in DIRECTIONS.values() if command.directions & entry.mask]
    return tuple(problem._with(direction=direction, fusion=command.fusion) for direction in wanted)


def _as_tensor(spec: TensorSpec) -> Tensor:
    return Tensor(spec.shape, spec.dtype.name, str(spec.layout))


def _as_key(plain: Problem) -> Key:
    specs = plain.x, plain.w, plain.y
    x, w, y = map(_as_tensor, specs)
    # MIOpen treats non-increasing strides as channels-first, whichever layout was meant.
    if all(list(spec.strides) == sorted(spec.strides, reverse=True) for spec in specs):
        x, w, y = (tensor._replace(layout=LAYOUTS[plain.x.ndim][0]) for tensor in (x, w, y))
    return Key(x, w, y, plain.stride, plain.padding, plain.dilation, plain.groups, DIRECTIONS[plain.direction].letter)


def _as_command(problem: Problem) -> Command:
    for lacking, what in (
        (problem.deterministic, "has no flag for deterministic mode"),
        (any(problem.end_padding), "cannot pad unevenly"),
        (problem.y.dtype != problem.x.dtype, f"gives int8 convolutions int8 output, not {problem.y.dtype}"),
        (not problem.x.size, "cannot take an empty batch"),
    ):
        if lacking:
            raise ParseError(f"No command expresses this problem: MIOpenDriver {what}. Its key is {problem.db_key}")
    problem = problem._at_least_2d()
    return Command(
        x=_as_tensor(problem.x),
        w=_as_tensor(problem.w),
        y_layout=str(problem.y.layout),
        stride=problem.stride,
        padding=problem.padding,
        dilation=problem.dilation,
        groups=problem.groups,
        transposed=problem.transposed,
        output_padding=problem.output_padding,
        directions=DIRECTIONS[problem.direction].mask,
        tf32=problem.allow_tf32,
    )
