"""The ops of a fusion plan. Each lists its operands, and adds itself to MIOpen's plan or to the unfused epilogue."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from pymiopen._core.descriptors.activations import Nonlinearity
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.kernels.epilogue import Epilogue, Stage
from pymiopen._gpu.native.calls import ArrayAt
from pymiopen._gpu.native.fusion import NativePlan
from pymiopen._gpu.runtime.operation import Operand
from pymiopen._ops.batch_norm.operations import SAVED, per_channel

Positions = Mapping[str, ArrayAt]
SCRATCH_STATISTICS = ("spare_mean", "spare_variance")  # takes MIOpen's running statistics, which are wrong


@dataclass(frozen=True)
class Step:
    method: ClassVar[str]  # the name of the FusionPlan method that adds it
    must_be_first: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.method

    def inputs(self, y: TensorSpec) -> list[Operand]:
        return []

    def add_to_plan(self, plan: NativePlan, at: Positions) -> None:
        raise NotImplementedError(f"MIOpen has no {self.method} op.")

    def add_to_epilogue(self, epilogue: Epilogue) -> Epilogue:
        return epilogue

    def __str__(self) -> str:
        return self.method


@dataclass(frozen=True)
class ConvStep(Step):
    problem: Problem

    method, must_be_first = "conv", True

    def inputs(self, y: TensorSpec) -> list[Operand]:
        return [Operand("w", self.problem.w)]

    def add_to_plan(self, plan: NativePlan, at: Positions) -> None:
        plan.convolution(self.problem.plain, at["w"])

    def __str__(self) -> str:
        settings = [f"{name} {value}" for name, value in self.problem.settings().items()]
        if self.problem.deterministic:
            settings.append("deterministic")
        if self.problem.transposed:
            settings.append("transposed")
        return f"conv({', '.join(settings)})"


@dataclass(frozen=True)
class BiasStep(Step):
    method = "bias"

    def inputs(self, y: TensorSpec) -> list[Operand]:
        return [Operand.per_channel("bias", y, dtype=y.dtype)]

    def add_to_plan(self, plan: NativePlan, at: Positions) -> None:
        plan.bias(at["bias"])

    def add_to_epilogue(self, epilogue: Epilogue) -> Epilogue:
        return replace(epilogue, stages=(*epilogue.stages, Stage.BIAS))


@dataclass(frozen=True)
class AddStep(Step):
    scale: float

    method = "add"

    def inputs(self, y: TensorSpec) -> list[Operand]:
        return [Operand("z", y)]

    def add_to_epilogue(self, epilogue: Epilogue) -> Epilogue:
        return replace(epilogue, stages=(*epilogue.stages, Stage.ADD), z_scale=self.scale)

    def __str__(self) -> str:
        return f"add(scale={self.scale:g})"


@dataclass(frozen=True)
class BatchNormStep(Step):
    epsilon: float

    method = "batch_norm"

    def inputs(self, y: TensorSpec) -> list[Operand]:
        return per_channel(y, "scale", "shift", "mean", "variance")

    def add_to_plan(self, plan: NativePlan, at: Positions) -> None:
        plan.batch_norm([at[name] for name in ("scale", "shift", "mean", "variance")], self.epsilon)

    def add_to_epilogue(self, epilogue: Epilogue) -> Epilogue:
        return replace(epilogue, stages=(*epilogue.stages, Stage.NORMALISE), epsilon=self.epsilon)

    def __str__(self) -> str:
        return f"batch_norm(epsilon={self.epsilon:g})"


@dataclass(frozen=True)
class TrainingStep(Step):
    epsilon: float
    momentum: float | None  # None: no running statistics

    method, must_be_first = "batch_norm_training", True

    def add_to_plan(self, plan: NativePlan, at: Positions) -> None:
        plan.batch_norm_training([at[name] for name in ("scale", "shift", *SAVED, *SCRATCH_STATISTICS)], self.epsilon)

    def __str__(self) -> str:
        return f"batch_norm_training(epsilon={self.epsilon:g})"


@dataclass(frozen=True)
class TrainingBackwardStep(Step):
    method, must_be_first = "batch_norm_backward", True

    def inputs(self, y: TensorSpec) -> list[Operand]:
        return [Operand("x", y), *per_channel(y, "scale", "shift", *SAVED)]

    def add_to_plan(self, plan: NativePlan, at: Positions) -> None:
        plan.batch_norm_backward([at[name] for name in ("x", "scale", "shift", "grad_scale", "grad_shift", *SAVED)])

    def add_to_epilogue(self, epilogue: Epilogue) -> Epilogue:
        return replace(epilogue, stages=(Stage.NORMALISE_BY_SAVED,))


@dataclass(frozen=True)
class ActivationStep(Step):
    activation: Nonlinearity

    method = "activation"

    @property
    def name(self) -> str:
        return self.activation.name

    def add_to_plan(self, plan: NativePlan, at: Positions) -> None:
        plan.activation(self.activation, at["y"] if "dy" in at else None)

    def add_to_epilogue(self, epilogue: Epilogue) -> Epilogue:
        return replace(epilogue, activation=self.activation)

    def __str__(self) -> str:
        return str(self.activation)
