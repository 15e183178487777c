"""The kernels that replace aten's group norm and batch norms. An instance norm arrives as a batch norm of one image."""

import sys
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, is_grad_enabled, is_inference_mode_enabled

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.torch_private import determinism_is_on, is_forward_grad_enabled
from pymiopen.torch._enable.decisions import Decision, Kernel
from pymiopen.torch._enable.interceptor import EVERYTHING, MOST_SHAPES, CountCall, Interceptor
from pymiopen.torch._enable.norm_candidates import AtenNorm
from pymiopen.torch._enable.race import Backend, Candidate, LayerStandings, Race, Standings
from pymiopen.torch._enable.summary import calling_layer
from pymiopen.torch._operators.launching import stream_for

_WORK_PER_ELEMENT = 64  # a norm's time for one element, in a convolution's multiply-adds
_TOLERANCE = {torch.float32: 1e-3, torch.float16: 1e-2, torch.bfloat16: 4e-2}  # of a result's largest element
_CANDIDATES = {
    Backend.OURS: Candidate(Backend.OURS, "pymiopen's kernel"),
    Backend.PYTORCH: Candidate(Backend.PYTORCH, "PyTorch's own kernel"),
    Backend.MIOPEN_VIA_TORCH: Candidate(Backend.MIOPEN_VIA_TORCH, "MIOpen's kernel, which is compiled for each size"),
}


class NormKey(NamedTuple):
    """Holds all that decides how a call of a norm runs."""

    norm: AtenNorm
    deterministic: bool
    arguments: tuple[Hashable, ...]


class NormInterceptor(Interceptor):
    """Makes the kernels through which the program's norms pass. Their hot path looks only at x's shape and type."""

    def __init__(self, everything: bool, count_call: CountCall, register: Callable[[], None]) -> None:
        super().__init__(everything, count_call, register)
        self._left_alone: dict[AtenNorm, BoundedCache[Hashable, None]] = {}
        self._layer_names = BoundedCache[Hashable, str](MOST_SHAPES)  # by x's shape and type, for the gradients
        self._first_shapes = BoundedCache[Hashable, Hashable](MOST_SHAPES)  # by a module's name and channels
        self._theirs: dict[str, Kernel] = {}  # PyTorch's kernels, by operator
        self._raced: BoundedCache[Hashable, LayerStandings] = BoundedCache(4096)

    def kernel_for(self, norm: AtenNorm, theirs: Kernel) -> Kernel:
        left_alone, everything = self._left_alone.setdefault(norm, BoundedCache(MOST_SHAPES)), self.everything
        self._theirs[norm.operator] = theirs
        x_index, training_index, is_gradient = norm.x_index, norm.training_index, norm.is_gradient

        def kernel(*arguments: Any) -> Any:
            if everything or not training_index or arguments[training_index]:
                x = arguments[x_index]
                if (x.shape, x.dtype) not in left_alone:
                    return self._take(norm, theirs, x, arguments) or theirs(*arguments)
            if is_gradient:
                self.count_idle_gradient()
            return theirs(*arguments)

        return kernel

    def _take(self, norm: AtenNorm, theirs: Kernel, x: Tensor, arguments: Sequence[Any]) -> tuple[Tensor, ...] | None:
        shape = (x.shape, x.dtype)
        state = self.state_of(NormKey(norm, determinism_is_on(), tuple(map(_key_part, arguments))))
        layer = self._layer_names.get(shape, "a gradient") if norm.is_gradient else calling_layer(sys._getframe(1))
        decide = partial(self._decide, norm, theirs, layer, x, arguments)
        results: tuple[Tensor, ...] | None = self.take(state, layer, norm.name, decide, *arguments)
        if state.is_left_for_good:
            self.remember(self._left_alone[norm], shape, None)
        elif results and norm.is_gradient:
            self.takes_gradients = True
        if not (norm.is_gradient or shape in self._layer_names):
            self.remember(self._layer_names, shape, layer)
        return results

    def _decide(self, norm: AtenNorm, theirs: Kernel, name: str, x: Tensor, arguments: Sequence[Any]) -> Decision:
        what = f"{norm.name} {str(x.dtype).removeprefix('torch.')} {'x'.join(map(str, x.shape))}"
        if x.dtype not in _TOLERANCE or not x.numel() or not norm.is_supported(*arguments):
            return Decision(None, what, "pymiopen has no kernel for it")
        if self.everything:
            return Decision(norm.ours, what, EVERYTHING)
        if _is_training():
            self.expect_gradients()
        # The layer leaves out the batch and spatial sizes, which group norm also passes as integer arguments.
        tensors = [each is not None and (each.dtype, each.dim()) for each in arguments if not _is_setting(each)]
        facts = (
            norm.operator,
            x.shape[1],
            x.is_contiguous(),
            *tensors,
            *norm.settings(*arguments),
            determinism_is_on(),
        )
        layer = self._raced.get((x.get_device(), facts)) or LayerStandings(
            stream_for([x]).device, facts, torch.__version__
        )
        self._raced.remember((x.get_device(), facts), layer)
        functions = {Backend.OURS: norm.ours, Backend.PYTORCH: norm.native(self._theirs)}
        functions |= {} if functions[Backend.PYTORCH] is theirs else {Backend.MIOPEN_VIA_TORCH: theirs}
        run_race = partial(_race, functions, x, arguments)
        _, standings = layer.standings(tuple(x.shape), x.numel() * _WORK_PER_ELEMENT, run_race)
        # MIOpen compiles for each size, so it runs only the first size that a module gets.
        first = self._first_shapes.get((name, x.shape[1])) or self._first_shapes.remember((name, x.shape[1]), x.shape)
        entries = [entry for entry in standings.entries if entry.kind != Backend.MIOPEN_VIA_TORCH or first == x.shape]
        best = entries[0] if entries else standings.before
        decision = standings.decision(best, None if functions[best.kind] is theirs else functions[best.kind], what)
        decision.countdown = layer.countdown
        return decision


