"""The group norm and layer norm operations. Instance norm is group norm with a group for each channel."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pymiopen._core.descriptors.activations import IDENTITY, ActivationLike, Nonlinearity
from pymiopen._core.descriptors.operand_errors import require_channels, require_float
from pymiopen._core.descriptors.sizes import INT_MAX, as_int, between
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.runtime import compute_units
from pymiopen._gpu.kernels import norms
from pymiopen._gpu.kernels.calls import KernelCall
from pymiopen._gpu.native import primitives
from pymiopen._gpu.native.calls import ArrayAt, Call
from pymiopen._gpu.native.objects import Owned
from pymiopen._gpu.runtime.binding import Pointers, bind
from pymiopen._gpu.runtime.operation import Access, Launch, Operand
from pymiopen._ops.primitive import Fault, Primitive
from pymiopen.errors import DTypeError, ShapeError


@dataclass(frozen=True, kw_only=True)
class Norm(Primitive):
    """The base of group norm and layer norm, forward or backward."""

    x: TensorSpec
    parameters: tuple[str, ...]  # "scale", "shift", both or neither
    parameter_type: str
    epsilon: float
    backward: bool = False
    keeps_statistics: bool = False  # forward then returns the statistics, which spares backward a pass over x

    miopen_runs_as = "MIOpen's kernel, then pymiopen's wherever the variance has cancelled"
    why_slower = "MIOpen's kernel would need pymiopen's after it, wherever the variance cancels"

    @property
    @abstractmethod
    def slice_count(self) -> int:
        """The number of groups or rows that are normalised separately, each with its own mean and variance."""

    @abstractmethod
    def parameter(self, name: str, access: Access) -> Operand: ...

    @abstractmethod
    def forward_calls(self, units: int, *, writes: bool = True) -> list[KernelCall]: ...

    @abstractmethod
    def backward_calls(self, units: int) -> list[KernelCall]: ...

    @abstractmethod
    def miopen_call(self, handle: Owned, arrays: Sequence[ArrayAt | None]) -> Call: ...

    def list_operands(self) -> list[Operand]:
        inputs = [Operand("x", self.x), *(self.parameter(name, Access.READ) for name in self.parameters)]
        access = Access.READ if self.backward else Access.WRITE
        statistics = [Operand("statistics", TensorSpec((self.slice_count, 3)), access)] if self.keeps_statistics else []
        if not self.backward:
            return [*inputs, Operand.result("y", self.x), *statistics]
        sums = [self.parameter(name, Access.WRITE) for name in ("grad_scale", "grad_shift")]
        return [Operand("dy", self.x), *inputs, *statistics, Operand.result("grad_input", self.x), *sums]

    def own_calls(self, units: int) -> list[KernelCall]:
        if not self.backward:
            return self.forward_calls(units)
        if self.keeps_statistics:
            return self.backward_calls(units)
        calls = self.forward_calls(units, writes=False) + self.backward_calls(units)
        room = {"statistics": 12 * self.slice_count}  # three float32 values for each
        return [replace(call, scratch={**call.scratch, **room}) for call in calls]

    def faults(self) -> list[Fault]:
        return [
            Fault(len(self.parameters) == 1, "MIOpen takes both scale and shift, or neither"),
            Fault(bool(self.parameters) and self.parameter_type != self.x.dtype, "MIOpen takes them only in x's type"),
        ]

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        at = self.positions | {"miopen_mean": len(self.operands), "miopen_inverse": len(self.operands) + 1}
        names = ("x", "scale", "shift", "y", "miopen_mean", "miopen_inverse")
        call = self.miopen_call(handle, [ArrayAt(at[name]) if name in at else None for name in names])
        saved = dict.fromkeys(names[-2:], TensorSpec((self.slice_count,), self.x.dtype))
        return bind(call, *self.forward_calls(compute_units(device)), pointers=Pointers(device, at), copies=saved)


def _parameter_type(x: TensorSpec, parameters: Mapping[str, TensorSpec]) -> str:
    for name, spec in parameters.items():
        if spec.dtype not in (x.dtype, "float32"):
            raise DTypeError(f"{name} is {spec.dtype}, but must be float32 or, like x, {x.dtype}.")
        return spec.dtype.name  # the operand check requires the same type of the other parameter
    return x.dtype.name


@dataclass(frozen=True, kw_only=True)
class GroupNormOperation(Norm):
    groups: int
    activation: Nonlinearity

    function = "group_norm"

    @classmethod
    def of(
        cls,
        x: TensorSpec,
        parameters: Mapping[str, TensorSpec],
        groups: int,
        epsilon: float,
        activation: ActivationLike | None,
    ) -> "GroupNormOperation":
        require_channels("x", x, 2)
        require_float("x", x, "group norm")
        groups = as_int("groups", groups, 1, INT_MAX, ShapeError)
        if x.shape[1] % groups:
            raise ShapeError(f"x has shape {x.shape}, and its {x.shape[1]} channels do not make {groups} equal groups.")
        return cls(
            x=x.like(),
            parameters=tuple(parameters),
            parameter_type=_parameter_type(x, parameters),
            epsilon=between("epsilon", epsilon, 0),
            groups=groups,
            activation=IDENTITY if activation is None else Nonlinearity.of(activation),
        )

    @classmethod
    def by_instance(
        cls, x: TensorSpec, parameters: Mapping[str, TensorSpec], epsilon: float, activation: ActivationLike | None
    ) -> "GroupNormOperation":
        require_channels("x", x, 3)
        if math.prod(x.shape[2:]) == 1:
            raise ShapeError(f"As in PyTorch, instance norm needs more than one pixel, and x has shape {x.shape}.")
        return cls.of(x, parameters, x.shape[1], epsilon, activation)

    @property
    def slice_count(self) -> int:
        return self.x.shape[0] * self.groups

    def parameter(self, name: str, access: Access) -> Operand:
        return Operand.per_channel(name, self.x, access, self.parameter_type)

    def forward_calls(self, units: int, *, writes: bool = True) -> list[KernelCall]:
        settings = (self.groups, self.parameter_type, self.epsilon, self.activation)
        return norms.group_norm(self.x, units, *settings, writes=writes)

    def backward_calls(self, units: int) -> list[KernelCall]:
        return norms.group_norm_backward(self.x, units, self.groups, self.parameter_type, self.activation)

    def faults(self) -> list[Fault]:
        per_group = self.x.shape[1] // self.groups
        return [
            Fault(self.backward, "MIOpen has no gradients for group norm"),
            Fault(self.activation != IDENTITY, "MIOpen's group norm takes no activation"),
            Fault(not self.x.fits(None), "MIOpen's group norm takes any tensor to be channels-first"),
            Fault(self.x.size == self.slice_count * per_group, "MIOpen's group norm needs more than one pixel"),
            Fault(
                self.slice_count < 32 or per_group >= 64,
                "MIOpen needs 32 or more groups in the batch, of under 64 channels",
            ),
            *super().faults(),
        ]

    def miopen_call(self, handle: Owned, arrays: Sequence[ArrayAt | None]) -> Call:
        return primitives.group_norm(handle, self.x, self.groups, self.epsilon, arrays)

    def __str__(self) -> str:
        after = "" if self.activation == IDENTITY else f" + {self.activation}"
        name = f"group_norm(groups={self.groups}, epsilon={self.epsilon:g}){after}"
        return f"the gradients of {name}" if self.backward else name


@dataclass(frozen=True, kw_only=True)
class LayerNormOperation(Norm):
    shape: tuple[int, ...]  # of the last axes, over which it normalises

    function = "layer_norm"

    @classmethod
    def of(
        cls, x: TensorSpec, parameters: Mapping[str, TensorSpec], shape: int | Sequence[int], epsilon: float
    ) -> "LayerNormOperation":
        require_float("x", x, "layer norm")
        given = shape if isinstance(shape, tuple | list) else (shape,)
        lengths = tuple(as_int("normalized_shape", length, 1, 1 << 62, ShapeError) for length in given)
        if not lengths or x.shape[-len(lengths) :] != lengths:
            raise ShapeError(f"normalized_shape is {lengths}, but must be the last lengths of x's shape, {x.shape}.")
        return cls(
            x=TensorSpec(x.shape, x.dtype),
            parameters=tuple(parameters),
            parameter_type=_parameter_type(x, parameters),
            epsilon=between("epsilon", epsilon, 0),
            shape=lengths,
        )

    @property
    def slice_count(self) -> int:
        return self.x.size // math.prod(self.shape)

    def parameter(self, name: str, access: Access) -> Operand:
        return Operand(name, TensorSpec(self.shape, self.parameter_type), access)

    def forward_calls(self, units: int, *, writes: bool = True) -> list[KernelCall]:
        return norms.layer_norm(self.x, units, math.prod(self.shape), self.parameter_type, self.epsilon, writes=writes)

    def backward_calls(self, units: int) -> list[KernelCall]:
        return norms.layer_norm_backward(self.x, units, math.prod(self.shape), self.parameter_type)

    def faults(self) -> list[Fault]:
        return [
            Fault(self.backward, "MIOpen's gradients of layer norm lose their accuracy beside a large mean"),
            Fault(self.slice_count >= 1 << 22, "MIOpen launches a block for each row, too many here"),
            *super().faults(),
        ]

    def miopen_call(self, handle: Owned, arrays: Sequence[ArrayAt | None]) -> Call:
        rows = TensorSpec((self.slice_count, math.prod(self.shape)), self.x.dtype)
        return primitives.layer_norm(handle, rows, self.epsilon, arrays)

    def __str__(self) -> str:
        name = f"layer_norm({self.shape}, epsilon={self.epsilon:g})"
        return f"the gradients of {name}" if self.backward else name
