"""The race for a convolution: which candidates enter, how each is checked, and which one runs afterwards."""

import contextlib
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import torch
from torch import Tensor

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.descriptors.operand_errors import layout_words
from pymiopen._core.descriptors.pieces import unfolded_bytes
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.array import DeviceArray
from pymiopen._gpu.device.runtime import compute_units
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.runtime.cache import function_policy, plan_for
from pymiopen._gpu.runtime.handle import as_handle
from pymiopen._ops.conv.operation import ConvOperation
from pymiopen._ops.solvers import measuring
from pymiopen._ops.solvers.check import SolverCheck, check_runs
from pymiopen._ops.solvers.ranking import Ranking
from pymiopen._ops.solvers.routes import route_in_either_layout, workspace_budget
from pymiopen._ops.solvers.table import Solver, find_solver
from pymiopen.errors import PerformanceWarning, SolverWarning
from pymiopen.torch._enable import convolution_candidates
from pymiopen.torch._enable.convolution_job import ConvolutionJob, Operands
from pymiopen.torch._enable.decisions import Countdown, Decision, Kernel
from pymiopen.torch._enable.race import FAR_BEHIND, NEAR_TIE, Backend, Candidate, LayerStandings, Race, Standings
from pymiopen.torch._enable.summary import first_sentence
from pymiopen.torch._operators.launching import stream_for, torch_workspace
from pymiopen.torch._triton_conv.tiles import Tile

_PYTORCHS = Candidate(Backend.PYTORCH, "PyTorch's own kernel")
_NAIVE = Candidate(Backend.MIOPEN_VIA_TORCH, "MIOpen's naive solver")
_PLANNING_MS, _PLANNING_RUNS = 2, 3  # planning and checking a new size costs this time plus this many runs
_NAIVE_RATE = 16e6  # multiply-adds in a millisecond on one compute unit, which the naive solver does not reach
_LONGEST_NAIVE_MS = 20
_CALLS_AFTER_A_FAILURE = 16  # the next best candidate runs this many calls before the winner is tried again
_HOST_MS = 0.05  # a plan's launch may take this much longer than PyTorch's call of MIOpen


