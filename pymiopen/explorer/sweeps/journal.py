"""The file that keeps a sweep's finished layers, so that the same call resumes."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import platformdirs

from pymiopen.errors import ArgumentError

Data = dict[str, Any]
_HEADER = b'{"format": "pymiopen journal"}'


def digest(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).hexdigest()


class Journal:
    """A line has a checksum, a digest of all that its result depends on, and the result. Damaged ones are redone."""

    def __init__(self, named: str | os.PathLike[str] | None, digests: Iterable[str]) -> None:
        own = platformdirs.user_cache_path("pymiopen") / "sweeps" / f"{digest(sorted(digests))[:16]}.jsonl"
        self.path, self._named = Path(named or own), named is not None
        self.done: dict[str, Data] = {}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._read()
        except OSError as error:
            raise self._unwritable(error) from None

    def _read(self) -> None:
        if self.path.exists() and not self.path.is_file():
            raise ArgumentError(f"The journal {self.path} must be a plain file.")
        with self.path.open("a+b") as file:
            file.seek(0)
            start = file.read(len(_HEADER))
            if not start:
                file.write(_HEADER)
            elif start != _HEADER and self._named:
                raise ArgumentError(f"{self.path} is not a sweep's journal. Name a new file.")
            for line in file:
                checksum, _, rest = line.strip().partition(b" ")
                if checksum == digest(rest).encode():
                    self.done.update([json.loads(rest)])

    def add(self, name: str, result: Data) -> None:
        self.done[name], text = result, json.dumps([name, result]).encode()
        try:
            with self.path.open("ab") as file:
                file.write(b"\n%s %s\n" % (digest(text).encode(), text))  # the last line may have been cut off
        except OSError as error:
            raise self._unwritable(error) from None

    def discard(self) -> None:
        """One that the user has named stays."""
        if not self._named:
            with contextlib.suppress(OSError):
                self.path.unlink()

    def _unwritable(self, error: OSError) -> ArgumentError:
        return ArgumentError(f"Cannot write the journal {self.path}: {error.strerror}. Name another with --journal.")
