"""Compiles a recipe as a MIOpen fusion plan and checks it, or says why it cannot be fused."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property

from pymiopen._core.descriptors.activations import IDENTITY, Nonlinearity
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import exact_bytes
from pymiopen._gpu.native.build import missing_parts
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Policy
from pymiopen._ops.conv.launcher import SolverLauncher
from pymiopen._ops.conv.operation import ConvLauncher
from pymiopen._ops.fusion.fused import FusedLauncher
from pymiopen._ops.fusion.known_faults import fusion_faults, reasons_not_to_try
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen._ops.fusion.self_check import FusionAccuracy, FusionCheck
from pymiopen._ops.fusion.unfused import UnfusedLauncher
from pymiopen._ops.primitive import COMPILES_FOR_EACH_SHAPE, first_fault
from pymiopen._ops.solvers.layers import LayerResults, layer_of, size_of
from pymiopen._ops.solvers.measuring import may_measure
from pymiopen._ops.solvers.table import PARTS
from pymiopen.errors import MIOpenError, NoSolverError, OutOfMemoryError, WorkspaceError

_NO_SOLVER, _FAILED = 8, 7  # miopenStatusUnsupportedOp, miopenStatusUnknownError


class NotFusedError(Exception):
    """Says why a recipe is not fused. `finite_only` and `workspace_size` say which setting would let it fuse."""

    def __init__(self, reason: str, *, finite_only: bool = False, workspace_size: int = 0) -> None:
        super().__init__(reason)
        self.finite_only, self.workspace_size = finite_only, workspace_size


class FusionAttempt:
    """Tries to fuse one recipe under a policy. `unfused` is both the check's reference and the fallback."""

    def __init__(self, recipe: Recipe, handle: Handle, policy: Policy) -> None:
        self.recipe, self.handle, self.policy = recipe, handle, policy

    @cached_property
    def unfused(self) -> UnfusedLauncher:
        return UnfusedLauncher(self.handle, self.recipe, self.policy)

    def fuse(self) -> FusedLauncher:
        """Returns the fused launcher once it has passed its check, or raises NotFusedError with the reason."""
        if self.policy.fastest and self.recipe.problem is None:
            raise NotFusedError(COMPILES_FOR_EACH_SHAPE)
        arch = self.handle.arch
        faults = fusion_faults(self.recipe, arch)
        if self.policy.fastest:
            faults += reasons_not_to_try(self.recipe, arch)
        if fault := first_fault(faults, self.policy.assume_finite):
            raise self._finite_only_error(fault.reason) if fault.only_if_not_finite else NotFusedError(fault.reason)
        if self.policy.fastest and self.recipe.problem:
            self._require_first_size(self.recipe.problem)
        refusals: list[NotFusedError] = []
        for encoded in self._equivalent_recipes():
            try:
                fused = FusedLauncher(self.handle._context(), encoded)
                verdict = self._checked(fused)
            except MIOpenError as error:
                refusals.append(NotFusedError(_failure(error, arch)))
                continue
            if self._admits(verdict):
                return fused
            if verdict is not FusionAccuracy.FINITE_ONLY:
                raise NotFusedError(verdict.value)
            refusals.insert(0, NotFusedError(verdict.value, finite_only=True))
        raise refusals[0]

    def _require_first_size(self, problem: Problem) -> None:
        """Raises for all but a layer's first size, as compiling, checking and timing a plan takes dozens of runs."""
        tries = LayerResults(bool, self.handle.device, layer_of(problem), str(self.recipe), self.policy.assume_finite)
        if (tried := tries.nearest(*size_of(problem))) is None:
            tries.keep(*size_of(problem), True)
        elif tried.shape != problem.plain.x.shape:
            raise NotFusedError("this is a new size of the layer, for which a fusion plan would have to be compiled")

    def _finite_only_error(self, reason: str) -> NotFusedError:
        """Returns the error for a kernel that loses NaN. Only a plan compiles to see if assume_finite would help."""
        if self.policy.fastest:
            return NotFusedError(f"{reason}, so it is tried only with assume_finite=True")
        FusionAttempt(self.recipe, self.handle, replace(self.policy, assume_finite=True)).fuse()
        return NotFusedError(reason, finite_only=True)

    def _admits(self, verdict: FusionAccuracy) -> bool:
        return verdict is FusionAccuracy.EXACT or (verdict is FusionAccuracy.FINITE_ONLY and self.policy.assume_finite)

    def _equivalent_recipes(self) -> Iterator[Recipe]:
        """Yields the recipe, and then equivalent ones that another fused solver may accept or compute exactly."""
        recipe = self.recipe
        if recipe.problem is None:
            yield recipe.converted("channels_first")  # x fits that layout, but may have the other's strides
        elif recipe.ops == ("conv",):  # the 1x1 assembly solver crashes on a plan with no second op
            yield recipe.with_activation(IDENTITY)
        else:
            yield recipe
        # The OpenCL ReLU is x * (x > 0), which is NaN for -inf. Of the convolutions, only that slow kernel takes ELU.
        if recipe.activation == Nonlinearity("relu") and not recipe.trains and not self.policy.fastest:
            elu = recipe.with_activation(Nonlinearity("elu", (0.0,)))
            yield elu if recipe.problem else elu.converted("channels_first")
        # CK's fused kernels need an activation, and their clamp loses NaN.
        if recipe.problem and not recipe.activation and self.policy.assume_finite:
            yield recipe.with_activation(Nonlinearity("clamp", (-math.inf, math.inf)))

    def _checked(self, fused: FusedLauncher) -> FusionAccuracy:
        size, limit = fused.native.workspace_size, self.policy.workspace_limit
        if limit is not None and size > limit:
            reason = f"the fused plan needs {exact_bytes(size)} of workspace, over the limit of {exact_bytes(limit)}"
            raise NotFusedError(reason, workspace_size=size)
        try:
            main = self.unfused.main_launcher
            with main.without_naive_warning() if isinstance(main, SolverLauncher) else nullcontext():
                check = FusionCheck(self.recipe, fused, self.unfused, self.handle.stream, limit)
                verdict = check.verdict()
                if self._admits(verdict) and self.policy.fastest and may_measure():
                    self._require_faster(check)
            return verdict
        except (NoSolverError, WorkspaceError, OutOfMemoryError) as error:
            raise NotFusedError(f"the fused plan cannot be checked ({str(error).partition(chr(10))[0]})") from None

    def _require_faster(self, check: FusionCheck) -> None:
        main = self.unfused.main_launcher
        if isinstance(main, ConvLauncher) and main.choice().naive:
            return
        fused, unfused = check.milliseconds()
        if fused > unfused:
            raise NotFusedError(f"it is slower: {fused:.3g} ms, against {unfused:.3g} ms unfused")


def _failure(error: MIOpenError, arch: str) -> str:
    if error.status == _NO_SOLVER:
        lack = f" (this build has no {PARTS['ck']})" if "ck" in missing_parts(arch) else ""
        return f"MIOpen has no fused solver for it{lack}"
    if error.status == _FAILED and error.call == "miopenCompileFusionPlan":
        detail = next((line for line in error.text.splitlines() if "error" in line), error.text.rpartition("\n")[2])
        return f"this build of MIOpen lacks the kernel, or cannot compile it (status 7: {detail.strip()[:200]})"
    return str(error)