def _is_training() -> bool:
    return is_grad_enabled() or not (is_forward_grad_enabled() or is_inference_mode_enabled())


def _is_setting(argument: object) -> bool:
    return argument is not None and not isinstance(argument, Tensor)


def _key_part(argument: object) -> Hashable:
    """Returns the part of an argument that belongs in a key. Floats do not, as momentum may change at every step."""
    if isinstance(argument, Tensor):
        return argument.shape, argument.stride(), argument.dtype, argument.get_device()
    return tuple(argument) if isinstance(argument, list) else None if isinstance(argument, float) else argument


def _race(functions: dict[Backend, Kernel], x: Tensor, arguments: Sequence[Any]) -> tuple[Standings, bool]:
    """Races on random tensors, as a run changes the running statistics. PyTorch's own kernel is the reference."""
    race = Race(stream_for([x]))
    with race.catching_errors("the race"):
        generator = torch.Generator(x.detach().device).manual_seed(0)  # leaves the program's random state alone
        made = [_random_like(each, generator) if isinstance(each, Tensor) else each for each in arguments]
        wanted = functions[Backend.PYTORCH](*made)
        for kind, function in functions.items():
            with race.catching_errors(_CANDIDATES[kind].words):
                call = partial(function, *made)
                check = partial(_difference, call, wanted, _TOLERANCE[x.dtype], race)
                race.enter(_CANDIDATES[kind], call, None if kind == Backend.PYTORCH else check)
    before = _CANDIDATES[Backend.MIOPEN_VIA_TORCH if Backend.MIOPEN_VIA_TORCH in functions else Backend.PYTORCH]
    return race.standings(before, in_order=determinism_is_on()), not race.transient_errors


def _random_like(like: Tensor, generator: torch.Generator) -> Tensor:
    """Returns a random tensor with values around 1 for parameters and statistics, and around 0 otherwise."""
    tensor = like.new_empty_strided(like.shape, torch.empty_like(like, device="meta").stride())
    return tensor.uniform_(*((0.5, 1.5) if like.dim() < 3 else (-2, 2)), generator=generator)


def _difference(call: Kernel, wanted: Sequence[Tensor | None], tolerance: float, race: Race) -> str | None:
    """Runs a candidate, and says how its results differ from `wanted`; or returns None if they agree."""
    results = call()
    race.stream.synchronize()
    for got, right in zip(results, wanted, strict=True):
        if right is None or not right.numel():
            continue
        if (got.shape, got.dtype, got.is_contiguous()) != (right.shape, right.dtype, right.is_contiguous()):
            return "its result has another type or layout than PyTorch's"
        largest, error = (float(torch.linalg.vector_norm(each, float("inf"))) for each in (right, got.sub_(right)))
        if not error <= tolerance * largest:
            return f"it differs from PyTorch's own kernel by {error:.2g}"
    return None
