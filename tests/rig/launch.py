"""Building the rig, and the command and variables that start Python on it."""

import hashlib
import os
import sysconfig
from ctypes.util import find_library
from dataclasses import astuple
from pathlib import Path

from pymiopen._virtual.install import BY_VERSION, SOURCES, Build, compile_runtime, find_build
from pymiopen._virtual.launch import WITHOUT_ASSEMBLY, VirtualLauncher
from pymiopen._virtual.targets import find_target
from pymiopen._virtual.tools import build_once

HERE = Path(__file__).parent
TARGET = "gfx1100"  # a Radeon, as gfx9's kernels have sums over a wave, which do not translate


def digest(*files):
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


class RigBuild(Build):
    """Debian's MIOpen, with the rig's runtime beneath it and caches of its own."""

    @property
    def runtime(self):
        return self.folder / "rig" / f"runtime-{digest(HERE / 'hip.c', HERE / 'blas.c', SOURCES / 'bitcode.c')}"

    @property
    def kernels(self):
        translator = [HERE / "to_ptx.py", HERE / "llvm.py", HERE / "prelude.ll", SOURCES.with_name("ir.py")]
        return self.folder / "rig" / f"kernels-{digest(*translator)}"

    @property
    def compiled(self):
        return self.folder / "rig" / "miopen-cache"


def built():
    build = RigBuild(*astuple(find_build(BY_VERSION)))
    with build_once(build.runtime) as draft:
        if draft:
            compile_runtime(build, draft, [HERE / "hip.c"], HERE / "blas.c")
    build.kernels.mkdir(exist_ok=True)
    return build


def cublas():
    """PyTorch's own, if its wheel has brought one."""
    beside_pytorch = Path(sysconfig.get_path("platlib"), "nvidia").rglob("libcublas.so.*")
    return str(next(beside_pytorch, None) or find_library("cublas") or "libcublas.so")


def python_and_variables(target=TARGET):
    """To pymiopen it is a local GPU, and not the virtual device. MIOpen is in its default mode, as users have it."""
    build, gpu = built(), find_target(target)
    launcher = VirtualLauncher(build, gpu)
    python = launcher.command(["python"])[0]
    kept = ("PYMIOPEN_VIRTUAL_LIBRARY", "PYMIOPEN_VIRTUAL_PYTHON")  # for the tests that start the virtual device too
    virtual = launcher.environment()
    variables = {name: value for name, value in virtual.items() if "_VIRTUAL_" not in name or name in kept}
    variables |= {
        "RIG_ARCH": gpu.arch + gpu.features,
        "RIG_UNITS": str(gpu.units),
        "RIG_KERNELS": str(build.kernels),
        "RIG_PYTHON": python,
        "RIG_LLVM": str(min(build.library.parent.glob("libLLVM.so.*"))),
        "RIG_CUBLAS": cublas(),
        "PYTEST_PLUGINS": "rig.plugin",
        "PYTHONPATH": os.pathsep.join(filter(None, [str(HERE / "site"), str(HERE.parent), os.getenv("PYTHONPATH")])),
    }
    return python, WITHOUT_ASSEMBLY | variables
