"""The one store of verdicts and measurements: an SQLite file in MIOpen's kernel cache, which processes share.

An entry is text, under a topic and a name. The store is a cache, so nothing here raises: a damaged file is recreated,
and an entry that cannot be written is kept in this process's memory.
"""

import contextlib
import hashlib
import os
import re
import sqlite3
from functools import cache
from pathlib import Path

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.interrupts import Lock, uninterrupted
from pymiopen._gpu.device.runtime import device_info
from pymiopen._gpu.native import build

MOST_ENTRIES = 100_000  # the oldest go first
_MOST_CHARACTERS = 2000
_BUSY_SECONDS = 2
# The variables that change what a solver's kernels compute, and not only which solvers are offered.
_CHANGES_KERNELS = re.compile(r"MIOPEN_\w*(PERF_VALS|ATTRIB|TF32|GEMM_ENFORCE|DISABLE_USER_DB)\w*|NVIDIA_TF32_OVERRIDE")
_SCHEMA = """
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS entries (topic TEXT, name TEXT, value TEXT, UNIQUE (topic, name));
"""


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def stamps(files: list[Path]) -> list[tuple[str, int, int]]:
    """Returns the name, size and modification time of each file that exists."""
    return [(path.name, stat.st_size, stat.st_mtime_ns) for path in files if path.exists() and (stat := path.stat())]


@cache
def identity(device: int) -> str:
    """Returns a digest of the GPU, its libraries and tuning files, and the variables that change its kernels."""
    info, system = device_info(device), build.system_db_folder()
    tuning = sorted(system.glob(f"{info.arch}*[._]db*")) if system else []
    variables = sorted(entry for entry in os.environ.items() if _CHANGES_KERNELS.fullmatch(entry[0]))
    return digest(stamps(build.kernel_libraries() + tuning), info.name, info.target_id, info.units, variables)


class Store:
    def __init__(self, path: Path) -> None:
        self.path, self._turn = path, Lock()
        self._connection: sqlite3.Connection | None = None
        self._in_memory: BoundedCache[str, dict[str, str]] = BoundedCache(4096)

    def read(self, topic: str) -> dict[str, str]:
        """Returns a topic's values, by name."""
        stored = self._execute("SELECT name, value FROM entries WHERE topic = ?", topic)
        return dict(stored or ()) | self._in_memory.get(topic, {})

    def write(self, topic: str, name: str, value: str) -> None:
        self._in_memory.get(topic, {}).pop(name, None)
        entry = (topic, name, value[:_MOST_CHARACTERS])
        if self._execute("REPLACE INTO entries VALUES (?, ?, ?)", *entry) is None:
            self.remember(*entry)
        else:
            self._execute("DELETE FROM entries WHERE rowid <= last_insert_rowid() - ?", MOST_ENTRIES)

    def remember(self, topic: str, name: str, value: str) -> None:
        """Keeps an entry for this process alone."""
        with self._turn:
            self._in_memory.remember(topic, self._in_memory.get(topic, {}) | {name: value})

    def delete(self, topic: str, name: str) -> None:
        self._in_memory.get(topic, {}).pop(name, None)
        self._execute("DELETE FROM entries WHERE topic = ? AND name = ?", topic, name)

    def _execute(self, statement: str, *values: object) -> list[tuple[str, str]] | None:
        """Returns a statement's rows, or None on failure. The next call then reopens the file, which may be gone."""
        with self._turn, uninterrupted:
            try:
                self._connection = self._connection or self._connect()
                return self._connection.execute(statement, values).fetchall()
            except (sqlite3.Error, OSError) as error:
                if self._connection:
                    self._connection.close()
                self._connection = None
                if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                    with contextlib.suppress(OSError):
                        self.path.unlink()
                return None

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.text_factory = lambda text: text.decode(errors="replace")
        connection.executescript(_SCHEMA)
        return connection


@cache
def shared() -> Store:
    """Returns the user's store. Deleting MIOpen's kernel cache deletes it too."""
    return Store(build.kernel_cache_folder().absolute() / "pymiopen.sqlite")
