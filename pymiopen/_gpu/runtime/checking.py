"""Runs two launches on the same device-generated inputs, and checks that their results agree."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.array import DeviceArray, memset, new_array, view_of
from pymiopen._gpu.device.kernels import launch as launch_kernel
from pymiopen._gpu.device.streams import Stream, elapsed_ms
from pymiopen._gpu.device.typing import HostArray
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.kernels.calls import over_elements
from pymiopen._gpu.native.status import explained
from pymiopen._gpu.runtime.handle import NativeHandle
from pymiopen._gpu.runtime.operation import Access, Launch, Operand
from pymiopen.errors import HipError

POSITIVE = ("variance", "running_variance", "saved_inverse_deviation")
_SIZES = {"shift": 0.5, "mean": 0.5, "saved_mean": 0.25}
_SUMS = ("grad_scale", "grad_shift", "grad_bias")
_TOLERANCE = {"float32": 3e-5, "float16": 4 * 2.0**-11, "bfloat16": 4 * 2.0**-8}
_SMALLEST = {"float32": 2.0**-125, "float16": 2.0**-23, "bfloat16": 2.0**-125}  # kernels may flush what is below
_UNWRITTEN = (0x7B, 0x77)  # bytes that make large numbers in every type; a different one for each set of results
_TIMED_RUNS = 3
MARGIN = 1 << 14  # elements of NaN on either side of each operand, which show a read outside it
_SAME_SIGN, _BOTH_SIGNS, _UNEVEN_SIGNS = range(3)  # as in checking.hip


def checks_are_on() -> bool:
    """Whether MIOpen's kernels are checked before their first use."""
    return os.environ.get("PYMIOPEN_SKIP_CHECKS", "").strip().lower() not in ("1", "true", "yes", "on")


def no_kernel_ran() -> HipError:
    return HipError("A check failed, as none of its kernels ran. PYMIOPEN_SKIP_CHECKS=1 switches the checks off.")


def with_margins(spec: TensorSpec) -> TensorSpec:
    return TensorSpec((spec.size + 2 * MARGIN,), spec.dtype)


class RandomInputs(NamedTuple):
    """Settings for a check's random inputs. No value is 0, so that every tap and channel affects the result."""

    seed: int = 0
    factors: Mapping[str, float] = {}  # multiplies the values of each operand named
    carrier: str | None = None  # the operand that is filled with NaN and infinities instead
    turn: int = 0  # what the carrier's first channel has: 0 for NaN, 1 for infinity, 2 for minus infinity
    tails: bool = False  # whether x has magnitudes from 2^-27 to 32, and not only about 1
    typical: float = 1  # the magnitude of intermediate values, which sets the absolute tolerance; 0 for none


class CheckBuffers:
    """A check's inputs and two sets of results, on the device. Only one flag for each channel is downloaded."""

    def __init__(self, operands: Sequence[Operand], context: NativeHandle, stream: Stream, limit: int | None) -> None:
        self._context, self._stream, self._workspace = context, stream, Workspace(limit)
        self._results = [operand for operand in operands if operand.access is Access.WRITE]
        self._first = operands[0].spec
        with stream.active():
            self.inputs = {operand.name: self._padded(operand.spec) for operand in operands[: -len(self._results)]}
            self._sets = [[self._padded(operand.spec) for operand in self._results] for _ in range(2)]
            count = _channels(self._results[0].spec)[0] + 1  # the last flag shows that the comparison ran
            self._flags = new_array(TensorSpec((count,), "int32"), stream)

    def _padded(self, spec: TensorSpec) -> DeviceArray:
        """Allocates an array between two margins, and fills all three with NaN."""
        allocation = new_array(with_margins(spec), self._stream)
        memset(allocation, 0xFF, self._stream)
        return view_of(allocation, spec, MARGIN)

    def fill(self, draw: RandomInputs, derive: Launch | None = None) -> None:
        """Fills the inputs with random values, and then runs `derive` to compute the inputs that depend on others."""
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
                channels, run = (1, 1) if through_w else _channels(array.spec)
                values = {
                    "seed": draw.seed * 16 + number,
                    "size": size * draw.factors.get(name, 1),
                    "signs": signs,
                    "special": draw.turn if name == draw.carrier else -1,
                    "tails": draw.tails and name == "x",
                }
                sizes = {"count": array.size, "channels": channels, "run": run}
                fill = over_elements("checking.hip", "fill", array.spec, array.size, **sizes, **values)
                launch_kernel(fill, stream, to=array.ptr)
            if derive:
                derive(list(self.inputs.values()), stream, self._workspace)

    def run(self, launch: Launch, into: int) -> None:
        with self._stream.active(), explained():
            for result in self._sets[into]:
                memset(result, _UNWRITTEN[into], self._stream)
            self._context.use(self._stream)
            launch([*self.inputs.values(), *self._sets[into]], self._stream, self._workspace)

    def milliseconds(self, launch: Launch) -> float:
        """Returns the shortest time of a few runs. The launch must be warmed up."""

        def work() -> None:
            self._context.use(self._stream)
            launch([*self.inputs.values(), *self._sets[0]], self._stream, self._workspace)

        return min(elapsed_ms(self._stream, work) for _ in range(_TIMED_RUNS))

    def agree(self, launch: Launch, trusted: Launch, draw: RandomInputs, derive: Launch | None = None) -> bool:
        """Whether `launch` matches `trusted` up to rounding. With the checks off, it runs `launch` and returns True."""
        self.fill(draw, derive)
        self.run(launch, into=0)
        if not checks_are_on():
            return True
        self.run(trusted, into=1)
        return not self.differing_channels(draw.typical).any()

    def differing_channels(self, typical: float = 1) -> HostArray:
        """Returns a flag for each channel in which the two sets of results differ by more than rounding explains."""
        stream = self._stream
        with stream.active():
            memset(self._flags, 0, stream)
            for operand, one, other in zip(self._results, *self._sets, strict=True):
                relative = _TOLERANCE[one.dtype.name]
                absolute = relative * typical + _SMALLEST[one.dtype.name]
                if operand.name in _SUMS:  # their terms may have been rounded to x's type
                    relative = _TOLERANCE[self._first.dtype.name]
                    absolute = relative * typical * math.sqrt(self._first.size / one.size)
                ran = self._flags._end - self._flags.dtype.itemsize
                channels, run = _channels(one.spec)
                sizes = {"count": one.size, "channels": channels, "run": run}
                tolerances = {"relative": relative, "absolute": absolute}
                flag = over_elements("checking.hip", "flag_differences", one.spec, one.size, **sizes, **tolerances)
                launch_kernel(flag, stream, got=one.ptr, wanted=other.ptr, flags=self._flags.ptr, ran=ran)
        flags = self._flags.numpy().astype(bool)
        if not flags[-1]:
            raise no_kernel_ran()
        return flags[:-1]


def _channels(spec: TensorSpec) -> tuple[int, int]:
    """Returns the number of channels, and how many consecutive elements belong to one channel."""
    return (spec.size, 1) if spec.ndim < 2 else (spec.shape[1], spec.strides[1])
