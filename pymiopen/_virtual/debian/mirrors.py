"""Which mirror to use, and downloading from it."""

import contextlib
import hashlib
import io
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import quote

from pymiopen._core.download import stream_url
from pymiopen._virtual.tools import run
from pymiopen.errors import SetupError

PUBLIC = "https://deb.debian.org/debian"
REMEDY = (
    "Name another mirror with `pymiopen virtual install --mirror URL` or PYMIOPEN_MIRROR. Behind a proxy, set "
    "https_proxy and http_proxy, and SSL_CERT_FILE if it has its own certificate."
)
_MOST_UNCHECKED_BYTES = 1 << 24


class MirrorError(SetupError):
    """A mirror did not give a file as Debian published it."""


class MissingFileError(MirrorError):
    """A mirror does not have a file."""


class SignedFile(NamedTuple):
    """A file, as a signed index describes it."""

    path: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Mirror:
    url: str
    proxy: str = ""  # overrides the environment's proxy

    def read(self, file: SignedFile | str) -> bytes:
        """Returns a file's content. A file given only by its path has no checksum to verify, and must be small."""
        content = io.BytesIO()
        self.download(file, content, lambda _: None)
        return content.getvalue()

    def download(self, file: SignedFile | str, into: IO[bytes], advance: Callable[[int], object]) -> None:
        url = f"{self.url.rstrip('/')}/{quote(file if isinstance(file, str) else file.path)}"
        checksum, most = hashlib.sha256(), _MOST_UNCHECKED_BYTES if isinstance(file, str) else file.size
        try:
            for chunk in stream_url(url, self.proxy):
                checksum.update(chunk)
                advance(into.write(chunk))
                if into.tell() > most:
                    break
        except FileNotFoundError:
            raise MissingFileError(f"There is no {url}.") from None
        except OSError as error:
            raise MirrorError(f"Cannot fetch {url}: {error}.") from None
        if isinstance(file, SignedFile) and checksum.hexdigest() != file.sha256:
            raise MirrorError(f"The checksum of {url} is not the one that Debian signed, so it is damaged or altered.")


def candidates(given: str | None) -> list[Mirror]:
    """Returns the mirrors to try: the user's alone if one is named, and otherwise apt's and then Debian's own."""
    named = given or os.environ.get("PYMIOPEN_MIRROR", "").strip()
    if not named:
        return [*_apt_mirrors(), Mirror(PUBLIC)]
    if not re.fullmatch(r"(https?|file):\S+", named):
        raise SetupError(f"The mirror {named!r} is not an http, https or file URL, such as {PUBLIC}")
    return [Mirror(named)]


def _apt_mirrors() -> list[Mirror]:
    urls, proxy = [], None
    with contextlib.suppress(SetupError, OSError):
        for uri in run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split():
            listed = uri.removeprefix("mirror+file:").rstrip("/")
            urls += Path(listed).read_text().split() if uri.startswith("mirror+file:") else [uri]
        proxy = re.search(r'^Acquire::http::Proxy "(http.+)";', run("apt-config", "dump"), re.MULTILINE)
    debians = (url for url in urls if re.fullmatch(r"(https?|file):\S+/debian/?", url))
    return [Mirror(url, proxy[1] if proxy else "") for url in dict.fromkeys(debians)]
