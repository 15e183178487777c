"""Downloading with urllib3, through the environment's proxy."""

import urllib.request
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import urllib3

RETRIES = urllib3.Retry(
    total=8, connect=2, read=2, status=2, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504)
)
_TIMEOUT = 30
_CHUNK = 1 << 18


def stream_url(url: str, proxy: str = "") -> Iterator[bytes]:
    """Streams an http, https or file URL. Raises FileNotFoundError if the file is missing, and otherwise OSError."""
    address = urlsplit(url)
    if address.scheme == "file":
        with Path(unquote(address.path)).open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK), b"")
        return
    if not proxy and not urllib.request.proxy_bypass(address.netloc):
        proxy = urllib.request.getproxies().get(address.scheme, "")
    try:
        with _pool(proxy) as pool:
            yield from _stream_with_retries(pool, url)
    except urllib3.exceptions.HTTPError as error:
        raise OSError(getattr(error, "reason", None) or error) from None


def _pool(proxy: str) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager()
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = urllib3.util.parse_url(proxy).auth
    return urllib3.ProxyManager(proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=login and unquote(login)))


def _stream_with_retries(pool: urllib3.PoolManager, url: str) -> Iterator[bytes]:
    """Streams a URL, and requests it again if the body breaks off, skipping the bytes already yielded.

    urllib3 retries a failed request, but not a truncated body.
    """
    retries, yielded = RETRIES, 0
    while True:
        response = pool.request("GET", url, retries=retries, timeout=_TIMEOUT, preload_content=False)
        if response.status != 200:
            raise (FileNotFoundError if response.status == 404 else OSError)(f"HTTP status {response.status}")
        position = 0
        try:
            for chunk in response.stream(_CHUNK, decode_content=False):
                position += len(chunk)
                if position > yielded:
                    yield chunk[yielded - position :]
                    yielded = position
            return
        except (urllib3.exceptions.ProtocolError, urllib3.exceptions.ReadTimeoutError) as error:
            retries = retries.increment("GET", url, error=error)
            retries.sleep()
