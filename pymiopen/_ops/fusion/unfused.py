"""Runs a recipe without MIOpen's fusion: its convolution or training batch norm, and one element-wise kernel.

MIOpen's own bias and activation calls are wrong for channels-last, and lack bfloat16.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from pymiopen._core.descriptors.activations import IDENTITY, Nonlinearity
from pymiopen._gpu.device.array import DeviceArray
from pymiopen._gpu.device.runtime import compute_units
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.runtime.binding import Pointers, bind
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Launch, Launcher, LaunchInfo, Operation, Policy
from pymiopen._ops.batch_norm.operations import BatchNormBackward
from pymiopen._ops.conv.operation import ConvOperation
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen._ops.solvers.table import Solver


def kernel_pointers(recipe: Recipe, device: int, **more: int) -> Pointers:
    """Returns the positions of the recipe's operands, under their own names and those in pymiopen's kernels."""
    at = recipe.positions
    renamed = {"saved_mean": "mean", "variance": "spread", "saved_inverse_deviation": "spread"}
    return Pointers(device, at | {new: at[old] for old, new in renamed.items() if old in at} | more)


def epilogue_launch(recipe: Recipe, device: int, source: int, target: int, *, backward: bool = False) -> Launch:
    """Returns a launch of the recipe's element-wise ops, which reads position `source` and writes `target`."""
    calls = recipe.epilogue.calls(compute_units(device), backward=backward)
    return bind(*calls, pointers=kernel_pointers(recipe, device, source=source, target=target))


class UnfusedLauncher:
    """Launches a recipe in two steps. `main_launcher` runs its convolution or training batch norm, if it has one."""

    def __init__(self, handle: Handle, recipe: Recipe, policy: Policy, solver: Solver | None = None) -> None:
        self._recipe, self._device = recipe, handle.device
        self._reason = ""
        first: Operation | None = recipe.training
        if recipe.problem:
            first = ConvOperation(recipe.problem, solver)
        elif recipe.is_backward:
            first = BatchNormBackward(recipe.x)
        self.main_launcher: Launcher | None = first.prepare(handle, replace(policy, fallback=True)) if first else None
        self.context = self.main_launcher.context if self.main_launcher else handle._context()
        self.launch = self.launch_with(recipe.activation)

    def because(self, reason: str) -> Self:
        """Notes why the recipe is not fused, for `info`."""
        self._reason = reason
        return self

    def _needs_pass(self, activation: Nonlinearity | None) -> bool:
        has_stages = bool(self._recipe.epilogue.stages) and not self._recipe.trains
        return self.main_launcher is None or has_stages or activation not in (None, IDENTITY)

    def launch_with(self, activation: Nonlinearity | None) -> Launch:
        recipe = self._recipe.with_activation(activation)
        at = recipe.positions
        if self.main_launcher is None:
            return epilogue_launch(recipe, self._device, 0, at["y"])
        main, with_pass = self.main_launcher.launch, self._needs_pass(activation)
        if recipe.is_backward:
            return self._backward(recipe, main, with_pass)
        if not with_pass:
            return main
        rest = epilogue_launch(recipe, self._device, at["y"], at["y"])
        convolves = recipe.problem is not None

        def launch(arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
            main((arrays[0], arrays[1], arrays[-1]) if convolves else arrays, stream, workspace)
            rest(arrays, stream, workspace)

        return launch

    def _backward(self, recipe: Recipe, main: Launch, with_pass: bool) -> Launch:
        through = epilogue_launch(recipe, self._device, recipe.positions["x"], -1, backward=True) if with_pass else None

        def launch(arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
            dy, x, scale, _, mean, inverse = arrays[:6]
            if through:
                dy = workspace._copy("activation's gradient", recipe.x, stream)
                through([*arrays, dy], stream, workspace)
            main([dy, x, scale, mean, inverse, *arrays[-3:]], stream, workspace)

        return launch

    def info(self) -> LaunchInfo:
        recipe = self._recipe
        main = self.main_launcher.info() if self.main_launcher else LaunchInfo("", by_miopen=False)
        parts = [main.runs_as] if self.main_launcher else []
        if self._needs_pass(recipe.activation):
            rest = recipe.activation if recipe.trains else recipe.without("conv")
            parts.insert(0 if recipe.is_backward else 1, f"one pass of pymiopen's kernel for {rest}")
        return replace(main, runs_as=", then ".join(parts), notes={"fused": f"no: {self._reason}", **main.notes})
