"""Starting programs on the virtual device."""

import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pymiopen._core.caches import cache_entry
from pymiopen._virtual.install import PRELOAD, TRANSLATOR, Build
from pymiopen._virtual.targets import Target
from pymiopen._virtual.tools import build_once, host_python
from pymiopen.errors import SetupError

# Assembly kernels cannot run here, and MIOpen would choose them. Exploring leaves them on.
WITHOUT_ASSEMBLY = {"MIOPEN_DEBUG_GCN_ASM_KERNELS": "0", "MIOPEN_DEBUG_AMD_WINOGRAD_RXS_F2X3_G1": "0"}


def kernel_cache_of(library: Path) -> Path:
    """Returns a kernel cache private to a custom libMIOpen. MIOpen keys kernels by name, so builds must not share."""
    found = library.stat()
    stamp = hashlib.sha256(repr((str(library), found.st_size, found.st_mtime_ns)).encode()).hexdigest()[:16]
    return cache_entry("kernels-by-build", stamp)


@dataclass(frozen=True)
class VirtualLauncher:
    """Starts programs with a MIOpen build on a virtual GPU. `memory` is each device's; by default half the host's."""

    build: Build
    target: Target
    memory: int | None = None
    skip_kernels: bool = False

    def environment(self) -> dict[str, str]:
        """Returns the environment variables for a process on this device, except MIOPEN_USER_DB_PATH."""
        build, target = self.build, self.target
        total = target.gibibytes << 30
        half_the_host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        path = [self._wrapper(host_python()).parent, *build.programs, os.environ.get("PATH", os.defpath)]
        compiled = kernel_cache_of(build.library_override) if build.library_override else build.compiled
        return {
            "PATH": os.pathsep.join(map(str, path)),
            "PYMIOPEN_LIBRARY": str(build.library_override or build.library),
            "PYMIOPEN_VIRTUAL_LIBRARY": str(build.library_override or build.library),
            "PYMIOPEN_VIRTUAL_BUILD": build.name,
            "PYMIOPEN_VIRTUAL_TARGET": target.product,
            "PYMIOPEN_VIRTUAL_NAME": f"Virtual {target.product} (runs on the CPU)",
            "PYMIOPEN_VIRTUAL_ARCH": target.arch + target.features,
            "PYMIOPEN_VIRTUAL_UNITS": str(target.units),
            "PYMIOPEN_VIRTUAL_TOTAL_MEMORY": str(total),
            "PYMIOPEN_VIRTUAL_MEMORY": str(min(total, half_the_host) if self.memory is None else self.memory),
            "PYMIOPEN_VIRTUAL_SKIP_KERNELS": str(int(self.skip_kernels)),
            "PYMIOPEN_VIRTUAL_PYTHON": str(host_python()),
            "PYMIOPEN_VIRTUAL_TRANSLATOR": str(TRANSLATOR),
            "PYMIOPEN_VIRTUAL_KERNELS": str(build.kernels),
            "HIPRTC_COMPILE_OPTIONS_APPEND": "-Xclang -fembed-bitcode=bitcode",
            "ROCM_PATH": str(build.prefix),  # where MIOpen has hipRTC look for HIP's headers
            "ROCM_HOME": str(build.prefix),  # CuPy's name for it
            "AMD_COMGR_CACHE": "0",
            "MIOPEN_SYSTEM_DB_PATH": str(build.prefix / "share/miopen/db"),
            "MIOPEN_CUSTOM_CACHE_DIR": str(compiled),
        }

    def command(self, words: Sequence[str]) -> list[str]:
        """Returns the command line, rewritten so that the program starts through the build's loader."""
        name, *arguments = words
        if name in ("python", "python3"):
            return [str(self._wrapper(host_python())), *arguments]
        path = [host_python().parent, *self.build.programs, os.environ.get("PATH", os.defpath)]
        found = shutil.which(name, path=os.pathsep.join(map(str, path)))
        if not found:
            raise SetupError(f"{name}: command not found")
        program = Path(found).absolute()
        with program.open("rb") as file:
            head = file.read(1024)
        if head.startswith(b"\x7fELF"):
            if program.name.startswith("python"):
                return [str(self._wrapper(program)), *arguments]
            return [*self._loader(), str(program), *arguments]
        # A console script names its interpreter on its first line or, if the path is awkward, in a line for sh.
        first, second, *_ = [*os.fsdecode(head).splitlines(), "", ""]
        interpreter = (
            shlex.split(second.removeprefix("'''exec'")) if second.startswith("'''exec'") else first[2:].split()
        )
        if interpreter and Path(interpreter[0]).name.startswith("python"):
            return [str(self._wrapper(Path(interpreter[0]))), str(program), *arguments]
        return [str(program), *arguments]

    def run(self, words: Sequence[str], records: Sequence[Path] = ()) -> int:
        """Runs a command with a user database of its own, and returns its exit status as a shell would.

        The database starts with copies of the files in `records`.
        """
        with tempfile.TemporaryDirectory(prefix="pymiopen-") as user_db:
            for file in records:
                shutil.copyfile(file, Path(user_db, file.name))
            defaults = {**WITHOUT_ASSEMBLY, "MIOPEN_FIND_MODE": "FAST"}  # times on the CPU are not worth measuring
            if self.skip_kernels:  # every check would fail
                defaults["PYMIOPEN_SKIP_CHECKS"] = "1"
            # The user's real database, which must not receive times measured on the CPU.
            defaults["PYMIOPEN_VIRTUAL_HOST_DB"] = os.environ.get("MIOPEN_USER_DB_PATH", "")
            variables = {**defaults, **os.environ, **self.environment(), "MIOPEN_USER_DB_PATH": user_db}
            child = subprocess.Popen(self.command(words), env=variables, close_fds=False)
            # Ctrl-C reaches the whole process group, so the child has had it already.
            previous = {signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN)}
            for number in (signal.SIGTERM, signal.SIGHUP):
                previous[number] = signal.signal(number, lambda received, _: child.send_signal(received))
            status = child.wait()
            for number, handler in previous.items():
                signal.signal(number, handler)
        return status if status >= 0 else 128 - status

    def _loader(self) -> list[str]:
        folders = [self.build.runtime, self.build.library.parent, os.environ.get("LD_LIBRARY_PATH")]
        search = ":".join(str(folder) for folder in folders if folder)
        # libstdc++ is preloaded by path, since an interpreter's RPATH (conda's) would find an older one first.
        own = [str(path) for path in self.build.library.parent.glob("libstdc++.so.6") if " " not in str(path)]
        return [str(self.build.loader), "--library-path", search, "--preload", ":".join([PRELOAD, *own])]

    def _wrapper(self, python: Path) -> Path:
        """Returns a script that starts `python` on the device. As sys.executable, it starts child processes there too.

        Python finds its packages relative to that path, so the script lies in a symlinked copy of the environment.
        """
        if python.is_relative_to(self.build.runtime):
            return python
        if not (python.parent.parent / "pyvenv.cfg").exists():
            python = python.resolve()
        loader = shlex.join(self._loader())
        script = f'#!/bin/sh\nexec {loader} --argv0 "$0" {shlex.quote(str(python))} "$@"\n'
        mirror = self.build.runtime / "pythons" / hashlib.sha256(os.fsencode(script)).hexdigest()[:12]
        with build_once(mirror, lambda made: (made / "bin/python").read_text() == script) as draft:
            if draft:
                for entry in python.parent.parent.iterdir():
                    if entry != python.parent:
                        (draft / entry.name).symlink_to(entry)
                (draft / "bin").mkdir()
                for name in ("python", "python3"):
                    (draft / "bin" / name).write_text(script)
                    (draft / "bin" / name).chmod(0o755)
        return mirror / "bin/python"
