"""Turns cdefs/ into a plain Python module when the package is built, so that importing it parses no C."""

from pathlib import Path

from cffi import FFI
from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithDeclarations(build_py):
    def run(self) -> None:
        ffi = FFI()
        ffi.cdef("\n".join(path.read_text() for path in sorted(Path("cdefs").glob("*.h"))))
        ffi.set_source("pymiopen.native._ffi", None)
        ffi.emit_python_code("pymiopen/native/_ffi.py")
        super().run()


setup(cmdclass={"build_py": BuildWithDeclarations})
