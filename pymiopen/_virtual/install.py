"""Installs a MIOpen build in the user's cache, and compiles the virtual HIP runtime for it."""

import hashlib
import json
import os
import platform
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from pymiopen._virtual import pruning
from pymiopen._virtual.debian.versions import SUITES, TESTED, upstream
from pymiopen._virtual.tools import COMPILER_REMEDY, build_once, home, host_python, require_compiler, run
from pymiopen.errors import SetupError

SOURCES = Path(__file__).parent / "runtime"
TRANSLATOR = Path(__file__).with_name("translate.py")
PRELOAD = "libpymiopen-bitcode.so"
BY_VERSION = "by-version"  # in place of a suite: the tested MIOpen, wherever Debian has it
_REQUIRED_PACKAGES = {
    "llvmlite": "llvmlite",
    "elftools": "pyelftools",
    "debian": "python-debian",
    "pysequoia": "pysequoia",
}
_HIP_SOURCES = ("device.c", "memory.c", "streams.c", "graphs.c", "modules.c", "groups.c")


@dataclass(frozen=True)
class Build:
    """A MIOpen installation. `prefix` has its lib, include and share; `folder` has what pymiopen generates for it."""

    name: str
    version: str
    prefix: Path
    folder: Path
    library_override: Path | None = None  # another libMIOpen, to load with this build's dependencies

    @property
    def library(self) -> Path:
        for folder in ("lib", "lib64", "lib/x86_64-linux-gnu"):
            if (self.prefix / folder / "libMIOpen.so.1").exists():
                return self.prefix / folder / "libMIOpen.so.1"
        raise SetupError(f"{self.prefix} is not a ROCm installation: it has no lib/libMIOpen.so.1")

    @property
    def loader(self) -> Path:
        """The dynamic loader. Debian's builds bring their own, as they need a newer C library than most hosts have."""
        own = self.library.with_name("ld-linux-x86-64.so.2")
        return own if own.exists() else Path("/lib64", own.name)

    @property
    def programs(self) -> list[Path]:
        """The folders that hold MIOpenDriver."""
        places = (self.prefix / "bin", self.prefix / "libexec/rocm/libmiopen1-tests")
        return [place for place in places if (place / "MIOpenDriver").exists()]

    @property
    def runtime(self) -> Path:
        """The folder of the compiled runtime. Its name is a hash of the sources, the CPU and CuPy's modules."""
        sources = _digest_with_cpu(*sorted(SOURCES.glob("*.[ch]")), Path(__file__))
        clients = (b"%d" % path.stat().st_size for path in _cupy_modules())
        return self.folder / f"runtime-{_digest(sources.encode(), *clients)}"

    @property
    def compiled(self) -> Path:
        """The folder of MIOpen's own cache of compiled kernels."""
        return self.folder / "miopen-cache"

    @property
    def kernels(self) -> Path:
        """The folder of the kernels that have been translated for the host CPU."""
        return (
            self.folder / f"kernels-{_digest_with_cpu(TRANSLATOR, TRANSLATOR.with_name('ir.py'), SOURCES / 'kernel.h')}"
        )


def default_build() -> str | None:
    """Returns the build that this process runs on, or else the ROCm that `pymiopen virtual install` last chose."""
    chosen = home() / "default"
    return os.environ.get("PYMIOPEN_VIRTUAL_BUILD") or (str(chosen.readlink()) if chosen.exists() else None)


def choose_default(rocm: Path | None) -> None:
    (home() / "default").unlink(missing_ok=True)
    if rocm:
        (home() / "default").symlink_to(rocm)


