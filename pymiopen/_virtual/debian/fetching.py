"""Downloading and unpacking the chosen packages."""

import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from debian.debfile import DebFile

from pymiopen._core.progress import progress_bars
from pymiopen._virtual.debian import mirrors
from pymiopen._virtual.debian.choosing import Selection, select
from pymiopen._virtual.debian.mirrors import MirrorError
from pymiopen._virtual.debian.versions import TESTED, caveat
from pymiopen.errors import SetupError

SPACE_NEEDED = 1_500_000_000


def find(suite: str | None, mirror: str | None) -> Selection:
    """Selects the packages from the first mirror whose indexes can be downloaded and have Debian's signature."""
    failures = []
    for candidate in mirrors.candidates(mirror):
        print(f"Installing the virtual device: reading Debian's package lists at {candidate.url}", file=sys.stderr)
        try:
            selection = select(candidate, suite)
        except MirrorError as error:
            failures.append(str(error))
            continue
        if suite is None and caveat(selection.version):
            print(f"Debian no longer has MIOpen {TESTED}. {caveat(selection.version)}", file=sys.stderr)
        return selection
    raise SetupError("\n".join(["Cannot use the Debian mirror.", *failures, mirrors.REMEDY]))


def unpack(selection: Selection, root: Path) -> None:
    """Downloads the packages, and unpacks them once every one has been checked."""
    if (free := shutil.disk_usage(root).free) < SPACE_NEEDED:
        raise SetupError(
            f"The virtual device needs {SPACE_NEEDED / 1e9:.1f} GB of disk space in {root.parent}, which has "
            f"{free / 1e9:.1f} GB. Free some, or choose another place with XDG_CACHE_HOME."
        )
    files = sorted(selection.files, key=lambda file: -file.size)
    total = sum(file.size for file in files)
    what = f"MIOpen {selection.version} from Debian {selection.suite}"
    print(f"Downloading {what}: {len(files)} packages, {total / 1e6:.0f} MB", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=root) as folder, progress_bars() as progress:
        paths = [Path(folder, str(number)) for number in range(len(files))]
        task = progress.add_task("Downloading", total=total)
        for file, path in zip(files, paths, strict=True):
            try:
                with path.open("wb") as into:
                    selection.mirror.download(file, into, partial(progress.advance, task))
            except MirrorError as error:
                raise SetupError(f"{error} Nothing was installed. {mirrors.REMEDY}") from None
        print(f"Unpacking into {root.parent}", file=sys.stderr)
        progress.reset(task, description="Unpacking")
        with ThreadPoolExecutor(4) as pool:
            for file, _ in zip(files, pool.map(partial(_extract, root), paths), strict=True):
                progress.advance(task, file.size)


def _extract(root: Path, package: Path) -> None:
    with DebFile(str(package)) as deb:
        content = deb.data.tgz()
        content.extraction_filter = getattr(tarfile, "tar_filter", None)  # from Python 3.11.4
        content.extractall(root, _after_making_parents(root, content))


def _after_making_parents(root: Path, members: Iterable[tarfile.TarInfo]) -> Iterator[tarfile.TarInfo]:
    """Yields each member once its parent folder exists, since tarfile fails if another thread races it to a folder."""
    for member in members:
        parent = (root / member.name).parent.resolve()
        if parent.is_relative_to(root.resolve()):
            parent.mkdir(parents=True, exist_ok=True)
        yield member
