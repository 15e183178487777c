"""Replacing a file or making a folder in one step."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def drafting(path: Path, name: str | None = None) -> Iterator[Path]:
    """Yields a free path beside `path`. The file or folder made there then takes its place; or, on a failure, goes.

    A draft with a fixed `name` also clears away one that a killed process has left.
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
    """Writes a file so that a reader, or a failure, finds the old one or the new one whole. It keeps the old mode."""
    target = path.resolve()
    with drafting(target) as draft:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        draft.write_bytes(content)
