"""Finds what the loaded MIOpen was built with, and where it keeps its files, without relying on version numbers."""

import ctypes
import mmap
import os
import re
from functools import cache
from pathlib import Path

from pymiopen._core.formats.find_db import SYSTEM_ENDING, nearest_find_db
from pymiopen._gpu.native.library import load

USERS_TMPDIR = "PYMIOPEN_WORKER_USERS_TMPDIR"  # the user's TMPDIR, in a worker whose own is a scratch folder

# Bytes that are in the library exactly when it has the part, even if its symbols are stripped: a type's name, the text
# of an error, an assembler directive.
_SIGNATURES = {"ck": b"N2ck16tensor_operation", "mlir": b"MIIR_INVALID_PARAM", "assembly": b".amdhsa_kernel"}
# The statfs types of NFS, SMB, SMB2, CIFS, Coda, OCFS2, AFS, Lustre and Ceph.
_NETWORKED = {0x6969, 0x517B, 0xFE534D42, 0xFF534D42, 0x73757245, 0x7461636F, 0x5346414F, 0x0BD00BD0, 0x00C36400}


def _files() -> list[Path]:
    """Returns MIOpen's shared objects. Newer releases put the real library behind a thin wrapper."""
    path = load().path
    return [path, *path.parent.glob("libMIOpen_private.so.1")]


def _ck_plugins() -> list[Path]:
    """Returns the installed Composable Kernel plugins. Newer releases have one library for each architecture."""
    folders = [load().path.parent, *map(Path, filter(None, [os.environ.get("MIOPEN_CK_LIB_PATH")]))]
    return sorted(path for folder in folders for path in folder.glob("libMIOpenCK*_gfx*.so*") if path.exists())


def kernel_libraries() -> list[Path]:
    """Returns the libraries that contain, compile or launch a solver's kernels."""
    library, others = load(), ("librocblas.so*", "libhipblaslt.so*", "libamd_comgr.so*", "libhiprtc.so*")
    beside = sorted(path for pattern in others for path in library.path.parent.glob(pattern))
    return [*_files(), *_ck_plugins(), library.hip_path, *beside]


def _contents(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


@cache
def missing_parts(arch: str) -> tuple[str, ...]:
    """Returns which of "ck", "mlir" and "assembly" this build lacks for a GPU of this architecture."""
    contents = [_contents(path) for path in _files()]
    present = {part for part, mark in _SIGNATURES.items() if any(content.find(mark) >= 0 for content in contents)}
    if plugins := _ck_plugins():
        has_plugin = any(f"_{arch}.so" in plugin.name for plugin in plugins)
        present = present | {"ck"} if has_plugin else present - {"ck"}
    return tuple(part for part in _SIGNATURES if part not in present)


def is_switched_on(variable: str) -> bool:
    """Whether this MIOpen reads `variable`, a switch that is on by default, and the user has not set it to 0."""
    is_read = any(_contents(path).find(f"{variable}\0".encode()) >= 0 for path in _files())
    return is_read and os.environ.get(variable) != "0"


def known_variables() -> set[str]:
    """Returns the MIOPEN_* strings in the library's binary, which include the environment variables that it reads."""
    pattern = re.compile(rb"MIOPEN_[A-Z0-9_]+(?=\0)")
    return {name.decode() for path in _files() + _ck_plugins()[:1] for name in pattern.findall(_contents(path))}


def find_mode() -> str:
    """Returns MIOPEN_FIND_MODE in capitals, or its default. The value may be a name or a number."""
    return os.environ.get("MIOPEN_FIND_MODE", "").strip().upper() or "DYNAMIC_HYBRID"


def system_db_folder() -> Path | None:
    folder = load().path.resolve().parent
    chosen = os.environ.get("MIOPEN_SYSTEM_DB_PATH")
    places = [Path(chosen)] if chosen else [parent / "share/miopen/db" for parent in folder.parents[:2]]
    return next((place for place in places if place.is_dir()), None)


@cache
def system_find_db(arch: str, units: int) -> Path | None:
    """Returns AMD's find-db for `arch` with the nearest count of compute units, as MIOpen does from ROCm 10.1."""
    folder = system_db_folder()
    return nearest_find_db(folder.glob(f"{arch}*{SYSTEM_ENDING}") if folder else (), arch, units)


def user_db_folder() -> Path:
    return _users_folder("MIOPEN_USER_DB_PATH", ".config/miopen")


def user_find_dbs(arch: str) -> list[Path]:
    return list(user_db_folder().glob(f"{arch}*.HIP.*.ufdb.txt"))


def kernel_cache_folder() -> Path:
    return _users_folder("MIOPEN_CUSTOM_CACHE_DIR", ".cache/miopen")


def _users_folder(variable: str, usual: str) -> Path:
    """Returns a per-user folder of MIOpen's. It avoids a networked home, which a cluster's nodes would contend for."""
    if chosen := os.environ.get(variable):
        return Path(chosen).expanduser()
    at_home = Path.home() / usual
    if _file_system(next(path for path in (at_home, *at_home.parents) if path.exists())) in _NETWORKED:
        return Path(os.environ.get(USERS_TMPDIR) or os.environ.get("TMPDIR") or "/tmp", usual)
    return at_home


def _file_system(path: Path) -> int:
    statfs = (ctypes.c_ulong * 32)()  # its first field is the type
    ctypes.CDLL(None).statfs(os.fsencode(path), statfs)
    return int(statfs[0])
