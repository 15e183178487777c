"""The SQLite file that keeps a sweep's finished layers, so that the same call resumes."""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from pymiopen._core.caches import cache_entry
from pymiopen.errors import ArgumentError

_APPLICATION_ID = int.from_bytes(b"pymi")


def digest(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).hexdigest()


class Journal:
    """A table of finished results, each keyed by a digest of everything that the result depends on."""

    def __init__(self, named: str | os.PathLike[str] | None, digests: Iterable[str]) -> None:
        self.path = Path(named) if named else cache_entry("sweeps", f"{digest(sorted(digests))[:16]}.sqlite")
        self._named = named is not None
        if self.path.exists() and not self.path.is_file():
            raise ArgumentError(f"The journal {self.path} must be a plain file.")

    def read(self) -> dict[str, bytes]:
        """Returns the results by digest. Creates the file if it is missing, or is a damaged one in the cache."""
        try:
            return self._read()
        except sqlite3.DatabaseError:
            if self._named:
                raise ArgumentError(f"{self.path} is not a sweep's journal, or is damaged. Name a new file.") from None
        self.discard()
        return self._read()

    def _read(self) -> dict[str, bytes]:
        with self._transaction() as database:
            if not database.execute("SELECT * FROM sqlite_master").fetchall():
                database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                database.execute("CREATE TABLE IF NOT EXISTS layers (digest TEXT PRIMARY KEY, result BLOB)")
            if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise sqlite3.DatabaseError("another program's")
            return dict(database.execute("SELECT digest, result FROM layers"))

    def add(self, name: str, result: bytes) -> None:
        with self._transaction() as database:
            database.execute("REPLACE INTO layers VALUES (?, ?)", (name, result))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(self.path.absolute(), timeout=60)) as database, database:
                yield database
        except (OSError, sqlite3.OperationalError) as error:
            raise ArgumentError(
                f"Cannot write the journal {self.path}: {error}. Name another with --journal."
            ) from None

    def discard(self) -> None:
        """Deletes the file, unless the user named it."""
        if not self._named:
            with contextlib.suppress(OSError):
                self.path.unlink()
