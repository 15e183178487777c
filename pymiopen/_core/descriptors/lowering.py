"""Models the MIOpen calls that PyTorch for ROCm makes, after its Convolution.cpp, ConvUtils.h and Conv_miopen.cpp."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import INT_MAX
from pymiopen._core.descriptors.tensor import FLOATS, LAYOUTS, TensorSpec
from pymiopen.errors import ShapeError

SUGGEST_NHWC = "PYTORCH_MIOPEN_SUGGEST_NHWC"
NEEDS_VARIABLE = (
    f"This is for a run with {SUGGEST_NHWC}=1, as the model or its input is channels-last. Without that variable "
    "PyTorch hands MIOpen every layer channels-first; set it to 0 here to sweep that."
)
# PyTorch splits a batch of over INT_MAX elements into chunks of this many elements, by MIOpen's direction.
_CHUNK_ELEMENTS = {"forward": 1 << 28, "backward_data": 1 << 27, "backward_weights": 1 << 29}


@dataclass(frozen=True)
class AtenConvCall:
    """The arguments of aten.convolution, with shapes in place of tensors."""

    x: Sequence[int]
    w: Sequence[int]
    dtype: str
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    transposed: bool
    output_padding: Sequence[int]
    groups: int
    deterministic: bool = False

    @classmethod
    def of(cls, x: Any, w: Any, *geometry: Any, deterministic: bool) -> "AtenConvCall":
        """Describes a call on the tensors x and w. `geometry` is aten.convolution's last six arguments."""
        stride, padding, dilation, transposed, output_padding, groups = geometry
        dtype = str(x.dtype).removeprefix("torch.")
        return cls(
            x.shape, w.shape, dtype, stride, padding, dilation, transposed, output_padding, groups, deterministic
        )

    @property
    def geometry(self) -> tuple[Sequence[int], Sequence[int], Sequence[int], bool, Sequence[int], int]:
        """The last six arguments of aten.convolution."""
        return self.stride, self.padding, self.dilation, self.transposed, self.output_padding, self.groups

    def problem(self, direction: str, last: bool, batch: int | None = None) -> Problem:
        layout = LAYOUTS[len(self.x)][last]
        return Problem(
            TensorSpec((batch or self.x[0], *self.x[1:]), self.dtype, layout),
            TensorSpec(self.w, self.dtype, layout),
            stride=self.stride,
            padding=self.padding or "same",
            dilation=self.dilation,
            groups=self.groups,
            transposed=self.transposed,
            output_padding=self.output_padding if self.transposed else 0,
            direction=direction,
            deterministic=self.deterministic,
        )

    def why_not_miopen(self) -> str | None:
        if not math.prod(self.x):
            return "its input is empty, so nothing runs"
        if self.dtype not in FLOATS:
            return f"PyTorch's own kernel runs {self.dtype}"
        if self.groups > 1 and max(self.dilation) > 1:
            return "PyTorch's own kernel runs dilation with groups"
        return None

    def lowered(self, direction: str, last: bool) -> Counter[Problem] | str:
        """Returns the problems that PyTorch gives MIOpen, with their counts, or the reason why it gives none."""
        if why := self.why_not_miopen():
            return why
        try:
            whole = self.problem(direction, last)
        except ShapeError as error:
            return f"MIOpen cannot take it. {error}"
        batch, largest = whole.x.shape[0], max(whole.x.size, whole.y.size)
        image = largest // batch
        if largest <= INT_MAX or image >= INT_MAX:
            return Counter([whole])
        size = max(_CHUNK_ELEMENTS[whole.plain.direction] // image, 1)
        whole_pieces, rest = divmod(batch, size)
        pieces = [(size, whole_pieces), (rest, 1)]
        return Counter({self.problem(direction, last, length): count for length, count in pieces if length and count})

    def describe(self, direction: str) -> str:
        x, w = ("x".join(map(str, shape)) for shape in (self.x, self.w))
        return f"{direction} {self.dtype} {x} * {w}"
