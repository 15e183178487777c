"""Undoes a traced forward pass's changes to the model, and to the variables of the code that it ran."""

import contextlib
import sys
from collections import deque
from collections.abc import Iterator
from types import CellType, FrameType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from torch import Tensor, nn

from pymiopen._core.torch_private import FakeTensor

_MUTABLE = (dict, list, set, deque)
_EMPTY = object()
_LIBRARIES = ("torch", "pymiopen", *sys.stdlib_module_names)


def _is_library_module(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES


def _is_user_object(value: object) -> bool:
    """Whether a value is an object of user or third-party code, and not a tensor, a class, a function or a lock."""
    if isinstance(value, Tensor | type | ModuleType | FunctionType):
        return False
    return isinstance(value, nn.Module | SimpleNamespace) or not _is_library_module(type(value).__module__)


def attributes_of(value: object) -> dict[str, Any]:
    return getattr(value, "__dict__", {}) if _is_user_object(value) else {}


class Slot(NamedTuple):
    """A variable that is in no dict: one of an object's __slots__, or a cell of a function's closure."""

    owner: object
    descriptor: Any

    def get(self) -> object:
        try:
            return self.descriptor.__get__(self.owner)
        except (AttributeError, ValueError):
            return _EMPTY

    def set(self, value: object) -> None:
        if value is not self.get():
            self.descriptor.__delete__(self.owner) if value is _EMPTY else self.descriptor.__set__(self.owner, value)


def slots_of(value: object) -> list[Slot]:
    if isinstance(value, FunctionType) and not _is_library_module(value.__module__):
        return [Slot(cell, vars(CellType)["cell_contents"]) for cell in value.__closure__ or ()]
    kinds = [kind for kind in type(value).__mro__ if "__slots__" in vars(kind)] if _is_user_object(value) else []
    members = (member for kind in kinds for member in vars(kind).values())
    return [Slot(value, member) for member in members if isinstance(member, MemberDescriptorType)]


def members_of(value: object) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, (*_MUTABLE, tuple)) else []


class Snapshot:
    """The saved contents of containers and slots, which `restore` puts back after a trace."""

    def __init__(self) -> None:
        self._seen: dict[int, object] = {}  # holds each object, so that its id is not reused
        self._watched: dict[int, object] = {}
        self._model_state: list[tuple[Any, Any]] = []
        self._shared_state: list[tuple[Any, Any]] = []
        self._caches: list[tuple[Any, int]] = []  # each functools cache, with its count of misses

    def save(self, root: object) -> None:
        """Saves everything reachable from `root` through attributes, slots and containers, to be restored in full."""
        pending = [root]
        while pending:
            value = pending.pop()
            if isinstance(value, FunctionType):
                self.watch(value)
                continue
            members, attributes, slots = members_of(value), attributes_of(value), slots_of(value)
            if (isinstance(value, _MUTABLE) or members or attributes or slots) and _is_new(value, self._seen):
                if isinstance(value, _MUTABLE):
                    self._model_state.append((value, _contents(value)))
                self._model_state += [(slot, slot.get()) for slot in slots]
                pending += [*members, *(slot.get() for slot in slots), *([attributes] if attributes else [])]

    def watch(self, value: object, depth: int = 3) -> None:
        """Saves a global or closure variable, which other code may share, and its attributes down to `depth` levels."""
        if not depth or not _is_new(value, self._watched):
            return
        if isinstance(value, _MUTABLE):
            self._shared_state.append((value, _contents(value)))
        elif hasattr(type(value), "cache_info"):
            self._caches.append((value, value.cache_info().misses - _is_running(value)))  # type: ignore[attr-defined]
        slots, attributes = slots_of(value), attributes_of(value)
        self._shared_state += [(slot, slot.get()) for slot in slots]
        if _is_user_object(value) and hasattr(value, "__dict__"):
            self._shared_state.append((attributes, dict(attributes)))
        for inner in (*attributes.values(), *(slot.get() for slot in slots)):
            self.watch(inner, depth - 1)

    def watch_globals(self, frame: FrameType | None, outermost: FrameType) -> None:
        """Watches the globals of user code on the stack. Each torch call does this, before its result can be stored."""
        while frame and frame is not outermost:
            if _is_new(frame.f_globals, self._seen) and not _is_library_module(frame.f_globals.get("__name__")):
                for value in _with_class_attributes(frame.f_globals):
                    self.watch(value)
            frame = frame.f_back

    def restore(self) -> None:
        """Restores the model in full, and a shared variable only if it has come to hold a fake tensor."""
        for place, contents in self._model_state:
            place.set(contents) if isinstance(place, Slot) else _refill(place, contents)
        for place, contents in self._shared_state:
            if isinstance(place, Slot):
                if _has_fake(place.get(), contents):
                    place.set(contents)
            elif isinstance(place, dict):
                for key in [key for key, value in place.items() if _has_fake(value, contents.get(key))]:
                    place.pop(key) if key not in contents else place.update({key: contents[key]})
            elif _has_fake(place):
                _refill(place, contents)
        for cache, misses in self._caches:
            if cache.cache_info().misses != misses:
                cache.cache_clear()


def _is_new(value: object, seen: dict[int, object]) -> bool:
    return id(value) not in seen and seen.setdefault(id(value), value) is value


def _with_class_attributes(names: dict[str, Any]) -> Iterator[Any]:
    yield names
    for value in list(names.values()):
        yield value
        if type(value) is type and value.__module__ == names.get("__name__"):
            yield from (getattr(member, "__func__", member) for member in vars(value).values())


def _is_running(cache: Any) -> bool:
    """Whether a functools cache's function is on the stack. If so, the cache has already counted that call's miss."""
    code = getattr(getattr(cache, "__wrapped__", None), "__code__", None)
    inner: FrameType | None = sys._getframe()
    while inner and inner.f_code is not code:
        inner = inner.f_back
    return inner is not None


def _has_fake(value: object, original: object = None) -> bool:
    if value is original:
        return False
    return isinstance(value, FakeTensor) or any(isinstance(member, FakeTensor) for member in members_of(value))


def _contents(container: Any) -> Any:
    return dict(container) if isinstance(container, dict) else list(container)


def _refill(container: Any, contents: dict[Any, Any] | list[Any]) -> None:
    now = [*container, *container.values()] if isinstance(contents, dict) else list(container)
    before = [*contents, *contents.values()] if isinstance(contents, dict) else contents
    if list(map(id, now)) != list(map(id, before)):  # an unchanged container may be read-only
        with contextlib.suppress(TypeError):
            container.clear()
            (container.extend if isinstance(container, list | deque) else container.update)(contents)
