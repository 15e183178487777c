"""python -m pymiopen.torch [--everything] (app.py | -m module) [ARGS]

Runs a program with mi.torch.enable() in force from the moment that it imports PyTorch.
"""

import atexit
import runpy
import sys
import types
from pathlib import Path

import wrapt


def main() -> None:
    words = sys.argv[1:]
    everything = words[:1] == ["--everything"]
    as_module = words[everything:][:1] == ["-m"]
    words = words[everything + as_module :]
    if not words or words[0].startswith("-"):
        asked = words[:1] in (["-h"], ["--help"])
        print(f"Usage: {__doc__}", file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else 2)
    if not as_module and not Path(words[0]).is_file():
        print(f"pymiopen.torch: there is no file {words[0]!r}.", file=sys.stderr)
        sys.exit(2)
    wrapt.register_post_import_hook(lambda _: _enable(everything), "torch")
    sys.argv[:] = words
    if as_module:
        runpy.run_module(words[0], run_name="__main__", alter_sys=True)
    else:
        _run_file(Path(words[0]).absolute())


def _enable(everything: bool) -> None:
    import pymiopen.torch.conversion  # noqa: F401 (registers the operators)
    from pymiopen.torch.catching.enabling import enable, whole_program

    enable(everything)

    @atexit.register
    def say_if_idle() -> None:
        if not (whole_program.taken or whole_program.left):
            print(whole_program, file=sys.stderr)


def _run_file(path: Path) -> None:
    """runpy would take __main__ away again, from threads that go on and from what is pickled at exit."""
    program = sys.modules["__main__"] = types.ModuleType("__main__")
    program.__file__ = str(path)
    if not sys.flags.safe_path:
        sys.path[0] = str(path.resolve().parent)
    exec(compile(path.read_bytes(), path, "exec"), vars(program))


if __name__ == "__main__":
    main()
