"""TensorSpec: the shape, element type and strides of a tensor, and the layouts that those strides fit."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

from pymiopen._core.descriptors.sizes import SIZE_MAX, as_int
from pymiopen.errors import DTypeError, LayoutError, ShapeError, suggestion

if TYPE_CHECKING:
    import torch

DType: TypeAlias = Union[str, type, np.dtype[Any], "torch.dtype"]

# By rank: channels-first, then channels-last.
LAYOUTS = {3: ("NCW", "NWC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}
CHANNELS_LAST = frozenset(last for _, last in LAYOUTS.values())
FLOATS = ("float32", "float16", "bfloat16")
_SHORT_NAMES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16", "bfp16": "bfloat16", "float": "float32"}


def as_dtype(dtype: Any) -> np.dtype[Any]:
    """Returns the NumPy dtype for a NumPy type, a PyTorch type or a type's name."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.").lower()
        dtype = _SHORT_NAMES.get(dtype, dtype)
        if dtype == "bfloat16":
            import ml_dtypes  # imported late, as some of its releases are slow to import

            dtype = ml_dtypes.bfloat16
    try:
        result: np.dtype[Any] | None = None if dtype is None else np.dtype(dtype).newbyteorder("=")
    except (TypeError, ValueError, SyntaxError):
        result = None
    if result is None or not (result.kind in "fiub" or result.name == "bfloat16") or result.itemsize > 8:
        raise DTypeError(f"{dtype!s:.60} is not an element type for MIOpen, which takes {', '.join(FLOATS)} and int8.")
    return result


def as_layout(layout: object, rank: int) -> str:
    """Returns a layout's canonical name for this rank. "channels_first" and "channels_last" are accepted too."""
    names = LAYOUTS.get(rank, ())
    known = dict(zip((*names, "CHANNELS_FIRST", "CHANNELS_LAST"), names * 2, strict=False))
    name = known.get(layout.strip().upper().replace("-", "_")) if isinstance(layout, str) else None
    if name is None:
        options = f"Use {' or '.join(names)}.{suggestion(layout, names)}" if names else "Layouts need 3 to 5 axes."
        raise LayoutError(f"{layout!r:.60} is not a layout for a tensor with {rank} axes. {options}")
    return name


def axis_order(rank: int, layout: str | None) -> tuple[int, ...]:
    """Returns a layout's axes from the outermost in memory to the innermost."""
    return (0, *range(2, rank), 1) if layout in CHANNELS_LAST else tuple(range(rank))


@lru_cache(maxsize=1024)
def packed_strides(shape: tuple[int, ...], layout: str | None) -> tuple[int, ...]:
    strides, step = [0] * len(shape), 1
    for axis in reversed(axis_order(len(shape), layout)):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


def _numbers(name: str, values: Any, low: int, error: type[ShapeError | LayoutError]) -> tuple[int, ...]:
    if (
        not isinstance(values, Iterable)
        or isinstance(values, str | bytes | set | dict)
        or getattr(values, "ndim", 1) != 1
    ):
        raise error(f"{name} must be a sequence of whole numbers, not {values!r:.60}.")
    return tuple(as_int(f"Each entry of {name}", value, low, SIZE_MAX, error) for value in values)


