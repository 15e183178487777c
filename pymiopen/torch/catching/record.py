"""Keeping count of the calls that were caught, by the layer that made them."""

import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from torch import nn

from pymiopen.reports.display import count

_MOST_ENTRIES, _SHOWN = 10_000, 8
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
    """

    layer: str
    what: str
    why: str
    calls: int

    def __str__(self) -> str:
        return f"{self.layer} ({self.what}; {count(self.calls, 'call')}): {self.why}"


class Tally:
    def __init__(self) -> None:
        self._calls = Counter[tuple[str, str, str]]()

    def add(self, layer: str, what: str, why: str) -> None:
        if len(self._calls) >= _MOST_ENTRIES and (layer, what, why) not in self._calls:  # as lengths keep changing
            what, why = "further shapes", "not kept for each"
        self._calls[layer, what, why] += 1

    def entries(self) -> list[Caught]:
        return [Caught(*entry, calls) for entry, calls in list(self._calls.items())]


def summary(taken: list[Caught], left: list[Caught]) -> str:
    lines = list(_section("pymiopen took", taken)) or ["pymiopen took no call."]
    return "\n".join([*lines, *_section("pymiopen could not run, and left to PyTorch,", left)])


def _section(start: str, entries: list[Caught]) -> Iterator[str]:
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
    """The name of the module whose call has led to this frame of a kernel."""
    modules = _modules(kernel)
    if (module := next(modules, None)) is None:
        caller = kernel.f_back
        return f"{caller.f_code.co_filename}:{caller.f_lineno}" if caller else "a gradient"
    if id(module) not in _names:
        outermost = [module, *modules][-1]
        paths = outermost.named_modules(prefix=type(outermost).__name__)
        _names[id(module)] = next((path for path, inner in paths if inner is module), type(module).__name__)
        weakref.finalize(module, _names.pop, id(module), None)
    return _names[id(module)]


def _modules(frame: FrameType | None) -> Iterator[nn.Module]:
    """Those that are running in this thread, innermost first."""
    while frame is not None:
        if frame.f_code.co_name == _MODULE_CALL and isinstance(module := frame.f_locals.get("self"), nn.Module):
            yield module
        frame = frame.f_back
