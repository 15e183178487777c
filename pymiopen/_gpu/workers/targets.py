"""Chooses where workers run for a target: on a local GPU or on the virtual device, and with which MIOpen."""

import os
from dataclasses import replace
from pathlib import Path

from pymiopen._gpu.device.runtime import DeviceInfo
from pymiopen._gpu.native.library import process
from pymiopen._gpu.workers import miopen
from pymiopen._gpu.workers.config import FIND_DB_OVERRIDES, WorkerConfig, local_config
from pymiopen._gpu.workers.pool import shared_worker
from pymiopen._gpu.workers.process import QUERY_SECONDS
from pymiopen._virtual.choosing import build_for, debian_build, library_from_environment, trusted_library
from pymiopen._virtual.launch import WITHOUT_ASSEMBLY, VirtualLauncher, kernel_cache_of
from pymiopen._virtual.targets import TARGETS, current_target, find_target
from pymiopen.errors import ArgumentError, Error, LibraryNotFoundError


def config_for_listing(target: str | None, library: str) -> WorkerConfig:
    """Returns the config for running the solvers that `library` has listed for `target`."""
    return config_for(target, trusted_library(library))


def config_for(target: str | None, library: str | None = None) -> WorkerConfig:
    """Returns a config for the local GPU if it matches `target`, else for the virtual device, installed on demand."""
    return configs_for(target, library)[0]


def configs_for(target: str | None, library: str | None = None) -> list[WorkerConfig]:
    """Returns a config for each matching local GPU, or one for the virtual device. `library` is from `as_library`."""
    if target is not None and not isinstance(target, str):
        raise ArgumentError(f'target must be a name such as "gfx942" or "MI300X", not {target!r:.60}.')
    running_on = current_target()
    if running_on is None:
        try:
            if configs := _local_configs(target, library):
                return configs
        except LibraryNotFoundError as error:
            if target is None:
                hint = 'To explore without a GPU, name one: target="gfx942", or --target gfx942.'
                raise LibraryNotFoundError(f"{error}\n{hint}") from None
    wanted = running_on if running_on and target in (None, running_on.arch) else find_target(str(target))
    build = build_for(library or library_from_environment())
    launcher = VirtualLauncher(
        build, wanted, int(os.environ["PYMIOPEN_VIRTUAL_MEMORY"]) if wanted == running_on else None
    )
    # Assembly solvers cannot run there, but AMD's own build would use them, so they are listed.
    cleared = dict.fromkeys([*WITHOUT_ASSEMBLY, *FIND_DB_OVERRIDES])
    origin = f"Debian's libmiopen1 {build.version}" if build.version else ""
    variables = launcher.environment() | cleared
    if running_on and build.library_override and str(build.library_override) == library_from_environment():
        del variables["MIOPEN_CUSTOM_CACHE_DIR"]  # workers on this process's own library share its verdicts
    config = WorkerConfig(launcher.command(["python"])[0], variables, virtual=True, package=origin)
    if not origin:
        _require_on_virtual_device(config, wanted.product)
    return [config]


def _require_on_virtual_device(config: WorkerConfig, product: str) -> None:
    """Raises unless the library sees the virtual GPU. One linked to another HIP runtime sees none, or a real one."""
    try:
        found = shared_worker(config).call(QUERY_SECONDS, miopen.devices)
        why = "" if found[0].name.startswith("Virtual") else "It links to another HIP runtime."
    except Error as error:
        why = " ".join(line.strip() for line in str(error).splitlines()[:2])
    if why:
        raise LibraryNotFoundError(
            f"{config.variables['PYMIOPEN_LIBRARY']} cannot run on the virtual device, as it must to answer for the "
            f"{product}. {why}\n"
            'For the tested MIOpen, give library="debian" (--library debian), or unset PYMIOPEN_LIBRARY.'
        )


def _local_configs(target: str | None, library: str | None) -> list[WorkerConfig]:
    if library is None or (process.library and Path(library) == process.library.path):
        return [local_config(device) for device in _matching(target, miopen.devices())]
    if debian_build(library):
        raise LibraryNotFoundError(f"Debian's MIOpen ({library}) runs only on the virtual device.")
    own = {"PYMIOPEN_LIBRARY": library, "MIOPEN_CUSTOM_CACHE_DIR": str(kernel_cache_of(Path(library)))}
    config = WorkerConfig(variables={**own, **dict.fromkeys(FIND_DB_OVERRIDES)})
    found = shared_worker(config).call(QUERY_SECONDS, miopen.devices)
    return [replace(config, device=device, bus=found[device].bus) for device in _matching(target, found)]


def _matching(target: str | None, found: dict[int, DeviceInfo]) -> list[int]:
    first = next(iter(found.values()))
    if target is None:
        return [device for device, info in found.items() if info == first]
    name = target.strip().lower().partition(":")[0]
    if name.startswith("gfx"):
        return [device for device, info in found.items() if info.arch == name]
    product = find_target(target)
    twins = sum((other.arch, other.units) == (product.arch, product.units) for other in TARGETS) > 1
    return [
        device
        for device, info in found.items()
        if (info.arch, info.units) == (product.arch, product.units) and (not twins or product.product in info.name)
    ]
