"""The batch norm operations."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pymiopen._core.descriptors.activations import IDENTITY, Nonlinearity
from pymiopen._core.descriptors.operand_errors import require_channels, require_float
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.runtime import compute_units
from pymiopen._gpu.kernels import norms
from pymiopen._gpu.kernels.calls import KernelCall
from pymiopen._gpu.kernels.epilogue import Epilogue, Stage
from pymiopen._gpu.native import primitives
from pymiopen._gpu.native.calls import ArrayAt
from pymiopen._gpu.native.objects import Owned
from pymiopen._gpu.runtime.binding import bind
from pymiopen._gpu.runtime.operation import Access, Launch, Operand
from pymiopen._gpu.runtime.typing import Result
from pymiopen._ops.primitive import COMPILES_FOR_EACH_SHAPE, Fault, Primitive
from pymiopen.errors import ShapeError

SAVED = ("saved_mean", "saved_inverse_deviation")
RUNNING = ("running_mean", "running_variance")
_NEW = ("new_running_mean", "new_running_variance")


class TrainingResult(NamedTuple):
    """The results of batch norm in training. The saved statistics are the batch's own, for the backward pass."""

    y: Result
    saved_mean: Result
    saved_inverse_deviation: Result
    running_mean: Result | None = None
    running_variance: Result | None = None


class TrainingGradients(NamedTuple):
    """The gradients of a norm's x, scale and shift."""

    grad_input: Result
    grad_scale: Result
    grad_shift: Result


def per_channel(x: TensorSpec, *names: str, access: Access = Access.READ) -> list[Operand]:
    return [Operand.per_channel(name, x, access) for name in names]


def gradients_of(x: TensorSpec) -> list[Operand]:
    return [Operand.result("grad_input", x), *per_channel(x, "grad_scale", "grad_shift", access=Access.WRITE)]


def require_batch(x: TensorSpec) -> None:
    if x.size <= x.shape[1]:
        raise ShapeError(f"Training needs more than one value per channel, and x has shape {x.shape}.")


@dataclass(frozen=True)
class _Norm(Primitive):
    x: TensorSpec

    function = "batch_norm"

    def __post_init__(self) -> None:
        require_channels("x", self.x, 2)
        require_float("x", self.x, "batch norm")

    @property
    def _as_image(self) -> TensorSpec:
        """The spec of x reshaped to four axes, which is how MIOpen is always given it."""
        spatial = self.x.shape[2:] or (1,)
        shape = (*self.x.shape[:2], math.prod(spatial[:-1]), spatial[-1])
        return TensorSpec(shape, self.x.dtype, "NCHW" if self.x.fits(None) else "NHWC")

    def faults(self) -> list[Fault]:
        return []

    def _out_of_bounds_read(self, smallest: int) -> Fault:
        plane = math.prod(self.x.shape[2:])
        holds = self.x.fits(None) and plane >= smallest and plane % 4 != 0
        return Fault(holds, "it reads four values at a time, past the end of a plane of this size")


@dataclass(frozen=True)
class Inference(_Norm):
    epsilon: float

    def list_operands(self) -> list[Operand]:
        parameters = per_channel(self.x, "scale", "shift", "mean", "variance")
        return [Operand("x", self.x), *parameters, Operand.result("y", self.x)]

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        x, *parameters, y = map(ArrayAt, range(6))
        call = primitives.batch_norm_inference(handle, self._as_image, x, y, parameters, self.epsilon)
        return bind(call, norms.spoil_negative_variances(self.x, self.epsilon), pointers=self.pointers(device))

    def own_calls(self, units: int) -> list[KernelCall]:
        return Epilogue(self.x, (Stage.NORMALISE,), epsilon=self.epsilon).calls(units)

    @property
    def pointer_aliases(self) -> dict[str, str]:
        return {"source": "x", "spread": "variance", "target": "y"}

    def __str__(self) -> str:
        return f"batch_norm(epsilon={self.epsilon:g})"


