"""Windows: the geometry of a pooling, checked as PyTorch checks it."""

from dataclasses import dataclass

from pymiopen._core.descriptors.geometry import PerAxis, per_axis
from pymiopen._core.descriptors.operand_errors import require_channels, require_float
from pymiopen._core.descriptors.sizes import as_bool
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen.errors import ShapeError

Geometry = tuple[PerAxis | None, PerAxis | None, PerAxis, PerAxis, bool]
"""The arguments of `Windows.over` after x."""


def count_windows(length: int, taps: int, step: int, pad: int, gap: int, ceil_mode: bool) -> int:
    room = length + 2 * pad - gap * (taps - 1) - 1
    count = (room + step - 1 if ceil_mode else room) // step + 1
    if ceil_mode and (count - 1) * step >= length + pad:  # the last window must start inside
        return count - 1
    return count


@dataclass(frozen=True)
class Windows:
    x: TensorSpec
    y: TensorSpec
    size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]

    @classmethod
    def over(
        cls,
        x: TensorSpec,
        kernel_size: PerAxis | None,
        stride: PerAxis | None,
        padding: PerAxis,
        dilation: PerAxis,
        ceil_mode: bool,
    ) -> "Windows":
        """Validates the pooling arguments and derives y. With no `kernel_size`, one window covers each image."""
        require_channels("x", x, 3)
        require_float("x", x, "pooling")
        rank, ceil_mode = x.ndim - 2, as_bool("ceil_mode", ceil_mode)
        size = per_axis("kernel_size", x.shape[2:] if kernel_size is None else kernel_size, rank, 1)
        steps = size if stride is None else per_axis("stride", stride, rank, 1)
        pads, gaps = per_axis("padding", padding, rank, 0), per_axis("dilation", dilation, rank, 1)
        if any(pad > taps // 2 for pad, taps in zip(pads, size, strict=True)):
            raise ShapeError(f"As in PyTorch, padding {pads} may be at most half the kernel_size {size}.")
        lengths = [count_windows(*axis, ceil_mode) for axis in zip(x.shape[2:], size, steps, pads, gaps, strict=True)]
        if min(lengths) < 1:
            raise ShapeError(
                f"A window of {size} with dilation {gaps} spans more than x's size {x.shape[2:]} with padding {pads}."
            )
        return cls(x.like(), x.like((*x.shape[:2], *lengths)), size, steps, pads, gaps)

    @property
    def overhangs(self) -> bool:
        """Whether a last window reaches past the padding, as with `ceil_mode`."""
        axes = zip(self.x.shape[2:], self.y.shape[2:], self.size, self.stride, self.padding, strict=True)
        return any((count - 1) * step + taps > length + 2 * pad for length, count, taps, step, pad in axes)

    def __str__(self) -> str:
        settings = {"stride": self.stride, "padding": self.padding, "dilation": self.dilation}
        defaults = {"stride": self.size, "padding": (0,) * len(self.size), "dilation": (1,) * len(self.size)}
        given = (f"{name} {value}" for name, value in settings.items() if value != defaults[name])
        return ", ".join(["x".join(map(str, self.size)), *given])
