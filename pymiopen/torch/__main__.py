"""python -m pymiopen.torch [--everything] (app.py | folder | -m module) [ARGS]

Runs a program with mi.torch.enable() in force from the moment that it imports PyTorch.
"""

import builtins
import pkgutil
import runpy
import sys
import types
from importlib.machinery import SourceFileLoader
from pathlib import Path

import wrapt

import pymiopen

# Python itself calls this for -m and for a folder. runpy's public functions remove __main__ when the module's body
# ends, which breaks threads that are still running and objects that are pickled at exit.
_run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def main() -> None:
    words = sys.argv[1:]
    everything = words[:1] == ["--everything"]
    as_module = words[everything:][:1] == ["-m"]
    words = words[everything + as_module :]
    if not words or words[0].startswith("-"):
        asked = words[:1] in (["-h"], ["--help"])
        print(f"Usage: {__doc__}", file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else 2)
    if not as_module and not Path(words[0]).exists():
        print(f"pymiopen.torch: there is no file {words[0]!r}.", file=sys.stderr)
        sys.exit(2)
    # This package was imported without PyTorch. Forget it, so that the program's own import of it runs in full.
    del sys.modules["pymiopen.torch"], pymiopen.torch
    wrapt.register_post_import_hook(lambda _: _enable(everything), "torch")
    sys.argv[:] = words
    program = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(program).update(__builtins__=builtins, __annotations__={})
    if as_module:
        _run_as_main(words[0])
    else:
        _run_path(Path(words[0]).absolute(), program)


def _enable(everything: bool) -> None:
    from pymiopen.torch._enable.enabling import enable

    enable(everything)


def _run_path(path: Path, program: types.ModuleType) -> None:
    """Runs a script, or the __main__.py of a folder or a zip file, in the module `program`."""
    if not sys.flags.safe_path:
        del sys.path[0]  # the current folder, which -m has put there
    if pkgutil.get_importer(str(path)):
        sys.path.insert(0, str(path))
        _run_as_main("__main__", alter_argv=False)
        return
    if not sys.flags.safe_path:
        sys.path.insert(0, str(path.resolve().parent))
    vars(program).update(__file__=str(path), __cached__=None, __loader__=SourceFileLoader("__main__", str(path)))
    exec(compile(path.read_bytes(), path, "exec"), vars(program))


if __name__ == "__main__":
    main()
