"""Epilogue: bias, residual, batch norm and an activation or its gradient, as one pass."""

from dataclasses import dataclass
from enum import Enum, auto

from pymiopen._core.descriptors.activations import IDENTITY, Nonlinearity
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.kernels.calls import KernelCall
from pymiopen._gpu.kernels.tiling import Passes, ReductionSets


def activation_fields(activation: Nonlinearity) -> dict[str, float]:
    """Returns the fields of the struct Activation in activations.hip."""
    return dict(zip("abc", activation.alpha_beta_gamma, strict=True))


class Stage(Enum):
    """A step of the element-wise pass, numbered as in epilogue.hip."""

    BIAS = auto()
    ADD = auto()
    NORMALISE = auto()
    NORMALISE_BY_SAVED = auto()


@dataclass(frozen=True)
class Epilogue:
    spec: TensorSpec
    stages: tuple[Stage, ...] = ()
    activation: Nonlinearity = IDENTITY
    z_scale: float = 1.0
    epsilon: float = 0.0

    def calls(self, units: int, *, backward: bool = False) -> list[KernelCall]:
        """Returns the calls that map `source` to `target`. `backward` gives the activation's gradient, from `dy`."""
        if not self.spec.size:
            return []
        names = [*(stage.name for stage in self.stages), *["NO_STAGE"] * 3]
        defines = dict(zip(("FIRST", "SECOND", "THIRD"), names, strict=False))
        defines |= {"ACTIVATION": self.activation.name.upper(), "BACKWARD": str(int(backward))}
        op = {"z_scale": self.z_scale, "epsilon": self.epsilon, "activation": activation_fields(self.activation)}
        by_channel = any(stage is not Stage.ADD for stage in self.stages)
        sets = ReductionSets.by_channel(self.spec) if by_channel else ReductionSets(1, 1, self.spec.size)
        inputs = 2 if backward or Stage.ADD in self.stages else 1
        return [Passes("epilogue.hip", self.spec, sets, units, op, defines, inputs, reduces=False).elementwise()]
