"""The checks of a convolution's shapes, types, padding and layouts, and the output that follows from them."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pymiopen._core.descriptors import operand_errors
from pymiopen._core.descriptors.sizes import INT_MAX, as_int
from pymiopen._core.descriptors.tensor import FLOATS, LAYOUTS, TensorSpec, as_dtype, as_layout
from pymiopen.errors import ArgumentError, DTypeError, ShapeError

PerAxis = int | Sequence[int]


Padding = PerAxis | Sequence[int | Sequence[int]] | str
"""A convolution's padding: one number, a number or a pair (before, after) for each axis, "same" or "valid"."""


def per_axis(name: str, value: object, rank: int, low: int) -> tuple[int, ...]:
    """Returns one validated int of at least `low` per spatial axis, from a single number or from `rank` numbers."""
    several = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    values = list(value) if several and isinstance(value, Iterable) else [value]
    if len(values) not in (1, rank):
        raise ShapeError(f"{name} needs one number, or {rank} for this {rank}-D operation, not {value!r:.60}.")
    return tuple(as_int(name, entry, low, INT_MAX, ShapeError) for entry in values * (rank // len(values)))


def check_ranks(x: TensorSpec, w: TensorSpec) -> None:
    if x.ndim not in LAYOUTS or w.ndim != x.ndim:
        hint = " For a single image, add a batch axis: x[None]" if x.ndim == w.ndim - 1 else ""
        raise ShapeError(
            f"x has shape {x.shape} and w has shape {w.shape}; they need the same number of axes, from 3 (N, C, W) "
            f"to 5 (N, C, D, H, W).{hint}"
        )
    for name, spec, lengths in (("x", x, x.shape[1:]), ("w", w, w.shape)):
        if 0 in lengths:
            raise ShapeError(f"{name} has shape {spec.shape}, but only the batch may be empty.")


def output_dtype(x: TensorSpec, w: TensorSpec, wanted: Any) -> np.dtype[Any]:
    for name, spec, other in (("x", x, w), ("w", w, x)):
        if spec.dtype.name not in (*FLOATS, "int8"):
            better = other.dtype if other.dtype.name in FLOATS else "float32"
            raise DTypeError(
                f"{name} is {spec.dtype}, but MIOpen convolves only {', '.join(FLOATS)} and int8. "
                f"Cast it: {operand_errors.cast(name, spec, better)}"
            )
    operand_errors.require_dtype("w", w, x.dtype, "x is")
    allowed = ("int32", "int8", "float32") if x.dtype == "int8" else (x.dtype.name,)
    result = as_dtype(allowed[0] if wanted is None else wanted)
    if result.name not in allowed:
        raise DTypeError(f"y cannot be {result} when x is {x.dtype}; it can be {' or '.join(allowed)}.")
    return result


def refuse_int8(x: TensorSpec) -> None:
    if x.dtype == "int8":
        raise DTypeError(
            f"MIOpen runs int8 only forward and not transposed. Cast: {operand_errors.cast('x', x, 'float32')}"
        )


def output_channels(x: TensorSpec, w: TensorSpec, groups: int, transposed: bool) -> int:
    needed = w.shape[0] if transposed else w.shape[1] * groups
    if x.shape[1] != needed:
        order = "(C, K / groups, ...)" if transposed else "(K, C / groups, ...)"
        raise ShapeError(
            f"x has {x.shape[1]} channels (shape {x.shape}), but w of shape {w.shape}, read as {order} with "
            f"groups={groups}, takes {needed}.{operand_errors.channels_hint('x', x, needed)}"
        )
    if w.shape[0] % groups:
        raise ShapeError(f"groups={groups} must divide the first axis of w, whose shape is {w.shape}.")
    return w.shape[1] * groups if transposed else w.shape[0]


def output_lengths(
    lengths: Sequence[int],
    taps: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
) -> list[int]:
    """Returns y's spatial lengths, from x's `lengths` and the filter's `taps`. One below 1 means that y is empty."""
    axes = zip(lengths, taps, stride, padding, dilation, output_padding, strict=True)
    if transposed:
        return [(x - 1) * step - 2 * pad + gap * (w - 1) + 1 + extra for x, w, step, pad, gap, extra in axes]
    return [(x + 2 * pad - gap * (w - 1) - 1) // step + 1 for x, w, step, pad, gap, _ in axes]


def padding_by_side(padding: object, rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Returns (before, after), the padding of each spatial axis. `padding` has a number or a pair for each axis."""
    entries = padding.tolist() if isinstance(padding, np.ndarray) else padding
    if not (isinstance(entries, list | tuple) and any(isinstance(entry, list | tuple) for entry in entries)):
        if rank == 1 and isinstance(entries, list | tuple) and len(entries) == 2:
            raise ShapeError(f"padding needs one number for this 1-D operation, or for each side [{tuple(entries)}].")
        even = per_axis("padding", padding, rank, 0)
        return even, even
    pairs = [entry if isinstance(entry, list | tuple) else (entry, entry) for entry in entries]
    if any(len(pair) != 2 for pair in pairs):
        raise ShapeError(f"An axis's padding is one number or a pair (before, after), not as in {padding!r:.60}.")
    if len(pairs) != rank:
        raise ShapeError(f"padding by side needs an entry for each of the {rank} spatial axes, not {padding!r:.60}.")
    before, after = (per_axis("padding", [pair[side] for pair in pairs], rank, 0) for side in (0, 1))
    return before, after


def resolve_padding(
    padding: Padding, extents: list[int], stride: tuple[int, ...], transposed: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    rank = len(extents)
    if not isinstance(padding, str):
        before, after = padding_by_side(padding, rank)
        if transposed and before != after:
            raise ShapeError("A transposed convolution takes the same padding off both sides. Slice its result.")
        return before, tuple(map(operator.sub, after, before))
    if padding == "valid":
        return (0,) * rank, (0,) * rank
    if padding != "same":
        raise ArgumentError(f'padding is numbers, "same" or "valid", not {padding!r:.60}.')
    if transposed or max(stride) > 1:
        raise ShapeError(
            'As in PyTorch, padding="same" needs stride 1 and no transposition. Give the padding in numbers.'
        )
    return per_axis("padding", [(extent - 1) // 2 for extent in extents], rank, 0), tuple(1 - e % 2 for e in extents)


def resolve_layouts(
    x: TensorSpec, w: TensorSpec, y_shape: tuple[int, ...], y_dtype: np.dtype[Any], y_layout: str | None
) -> tuple[TensorSpec, TensorSpec, TensorSpec]:
    """Returns x, w and y with canonical strides, in one shared layout if there is one.

    MIOpen also infers the layout from the strides of size-1 axes, and gives wrong results if those disagree.
    """
    for name, spec, other in (("x", x, w), ("w", w, x)):
        if not spec.layouts:
            raise operand_errors.not_packed(
                name, spec, other.layout if len(other.layouts) == 1 else spec.nearest_layout
            )
    y = TensorSpec(y_shape, y_dtype, as_layout(y_layout, x.ndim) if y_layout is not None else x.layout)
    fitting = [set(x.layouts), set(w.layouts), *([set(y.layouts)] if y_layout else [])]
    shared = set.intersection(*fitting)
    layout = x.layout if x.layout in shared else next(iter(shared), None)
    return x.like(layout=layout), w.like(layout=layout), y.like(layout=layout)
