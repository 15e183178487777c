"""Recipe: a fusion plan's ops as an immutable value, which checks their order and lists their operands."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from pymiopen._core.descriptors.activations import IDENTITY, Nonlinearity
from pymiopen._core.descriptors.operand_errors import require_float
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.kernels.epilogue import Epilogue, Stage
from pymiopen._gpu.runtime.operation import Operand
from pymiopen._ops.batch_norm.operations import SAVED, BatchNormTraining, gradients_of, per_channel, require_batch
from pymiopen.errors import ArgumentError

Op = Literal["conv", "bias", "add", "batch_norm", "batch_norm_training", "batch_norm_backward", "activation"]
"""An op of a fusion plan, by the name of the FusionPlan method that adds it."""

_TRAINING_OPS = ("batch_norm_training", "batch_norm_backward")
_STAGES = {
    "bias": Stage.BIAS,
    "add": Stage.ADD,
    "batch_norm": Stage.NORMALISE,
    "batch_norm_backward": Stage.NORMALISE_BY_SAVED,
}


@dataclass(frozen=True)
class Recipe:
    """The ops in order, and their settings. Each op may come only once, so each setting belongs to one op."""

    x: TensorSpec
    ops: tuple[Op, ...] = ()
    problem: Problem | None = None
    z_scale: float = 1.0  # of the residual that "add" takes
    epsilon: float = 0.0
    momentum: float | None = None  # None if a training batch norm keeps no running statistics
    activation: Nonlinearity | None = None

    def require_can_append(self, op: Op) -> None:
        if op in self.ops:
            raise ArgumentError(f"The plan already has .{op}(); each op may come once.")
        if self.ops and op in ("conv", *_TRAINING_OPS):
            raise ArgumentError(f".{op}() must be the first op, but comes after .{self.ops[-1]}().")
        if self.activation:
            raise ArgumentError(f"The activation must be the last op, but .{op}() follows it.")
        if self.trains and op != "activation":
            raise ArgumentError(f"Only .activation() can follow .{self.ops[0]}(), not .{op}().")
        if op != "conv":
            require_float("x", self.x, f".{op}()")
        if op in _TRAINING_OPS:
            require_batch(self.x)

    @classmethod
    def of_conv(cls, problem: Problem) -> "Recipe":
        return cls(problem.x, ("conv",), problem)

    def then(self, op: Op, **settings: Any) -> "Recipe":
        self.require_can_append(op)
        return replace(self, ops=(*self.ops, op), **settings)

    @property
    def training(self) -> BatchNormTraining | None:
        """The recipe's training batch norm as a standalone operation with the same operands; None if it has none."""
        if "batch_norm_training" not in self.ops:
            return None
        return BatchNormTraining(self.x, self.epsilon, self.momentum, in_place=False)

    @property
    def is_backward(self) -> bool:
        return "batch_norm_backward" in self.ops

    @property
    def trains(self) -> bool:
        return any(op in _TRAINING_OPS for op in self.ops)

    @property
    def y(self) -> TensorSpec:
        return self.problem.y if self.problem else self.x

    @cached_property
    def operands(self) -> list[Operand]:
        x, y = self.x, self.y
        if self.training:
            return list(self.training.operands)
        if self.is_backward:
            inputs = [Operand("dy", x), Operand("x", x), *per_channel(x, "scale", "shift", *SAVED)]
            return [*inputs, *([Operand("y", x)] if self.activation else []), *gradients_of(x)]
        inputs = [Operand("x", x), Operand("w", self.problem.w)] if self.problem else [Operand("x", x)]
        for op in self.ops:
            if op == "bias":
                inputs.append(Operand.per_channel("bias", y, dtype=y.dtype))
            elif op == "add":
                inputs.append(Operand("z", y))
            elif op == "batch_norm":
                inputs += per_channel(y, "scale", "shift", "mean", "variance")
        return [*inputs, Operand.result("y", y)]

    @property
    def positions(self) -> dict[str, int]:
        return {operand.name: index for index, operand in enumerate(self.operands)}

    @property
    def epilogue(self) -> Epilogue:
        """The recipe's element-wise ops, as one pass of pymiopen's kernel."""
        stages = tuple(_STAGES[op] for op in self.ops if op in _STAGES)
        return Epilogue(self.y, stages, self.activation or IDENTITY, self.z_scale, self.epsilon)

    def without(self, op: Op) -> "Recipe":
        rest = replace(self, ops=tuple(other for other in self.ops if other != op))
        if op == "conv":
            return replace(rest, x=self.y, problem=None)
        return replace(rest, activation=None) if op == "activation" else rest

    def with_activation(self, activation: Nonlinearity | None) -> "Recipe":
        bare = self.without("activation")
        return bare.then("activation", activation=activation) if activation else bare

    def converted(self, layout: str | None = None, dtype: str | None = None) -> "Recipe":
        problem = self.problem and self.problem.replace(layout=layout, dtype=dtype)
        return replace(self, x=problem.x if problem else self.x.like(dtype=dtype, layout=layout), problem=problem)

    def describe(self, op: Op) -> str:
        """Returns an op with its settings, as in "conv(padding 1)"."""
        if op == "conv" and self.problem:
            settings = [f"{name} {value}" for name, value in self.problem.settings().items()]
            settings += [switch for switch in ("deterministic", "transposed") if getattr(self.problem, switch)]
            return f"conv({', '.join(settings)})"
        if op == "add":
            return f"add(scale={self.z_scale:g})"
        if op in ("batch_norm", "batch_norm_training"):
            return f"{op}(epsilon={self.epsilon:g})"
        return str(self.activation) if op == "activation" else op

    def __str__(self) -> str:
        return " + ".join(self.activation.name if self.activation and op == "activation" else op for op in self.ops)
