"""Recipe: the ops of a fusion plan, as a value. It checks their order and knows their operands."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pymiopen.errors import ArgumentError, DTypeError, ShapeError
from pymiopen.spec import advice
from pymiopen.spec.activations import Activation
from pymiopen.spec.problem import Problem
from pymiopen.spec.tensor import FLOATS, TensorSpec

_TRAINING = ("batch_norm_training", "batch_norm_backward")


@dataclass(frozen=True)
class Step:
    kind: str  # the name of the FusionPlan method
    problem: Problem | None = None
    activation: Activation | None = None
    scale: float = 1.0
    epsilon: float = 0.0
    momentum: float | None = None  # None: no running statistics

    @property
    def name(self) -> str:
        return self.activation.name if self.activation else self.kind

    def __str__(self) -> str:
        if self.problem:
            return f"conv({', '.join(str(self.problem).split(', ')[1:] + ['transposed'] * self.problem.transposed)})"
        if self.kind == "add":
            return f"add(scale={self.scale:g})"
        return str(self.activation or self.kind) + (f"(epsilon={self.epsilon:g})" if self.epsilon else "")


@dataclass(frozen=True)
class Recipe:
    x: TensorSpec
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Recipe":
        kinds = [each.kind for each in self.steps]
        if step.kind in kinds:
            raise ArgumentError(f"The plan already has .{step.kind}(); each op may come once.")
        if kinds and step.kind in ("conv", *_TRAINING):
            raise ArgumentError(f".{step.kind}() must be the first op, but comes after .{kinds[-1]}().")
        if "activation" in kinds:
            raise ArgumentError(f"The activation must be the last op, but .{step.kind}() follows it.")
        if self.training and step.kind != "activation":
            raise ArgumentError(f"Only .activation() can follow .{kinds[0]}(), not .{step.kind}().")
        if step.kind != "conv" and self.x.dtype.name not in FLOATS:
            raise DTypeError(
                f"x is {self.x.dtype}, and .{step.kind}() needs {', '.join(FLOATS)}. "
                f"Cast it: {advice.cast('x', self.x, 'float32')}"
            )
        if step.kind in _TRAINING and self.x.size <= self.x.shape[1]:
            raise ShapeError(f"Training needs more than one value per channel, and x has shape {self.x.shape}.")
        return Recipe(step.problem.x if step.problem else self.x, (*self.steps, step))

    def step(self, kind: str) -> Step | None:
        return next((step for step in self.steps if step.kind == kind), None)

    @property
    def problem(self) -> Problem | None:
        return self.steps[0].problem if self.steps else None

    @property
    def activation(self) -> Activation | None:
        return self.steps[-1].activation if self.steps else None

    @property
    def training(self) -> bool:
        return bool(self.steps) and self.steps[0].kind in _TRAINING

    @property
    def y(self) -> TensorSpec:
        return self.problem.y if self.problem else self.x

    @property
    def statistic(self) -> TensorSpec:
        """Batch norm's parameters are float32 whatever x is: MIOpen misreads any other type."""
        return TensorSpec(self.y.shape[1:2], "float32")

    @cached_property
    def operands(self) -> dict[str, TensorSpec]:
        """By name, in the order of the call."""
        backward = self.step("batch_norm_backward")
        operands = {"dy" if backward else "x": self.x}
        for step in self.steps:
            statistics: tuple[str, ...] = ()
            if step.problem:
                operands["w"] = step.problem.w
            elif step.kind == "bias":
                operands["bias"] = TensorSpec(self.y.shape[1:2], self.y.dtype)
            elif step.kind == "add":
                operands["z"] = self.y
            elif step.kind == "batch_norm":
                statistics = ("scale", "shift", "mean", "variance")
            elif step.kind == "batch_norm_training":
                statistics = ("scale", "shift", "running_mean", "running_variance")[: 2 if step.momentum is None else 4]
            elif step is backward:
                operands["x"] = self.x
                statistics = ("scale", "shift", "saved_mean", "saved_inverse_deviation")
            elif backward:
                operands["y"] = self.x
            operands |= dict.fromkeys(statistics, self.statistic)
        return operands

    def without(self, kind: str) -> "Recipe":
        return Recipe(self.y if kind == "conv" else self.x, tuple(step for step in self.steps if step.kind != kind))

    def with_activation(self, activation: Activation | None) -> "Recipe":
        bare = self.without("activation")
        return bare.then(Step("activation", activation=activation)) if activation else bare

    def with_problem(self, problem: Problem) -> "Recipe":
        return Recipe(problem.x, (replace(self.steps[0], problem=problem), *self.steps[1:]))

    def converted(self, layout: str | None = None, dtype: Any = None) -> "Recipe":
        if self.problem:
            return self.with_problem(self.problem.replace(layout=layout, dtype=dtype))
        return Recipe(self.x.like(dtype=dtype, layout=layout), self.steps)

    def __str__(self) -> str:
        return " + ".join(step.name for step in self.steps)
