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


_trusted_paths: set[str] = set()


def as_library(given: Library) -> str | None:
    """Resolves a `library=` argument to a file path or a Debian build's name, and trusts the path. Loads nothing."""
    if given is None or (isinstance(given, str) and given in DEBIAN):
        return given
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise ArgumentError(f"library must be the path of a libMIOpen or of its folder, not {given!r:.60}.")
    _trusted_paths.add(path := str(library_at(given)))
    return path


def trusted_library(library: str) -> str | None:
    """Returns the path of a result's library if it is safe to load; otherwise None, which means the default library.

    A saved report may name any file, so only Debian's builds and libraries given to this process are trusted.
    """
    path = str(Path(library).expanduser())
    return path if Path(path).is_file() and (path in _trusted_paths or debian_build(path)) else None


def library_from_environment() -> str | None:
    """Returns the library that the user set in PYMIOPEN_LIBRARY; None if it is unset or the virtual device set it."""
    chosen = os.environ.get("PYMIOPEN_LIBRARY") or None
    return None if chosen == os.environ.get("PYMIOPEN_VIRTUAL_LIBRARY") else as_library(chosen)


def debian_build(library: str) -> str | None:
    """Returns the name that `install` takes for a Debian build, or None. Debian builds need the virtual loader."""
    if library in DEBIAN:
        return DEBIAN[library]
    path, builds = Path(library).resolve(), home().resolve()
    names = (folder.name for folder in path.parents if folder.parent == builds)
    return next((name for name in names if name.startswith("debian-")), None)


def build_for(library: str | None) -> Build:
    """Returns the build for a name in DEBIAN or a libMIOpen's path; by default the running or the installed build.

    A library outside any ROCm installation, as in a build tree, is loaded with the default build's dependencies.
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
    return build if path.samefile(build.library) else replace(build, version="", library_override=path)