@dataclass(frozen=True, init=False, repr=False)
class TensorSpec:
    """The shape, element type and strides of a tensor, without its data.

    Args:
        shape: up to five lengths, always in the order N, C, (D,) H, W.
        dtype: a NumPy or PyTorch type, or its name.
        layout: such as "NHWC" or "channels_last"; by default channels-first.
        strides: steps in elements, in place of a layout.
        origin: the array library in whose terms error messages give their fixes.

    Examples:
        >>> mi.TensorSpec((2, 3, 4, 4), "float16", layout="NHWC").strides
        (48, 1, 12, 3)
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...]
    origin: str = field(compare=False)  # the array library, so that messages can show the fix in it

    def __init__(
        self,
        shape: Sequence[int],
        dtype: DType = "float32",
        layout: str | None = None,
        strides: Sequence[int] | None = None,
        *,
        origin: str = "spec",
    ) -> None:
        shape, dtype = _numbers("shape", shape, 0, ShapeError), as_dtype(dtype)
        if len(shape) > 5:
            raise ShapeError(f"A tensor has at most 5 axes (N, C, D, H, W), and shape {shape} has {len(shape)}.")
        if math.prod(max(length, 1) for length in shape) * dtype.itemsize > SIZE_MAX:
            raise ShapeError(f"A {dtype} tensor of shape {shape} has more bytes than 64 bits can count.")
        name = None if layout is None else as_layout(layout, len(shape))
        steps = packed_strides(shape, name) if strides is None else _numbers("strides", strides, -SIZE_MAX, LayoutError)
        if len(steps) != len(shape):
            raise LayoutError(f"Shape {shape} needs {len(shape)} strides, not {steps}.")
        self.__dict__.update(shape=shape, dtype=dtype, strides=steps, origin=origin)
        if name:
            if strides is not None and name not in self.layouts:
                raise LayoutError(f"Strides {steps} are not {name} for shape {shape}. Give strides or a layout.")
            self.__dict__["layout"] = name

    @classmethod
    def of(cls, array: Any, name: str = "array") -> "TensorSpec":
        """The description of an array.

        Args:
            array: a NumPy array, a PyTorch tensor or a DeviceArray.
            name: what error messages call it.
        """
        spec = array if isinstance(array, cls) else getattr(array, "spec", None)
        if isinstance(spec, cls):
            return spec
        if isinstance(array, np.ndarray):
            # A stride that is not a whole number of elements becomes 0, which fits no layout.
            width = array.itemsize or 1
            return cached_spec(
                array.shape, array.dtype, tuple(0 if step % width else step // width for step in array.strides), "numpy"
            )
        if is_torch(array):
            if str(array.layout) != "torch.strided" or array.is_nested:
                raise LayoutError(f"{name} is a sparse or nested tensor; MIOpen needs a dense one: {name}.to_dense()")
            return cached_spec(tuple(array.shape), array.dtype, array.stride(), "torch")
        raise DTypeError(
            f"{name} is a {type(array).__name__}, not an array. Pass a NumPy array, a PyTorch tensor or a device "
            f'array, as in np.asarray({name}, "float32").'
        )

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @cached_property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @cached_property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return self.size * self.dtype.itemsize

    def fits(self, layout: str | None) -> bool:
        """Whether the elements lie packed in this layout. The stride of an axis of length 1 says nothing.

        Args:
            layout: such as "NHWC"; None for C order.
        """
        axes = zip(self.shape, self.strides, packed_strides(self.shape, layout), strict=True)
        return not self.size or all(length == 1 or stride == packed for length, stride, packed in axes)

    @cached_property
    def layouts(self) -> tuple[str, ...]:
        """Every layout that fits: both when C = 1 or H = W = 1, and neither for most views."""
        return tuple(name for name in LAYOUTS.get(self.ndim, ()) if self.fits(name))

    @cached_property
    def layout(self) -> str | None:
        """The layout given, or else the one that fits best; None for a view that is not packed."""
        exact = (name for name in self.layouts if self.strides == packed_strides(self.shape, name))
        return next(exact, next(iter(self.layouts), None))

    @property
    def nearest_layout(self) -> str | None:
        """`layout`, or for a view the layout of the tensor that it seems cut from."""
        if self.layout or self.ndim not in LAYOUTS:
            return self.layout
        spatial = [abs(step) for length, step in zip(self.shape[2:], self.strides[2:], strict=True) if length > 1]
        return LAYOUTS[self.ndim][self.shape[1] > 1 and 0 < abs(self.strides[1]) < min(spatial, default=0)]

    @cached_property
    def packed(self) -> bool:
        """Whether the elements lie without gaps, channels-first or channels-last."""
        return bool(self.layouts) or self.fits(None)

    @cached_property
    def signature(self) -> str:
        """Equal for two tensors exactly when they arrange the same elements alike. Text compares and hashes fast."""
        steps = [step if length > 1 and self.size else 0 for length, step in zip(self.shape, self.strides, strict=True)]
        return f"{self.dtype.name}{self.shape}{steps}"

    def like(
        self, shape: Sequence[int] | None = None, dtype: DType | None = None, layout: str | None = None
    ) -> "TensorSpec":
        """A packed tensor with canonical strides, like this one but for what is given.

        Args:
            shape: other lengths.
            dtype: another element type.
            layout: another layout.
        """
        shape = self.shape if shape is None else _numbers("shape", shape, 0, ShapeError)
        if layout is None and len(shape) in LAYOUTS:
            layout = LAYOUTS[len(shape)][self.nearest_layout in CHANNELS_LAST]
        name = None if layout is None else as_layout(layout, len(shape))
        return _packed(shape, self.dtype if dtype is None else as_dtype(dtype), name, self.origin)

    def reshaped(self, shape: object) -> "TensorSpec":
        """The same memory under another shape, in which one length may be -1."""
        lengths = list(_numbers("shape", shape, -1, ShapeError))
        known = math.prod(length for length in lengths if length != -1)
        if lengths.count(-1) == 1 and known:
            lengths[lengths.index(-1)] = self.size // known
        if -1 in lengths or math.prod(lengths) != self.size:
            raise ShapeError(f"An array of shape {self.shape} has {self.size:,} elements, and cannot be {shape}.")
        if self.fits(None):
            return TensorSpec(lengths, self.dtype, origin=self.origin)
        strides = _strides_of_view(self, lengths)
        if strides is None:
            raise LayoutError(
                f"{self} cannot have shape {tuple(lengths)} without a copy. "
                'Make one first, as in mi.to_device(array, layout="channels_first").'
            )
        return TensorSpec(lengths, self.dtype, strides=strides, origin=self.origin)

    def __str__(self) -> str:
        arrangement = self.layout or ("" if self.packed else f"strides {self.strides}")
        return f"{'x'.join(map(str, self.shape))} {self.dtype} {arrangement}".strip()

    def __repr__(self) -> str:
        canonical = self.layout and self.strides == packed_strides(self.shape, self.layout)
        arrangement = f"layout={self.layout!r}" if canonical else f"strides={self.strides}"
        return f"TensorSpec({self.shape}, {self.dtype.name!r}, {arrangement})"


def _strides_of_view(spec: TensorSpec, shape: Sequence[int]) -> list[int] | None:
    """Returns the strides that view `spec` with another shape, or None if the reshape needs a copy.

    Starting from the last axis, each new axis is cut from a run of old axes that step evenly through memory.
    """
    old = [(length, step) for length, step in zip(spec.shape, spec.strides, strict=True) if length > 1]
    strides, run, step = [], 1, 1
    for length in reversed(shape):
        while run % length:
            more, its_step = old.pop()
            if run == 1:
                step = its_step
            elif its_step != run * step:
                return None
            run *= more
        strides.append(step)
        run, step = run // length, step * length
    return strides[::-1]


@lru_cache(maxsize=1024)
def cached_spec(shape: tuple[int, ...], dtype: Any, strides: tuple[int, ...] | None, origin: str) -> TensorSpec:
    """Returns a cached TensorSpec for an array, so that repeated calls reuse the spec's cached properties."""
    return TensorSpec(shape, dtype, strides=strides, origin=origin)


@lru_cache(maxsize=1024)
def _packed(shape: tuple[int, ...], dtype: np.dtype[Any], layout: str | None, origin: str) -> TensorSpec:
    return TensorSpec(shape, dtype, layout, origin=origin)


def at_least_2d(spec: TensorSpec) -> TensorSpec:
    """Returns a 1-D tensor as the 2-D tensor of height 1 that MIOpen is given. Other tensors are unchanged."""
    return spec.like((*spec.shape[:2], 1, spec.shape[2])) if spec.ndim == 3 else spec


def is_torch(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, getattr(torch, "Tensor", ()))