class ConvolutionRaces:
    """Decides how each job runs. `gradients` is PyTorch's aten::convolution_backward, once that is intercepted."""

    def __init__(self) -> None:
        self.gradients: Kernel | None = None
        self.why_no_triton = ""
        self._layers: BoundedCache[object, LayerStandings] = BoundedCache(4096)

    def decision(self, job: ConvolutionJob, operands: Operands, previous: Decision | None) -> Decision:
        """Picks the best candidate that may run the job. `previous` is the shape's expired decision, if any."""
        has_waited = previous is not None
        if (layer := self._layers.get((job.device, job.layer))) is None or (self.why_no_triton and has_waited):
            layer = self._layer(job, stream_for(operands[:2]).device, layer)
        shape, standings = layer.standings(tuple(job.call.x), job.multiply_adds, partial(self._race, job, operands))
        same_size = shape == job.call.x
        entries = [entry for entry in standings.entries if self._may_run(entry, job, operands, same_size)]
        if not entries:
            return Decision(None, job, "no candidate could run", countdown=layer.countdown)
        best, countdown = entries[0], layer.countdown
        if previous and previous.is_failure and entries[1:]:
            best, countdown = entries[1], Countdown(_CALLS_AFTER_A_FAILURE)
        elif best.kind == Backend.MIOPEN and entries[1:] and not (same_size or has_waited or countdown):
            # A size that comes once must not pay for a plan. So the next best runs until it has lost as much.
            winner, next_best = best.ms or 0, entries[1].ms or 0
            calls = (_PLANNING_MS + _PLANNING_RUNS * winner) / max(next_best - winner, 1e-9)
            if calls >= 1:
                best, countdown = entries[1], Countdown(calls)
        decision = standings.decision(best, self._function(best, job), job)
        decision.countdown = countdown
        return decision

    def _layer(self, job: ConvolutionJob, device: int, known: LayerStandings | None) -> LayerStandings:
        try:
            triton, self.why_no_triton = convolution_candidates.triton_setup(), ""
        except Exception as error:
            triton, self.why_no_triton = None, f"Triton cannot be used: {first_sentence(error)}"
            if known:
                return known
        return self._layers.remember(
            (job.device, job.layer), LayerStandings(device, job.layer, torch.__version__, triton)
        )

    def _may_run(self, entry: Candidate, job: ConvolutionJob, operands: Operands, same_size: bool) -> bool:
        if entry.kind != Backend.MIOPEN_VIA_TORCH:
            return True
        return same_size and _pytorch_picks_without_search(job, entry.setting[0], operands)

    def _function(self, entry: Candidate, job: ConvolutionJob) -> Kernel | None:
        """Returns the kernel for a candidate, or None if PyTorch would run that candidate by itself."""
        if entry.kind == Backend.OURS:
            return convolution_candidates.by_triton(job, Tile(*entry.setting), compute_units(max(job.device, 0)))
        if entry.kind == Backend.MIOPEN:
            return convolution_candidates.by_miopen(job, other_layout=bool(entry.setting))
        if entry.kind == Backend.PYTORCH and job.goes_to_miopen:
            return convolution_candidates.by_pytorch(job, self.gradients, with_miopen=False)
        return None

    def _race(self, job: ConvolutionJob, operands: Operands) -> tuple[Standings, bool]:
        """Enters every candidate. Their order matters under determinism, where the first that is right wins."""
        race, problem = Race(stream_for(operands[:2])), job.problem
        is_depthwise = problem.groups > 1 and problem.plain.w.shape[1] == 1
        order = [self._enter_ours, self._enter_pytorchs]
        for enter in reversed(order) if is_depthwise else order:
            with race.catching_errors("a candidate"):
                enter(race, job, operands)
        if job.goes_to_miopen:
            with race.catching_errors("MIOpen"), warnings.catch_warnings():
                warnings.simplefilter("ignore", PerformanceWarning)
                warnings.simplefilter("ignore", SolverWarning)
                self._enter_miopens(race, job, operands)
        before = _NAIVE if job.goes_to_miopen else _PYTORCHS
        return race.standings(before, in_order=job.switches.deterministic), not race.transient_errors

    def _enter_ours(self, race: Race, job: ConvolutionJob, operands: Operands) -> None:
        tiles = {} if self.why_no_triton else convolution_candidates.triton_tiles(job)
        units = compute_units(race.stream.device)
        makers = [partial(convolution_candidates.by_triton, tile=tile, compute_units=units) for tile in tiles.values()]
        with ThreadPoolExecutor() as compilers:
            compiled = [compilers.submit(make, job) for make in makers]
        for (words, tile), make, run in zip(tiles.items(), makers, compiled, strict=True):
            with race.catching_errors(words):
                check = partial(_find_fault, job, make, operands[0], race.stream)
                race.enter(Candidate(Backend.OURS, words, tile), partial(run.result(), *operands), check)

    def _enter_pytorchs(self, race: Race, job: ConvolutionJob, operands: Operands) -> None:
        """Enters PyTorch's own kernel, unless its im2col buffer is too large: it cannot be run in pieces."""
        if not job.goes_to_miopen or unfolded_bytes(job.problem.plain) <= workspace_budget(job.problem):
            with race.catching_errors(_PYTORCHS.words):
                make = partial(convolution_candidates.by_pytorch, gradients=self.gradients, with_miopen=False)
                check = partial(_find_fault, job, partial(_with_out_argument, make), operands[0], race.stream)
                race.enter(_PYTORCHS, partial(make(job), *operands), check)

    def _enter_miopens(self, race: Race, job: ConvolutionJob, operands: Operands) -> None:
        """Enters a plan with MIOpen's best solver; and, if that may win, PyTorch's call of it with no search."""
        problem, limit = job.problem, workspace_budget(job.problem)
        rank = cache(partial(_ranking, stream=race.stream))
        route = route_in_either_layout(problem, rank)
        race.transient_errors += filter(None, [rank(problem).worker_failure])
        if route is None and _naive_is_hopeless(problem, race):
            return
        planned, best_other = route.problem if route else problem, race.best_ms
        moved = planned.layout != problem.layout
        run = partial(convolution_candidates.by_miopen(job, other_layout=moved), *operands)
        run()  # the first run checks solvers until one is right
        info = plan_for(ConvOperation(planned), None, race.stream, function_policy(False, limit)).launcher.info()
        solver, remarks = find_solver(str(info.solver)), [layout_words(planned.layout)] * moved
        remarks += ["in pieces"] * ("split" in info.notes) + ["guarded"] * ("workaround" in info.notes)
        avoided = [note[4:] for note, why in info.notes.items() if note[:4] == "not " and why.startswith("known to")]
        remarks += [f"as {name} is wrong or crashes" for name in avoided[:1]]
        race.enter(Candidate(Backend.MIOPEN, ", ".join([f"MIOpen's {solver.name}", *remarks]), (1,) * moved), run)
        is_plain = not remarks and job.call.lowered(job.direction, job.channels_last) == {problem: 1}
        may_win = (race.entries[-1].ms or 0) <= NEAR_TIE * best_other + _HOST_MS
        if is_plain and may_win and not (job.switches.benchmark or job.switches.deterministic):
            if not solver.naive:
                measuring.record(_ranking(problem, race.stream))
            if _pytorch_picks_without_search(job, solver.id, operands):
                make = partial(convolution_candidates.by_pytorch, gradients=self.gradients, with_miopen=True)
                check = partial(_find_fault, job, partial(_with_out_argument, make), operands[0], race.stream, solver)
                entry = Candidate(Backend.MIOPEN_VIA_TORCH, f"PyTorch's call of {solver.name}", (solver.id,))
                race.enter(entry, partial(make(job), *operands), check)


