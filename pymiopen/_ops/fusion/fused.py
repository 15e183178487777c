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
from pymiopen._ops.batch_norm.operations import SAVED
from pymiopen._ops.fusion.recipe import Op, Recipe
from pymiopen._ops.fusion.unfused import kernel_pointers

_SPARE_STATISTICS = ("spare_mean", "spare_variance")  # takes MIOpen's running statistics, which are wrong


class FusedLauncher:
    """Launches a recipe as a MIOpen fusion plan, unchecked. Compiles on creation, or raises MIOpenError."""

    def __init__(self, context: NativeHandle, recipe: Recipe) -> None:
        self.context, self.recipe = context, recipe
        self._at = {name: ArrayAt(index) for name, index in recipe.positions.items()}
        self._at |= dict.fromkeys(_SPARE_STATISTICS, ArrayAt(len(recipe.operands)))
        self.native = NativePlan(context.native, at_least_2d(recipe.x), at_least_2d(recipe.y))
        for op in recipe.ops:
            self._add(op)
        with DeviceGuard(context.device):
            self.native.compile()
        self.launch = self.launch_with(recipe.activation)

    def _add(self, op: Op) -> None:
        recipe, plan, at = self.recipe, self.native, self._at
        if op == "conv" and recipe.problem:
            plan.convolution(recipe.problem.plain, at["w"])
        elif op == "bias":
            plan.bias(at["bias"])
        elif op == "batch_norm":
            plan.batch_norm([at[name] for name in ("scale", "shift", "mean", "variance")], recipe.epsilon)
        elif op == "batch_norm_training":
            names = ("scale", "shift", *SAVED, *_SPARE_STATISTICS)
            plan.batch_norm_training([at[name] for name in names], recipe.epsilon)
        elif op == "batch_norm_backward":
            plan.batch_norm_backward([at[name] for name in ("x", "scale", "shift", "grad_scale", "grad_shift", *SAVED)])
        elif op == "activation" and recipe.activation:
            plan.activation(recipe.activation, at["y"] if recipe.is_backward else None)
        else:
            raise NotImplementedError(f"MIOpen has no {op} op.")

    def launch_with(self, activation: Nonlinearity | None) -> Launch:
        """Returns a launch of the same compiled kernel, with other parameters for its activation."""
        recipe, device = self.recipe, self.context.device
        result = self._at["grad_input" if recipe.is_backward else "y"]
        calls, size = self.native.calls(ArrayAt(0), result, activation), self.native.workspace_size
        units, copies, repair = compute_units(device), {}, []
        if recipe.training:
            repair = recipe.training.own_calls(units, activation or IDENTITY, after_miopen=True)
            copies["spare"] = TensorSpec(recipe.x.shape[1:2])
        elif recipe.is_backward:
            repair = norms.batch_norm_backward(recipe.x, units, activation or IDENTITY, after_miopen=True)
        elif "batch_norm" in recipe.ops:
            repair = [norms.spoil_negative_variances(recipe.y, recipe.epsilon)]
        return bind(*calls, *repair, pointers=kernel_pointers(recipe, device), workspace_size=size, copies=copies)

    def info(self) -> LaunchInfo:
        runs_as = "one MIOpen fusion plan"
        if self.recipe.trains:
            runs_as += ", then pymiopen's kernel for any channel that it gets wrong"
        return LaunchInfo(runs_as, True, self.native.workspace_size, fused=True, notes={"fused": "yes"})
