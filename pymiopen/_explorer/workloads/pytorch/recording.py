"""Records each convolution that a traced model dispatches, with the name of the module that called it."""

import math
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from pymiopen._core.descriptors.lowering import AtenConvCall
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.torch_private import (
    ConvBase,
    TorchDispatchMode,
    determinism_is_on,
    latest_node_number,
    running_node_number,
    suggest_memory_format,
)
from pymiopen._explorer.workloads.norms import Norm

_FORWARD = ("aten::convolution", "aten::_convolution")
_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}
_MATMULS = {"aten::mm": 0, "aten::bmm": 0, "aten::addmm": 1, "aten::baddbmm": 1}  # the first matrix's index
_ATTENTION = "aten::_scaled_dot_product_flash_attention_for_cpu"


def is_channels_last(tensor: Tensor) -> bool:
    return suggest_memory_format(tensor) != torch.contiguous_format


@dataclass
class Recording:
    """The calls of one run of a model. The key of each counter ends with the name of the calling module."""

    calls: Counter[tuple[Problem, str]] = field(default_factory=Counter)
    left_out: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # by operation and reason
    missing: set[tuple[str, str]] = field(default_factory=set)  # the left-out calls that are MIOpen convolutions
    norms: set[Norm] = field(default_factory=set)  # the norms that MIOpen compiles for each shape
    converted: Counter[tuple[Problem, str]] = field(default_factory=Counter)  # the calls of pymiopen's operators
    ran: set[str] = field(default_factory=set)  # the names of the modules that ran
    other_multiply_adds: int = 0  # in matrix products and attention
    needs_suggest_nhwc: bool = False
    used_randomness: bool = False

    def __ior__(self, other: "Recording") -> "Recording":
        """Merges another run into this one. Each call keeps the larger of its two counts."""
        self.calls |= other.calls
        self.converted |= other.converted
        self.left_out |= other.left_out
        self.missing |= other.missing
        self.norms |= other.norms
        self.ran |= other.ran
        self.other_multiply_adds = max(self.other_multiply_adds, other.other_multiply_adds)
        return self


class Recorder(TorchDispatchMode):
    """Records convolutions. It runs below autograd and above FakeTensorMode, so it sees casts and needed gradients."""

    def __init__(self, names: dict[nn.Module, str], rand_value: float) -> None:
        """`rand_value` is the value that torch.rand returns for a single number, which models use to drop layers."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.recording, self.keeps_channels_last = Recording(), False
        self.module_stack = [""]  # the modules whose forward is under way, outermost first
        self._names, self._rand_value, self._thread = names, rand_value, threading.get_ident()
        self._by_node: dict[int, str] = {}

    def enter(self, module: nn.Module, *_: object) -> None:
        if threading.get_ident() == self._thread:
            self.module_stack.append(self._names.get(module, self.module_stack[-1]))
            self.recording.ran.add(self.module_stack[-1])
        elif isinstance(module, ConvBase) and module in self._names:
            why = "it ran in another thread, which a trace cannot follow"
            self.recording.left_out[type(module).__name__, why, self._names[module]] += 1
            self.recording.missing.add((type(module).__name__, why))

    def leave(self, *_: object) -> None:
        if threading.get_ident() == self._thread:
            self.module_stack.pop()

    def __torch_dispatch__(
        self, operator: Any, types: object, arguments: Sequence[Any] = (), keywords: Mapping[str, Any] | None = None
    ) -> Any:
        name = operator.name().partition(".")[0]
        if name == "aten::rand" and math.prod(arguments[0]) == 1:
            self.recording.used_randomness = True
            return torch.tensor(self._rand_value).view(arguments[0])
        result = operator(*arguments, **keywords or {})
        if name in _FORWARD:
            return self._record_pytorch(arguments[:2], arguments[3:9], "forward", result)
        if name == "aten::convolution_backward":
            wanted = zip(("backward_data", "backward_weights"), arguments[10], result, strict=False)
            gradients = (
                self._record_pytorch(arguments[1:3], arguments[4:10], direction, gradient) if is_due else None
                for direction, is_due, gradient in wanted
            )
            return *gradients, result[2]
        if name == "pymiopen::conv":
            self._record_pymiopen(arguments[:2], arguments[3:10], "forward", result)
        if name == "pymiopen::conv_backward":
            self._record_pymiopen(arguments[1:3], arguments[3:10], arguments[-1], result)
        self.recording.other_multiply_adds += _multiply_adds(name, arguments, result)
        return result

    def _calling_module(self, direction: str) -> str:
        """Returns the calling module's name. A backward call finds its forward call by autograd's node number."""
        if direction == "forward":
            self._by_node.setdefault(latest_node_number(), self.module_stack[-1])
            return self.module_stack[-1]
        node = running_node_number()
        return self.module_stack[-1] if node is None else self._by_node.get(node, "")

    def _record_pytorch(
        self, tensors: Sequence[Tensor], settings: Sequence[Any], direction: str, result: Tensor
    ) -> Tensor:
        """Records a PyTorch convolution. Returns its result in the layout of a GPU run, which later layers inherit.

        A 1-D convolution is never channels-last, as its input is made contiguous first.
        """
        name, call = self._calling_module(direction), _call(*tensors, *settings)
        last = self.keeps_channels_last and any(map(is_channels_last, tensors))
        lowered = call.lowered(direction, last)
        if not torch.backends.cudnn.enabled:
            lowered = "PyTorch's own kernel runs it, as torch.backends.cudnn.enabled is off"
        if isinstance(lowered, str):
            self.recording.left_out[call.describe(direction), lowered, name] += 1
            if torch.backends.cudnn.enabled and not call.why_not_miopen():
                self.recording.missing.add((call.describe(direction), lowered))
            last = False
        else:
            self.recording.calls.update({(problem, name): calls for problem, calls in lowered.items()})
        self.recording.needs_suggest_nhwc |= last
        return torch.empty_like(result, memory_format=_FORMATS[result.dim()] if last else torch.contiguous_format)

    def _record_pymiopen(
        self, tensors: Sequence[Tensor], settings: Sequence[Any], direction: str, result: Tensor
    ) -> None:
        if tensors[0].numel():
            last = is_channels_last(tensors[0]) or is_channels_last(result)
            call = _call(*tensors, *settings).problem(direction, last), self._calling_module(direction)
            self.recording.calls[call] += 1
            self.recording.converted[call] += 1


def _call(x: Tensor, w: Tensor, *settings: Any) -> AtenConvCall:
    """Returns an operator's convolution. pymiopen's operator has one more argument than PyTorch's: `deterministic`."""
    return AtenConvCall.of(x, w, *settings[:6], deterministic=any(settings[6:]) or determinism_is_on())


def _multiply_adds(operator: str, arguments: Sequence[Any], result: Any) -> int:
    if operator in _MATMULS:
        return int(result.numel() * arguments[_MATMULS[operator]].shape[-1])
    if operator.startswith(_ATTENTION):  # two products forward, and five backward
        backward = operator.endswith("backward")
        query, key = arguments[backward : backward + 2]
        return int((5 if backward else 2) * query.numel() * key.shape[-2])
    return 0