def install(name: str | None = None, mirror: str | None = None) -> Build:
    """Returns the build for a Debian suite, BY_VERSION or a ROCm's path, and fetches and compiles it if needed."""
    name = name or default_build() or BY_VERSION
    if platform.machine() != "x86_64":
        raise SetupError(f"The virtual device runs on x86-64 only, and this machine is {platform.machine()}.")
    if not all(map(find_spec, _REQUIRED_PACKAGES)):
        raise SetupError(
            f"The virtual device needs pymiopen's `virtual` extra: pip install {' '.join(_REQUIRED_PACKAGES.values())}"
        )
    if re.search("[:;]", str(home())):
        raise SetupError(f"The loader cannot search {home()}, as it has a ':' or ';'. Set XDG_CACHE_HOME.")
    require_compiler()
    build = find_build(name, mirror)
    runtime, kernels = build.runtime, build.kernels
    pruning.hold(runtime)
    pruning.hold_within_bound(kernels)
    pruning.hold_within_bound(build.compiled)
    with build_once(runtime, _is_compiled) as draft:
        if draft:
            try:
                compile_runtime(build, draft, [SOURCES / name for name in _HIP_SOURCES], SOURCES / "blas.c")
            except SetupError as error:
                raise SetupError(f"{error}\n{COMPILER_REMEDY}") from None
            (draft / "checksum").write_text(_checksum(draft))
    with build_once(kernels):
        pass
    user = _digest(bytes(host_python().parent), _digest_with_cpu().encode())
    pruning.claim(runtime, user)
    pruning.claim(kernels, user)
    return build


def find_build(name: str, mirror: str | None = None) -> Build:
    """Returns the build with this name, and fetches it if needed. Unlike `install`, it compiles no runtime."""
    if name in (BY_VERSION, *SUITES) or (name.startswith("debian-") and _installed(name)):
        folder = _installed(name) or _fetched(name, mirror)
        return Build(name, _version_in(folder), folder / "usr", folder)
    prefix = Path(name).resolve()
    build = Build(str(prefix), "", prefix, home() / f"rocm-{_digest(bytes(prefix))}")
    if not (build.library and (prefix / "include/hip/hip_runtime_api.h").exists()):
        raise SetupError(f"{prefix} lacks include/hip/hip_runtime_api.h; install ROCm's HIP headers.")
    return build


def _version_in(folder: Path) -> str:
    """Returns the version of the Debian build in a folder, or "" if the build is missing or incomplete."""
    try:
        version = json.loads((folder / "build.json").read_text())["version"]
    except (OSError, ValueError, LookupError, TypeError):
        return ""
    return version if isinstance(version, str) and any(folder.glob("usr/lib/*/libMIOpen.so.1")) else ""


def _installed(name: str) -> Path | None:
    """Returns the installed build that `name` links to, or None. BY_VERSION matches any with the tested version."""
    if name == BY_VERSION:
        for folder in sorted(
            marker.parent for marker in home().glob("*/build.json") if marker.parent.suffix != ".draft"
        ):
            if upstream(_version_in(folder)) == TESTED:
                return folder.resolve()
    return (home() / name).resolve() if _version_in(home() / name) else None


def _fetched(name: str, mirror: str | None) -> Path:
    from pymiopen._virtual.debian import fetching  # imported late, as it needs the extra and is slow to import

    selection = fetching.find(None if name == BY_VERSION else name, mirror)
    folder = home() / f"debian-{selection.version.replace(':', '_')}"
    with build_once(folder, lambda made: bool(_version_in(made))) as draft:
        if draft:
            fetching.unpack(selection, draft)
            (draft / "build.json").write_text(json.dumps({"version": selection.version}))
    link = home() / f".{name}.{os.getpid()}"
    link.symlink_to(folder.name)
    shutil.rmtree(home() / name, ignore_errors=True)  # deletes a damaged folder, but not a link
    link.replace(home() / name)
    return folder.resolve()


def _checksum(runtime: Path) -> str:
    return _digest(*(path.read_bytes() for path in sorted(runtime.glob("lib*.so*"))))


