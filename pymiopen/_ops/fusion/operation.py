"""Fusion: a recipe as an operation, which runs fused if MIOpen computes it correctly, and otherwise unfused."""

from dataclasses import dataclass

from pymiopen._core.log import INFO, timed
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Operand, Operation, Policy
from pymiopen._ops.fusion.attempt import FusionAttempt, NotFusedError
from pymiopen._ops.fusion.fused import FusedLauncher
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen._ops.fusion.refusal import refusal
from pymiopen._ops.fusion.unfused import UnfusedLauncher
from pymiopen._ops.solvers.table import Solver


@dataclass(frozen=True)
class Fusion(Operation):
    recipe: Recipe
    unfused_because: str | None = None
    solver: Solver | None = None

    @property
    def function(self) -> str:  # type: ignore[override]
        return "conv" if self.recipe.problem else "to_device"

    def list_operands(self) -> list[Operand]:
        return self.recipe.operands

    def prepare(self, handle: Handle, policy: Policy) -> FusedLauncher | UnfusedLauncher:
        if self.unfused_because:
            return UnfusedLauncher(handle, self.recipe, policy, self.solver).because(self.unfused_because)
        attempt = FusionAttempt(self.recipe, handle, policy)
        try:
            with timed(INFO, "Fusing %s for x %s", self, self.recipe.operands[0].spec):
                return attempt.fuse()
        except NotFusedError as cause:
            if not policy.fallback:
                raise refusal(attempt, cause) from None
            hint = "; assume_finite=True admits it" if cause.finite_only else ""
            return attempt.unfused.because(f"{cause}{hint}")

    def __str__(self) -> str:
        return " -> ".join(map(self.recipe.describe, self.recipe.ops)) or "none"
