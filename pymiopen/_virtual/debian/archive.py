"""Debian's signed lists of packages."""

import lzma
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

import pysequoia
from debian import deb822

from pymiopen._virtual.debian.mirrors import Mirror, MirrorError, SignedFile

KEYS = Path(__file__).with_name("keys.asc")
_INDEX = "main/binary-amd64/Packages.xz"


class Suite:
    """The packages of one suite. A paragraph is parsed only when it is wanted, as there are some 70,000."""

    def __init__(self, mirror: Mirror, name: str) -> None:
        release = _release(mirror, name)
        entry = next((entry for entry in release.get("SHA256", ()) if entry["name"] == _INDEX), None)
        if entry is None:
            raise MirrorError(f"Debian {name} at {mirror.url} has no packages for x86-64.")
        text = lzma.decompress(mirror.read(SignedFile(f"dists/{name}/{_INDEX}", int(entry["size"]), entry["sha256"])))
        self._paragraphs: dict[str, list[str]] = {}
        for paragraph in text.decode().split("\n\n"):
            self._paragraphs.setdefault(paragraph.partition("\n")[0].removeprefix("Package: "), []).append(paragraph)

    def named(self, name: str) -> list[deb822.Packages]:
        """Returns the versions of a package, newest first."""
        return sorted(
            map(deb822.Packages, self._paragraphs.get(name, ())), key=deb822.Packages.get_version, reverse=True
        )

    def providing(self, name: str) -> Iterator[deb822.Packages]:
        provides = re.compile(rf"^Provides: (.*, )?{re.escape(name)}([ ,]|$)", re.MULTILINE)
        for paragraphs in self._paragraphs.values():
            yield from (
                deb822.Packages(paragraph)
                for paragraph in paragraphs
                if name in paragraph and provides.search(paragraph)
            )


def _release(mirror: Mirror, name: str) -> deb822.Release:
    signed, keys = mirror.read(f"dists/{name}/InRelease"), pysequoia.Cert.split_file(str(KEYS))
    try:
        release = deb822.Release(pysequoia.verify(signed, store=lambda _: keys).bytes)
    except RuntimeError:
        raise MirrorError(
            f"The index of {name} at {mirror.url} does not have Debian's signature. It is damaged or altered; or "
            "Debian has new keys, which a newer pymiopen has; or this machine's clock is wrong."
        ) from None
    if release.get("Suite") != name:
        raise MirrorError(f"{mirror.url} gives the index of {release.get('Suite')} for that of {name}.")
    # An old index can only offer older packages of Debian's, and MIOpen is chosen by its version.
    if "Valid-Until" in release and parsedate_to_datetime(release["Valid-Until"]) < datetime.now(UTC):
        print(f"The mirror's index of {name} is out of date: it is from {release['Date']}.", file=sys.stderr)
    return release
