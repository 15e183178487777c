"""The check of a fused plan against the unfused path, at its real size and on the device.

MIOpen compiles plans that it then computes wrongly, and does not say which solver it took. Each set of random inputs
is run again with the activation's input negated, so that no element hides behind a ReLU. A check counts only once each
operand has been seen to change every channel of the result.
"""

import math
from collections.abc import Iterator
from enum import Enum

import numpy as np

from pymiopen._core.descriptors.activations import Nonlinearity
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.typing import HostArray
from pymiopen._gpu.runtime.checking import POSITIVE, CheckBuffers, RandomInputs, checks_are_on
from pymiopen._gpu.runtime.operation import Access
from pymiopen._ops.fusion.fused import FusedLauncher
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen._ops.fusion.unfused import UnfusedLauncher, epilogue_launch


class FusionAccuracy(Enum):
    EXACT = "it is right"
    FINITE_ONLY = "MIOpen's fused kernel is right for finite values only: it loses a NaN or an infinity"
    WRONG = "MIOpen compiles it but computes it wrongly, as a check against the unfused path showed"
    BLIND = "its result does not depend on all its operands, so no check can show that MIOpen computes it rightly"


_MOST_SEEDS = 3
_NEGATED = ("x", "bias", "mean", "saved_mean", "shift")
# Parameters with which each activation saturates as little as possible, and so hides no error.
_UNSATURATED = {"clipped_relu": (1e4,), "clamp": (-1e4, 1e4), "tanh": (1.0, 1.0)}


class FusionCheck:
    """Compares a fused launcher with an unfused one. `fused` may be compiled from an equivalent of `recipe`."""

    def __init__(
        self, recipe: Recipe, fused: FusedLauncher, unfused: UnfusedLauncher, stream: Stream, limit: int | None
    ) -> None:
        self._recipe, self._fused, self._unfused, self._device = recipe, fused, unfused, stream.device
        self._buffers = CheckBuffers(recipe.operands, fused.context, stream, limit)

    def verdict(self) -> FusionAccuracy:
        recipe, activation = self._recipe, self._recipe.activation
        unsaturated = activation and Nonlinearity(activation.name, _UNSATURATED.get(activation.name, activation.values))
        self._use(unsaturated)
        if not checks_are_on():
            return FusionAccuracy.EXACT if self._agree(RandomInputs()) else FusionAccuracy.WRONG
        unseen = {name: np.ones(recipe.y.shape[1], bool) for name in _required_operands(recipe)}
        for number, inputs in enumerate(_inputs_and_negations()):
            if not self._agree(inputs):
                return FusionAccuracy.WRONG
            for name, channels in unseen.items():
                if channels.any():
                    channels &= self._unchanged_by(name, inputs)
            if number % 2 and not any(channels.any() for channels in unseen.values()):
                break
        else:
            return FusionAccuracy.BLIND
        if activation and unsaturated != activation:  # again with the real parameters, and inputs that reach the bounds
            self._use(activation)
            gain = min(max(abs(value) for value in (1, *activation.values) if math.isfinite(value)), 1000)
            scaled = "scale" if "scale" in recipe.positions else "x"
            if not self._agree(RandomInputs(factors={scaled: gain}, typical=gain)):
                return FusionAccuracy.WRONG
        if recipe.trains:  # pymiopen's kernel recomputes any channel that holds a NaN or an infinity
            return FusionAccuracy.EXACT
        carrier = next(name for name in ("shift", "bias", "x") if name in recipe.positions)
        turns = range(3 if carrier == "x" or recipe.y.shape[1] < 3 else 1)
        exact = all(self._agree(RandomInputs(carrier=carrier, turn=turn)) for turn in turns)
        return FusionAccuracy.EXACT if exact else FusionAccuracy.FINITE_ONLY

    def milliseconds(self) -> tuple[float, float]:
        """Returns the times of the fused and of the unfused launch."""
        self._buffers.fill(RandomInputs())
        return self._buffers.milliseconds(self._fused.launch), self._buffers.milliseconds(self._unfused.launch)

    def _use(self, activation: Nonlinearity | None) -> None:
        recipe, fused = self._recipe, self._fused
        self._run_fused = fused.launch if activation == recipe.activation else fused.launch_with(activation)
        self._run_unfused = self._unfused.launch_with(activation)
        self._make_y = None
        if "y" in self._buffers.inputs:  # a backward plan takes y, which must match the forward plan's result
            at = recipe.positions
            self._make_y = epilogue_launch(recipe.with_activation(activation), self._device, at["x"], at["y"])

    def _agree(self, inputs: RandomInputs) -> bool:
        return self._buffers.agree(self._run_fused, self._run_unfused, inputs, self._make_y)

    def _unchanged_by(self, name: str, inputs: RandomInputs) -> HostArray:
        """Flags the channels that scaling an operand leaves unchanged. Needs the fused result for `inputs`."""
        factor = inputs.factors.get(name, 1) * (4 if name in POSITIVE else -2)
        self._buffers.fill(inputs._replace(factors={**inputs.factors, name: factor}), self._make_y)
        self._buffers.run(self._run_fused, into=1)
        return ~self._buffers.differing_channels()


def _inputs_and_negations() -> Iterator[RandomInputs]:
    for seed in range(_MOST_SEEDS):
        yield RandomInputs(seed)
        yield RandomInputs(seed, dict.fromkeys(_NEGATED, -1))


def _required_operands(recipe: Recipe) -> list[str]:
    """Names the operands on which the result must depend. MIOpen's kernel is never given the running statistics."""
    spared = ("shift", "y") if recipe.is_backward else ("running_mean", "running_variance")
    return [operand.name for operand in recipe.operands if operand.access is Access.READ and operand.name not in spared]
