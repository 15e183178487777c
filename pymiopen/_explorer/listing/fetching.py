"""mi.fetch_db: downloading AMD's newer find-dbs from its repository."""

import datetime
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from pymiopen._core.descriptors.sizes import as_list
from pymiopen._core.files import atomic_path, replace_file
from pymiopen._core.formats.find_db import SYSTEM_ENDING, all_records, system_name
from pymiopen._core.formats.keys import KEY
from pymiopen._core.progress import progress_bars
from pymiopen._explorer.listing.databases import fetched_folder, unpack
from pymiopen._virtual.targets import find_target
from pymiopen.errors import ArgumentError, SetupError

REPOSITORY = "https://raw.githubusercontent.com/ROCm/rocm-libraries"
# The find-dbs that AMD has published since ROCm 7.2, and the MI300X's, which AMD keeps up to date.
PUBLISHED = (
    "gfx942130",
    "gfx950100",
    "gfx110060",
    "gfx110136",
    "gfx110220",
    "gfx115128",
    "gfx120020",
    "gfx120140",
)
MOST_DOWNLOADED = 200 << 20


@dataclass(frozen=True)
class FetchedDb:
    """A find-db that `mi.fetch_db` has downloaded.

    Args:
        path: the file, unpacked.
        url: where it came from.
        ref: the branch, tag or commit.
        date: the day of the download.
        sha256: the digest of the file as it was served.
        records: the number of its records.
        nbytes: its size, unpacked.
    """

    path: str
    url: str
    ref: str
    date: str
    sha256: str
    records: int
    nbytes: int


def fetch_db(
    targets: str | Iterable[str] | None = None, *, ref: str = "develop", repository: str = REPOSITORY
) -> list[FetchedDb]:
    """Downloads AMD's newest find-dbs into your cache, where the explorer finds them. MIOpen itself does not read them.

    Args:
        targets: one or several architectures or products; by default all for which AMD has newer records.
        ref: a branch, tag or commit of AMD's repository.
        repository: the address under which that repository's files are served, or a mirror's.

    Returns:
        A FetchedDb for each file. With no `targets`, those that `ref` lacks are left out.

    Raises:
        SetupError: if a download fails, or is no find-db. The file that was there before stays.
    """
    if not (isinstance(ref, str) and re.fullmatch(r"\w[\w./+-]{0,200}", ref) and ".." not in ref):
        raise ArgumentError(f"ref must be a branch, a tag or a commit, not {ref!r:.60}.")
    if not isinstance(repository, str) or urlsplit(repository).scheme not in ("https", "http", "file"):
        raise ArgumentError(f"repository must be an https, http or file URL, not {repository!r:.60}.")
    wanted: list[str] = [] if targets is None else as_list(targets)
    if targets is not None and not wanted:
        raise ArgumentError("targets is empty. Name some, or None for all.")
    fetched, absent = [], []
    for name in dict.fromkeys(name for target in wanted for name in _names_for(target)) or PUBLISHED:
        url = f"{repository.rstrip('/')}/{ref}/projects/miopen/src/kernels/{name}{SYSTEM_ENDING}.bz2"
        try:
            fetched.append(_fetch(url, ref, fetched_folder() / f"{name}{SYSTEM_ENDING}"))
        except FileNotFoundError:
            absent.append(_without_login(url))
        except (OSError, ValueError) as error:
            raise SetupError(f"Cannot fetch {_without_login(url)}: {error}") from None
    if absent and (wanted or not fetched):
        raise SetupError(f"There is no {absent[0]}. Is {ref} a branch, tag or commit that has it?")
    return fetched


def published_for(arch: str) -> list[str]:
    return [name for name in PUBLISHED if name.startswith(arch)]


def _names_for(name: str) -> list[str]:
    """Returns the find-dbs to fetch for a target: all that AMD publishes for its architecture, or else its own."""
    target = find_target(name)
    return published_for(target.arch) or [system_name(target.arch, target.units)]


def _fetch(url: str, ref: str, path: Path) -> FetchedDb:
    from pymiopen._core.download import stream_url

    path.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with atomic_path(path) as draft, progress_bars() as progress:
        progress.add_task(f"Fetching {path.name}", total=None)
        packed = draft.with_suffix(".bz2")
        try:
            with packed.open("wb") as file:
                for chunk in stream_url(url):
                    digest.update(chunk)
                    file.write(chunk)
                    if file.tell() > MOST_DOWNLOADED:
                        raise OSError(f"it is larger than {MOST_DOWNLOADED >> 20} MiB.")
            unpack(packed, draft, "the download")
        finally:
            packed.unlink(missing_ok=True)
        records = sum(bool(record and KEY.match(key)) for key, record in all_records(draft))
        if not records:
            raise OSError("it has no records, and is no find-db.")
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    fetched = FetchedDb(str(path), _without_login(url), ref, today, digest.hexdigest(), records, path.stat().st_size)
    replace_file(path.with_suffix(".json"), msgspec.json.encode(fetched))
    return fetched


def _without_login(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url, count=1)


def origin_of(path: Path) -> str:
    """Describes a fetched file's ref and date; empty for a file that was not fetched."""
    try:
        fetched = msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=FetchedDb)
        return f"{fetched.ref}, fetched on {fetched.date}" if fetched.nbytes == path.stat().st_size else ""
    except (OSError, msgspec.MsgspecError):
        return ""
