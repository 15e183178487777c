"""Atomic creation and replacement of files and folders."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_path(path: Path, name: str | None = None) -> Iterator[Path]:
    """Yields a temporary path beside `path`, and renames it to `path` on success or deletes it on failure.

    With a fixed `name`, a draft left behind by a killed process is deleted first.
    """
    draft = path.with_name(name or f".{uuid.uuid4().hex}.draft")
    remove(draft)
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


def remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def replace_file(path: Path, content: bytes) -> None:
    """Writes a file atomically, keeping its permissions. Readers see either the old content or the new."""
    target = path.resolve()
    with atomic_path(target) as draft:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        draft.write_bytes(content)
