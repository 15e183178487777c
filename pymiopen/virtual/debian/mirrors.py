"""Which mirror to use, and downloading from it."""

import contextlib
import hashlib
import http.client
import io
import os
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import quote

from pymiopen.errors import SetupError
from pymiopen.virtual.tools import run

PUBLIC = "https://deb.debian.org/debian"
REMEDY = (
    "Name another mirror with `pymiopen virtual install --mirror URL` or PYMIOPEN_MIRROR. Behind a proxy, set "
    "https_proxy and http_proxy, and SSL_CERT_FILE if it has its own certificate."
)
PAUSES = (1, 3)  # seconds before each further try
_TIMEOUT = 30
_LARGEST_UNLISTED = 1 << 24


class MirrorError(SetupError):
    """A mirror did not give a file as Debian published it."""


class AbsentError(MirrorError):
    """A mirror does not have a file."""


class _Altered(OSError):
    pass


class Listed(NamedTuple):
    """A file, as a signed index describes it."""

    path: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Mirror:
    url: str
    proxy: str = ""  # in place of the environment's

    def read(self, file: Listed | str) -> bytes:
        """A file that is given by its path alone is not checked, and must be small."""
        content = io.BytesIO()
        self.download(file, content, lambda _: None)
        return content.getvalue()

    def download(self, file: Listed | str, into: IO[bytes], advance: Callable[[int], object]) -> None:
        url = f"{self.url.rstrip('/')}/{quote(file if isinstance(file, str) else file.path)}"
        for pause in (*PAUSES, None):
            try:
                return self._transfer(url, None if isinstance(file, str) else file, into, advance)
            except (OSError, ValueError, http.client.HTTPException) as error:
                status = error.code if isinstance(error, urllib.error.HTTPError) else None
                if status == 404 or isinstance(getattr(error, "reason", None), FileNotFoundError):
                    raise AbsentError(f"There is no {url}.") from None
                if pause is None or status in (401, 403, 407) or url.startswith("file:"):
                    raise MirrorError(f"Cannot fetch {url}: {error}.") from None
            advance(-into.tell())
            into.seek(0)
            into.truncate()
            time.sleep(pause)

    def _transfer(self, url: str, listed: Listed | None, into: IO[bytes], advance: Callable[[int], object]) -> None:
        proxies = urllib.request.ProxyHandler({"http": self.proxy, "https": self.proxy} if self.proxy else None)
        checksum, most = hashlib.sha256(), listed.size if listed else _LARGEST_UNLISTED
        with urllib.request.build_opener(proxies).open(url, timeout=_TIMEOUT) as response:
            while into.tell() <= most and (chunk := response.read(1 << 18)):
                checksum.update(chunk)
                advance(into.write(chunk))
        if listed and checksum.hexdigest() != listed.sha256:
            raise _Altered("its checksum is not the one that Debian signed, so it is damaged or altered")


def candidates(given: str | None) -> list[Mirror]:
    """One that the user names is the only one. Otherwise apt's, if it has any, and then Debian's own."""
    named = given or os.environ.get("PYMIOPEN_MIRROR", "").strip()
    if not named:
        return [*_of_apt(), Mirror(PUBLIC)]
    if not re.fullmatch(r"(https?|file):\S+", named):
        raise SetupError(f"The mirror {named!r} is not an http, https or file URL, such as {PUBLIC}")
    return [Mirror(named)]


def _of_apt() -> list[Mirror]:
    urls, proxy = [], None
    with contextlib.suppress(SetupError, OSError):
        for uri in run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split():
            listed = uri.removeprefix("mirror+file:").rstrip("/")
            urls += Path(listed).read_text().split() if uri.startswith("mirror+file:") else [uri]
        proxy = re.search(r'^Acquire::http::Proxy "(http.+)";', run("apt-config", "dump"), re.MULTILINE)
    debians = (url for url in urls if re.fullmatch(r"(https?|file):\S+/debian/?", url))
    return [Mirror(url, proxy[1] if proxy else "") for url in dict.fromkeys(debians)]
