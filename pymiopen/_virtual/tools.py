"""The virtual device's cache folder, and helpers that run system programs and fill the folder safely."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock

from pymiopen._core.files import atomic_path
from pymiopen.errors import SetupError

COMPILER_REMEDY = (
    "A C compiler, with its headers and binutils, comes with:\n"
    "  Debian and Ubuntu: sudo apt-get install gcc libc6-dev binutils\n"
    "  Fedora: sudo dnf install gcc glibc-devel binutils"
)


def home() -> Path:
    return platformdirs.user_cache_path("pymiopen") / "virtual"


def host_python() -> Path:
    """Returns this environment's real interpreter, and not the virtual device's wrapper script."""
    return Path(os.environ.get("PYMIOPEN_VIRTUAL_PYTHON", sys.executable))


def require_compiler() -> None:
    for program in ("cc", "objdump"):
        if not shutil.which(program):
            raise SetupError(f"The virtual device needs the program {program}, which is not on PATH. {COMPILER_REMEDY}")


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a program and returns its stdout. Raises SetupError with its stderr if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=cwd, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise SetupError(f"{command[0]} failed with status {done.returncode}:\n{done.stderr.strip()[-2000:]}")
    return done.stdout


def _is_intact(intact: Callable[[Path], bool], folder: Path) -> bool:
    try:
        return intact(folder)
    except (OSError, ValueError, LookupError, TypeError):
        return False


@contextmanager
def build_once(folder: Path, intact: Callable[[Path], bool] = Path.exists) -> Iterator[Path | None]:
    """Yields a draft folder to fill, which then atomically becomes `folder`; or None if `folder` is already `intact`.

    A file lock serialises processes, and a draft left behind by a killed process is discarded.
    """
    if _is_intact(intact, folder):
        yield None
        return
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(folder.name + ".lock")):
            if _is_intact(intact, folder):
                yield None
                return
            with atomic_path(folder, folder.name + ".draft") as draft:
                draft.mkdir()
                yield draft
                shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise SetupError(f"Cannot write {folder}: {error}. XDG_CACHE_HOME chooses another place.") from error
