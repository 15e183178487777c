"""Operation, a frozen value that lists its operands and can prepare a launch; and the types around it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import ClassVar, Protocol

from pymiopen._core.descriptors.operand_errors import require_like
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.array import DeviceArray
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.runtime.handle import Handle, NativeHandle

Launch = Callable[[Sequence[DeviceArray], Stream, Workspace], None]
"""Queues an operation's work. It takes one array for each operand, as planned and ready on the active stream."""


class Access(Enum):
    READ = "read"
    UPDATE = "read and written"
    WRITE = "written"


@dataclass(frozen=True)
class Operand:
    name: str
    spec: TensorSpec
    access: Access = Access.READ
    channels_of: int | None = None  # for a per-channel vector: x's rank, at which (1, K, 1, ...) is accepted too

    @classmethod
    def result(cls, name: str, spec: TensorSpec) -> "Operand":
        return cls(name, spec, Access.WRITE)

    @classmethod
    def per_channel(
        cls, name: str, x: TensorSpec, access: Access = Access.READ, dtype: object = "float32"
    ) -> "Operand":
        """Returns an operand with one value per channel of x. MIOpen's batch norm misreads any type but float32."""
        return cls(name, TensorSpec(x.shape[1:2], str(dtype)), access, x.ndim)

    @property
    def forms(self) -> list[TensorSpec]:
        if self.channels_of is None:
            return [self.spec]
        return [self.spec, self.spec.like((1, self.spec.size, *[1] * (self.channels_of - 2)))]


@dataclass(frozen=True)
class Policy:
    """The caller's constraints on how an operation may run."""

    fallback: bool = True
    assume_finite: bool = False
    workspace_limit: int | None = None
    fastest: bool = False  # use MIOpen's kernel only where it is also the faster one, as the functions do


@dataclass(frozen=True)
class LaunchInfo:
    runs_as: str
    by_miopen: bool
    workspace_size: int = 0
    fused: bool = False
    solver: str | None = None
    notes: Mapping[str, str] = field(default_factory=dict)


class Launcher(Protocol):
    """Runs a prepared operation.

    A launcher that may switch solvers also has `warmed_up`: the Launch that has run successfully, which the fast path
    calls directly, or None before the first run.
    """

    @property
    def context(self) -> NativeHandle:
        """The C handle that must be set to the stream."""

    @property
    def launch(self) -> Launch: ...

    def info(self) -> LaunchInfo: ...


@dataclass(frozen=True)
class FixedLauncher:
    """A Launcher that always makes the same launch."""

    context: NativeHandle
    launch: Launch
    how: LaunchInfo

    def info(self) -> LaunchInfo:
        return self.how


class Operation(ABC):
    """The base of all operations. Subclasses are frozen dataclasses that validate their fields, without a GPU."""

    function: ClassVar[str]  # the public function that converts layouts for it
    elementwise: ClassVar[bool] = False  # whether the result may be written over an operand

    @abstractmethod
    def list_operands(self) -> list[Operand]:
        """Returns the operands in call order, with the results last."""

    @abstractmethod
    def prepare(self, handle: Handle, policy: Policy) -> Launcher:
        """Compiles what is needed and returns the Launcher. Raises if the policy allows no correct way to run."""

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(self.list_operands())

    @cached_property
    def inputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.access is not Access.WRITE)

    @cached_property
    def results(self) -> tuple[Operand, ...]:
        return self.operands[len(self.inputs) :]

    @property
    def positions(self) -> dict[str, int]:
        return {operand.name: index for index, operand in enumerate(self.operands)}

    def require_fit(self, operand: Operand, given: TensorSpec, *, any_strides: bool, name: str | None = None) -> None:
        require_like(name or operand.name, given, operand.spec, operand.channels_of, any_strides, self.function)
