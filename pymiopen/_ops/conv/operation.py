"""ConvOperation: one direction of a convolution, as an operation."""

from dataclasses import dataclass
from functools import partial

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._gpu.device.array import memset
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import FixedLauncher, LaunchInfo, Operand, Operation, Policy
from pymiopen._ops.conv.launcher import SolverLauncher
from pymiopen._ops.conv.splitting import SplitLauncher
from pymiopen._ops.solvers.ranking import Ranking
from pymiopen._ops.solvers.routes import helpful_split
from pymiopen._ops.solvers.table import Solver

_RESULTS = {"forward": "y", "backward_data": "dx", "backward_weights": "dw"}

ConvLauncher = SolverLauncher | SplitLauncher


@dataclass(frozen=True)
class ConvOperation(Operation):
    problem: Problem
    solver: Solver | None = None

    function = "conv"

    def __post_init__(self) -> None:
        self.problem.require_runnable()

    def list_operands(self) -> list[Operand]:
        problem = self.problem
        inputs = map(Operand, DIRECTIONS[problem.direction].labels, problem.inputs)
        return [*inputs, Operand.result(_RESULTS[problem.direction], problem.output)]

    def prepare(self, handle: Handle, policy: Policy) -> ConvLauncher | FixedLauncher:
        if not self.problem.x.size:
            info = LaunchInfo("nothing, as the batch is empty", by_miopen=False)  # so dw is set to zero
            return FixedLauncher(handle._context(), lambda arrays, stream, _: memset(arrays[2], 0, stream), info)
        context, limit = handle._context(self.problem.deterministic), policy.workspace_limit
        ranking = Ranking(context, self.problem)
        if self.solver is None and (split := helpful_split(ranking, partial(Ranking, context), limit)):
            return SplitLauncher(ranking, split, handle, limit)
        return SolverLauncher(ranking, self.solver, handle, limit)

    def __str__(self) -> str:
        return str(self.problem)
