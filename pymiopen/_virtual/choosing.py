"""Which MIOpen the virtual device runs: one of Debian's, a ROCm installation's, or the user's own build."""

import os
from dataclasses import replace
from pathlib import Path

from pymiopen._core.discovery import library_at
from pymiopen._virtual.debian.versions import SUITES
from pymiopen._virtual.install import BY_VERSION, Build, install
from pymiopen._virtual.tools import home
from pymiopen.errors import ArgumentError

DEBIAN = {"debian": BY_VERSION} | {suite: suite for suite in SUITES}
"""The names by which a user asks for one of Debian's builds. The first is the tested one."""


Library = str | os.PathLike[str] | None
"""A libMIOpen, its folder or its ROCm's; "torch" for PyTorch's; or a name in DEBIAN."""


_named: set[str] = set()


def as_library(given: Library) -> str | None:
    """The path of the file, or the name of one of Debian's builds. Nothing is loaded."""
    if given is None or (isinstance(given, str) and given in DEBIAN):
        return given
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise ArgumentError(f"library must be the path of a libMIOpen or of its folder, not {given!r:.60}.")
    _named.add(path := str(library_at(given)))
    return path


def if_trusted(library: str) -> str | None:
    """The library of an answer, for running its solvers; or None, for the usual one.

    A saved report may name any file. So it must be one of Debian's builds, or one that this process was told to use.
    """
    path = str(Path(library).expanduser())
    return path if Path(path).is_file() and (path in _named or debian_build(path)) else None


def in_the_environment() -> str | None:
    """What PYMIOPEN_LIBRARY names, unless the virtual device that this process runs on has set it."""
    chosen = os.environ.get("PYMIOPEN_LIBRARY") or None
    return None if chosen == os.environ.get("PYMIOPEN_VIRTUAL_LIBRARY") else as_library(chosen)


def debian_build(library: str) -> str | None:
    """The name to install by, if the library is one of Debian's. Those run only through the virtual device's loader."""
    if library in DEBIAN:
        return DEBIAN[library]
    path, builds = Path(library).resolve(), home().resolve()
    names = (folder.name for folder in path.parents if folder.parent == builds)
    return next((name for name in names if name.startswith("debian-")), None)


def build_for(library: str | None) -> Build:
    """The build for a name in DEBIAN or the path of a libMIOpen; by default the one in use, or else the installed one.

    A library outside any ROCm installation, as in a build tree, takes the place of the default build's.
    """
    library = library or os.environ.get("PYMIOPEN_VIRTUAL_LIBRARY")
    if library is None:
        return install()
    if name := debian_build(library):
        return install(name)
    path = Path(library)
    prefixes = (folder for folder in path.parents[1:3] if (folder / "include/hip/hip_runtime_api.h").exists())
    prefix = next((str(folder) for folder in prefixes if (folder / "share/miopen").exists()), None)
    build = install(prefix)
    return build if path.samefile(build.library) else replace(build, version="", in_its_place=path)
