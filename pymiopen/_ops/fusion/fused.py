"""A recipe as one of MIOpen's own fusion plans."""

from pymiopen._core.descriptors.activations import IDENTITY, Nonlinearity
from pymiopen._core.descriptors.tensor import TensorSpec, at_least_2d
from pymiopen._gpu.device.runtime import DeviceGuard, compute_units
from pymiopen._gpu.kernels import norms
from pymiopen._gpu.native.calls import ArrayAt
from pymiopen._gpu.native.fusion import NativePlan
from pymiopen._gpu.runtime.binding import bind
from pymiopen._gpu.runtime.handle import NativeHandle
from pymiopen._gpu.runtime.operation import Launch, LaunchInfo
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen._ops.fusion.steps import SCRATCH_STATISTICS, BatchNormStep, TrainingBackwardStep
from pymiopen._ops.fusion.unfused import kernel_pointers


class FusedLauncher:
    """Launches a recipe as a MIOpen fusion plan, unchecked. Compiles on creation, or raises MIOpenError."""

    def __init__(self, context: NativeHandle, recipe: Recipe) -> None:
        self.context, self.recipe = context, recipe
        self._at = {name: ArrayAt(index) for name, index in recipe.positions.items()}
        self._at |= dict.fromkeys(SCRATCH_STATISTICS, ArrayAt(len(recipe.operands)))
        self.native = NativePlan(context.native, at_least_2d(recipe.x), at_least_2d(recipe.y))
        for step in recipe.steps:
            step.add_to_plan(self.native, self._at)
        with DeviceGuard(context.device):
            self.native.compile()
        self.launch = self.launch_with(recipe.activation)

    def launch_with(self, activation: Nonlinearity | None) -> Launch:
        """Returns a launch of the same compiled kernel, with other parameters for its activation."""
        recipe, device = self.recipe, self.context.device
        result = self._at["grad_input" if recipe.has(TrainingBackwardStep) else "y"]
        calls, size = self.native.calls(ArrayAt(0), result, activation), self.native.workspace_size
        units, copies, repair = compute_units(device), {}, []
        if recipe.training:
            repair = recipe.training.own_calls(units, activation or IDENTITY, after_miopen=True)
            copies["spare"] = TensorSpec(recipe.x.shape[1:2])
        elif recipe.has(TrainingBackwardStep):
            repair = norms.batch_norm_backward(recipe.x, units, activation or IDENTITY, after_miopen=True)
        elif recipe.has(BatchNormStep):
            repair = [norms.spoil_negative_variances(recipe.y, recipe.epilogue.epsilon)]
        return bind(*calls, *repair, pointers=kernel_pointers(recipe, device), workspace_size=size, copies=copies)

    def info(self) -> LaunchInfo:
        runs_as = "one MIOpen fusion plan"
        if self.recipe.trains:
            runs_as += ", then pymiopen's kernel for any channel that it gets wrong"
        return LaunchInfo(runs_as, True, self.native.workspace_size, fused=True, notes={"fused": "yes"})
