"""Counts the intercepted calls by the layer that made them, and writes enable()'s summary."""

import re
import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import FrameType

from torch import nn

from pymiopen._core.descriptors.sizes import count
from pymiopen.torch._enable.decisions import Decision

_MOST_ENTRIES, _SHOWN = 10_000, 200
_FURTHER_SHAPES = Decision(None, "further shapes", "not kept for each")
_MODULE_CALL = "_call_impl"  # the frame between a module's __call__ and its forward


@dataclass(frozen=True)
class Caught:
    """The calls of one layer with one shape, in one direction.

    Args:
        layer: its name in the outermost module that was running, after that module's class; or else the file and line
            of the call. Layers of one shape share the name of one of them for their gradients.
        what: the convolution or the norm.
        why: why pymiopen ran it, or could not.
        calls: how often it was called.
        before_ms: the time of what would run without pymiopen, as measured at the layer's first size; None if that
            was too slow to time, or if there was no race.
        after_ms: the time of what runs now, at that size.
    """

    layer: str
    what: str
    why: str
    calls: int
    before_ms: float | None = None
    after_ms: float | None = None

    def __str__(self) -> str:
        return f"{self.layer} ({self.what}; {count(self.calls, 'call')}): {self.why}"


class CallCounts:
    def __init__(self) -> None:
        self._calls = Counter[tuple[str, Decision]]()

    def add(self, layer: str, decision: Decision) -> None:
        if len(self._calls) >= _MOST_ENTRIES and (layer, decision) not in self._calls:  # as when sizes keep changing
            decision = _FURTHER_SHAPES
        self._calls[layer, decision] += 1

    def entries(self) -> list[Caught]:
        totals = Counter[Caught]()
        for (layer, decision), calls in list(self._calls.items()):
            totals[Caught(layer, str(decision.what), decision.why, 0, decision.before_ms, decision.after_ms)] += calls
        return [replace(entry, calls=calls) for entry, calls in totals.items()]


def first_sentence(error: Exception) -> str:
    return re.split(r"\n|(?<=\.) ", str(error).strip())[0] or type(error).__name__


def summary(taken: list[Caught], left: list[Caught], why_none: str) -> str:
    lines = list(_section("pymiopen took", taken)) or [f"pymiopen took no call: {why_none}."]
    return "\n".join([*lines, *_section("pymiopen could not run, and left to PyTorch,", left)])


def _section(start: str, entries: list[Caught]) -> Iterator[str]:
    """Yields a heading, and one line for each distinct reason."""
    if not entries:
        return
    calls, layers = sum(entry.calls for entry in entries), {entry.layer for entry in entries}
    yield f"{start} {count(calls, 'call')} of {count(len(layers), 'layer')}:"
    by_reason: dict[str, dict[str, Caught]] = {}
    for entry in entries:
        by_reason.setdefault(entry.why, {}).setdefault(entry.layer, entry)
    for why, by_layer in list(by_reason.items())[:_SHOWN]:
        first, *others = by_layer.values()
        more = f" and {count(len(others), 'other layer')}" if others else ""
        yield f"  {first.layer} ({first.what}){more}: {why}"
    if len(by_reason) > _SHOWN:
        yield f"  and others, for {count(len(by_reason) - _SHOWN, 'more reason')}"


_names: dict[int, str] = {}  # by the id of a module, while it lives


def calling_layer(kernel: FrameType) -> str:
    """Returns the name of the module whose call led to this kernel's frame; or else the caller's file and line."""
    modules = _running_modules(kernel)
    if (module := next(modules, None)) is None:
        caller = kernel.f_back
        return f"{caller.f_code.co_filename}:{caller.f_lineno}" if caller else "a gradient"
    if id(module) not in _names:
        outermost = [module, *modules][-1]
        paths = outermost.named_modules(prefix=type(outermost).__name__)
        _names[id(module)] = next((path for path, inner in paths if inner is module), type(module).__name__)
        weakref.finalize(module, _names.pop, id(module), None)
    return _names[id(module)]


def _running_modules(frame: FrameType | None) -> Iterator[nn.Module]:
    """Yields the modules whose calls are on this stack, innermost first."""
    while frame is not None:
        if frame.f_code.co_name == _MODULE_CALL and isinstance(module := frame.f_locals.get("self"), nn.Module):
            yield module
        frame = frame.f_back
