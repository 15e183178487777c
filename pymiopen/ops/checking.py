"""Running two launches on the same data, made on the device, to see whether they agree."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pymiopen.device.array import DeviceArray
from pymiopen.device.kernels import blocks_for
from pymiopen.device.streams import Stream, elapsed_ms
from pymiopen.device.typing import HostArray
from pymiopen.device.workspace import Workspace
from pymiopen.native.status import explained
from pymiopen.ops.kernels import own_kernel
from pymiopen.runtime.handle import Context
from pymiopen.runtime.operation import Access, Launch, Operand
from pymiopen.spec.tensor import TensorSpec

POSITIVE = ("variance", "running_variance", "saved_inverse_deviation")
_SIZES = {"shift": 0.5, "mean": 0.5, "saved_mean": 0.25}
_SUMS = ("grad_scale", "grad_shift", "grad_bias")
_TOLERANCE = {"float32": 3e-5, "float16": 4 * 2.0**-11, "bfloat16": 4 * 2.0**-8}
_TIMED_RUNS = 3
_MARGIN = 1 << 14  # elements of NaN on either side of each operand, which show a read outside it
_SAME_SIGN, _BOTH_SIGNS, _UNEVEN_SIGNS = range(3)  # as in checking.hip


class Draw(NamedTuple):
    """Values for every operand. None is 0, so that every tap and channel counts."""

    seed: int = 0
    factors: Mapping[str, float] = {}  # by operand
    carrier: str | None = None  # the operand that has NaN and infinities instead
    turn: int = 0  # which of those its first channel has


class Bench:
    """The inputs, and two sets of results. Only a flag for each channel comes back from the device."""

    def __init__(self, operands: Sequence[Operand], context: Context, stream: Stream, limit: int | None) -> None:
        self._context, self._stream, self._workspace = context, stream, Workspace(limit)
        self._results = [each for each in operands if each.access is Access.WRITE]
        self._first = operands[0].spec
        with stream.active():
            self.inputs = {each.name: self._fenced(each.spec) for each in operands[: -len(self._results)]}
            self._sets = [[self._fenced(each.spec) for each in self._results] for _ in range(2)]
            self._flags = DeviceArray._empty(TensorSpec(_channels(self._results[0].spec)[:1], "int32"), stream)

    def _fenced(self, spec: TensorSpec) -> DeviceArray:
        room = DeviceArray._empty(TensorSpec((spec.size + 2 * _MARGIN,), spec.dtype), self._stream)
        room._fill(0xFF, self._stream)
        return room._view(spec, _MARGIN)

    def fill(self, draw: Draw, derive: Launch | None = None) -> None:
        """`derive` then works out those inputs that follow from others."""
        stream, through_w = self._stream, draw.carrier == "x" and "w" in self.inputs
        with stream.active():
            for number, (name, array) in enumerate(self.inputs.items()):
                size, signs = _SIZES.get(name, 1.0), _BOTH_SIGNS
                if name == "w":
                    size = 2.0 ** -round(math.log2(0.6 * math.sqrt(array.size // array.shape[0])))
                if name in POSITIVE or (name == "w" and through_w):  # so that infinities of one sign meet
                    signs = _SAME_SIGN
                elif name == "x":
                    signs = _UNEVEN_SIGNS
                channels = (1, 1) if through_w else _channels(array.spec)
                special = draw.turn if name == draw.carrier else -1
                values = (draw.seed * 16 + number, size * draw.factors.get(name, 1), signs, special)
                fill = own_kernel("checking.hip", "fill", "P4qf2i", array.spec, stream.device)
                fill(stream, blocks_for(array.size), array._start, array.size, *channels, *values)
            if derive:
                derive(list(self.inputs.values()), stream, self._workspace)

    def run(self, launch: Launch, into: int) -> None:
        with self._stream.active(), explained():
            for result in self._sets[into]:
                result._fill(0x7B, self._stream)  # a large number in every type, so that an unwritten element shows
            self._context.use(self._stream)
            launch([*self.inputs.values(), *self._sets[into]], self._stream, self._workspace)

    def milliseconds(self, launch: Launch) -> float:
        """The least of a few runs. The launch must have run before."""

        def work() -> None:
            self._context.use(self._stream)
            launch([*self.inputs.values(), *self._sets[0]], self._stream, self._workspace)

        return min(elapsed_ms(self._stream, work) for _ in range(_TIMED_RUNS))

    def differs(self, typical: float = 1) -> bool:
        """Whether the two sets differ anywhere, by more than rounding in values of a typical size."""
        self._flag_differences(typical)
        return bool(self._flags.numpy().any())

    def equal_channels(self) -> HostArray:
        """As with `differs`, only a kernel can raise a flag; so a run that skips launches plans as usual."""
        self._flag_differences(1)
        with self._stream.active():
            invert = own_kernel("checking.hip", "invert", "Pq", self._first, self._stream.device)
            invert(self._stream, blocks_for(self._flags.size), self._flags._start, self._flags.size)
        return self._flags.numpy().astype(bool)

    def _flag_differences(self, typical: float) -> None:
        stream = self._stream
        with stream.active():
            self._flags._fill(0, stream)
            for operand, one, other in zip(self._results, *self._sets, strict=True):
                relative = _TOLERANCE[one.dtype.name]
                absolute = relative * typical
                if operand.name in _SUMS:  # of terms that may have been rounded to x's type
                    relative = _TOLERANCE[self._first.dtype.name]
                    absolute = relative * typical * math.sqrt(self._first.size / one.size)
                arguments = (one._start, other._start, self._flags._start, one.size, *_channels(one.spec))
                flag = own_kernel("checking.hip", "flag_differences", "3P3q2f", one.spec, stream.device)
                flag(stream, blocks_for(one.size), *arguments, relative, absolute)


def _channels(spec: TensorSpec) -> tuple[int, int]:
    """How many there are, and how many elements of one lie side by side."""
    return (spec.size, 1) if spec.ndim < 2 else (spec.shape[1], spec.strides[1])