@dataclass(frozen=True)
class BatchNormTraining(_Norm):
    """Batch norm in training. The running statistics are updated `in_place`, or else returned as new results."""

    epsilon: float
    momentum: float | None  # None: no running statistics
    in_place: bool = True

    function = "batch_norm_training"
    why_slower = COMPILES_FOR_EACH_SHAPE
    miopen_runs_as = "MIOpen's kernel, then pymiopen's for the channels whose variance has cancelled"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_batch(self.x)

    def list_operands(self) -> list[Operand]:
        inputs = [Operand("x", self.x), *per_channel(self.x, "scale", "shift")]
        results = [Operand.result("y", self.x), *per_channel(self.x, *SAVED, access=Access.WRITE)]
        if self.momentum is not None:
            inputs += per_channel(self.x, *RUNNING, access=Access.UPDATE if self.in_place else Access.READ)
            if not self.in_place:
                results += per_channel(self.x, *_NEW, access=Access.WRITE)
        return inputs + results

    def faults(self) -> list[Fault]:
        return [self._out_of_bounds_read(4096)]

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        x, scale, shift = map(ArrayAt, range(3))
        y, *saved = map(ArrayAt, range(len(self.inputs), len(self.inputs) + 3))
        call = primitives.batch_norm_training(handle, self._as_image, x, y, scale, shift, self.epsilon, saved)
        return bind(call, *self.own_calls(compute_units(device), after_miopen=True), pointers=self.pointers(device))

    def own_calls(
        self, units: int, activation: Nonlinearity = IDENTITY, *, after_miopen: bool = False
    ) -> list[KernelCall]:
        """Returns pymiopen's kernel launches. With `after_miopen`, they only repair and finish MIOpen's results."""
        momentum = self.momentum or 0
        return norms.batch_norm_training(self.x, units, self.epsilon, momentum, activation, after_miopen=after_miopen)

    @property
    def pointer_aliases(self) -> dict[str, str]:
        return dict(zip(_NEW, RUNNING, strict=True)) if self.in_place else {}

    def __str__(self) -> str:
        return f"batch_norm_training(epsilon={self.epsilon:g})"


@dataclass(frozen=True)
class BatchNormBackward(_Norm):
    """Batch norm's backward pass: of inference if its epsilon is given as `frozen_epsilon`, else of training."""

    frozen_epsilon: float | None = None

    function = "batch_norm_backward"
    why_slower = COMPILES_FOR_EACH_SHAPE

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frozen_epsilon is None:
            require_batch(self.x)

    def list_operands(self) -> list[Operand]:
        statistics = SAVED if self.frozen_epsilon is None else ("mean", "variance")
        inputs = [Operand("dy", self.x), Operand("x", self.x), *per_channel(self.x, "scale", *statistics)]
        return inputs + gradients_of(self.x)

    def faults(self) -> list[Fault]:
        return [
            self._out_of_bounds_read(1025),
            Fault(self.frozen_epsilon is not None, "MIOpen has no gradients for batch norm in inference"),
        ]

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        dy, x, scale, mean, inverse, *gradients = map(ArrayAt, range(8))
        return bind(primitives.batch_norm_backward(handle, self._as_image, x, dy, scale, (mean, inverse), gradients))

    def own_calls(self, units: int) -> list[KernelCall]:
        return norms.batch_norm_backward(
            self.x, units, IDENTITY, frozen_epsilon=self.frozen_epsilon, after_miopen=False
        )

    @property
    def pointer_aliases(self) -> dict[str, str]:
        if self.frozen_epsilon is not None:
            return {"spread": "variance"}
        return {"mean": "saved_mean", "spread": "saved_inverse_deviation"}

    def __str__(self) -> str:
        return f"the gradients of {'batch_norm_training' if self.frozen_epsilon is None else 'batch_norm'}"
