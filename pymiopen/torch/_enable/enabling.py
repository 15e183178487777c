"""mi.torch.enable: registers the interceptors' kernels with PyTorch's dispatcher, and withdraws them."""

import atexit
import sys
import warnings
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Self

import torch

from pymiopen._core.descriptors.sizes import as_bool
from pymiopen._core.interrupts import Lock, uninterrupted
from pymiopen._core.torch_private import current_kernel, hide_from_compiler, unregister
from pymiopen._gpu.device.runtime import is_built_for_hip
from pymiopen.torch._enable import norm_candidates
from pymiopen.torch._enable.convolution_interceptor import ConvolutionInterceptor
from pymiopen.torch._enable.decisions import Decision, Kernel
from pymiopen.torch._enable.norm_interceptor import NormInterceptor
from pymiopen.torch._enable.summary import CallCounts, Caught, summary

GPU = "CUDA"  # the dispatch key for GPU tensors, under ROCm too

_changing, _counting = Lock(), Lock()
_libraries: dict[tuple[bool, str, str], torch.library.Library] = {}  # by `everything`, device and operator
_kept_alive: deque[object] = deque(maxlen=4096)  # kernels, which a thread may be entering as they are withdrawn


class Enabled:
    """What `enable` returns. It prints as a summary, and as a context manager it calls `disable` at the end.

    Args:
        everything: as given to `enable`.
    """

    def __init__(self, everything: bool) -> None:
        self.everything = everything
        self._taken, self._left = CallCounts(), CallCounts()

    @property
    def taken(self) -> list[Caught]:
        """The calls that ran through pymiopen, and why, in the order in which each first came."""
        return self._taken.entries()

    @property
    def left(self) -> list[Caught]:
        """The calls that pymiopen wanted, could not run, and left to PyTorch."""
        return self._left.entries()

    def disable(self) -> None:
        """Gives PyTorch its own kernels back, unless another `enable` is still in force."""
        with uninterrupted, _changing:
            if self in in_force:
                in_force.remove(self)
                _register()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disable()

    def __str__(self) -> str:
        return summary(self.taken, self.left, _why_nothing_taken(self.everything))

    def __repr__(self) -> str:
        return f"<Enabled; calls taken: {sum(entry.calls for entry in self.taken):,}>"


whole_program = Enabled(False)  # counts every call, for the summary at exit
in_force: list[Enabled] = []  # each call of enable() that has not been disabled


def enable(everything: bool = False) -> Enabled:
    """Has each of PyTorch's convolutions, group norms and instance norms run in the fastest way that is right.

    At a layer's first call, pymiopen's own kernel, MIOpen's best and PyTorch's own are checked and timed on this GPU.
    The result is stored, and holds for the layer's other sizes, in every model and thread. Results keep PyTorch's
    types and layouts.

    Args:
        everything: hold no race, and give every convolution to MIOpen and every batch norm and instance norm to
            pymiopen, on CPU tensors too. It is for testing on the virtual device.

    Returns:
        An Enabled, whose `taken` says which calls were taken and why. Use it in `with`, or let it stay in force.

    Raises:
        ArgumentError: if `everything` is not True or False.

    Examples:
        >>> import torch
        >>> with mi.torch.enable(everything=True) as enabled:
        ...     y = torch.nn.Conv2d(2, 3, 3)(torch.ones(1, 2, 5, 5))
        >>> print(*enabled.taken)
        Conv2d (forward float32 NCHW 1x2x5x5 * 3x2x3x3; 1 call): everything=True
    """
    new = Enabled(as_bool("everything", everything))
    with uninterrupted, _changing:
        in_force.append(new)
        _register()
    return new


def _count_call(layer: str, decision: Decision) -> None:
    with _counting:
        for enabled in (whole_program, *in_force):
            (enabled._taken if decision.run else enabled._left).add(layer, decision)


def _why_nothing_taken(everything: bool) -> str:
    if not (everything or is_built_for_hip(torch)):
        return "this PyTorch is not built for ROCm"
    convolutions, norms = _interceptors(everything)
    reasons = [*convolutions.reasons_to_leave(), *norms.reasons_to_leave(), convolutions.races.why_no_triton]
    distinct = dict.fromkeys(reason.rstrip(".") for reason in reasons if reason)
    return "; ".join(distinct) or "no convolution or norm ran on a GPU"


@atexit.register
def _print_summary() -> None:
    if whole_program.taken or whole_program.left or in_force:
        print(whole_program, file=sys.stderr)


@cache
def _interceptors(everything: bool) -> tuple[ConvolutionInterceptor, NormInterceptor]:
    """Returns the two interceptors. They outlast an `enable`, so that the next has nothing to decide again."""
    return ConvolutionInterceptor(everything, _count_call, _register), NormInterceptor(
        everything, _count_call, _register
    )


def _wanted_kernels() -> dict[tuple[bool, str, str], Callable[[Kernel], Kernel]]:
    """Returns a factory for each kernel that should be registered. A factory takes PyTorch's own kernel."""
    if not in_force:
        return {}
    everything = any(enabled.everything for enabled in in_force)
    convolutions, norms = _interceptors(everything)
    anywhere: dict[str, Callable[[Kernel], Kernel]] = {"convolution": convolutions.forward_kernel}
    if convolutions.sees_gradients:
        anywhere["convolution_backward"] = convolutions.backward_kernel

    def kernels_for(operators: list[norm_candidates.AtenNorm]) -> dict[str, Callable[[Kernel], Kernel]]:
        seen = [norm for norm in operators if norms.sees_gradients or not norm.is_gradient]
        return {norm.operator: partial(norms.kernel_for, norm) for norm in seen}

    anywhere |= kernels_for(norm_candidates.NATIVE_BATCH_NORM)
    on_gpu = kernels_for(norm_candidates.MIOPEN_BATCH_NORM + ([] if everything else norm_candidates.GROUP_NORM))
    by_device = ({"CPU": anywhere} if everything else {}) | (
        {GPU: anywhere | on_gpu} if is_built_for_hip(torch) else {}
    )
    return {(everything, device, name): make for device, makers in by_device.items() for name, make in makers.items()}


def _register() -> None:
    """Updates the dispatcher to match the `enable` calls in force. Other operators keep their own kernels."""
    with uninterrupted, _changing:
        wanted = _wanted_kernels()
        for stale in _libraries.keys() - wanted.keys():
            unregister(_libraries.pop(stale))
        for key in wanted.keys() - _libraries.keys():
            _, device, operator = key
            if theirs := current_kernel(operator, device):
                kernel = wanted[key](theirs)
                hide_from_compiler(kernel)
                _libraries[key] = library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                    library.impl(operator, kernel, device, allow_override=True)  # type: ignore[no-untyped-call]
                _kept_alive.append(current_kernel(operator, device))
