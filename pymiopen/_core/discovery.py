"""Finds the libMIOpen to load. That library's dependencies decide which HIP runtime is used."""

import contextlib
import os
import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from pymiopen.errors import LibraryNotFoundError

SONAME = "libMIOpen.so.1"
NO_GPU_ADVICE = (
    "Without an AMD GPU, use the virtual device, which installs itself:\n"
    "  pymiopen virtual run --target gfx90a -- python your_script.py"
)


def mapped(stem: str) -> list[Path]:
    """Returns the files of a library, such as "libamdhip64", that this process has loaded."""
    pattern = rf" (/[^\n]*/{stem}(?:-[0-9a-f]+)?\.so[.\w-]*)(?: \(deleted\))?$"
    return sorted(set(map(Path, re.findall(pattern, os.fsdecode(Path("/proc/self/maps").read_bytes()), re.MULTILINE))))


def _library_in(folder: Path) -> Path:
    """Returns the path that libMIOpen would have in a folder. PyTorch's wheels drop the version from the file name."""
    versioned, plain = folder / SONAME, folder / "libMIOpen.so"
    return plain if plain.exists() and not versioned.exists() else versioned


def _rocm_sdk_libraries(*, preload: bool = True) -> list[Path]:
    """Returns libMIOpen's paths in AMD's ROCm wheels. The wheels' libraries find each other only once preloaded."""
    with contextlib.suppress(Exception):  # rocm_sdk raises assorted errors if a wheel is missing
        import rocm_sdk

        found = [Path(path) for path in rocm_sdk.find_libraries("miopen")]
        if preload:
            rocm_sdk.initialize_process(preload_shortnames=["amdhip64", "miopen"])
        return found
    return []


def _torch_libraries() -> Iterator[Path]:
    spec = find_spec("torch")  # does not import it
    if spec and spec.origin:
        yield _library_in(Path(spec.origin).parent / "lib")


def library_at(given: str | os.PathLike[str]) -> Path:
    """Returns the libMIOpen file for "torch", or for the path of a library, its folder, a ROCm or a build tree."""
    path = Path(given).expanduser().absolute()
    if given == "torch":
        places = [*_torch_libraries(), *_rocm_sdk_libraries(preload=False)]
    else:
        places = [path, *(_library_in(path / folder) for folder in ("", "lib", "lib64", "lib/x86_64-linux-gnu"))]
    if found := next((place for place in places if place.is_file()), None):
        return found
    where = "in the installed PyTorch" if given == "torch" else f"at {path}"
    raise LibraryNotFoundError(f"There is no {SONAME} {where}, which library= or PYMIOPEN_LIBRARY names.")


def candidates() -> Iterator[tuple[str, Path]]:
    """Yields (reason, path) for each place where libMIOpen may be, best first."""
    chosen = os.environ.get("PYMIOPEN_LIBRARY")
    if chosen == "torch":
        yield from (("PYMIOPEN_LIBRARY=torch", path) for path in _torch_libraries())
        yield from (("PYMIOPEN_LIBRARY=torch", path) for path in _rocm_sdk_libraries())
        return
    if chosen:
        path = Path(chosen).expanduser().absolute()
        if "_rocm_sdk" in chosen:
            _rocm_sdk_libraries()
        yield "PYMIOPEN_LIBRARY", _library_in(path) if path.is_dir() else path
        return
    yield from (("already loaded", path) for path in mapped("libMIOpen"))
    yield from (("beside the loaded HIP runtime", _library_in(path.parent)) for path in mapped("libamdhip64"))
    yield from (("PyTorch", path) for path in _torch_libraries())
    yield from (("rocm_sdk", path) for path in _rocm_sdk_libraries())
    for variable in ("ROCM_PATH", "ROCM_HOME", "CONDA_PREFIX"):
        if os.environ.get(variable):
            yield variable, _library_in(Path(os.environ[variable], "lib").absolute())
    yield "AMD's packages", _library_in(Path("/opt/rocm/lib"))
    yield "the loader's search path", Path(SONAME)


def not_found(attempts: list[str]) -> LibraryNotFoundError:
    places = "".join(f"\n  {attempt}" for attempt in attempts or ["PYMIOPEN_LIBRARY=torch: PyTorch is not installed"])
    return LibraryNotFoundError(
        f"MIOpen was not found. Looked in:{places}\n"
        f"Install ROCm or PyTorch for ROCm, or set PYMIOPEN_LIBRARY to the path of {SONAME}.\n{NO_GPU_ADVICE}"
    )