def _naive_is_hopeless(problem: Problem, race: Race) -> bool:
    least_ms = problem.multiply_adds / (_NAIVE_RATE * compute_units(race.stream.device))
    return least_ms > min(FAR_BEHIND * race.best_ms, _LONGEST_NAIVE_MS)


def _ranking(problem: Problem, stream: Stream) -> Ranking:
    return Ranking(as_handle(None, stream.device, stream)._context(problem.deterministic), problem)


def _pytorch_picks_without_search(job: ConvolutionJob, solver: int, operands: Operands) -> bool:
    """Returns whether PyTorch's call of MIOpen would pick this solver without timing any other."""
    ranking = _ranking(job.problem, stream_for(operands[:2]))
    if [offer.id for offer in ranking.offers[:1]] != [solver]:
        return False
    return ranking.is_recorded or not measuring.may_measure() or [each.id for each in ranking.solvers()] == [solver]


def _with_out_argument(make: Callable[[ConvolutionJob], Kernel], job: ConvolutionJob) -> Kernel:
    """Makes a candidate's kernel and adds an `out` argument, into which the result is copied."""
    run = make(job)
    return lambda first, second, third, out: out.copy_(run(first, second, third))


def _find_fault(
    job: ConvolutionJob,
    make: Callable[[ConvolutionJob], Kernel],
    like: Tensor,
    stream: Stream,
    solver: Solver | None = None,
) -> str | None:
    """Gives a candidate the check that MIOpen's solvers get, and returns its fault or None.

    If memory runs out, a kernel that is not MIOpen's is checked at half the size, as it has no size compiled in.
    """
    if not like.is_cuda:  # the check's kernels cannot reach a CPU tensor
        return None
    problem, run = job.problem, make(job)

    def solve(arrays: Sequence[DeviceArray], *_: object) -> None:
        first, second, out = map(_as_tensor, arrays, (*problem.inputs, problem.output))
        operands = {"forward": (second, None), "backward_data": (out, second), "backward_weights": (second, out)}
        stream.synchronize()
        run(first, *operands[job.direction], out)

    half = None if solver else job.halved()
    with contextlib.suppress(*[MemoryError, torch.OutOfMemoryError] * bool(half)), stream.active():
        runs = check_runs(problem.plain, solver)
        return SolverCheck(problem, runs, solve, stream, torch_workspace(like)).find_fault(None)
    assert half
    return _find_fault(half, make, like, stream)


def _as_tensor(array: DeviceArray, spec: TensorSpec) -> Tensor:
    block: Tensor = array._lease  # type: ignore[assignment]
    elements = block[array.ptr - block.data_ptr() :][: spec.nbytes].view(getattr(torch, spec.dtype.name))
    return elements.as_strided(spec.shape, spec.strides)
