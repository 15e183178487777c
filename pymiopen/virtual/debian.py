"""Fetching Debian's MIOpen with a private apt state: signatures are checked and the system is left alone."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from urllib.parse import unquote

from rich.console import Console
from rich.progress import Progress

from pymiopen.errors import SetupError
from pymiopen.virtual.tools import require, run

SUITES = ("experimental", "unstable")
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
SPACE_NEEDED = 1_500_000_000
_REPLACED = re.compile(r"lib(rocblas|amdhip64-\d|hsa|drm|numa|elf)")
_WITHOUT_DEPENDENCIES = ("libmiopen-dev", "libamdhip64-dev", "libmiopen1-tests")


def configured_mirror() -> str:
    """The Debian archive in this machine's apt sources."""
    for uri in run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split():
        if uri.rstrip("/").endswith(("/debian", "/debian.list")):
            return uri
    raise SetupError("apt's sources name no Debian mirror. Give one: pymiopen virtual install --mirror URL")


def unpack(suite: str, root: Path, mirror: str | None) -> str:
    """Unpacks the suite's MIOpen and what it needs under `root`, and returns the package's version."""
    require("apt-get", "dpkg-deb")
    if not KEYRING.exists():
        raise SetupError(f"{KEYRING} is missing. It comes with: apt-get install debian-archive-keyring")
    free = shutil.disk_usage(root).free
    if free < SPACE_NEEDED:
        raise SetupError(
            f"The virtual device needs {SPACE_NEEDED / 1e9:.1f} GB of disk space in {root.parent}, which has "
            f"{free / 1e9:.1f} GB. Free some, or choose another place with XDG_CACHE_HOME."
        )
    mirror = mirror or configured_mirror()
    if not re.fullmatch(r"[\w+]+:\S+", mirror):
        raise SetupError(f"The mirror {mirror!r} is not a URL.")
    state = root / "apt"
    apt = _private_apt(state, suite, mirror)
    with Progress(console=Console(stderr=True), transient=True) as progress, ThreadPoolExecutor(4) as pool:
        progress.console.print(f"Installing the virtual device: MIOpen from Debian {suite}")
        task = progress.add_task("Reading package lists", total=None)
        try:
            run(*apt, "update", "--error-on=any")
        except SetupError as error:
            raise SetupError(f"Cannot use the Debian mirror; --mirror URL gives another. {error}") from None
        apt += ["-t", suite]
        needed = _files(run(*apt, "--print-uris", "-y", "install", "libmiopen1"))
        names = [file.split("_")[0] for file in needed if not _REPLACED.match(file)] + list(_WITHOUT_DEPENDENCIES)
        sizes = _files(run(*apt, "--print-uris", "download", *names, cwd=state))

        total = sum(sizes.values())
        progress.console.print(f"Downloading {len(sizes)} packages, {total / 1e6:.0f} MB")
        progress.update(task, description="Downloading", total=total)
        download = pool.submit(run, *apt, "download", *names, cwd=state)
        while wait([download], timeout=0.2).not_done:
            progress.update(task, completed=sum(file.stat().st_size for file in state.glob("*.deb")))
        download.result()

        progress.console.print(f"Unpacking into {root.parent}")
        progress.update(task, description="Unpacking", completed=0)
        for file, size in sizes.items():
            run("dpkg-deb", "-x", state / file, root)
            progress.advance(task, size)
    shutil.rmtree(state)
    return next(unquote(file).split("_")[1] for file in sizes if file.startswith("libmiopen1_"))


def _private_apt(state: Path, suite: str, mirror: str) -> list[str]:
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    sources = (f"deb [arch=amd64 signed-by={KEYRING}] {mirror} {name} main\n" for name in SUITES[SUITES.index(suite) :])
    (state / "sources.list").write_text("".join(sources))
    # Hooks in the machine's configuration act on the system. This file is read last, and drops them.
    (state / "apt.conf").write_text(
        "".join(f"#clear APT::Update::{hook};\n" for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"))
    )
    options = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "empty",
        "Dir::Etc::Preferences": state / "status",
        "Dir::Etc::PreferencesParts": state / "empty",
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": state / "status",
        "Dir::State::extended_states": state / "extended_states",
        "Dir::Cache": state / "cache",
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "APT::Default-Release": "",
        "APT::Install-Recommends": "false",
        "Acquire::Languages": "none",
    }
    return ["apt-get", "-c", str(state / "apt.conf"), *(f"-o{name}={value}" for name, value in options.items())]


def _files(uris: str) -> dict[str, int]:
    return {file: int(size) for file, size in re.findall(r"^'\S+' (\S+) (\d+)", uris, re.MULTILINE)}
