"""Opening the text that users give, which may be compressed."""

import bz2
import codecs
import io
import lzma
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TextIO

from pymiopen.errors import ArgumentError, ParseError


class _DecompressedReader(io.RawIOBase):
    """Wraps a decompressor so that it raises only OSError, since each decompressor has its own error class."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        if isinstance(file, bz2.BZ2File | lzma.LZMAFile):  # these would take a damaged later stream for the end
            file._buffer.raw._trailing_error = ()  # type: ignore[union-attr]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(len(buffer))
        except Exception as error:
            raise OSError(getattr(error, "strerror", None) or f"it is cut short or damaged ({error})") from None
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def opened_text(source: str | os.PathLike[str] | BinaryIO, name: str) -> Iterator[TextIO]:
    """Opens possibly compressed text, keeping its line ends. Read errors, also inside the block, mention `name`."""
    from xopen import xopen

    try:
        with (
            xopen(source, "rb", threads=0) as decompressed,
            io.BufferedReader(_DecompressedReader(decompressed)) as file,
        ):
            head = file.peek(64)[:64]
            wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's > writes
            if not wide and b"\0" in head.lstrip(b"\0"):
                raise ParseError(f"{name:.200} is not UTF-8 text. If it is a zip or tar archive, unpack it.")
            yield io.TextIOWrapper(file, encoding="utf-16" if wide else "utf-8-sig", errors="replace", newline="")
    except FileNotFoundError:
        raise ArgumentError(f"Cannot read {name:.200}: there is no such file.") from None
    except OSError as error:
        raise ArgumentError(f"Cannot read {name:.200}: {error.strerror or error}.") from None