def _is_compiled(runtime: Path) -> bool:
    """Returns whether the runtime matches its checksum. Loading a truncated library would raise SIGBUS."""
    return (runtime / "checksum").read_text() == _checksum(runtime)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def _digest_with_cpu(*sources: Path) -> str:
    flags = re.search(rb"^flags.*", Path("/proc/cpuinfo").read_bytes(), re.MULTILINE)
    return _digest(*(path.read_bytes() for path in sources), flags[0] if flags else b"")


def _cupy_modules() -> list[Path]:
    """Returns CuPy's extension modules that call HIP, or none if CuPy is not installed."""
    found = find_spec("cupy")
    if not (found and found.origin):
        return []
    packages = Path(found.origin).parents[1]
    folders = ("cupy_backends/cuda/api", "cupy/cuda", "cupy/random")
    return sorted(path for folder in folders for path in (packages / folder).glob("*.so"))


def compile_runtime(build: Build, folder: Path, hip_sources: Sequence[Path], blas_source: Path) -> None:
    """Builds HIP and rocBLAS from these sources, with the names and symbol versions that MIOpen asks for."""
    users = [*_cupy_modules(), build.library, *(place / "MIOpenDriver" for place in build.programs)]
    users += build.library.parent.glob("libhipblaslt.so.?")
    listing = run("objdump", "-pT", *users)
    needed = dict(re.findall(r"NEEDED\s+(?=(\w+))(\S+)", listing))
    # Every other symbol that these import needs a stub, at its symbol version. Stubs return "not supported",
    # except rocRAND's: MIOpenDriver uses rocRAND only to fill buffers that it does not verify.
    for file, prefixes in {"stubs.c": "__hip|hip(?!rtc|blas)|rocrand_|roctracer_", "blas_stubs.c": "rocblas_"}.items():
        imports = set(re.findall(rf"\*UND\*.*\s((?:{prefixes})\w+)$", listing, re.MULTILINE))
        statuses = {name: 0 if "rocrand" in name else 801 for name in imports}
        stubs = (f"__attribute__((weak)) int {name}(void) {{ return {statuses[name]}; }}\n" for name in imports)
        (folder / file).write_text("".join(stubs))
    versions = {"hip_4.2", *re.findall(r"\b(hip_\d+\.\d+)\b", listing)}
    (folder / "versions").write_text("".join(f"{version} {{}};\n" for version in versions))

    def link(soname: str, *inputs: str | Path) -> None:
        options = (
            "-std=gnu11",
            "-O3",
            "-march=native",
            "-fPIC",
            "-shared",
            "-pthread",
            "-Wl,-Bsymbolic",
            "-Werror=implicit",
            "-U_FORTIFY_SOURCE",  # which Ubuntu sets; it aborts at the jump from a faulting kernel's stack
        )
        run("cc", *options, f"-I{folder}/include", f"-Wl,-soname,{soname}", "-o", soname, *inputs, "-ldl", cwd=folder)

    (folder / "include").mkdir()
    (folder / "include/hip").symlink_to(build.prefix / "include/hip")
    hip = needed["libamdhip64"]
    link(hip, *hip_sources, "stubs.c", "-Wl,--version-script=versions")
    (folder / "libamdhip64.so").symlink_to(hip)
    link(needed.get("librocblas", "librocblas.so"), blas_source, "blas_stubs.c", hip)
    link(needed.get("librocrand", "librocrand.so"), "-xc", os.devnull)
    if "libroctracer64" in needed:  # which CuPy links, with rocFFT, but does not need for arrays and streams
        (folder / "tracer").write_text("ROCTRACER_4.0 { roctracer_*; };\n")
        link(needed["libroctracer64"], "stubs.c", "-Wl,--version-script=tracer")
        link(needed["librocfft"], "-xc", os.devnull)
    link(PRELOAD, SOURCES / "bitcode.c", f'-DCOMGR_LIBRARY="{needed.get("libamd_comgr", "libamd_comgr.so")}"')
