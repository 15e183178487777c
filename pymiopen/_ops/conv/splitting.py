"""Running a convolution in pieces, where only its size keeps it from a fast solver."""

from dataclasses import replace

from pymiopen._core.descriptors.pieces import Split
from pymiopen._gpu.device.runtime import compute_units
from pymiopen._gpu.kernels.convolution import redo
from pymiopen._gpu.runtime.binding import bind, chain_launches
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Launch, LaunchInfo
from pymiopen._ops.conv import adapting
from pymiopen._ops.conv.launcher import SolverLauncher
from pymiopen._ops.solvers.ranking import Ranking
from pymiopen._ops.solvers.solution import Solution


class SplitLauncher:
    """Launches a convolution in pieces, with a SolverLauncher for each shape. It reports the first piece's solver."""

    def __init__(self, whole: Ranking, split: Split, handle: Handle, limit: int | None) -> None:
        problem, self._split = whole.problem, split
        self.context, self.native = whole.context, whole.native
        self._parts = {
            part: SolverLauncher(Ranking(self.context, part), None, handle, limit) for part in split.problems
        }
        launches = {part: launcher.launch for part, launcher in self._parts.items()}
        in_pieces: Launch = adapting.PiecewiseLaunch(problem, split, launches)
        if problem.direction == "backward_weights":  # one piece's dw may overflow though the total does not
            calls = redo(problem.plain, compute_units(handle.device))
            in_pieces = chain_launches(in_pieces, bind(*calls, pointers=adapting.redo_pointers(problem, handle.device)))
        self.launch: Launch = adapting.padded_unevenly(problem, in_pieces)

    def tune(self, seconds: float) -> None:
        for launcher in self._parts.values():
            launcher.tune(seconds)

    def choice(self) -> Solution:
        choices = [launcher.choice() for launcher in self._parts.values()]
        largest = max(choice.workspace_size or 0 for choice in choices)
        return replace(choices[0], workspace_size=largest, split=str(self._split))

    def info(self) -> LaunchInfo:
        first, size = next(iter(self._parts.values())).info(), self.choice().workspace_size or 0
        return replace(first, workspace_size=size, notes={"split": str(self._split), **first.notes})
