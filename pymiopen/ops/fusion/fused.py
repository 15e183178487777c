"""A recipe as one of MIOpen's own fusion plans."""

from pymiopen.device.runtime import Current
from pymiopen.native.calls import At
from pymiopen.native.fusion import NativePlan
from pymiopen.ops import channels
from pymiopen.ops.fusion.recipe import Recipe
from pymiopen.ops.fusion.steps import SPARE, Normalise, TrainBackward
from pymiopen.runtime.binding import bind
from pymiopen.runtime.handle import Context
from pymiopen.runtime.operation import Account, Launch
from pymiopen.spec.activations import IDENTITY, Nonlinearity
from pymiopen.spec.tensor import TensorSpec, at_least_2d


class Fused:
    """Compiles on creation, or raises MIOpenError. That MIOpen compiles a plan does not show that it is right."""

    def __init__(self, context: Context, recipe: Recipe) -> None:
        self.context, self.recipe = context, recipe
        self._at = {name: At(index) for name, index in recipe.positions.items()}
        self._at |= dict.fromkeys(SPARE, At(len(recipe.operands)))
        self.native = NativePlan(context.native, at_least_2d(recipe.x), at_least_2d(recipe.y))
        for step in recipe.steps:
            step.encode(self.native, self._at)
        with Current(context.device):
            self.native.compile()
        self.launch = self.launch_with(recipe.activation)

    def launch_with(self, activation: Nonlinearity | None) -> Launch:
        """The same compiled kernel, with other parameters for its activation."""
        recipe, device = self.recipe, self.context.device
        result = self._at["grad_input" if recipe.has(TrainBackward) else "y"]
        calls, size = self.native.calls(At(0), result, activation), self.native.workspace_size
        if recipe.training:
            finish = recipe.training.own_call(device, activation or IDENTITY, after_miopen=True)
            return bind(*calls, finish, workspace_size=size, copies={"spare": TensorSpec(recipe.x.shape[1:2])})
        if recipe.has(TrainBackward):
            arrays = [At(index) for name, index in recipe.positions.items() if name != "y"]
            finish = channels.gradients(recipe.x, device, arrays, activation or IDENTITY, after_miopen=True)
            return bind(*calls, finish, workspace_size=size)
        if recipe.has(Normalise):
            finish = channels.spoil_negative(recipe.y, device, self._at["variance"], result, recipe.epilogue.epsilon)
            return bind(*calls, finish, workspace_size=size)
        return bind(*calls, workspace_size=size)

    def account(self) -> Account:
        runs_as = "one MIOpen fusion plan"
        if self.recipe.trains:
            runs_as += ", then pymiopen's kernel for any channel that it gets wrong"
        return Account(runs_as, True, self.native.workspace_size, fused=True, notes={"fused": "yes"})
