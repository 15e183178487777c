"""Generates a Python function for one operation, as `dataclasses` generates an `__init__`.

A launch has a budget of a few microseconds, and a loop over the operands would take most of it. With
PYMIOPEN_PRINT_LAUNCHES=1, each function is printed to stderr as it is generated.
"""

import linecache
import os
import sys
import zlib
from collections.abc import Callable
from functools import lru_cache
from types import CodeType
from typing import Any


class FunctionBuilder:
    """Builds the source of one function. Values never appear in the text: `name` makes each one a global."""

    def __init__(self, name: str, *parameters: str) -> None:
        self._name, self._header, self._body = name, f"def {name}({', '.join(parameters)}):", list[str]()
        self._globals: dict[str, Any] = {}

    def name(self, value: object, stem: str = "constant") -> str:
        name = f"{stem}_{len(self._globals)}"
        self._globals[name] = value
        return name

    def add(self, *lines: str) -> None:
        self._body += lines

    def function(self) -> Callable[..., Any]:
        source = "\n    ".join([self._header, *(self._body or ["pass"])]) + "\n"
        if os.environ.get("PYMIOPEN_PRINT_LAUNCHES") == "1":
            legend = "".join(f"# {name} = {value!r:.100}\n" for name, value in self._globals.items())
            print(legend + source, file=sys.stderr)
        exec(_compiled(source), self._globals)
        function: Callable[..., Any] = self._globals.pop(self._name)  # popped, to avoid a reference cycle
        return function


@lru_cache(maxsize=256)
def _compiled(source: str) -> CodeType:
    """Compiles generated source, and registers the text so that tracebacks and `inspect.getsource` show it."""
    file = f"{__file__}, unrolled {zlib.crc32(source.encode()):08x}"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    return compile(source, file, "exec")
