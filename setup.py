"""Turns cdefs/ into plain Python modules when the package is built, so that importing it parses no C."""

import re
from pathlib import Path

from cffi import FFI
from setuptools import setup
from setuptools.command.build_py import build_py

MODULES = {"_ffi": ("miopen.h", "newer.h"), "_hip_ffi": ("hip.h",)}


class BuildWithDeclarations(build_py):
    def run(self) -> None:
        for module, headers in MODULES.items():
            ffi = FFI()
            ffi.cdef("\n".join(Path("cdefs", header).read_text() for header in headers))
            ffi.set_source(f"pymiopen._gpu.native.{module}", None)
            ffi.emit_python_code(f"pymiopen/_gpu/native/{module}.py")
        functions = re.finditer(r"^\w[^(;{}\n]*?(miopen\w+)\(.*\)(?=;$)", Path("cdefs/miopen.h").read_text(), re.M)
        prototypes = {function[1]: function[0] for function in functions}
        Path("pymiopen/_gpu/native/_prototypes.py").write_text(f"PROTOTYPES = {prototypes!r}\n")
        super().run()


setup(cmdclass={"build_py": BuildWithDeclarations})
