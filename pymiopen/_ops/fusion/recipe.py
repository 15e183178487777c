"""Recipe: a fusion plan's ops as an immutable value, which checks their order and lists their operands."""

from dataclasses import dataclass
from functools import cached_property

from pymiopen._core.descriptors.activations import Nonlinearity
from pymiopen._core.descriptors.operand_errors import require_float
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.kernels.epilogue import Epilogue
from pymiopen._gpu.runtime.operation import Operand
from pymiopen._ops.batch_norm.operations import BatchNormTraining, gradients_of, require_batch
from pymiopen._ops.fusion.steps import ActivationStep, ConvStep, Step, TrainingBackwardStep, TrainingStep
from pymiopen.errors import ArgumentError


@dataclass(frozen=True)
class Recipe:
    x: TensorSpec
    steps: tuple[Step, ...] = ()

    def require_can_append(self, kind: type[Step]) -> None:
        if self.has(kind):
            raise ArgumentError(f"The plan already has .{kind.method}(); each op may come once.")
        if self.steps and kind.must_be_first:
            raise ArgumentError(f".{kind.method}() must be the first op, but comes after .{self.steps[-1].method}().")
        if self.activation:
            raise ArgumentError(f"The activation must be the last op, but .{kind.method}() follows it.")
        if self.trains and kind is not ActivationStep:
            raise ArgumentError(f"Only .activation() can follow .{self.steps[0].method}(), not .{kind.method}().")
        if kind is not ConvStep:
            require_float("x", self.x, f".{kind.method}()")
        if kind in (TrainingStep, TrainingBackwardStep):
            require_batch(self.x)

    def then(self, step: Step) -> "Recipe":
        self.require_can_append(type(step))
        return Recipe(step.problem.x if isinstance(step, ConvStep) else self.x, (*self.steps, step))

    def has(self, kind: type[Step]) -> bool:
        return any(isinstance(step, kind) for step in self.steps)

    @property
    def problem(self) -> Problem | None:
        return next((step.problem for step in self.steps if isinstance(step, ConvStep)), None)

    @property
    def activation(self) -> Nonlinearity | None:
        return next((step.activation for step in self.steps if isinstance(step, ActivationStep)), None)

    @property
    def training(self) -> BatchNormTraining | None:
        """The recipe's training batch norm as a standalone operation with the same operands; None if it has none."""
        step = next((step for step in self.steps if isinstance(step, TrainingStep)), None)
        return BatchNormTraining(self.x, step.epsilon, step.momentum, in_place=False) if step else None

    @property
    def trains(self) -> bool:
        return self.has(TrainingStep) or self.has(TrainingBackwardStep)

    @property
    def y(self) -> TensorSpec:
        return self.problem.y if self.problem else self.x

    @cached_property
    def operands(self) -> list[Operand]:
        if self.training:
            return list(self.training.operands)
        inputs = [operand for step in self.steps for operand in step.inputs(self.y)]
        if not self.has(TrainingBackwardStep):
            return [Operand("x", self.x), *inputs, Operand.result("y", self.y)]
        if self.activation:
            inputs.append(Operand("y", self.x))
        return [Operand("dy", self.x), *inputs, *gradients_of(self.x)]

    @property
    def positions(self) -> dict[str, int]:
        return {operand.name: index for index, operand in enumerate(self.operands)}

    @property
    def epilogue(self) -> Epilogue:
        """The recipe's element-wise steps, as one pass of pymiopen's kernel."""
        epilogue = Epilogue(self.y)
        for step in self.steps:
            epilogue = step.add_to_epilogue(epilogue)
        return epilogue

    def without(self, kind: type[Step]) -> "Recipe":
        x = self.y if kind is ConvStep else self.x
        return Recipe(x, tuple(other for other in self.steps if type(other) is not kind))

    def with_activation(self, activation: Nonlinearity | None) -> "Recipe":
        bare = self.without(ActivationStep)
        return bare.then(ActivationStep(activation)) if activation else bare

    def converted(self, layout: str | None = None, dtype: str | None = None) -> "Recipe":
        if self.problem:
            problem = self.problem.replace(layout=layout, dtype=dtype)
            return Recipe(problem.x, (ConvStep(problem), *self.steps[1:]))
        return Recipe(self.x.like(dtype=dtype, layout=layout), self.steps)

    def __str__(self) -> str:
        return " + ".join(step.name for step in self.steps)
