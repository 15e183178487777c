"""Functions written out for one operation, as `dataclasses` writes an `__init__`.

What runs at every launch has a few microseconds, and a loop over the operands would take most of them.
"""

from collections.abc import Callable
from functools import lru_cache
from types import CodeType
from typing import Any


class Unrolled:
    """The source of one function. Values are never part of its text: `name` puts them among its globals."""

    def __init__(self, name: str, *parameters: str) -> None:
        self._name, self._lines = name, [f"def {name}({', '.join(parameters)}):", "    pass"]
        self._globals: dict[str, Any] = {}

    def name(self, value: object) -> str:
        name = f"constant_{len(self._globals)}"
        self._globals[name] = value
        return name

    def add(self, *lines: str) -> None:
        self._lines += [f"    {line}" for line in lines]

    def function(self) -> Callable[..., Any]:
        exec(_compiled("\n".join(self._lines)), self._globals)
        function: Callable[..., Any] = self._globals.pop(self._name)  # or it would keep itself alive
        return function


@lru_cache(maxsize=256)
def _compiled(source: str) -> CodeType:
    return compile(source, f"{__file__}, unrolled", "exec")
