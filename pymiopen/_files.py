"""Replacing a file in one step."""

import shutil
import uuid
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """Writes a file so that a reader, or a failure, finds the old one or the new one whole. It keeps the old mode."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        draft.write_bytes(content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
