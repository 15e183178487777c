"""WorkerConfig: the interpreter, environment and GPU that a worker is started with."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pymiopen._gpu.device.runtime import device_info, visibility
from pymiopen._gpu.native.build import USERS_TMPDIR, user_db_folder
from pymiopen._gpu.native.library import load

DEVICE_VARIABLE, BUS_VARIABLE = "PYMIOPEN_WORKER_DEVICE", "PYMIOPEN_WORKER_BUS"
USER_DB_VARIABLE = "PYMIOPEN_WORKER_USER_DB"
# Workers unset these variables: listing solvers needs MIOpen to find a user find-db record under a non-TF32 key.
FIND_DB_OVERRIDES = (
    "MIOPEN_DEBUG_DISABLE_FIND_DB",
    "MIOPEN_DEBUG_DISABLE_USER_DB",
    "MIOPEN_TF32_OVERRIDE",
    "NVIDIA_TF32_OVERRIDE",
)
_ROCM_PREFIXES = ("MIOPEN_", "HIP_", "ROCR_")


def _rocm_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in sorted(os.environ) if name.startswith(_ROCM_PREFIXES)}


@dataclass(frozen=True)
class WorkerConfig:
    """How to start a worker. It snapshots ROCm's variables when created, so that later queries agree."""

    python: str = field(default_factory=lambda: sys.executable)
    variables: Mapping[str, str | None] = field(default_factory=dict)  # changes to the environment; None removes one
    device: int = 0
    bus: str = ""  # a local GPU's PCI address, by which workers find it and take turns on it
    virtual: bool = False  # whether the interpreter runs on the virtual device
    package: str = ""  # the Debian package that the library is from
    user_db: Path = field(default_factory=lambda: user_db_folder().absolute())
    inherited: Mapping[str, str] = field(default_factory=_rocm_variables)

    def with_variables(self, **variables: str | None) -> "WorkerConfig":
        return replace(self, variables={**self.variables, **variables})

    def writing_the_users_db(self) -> "WorkerConfig":
        """Returns a config that writes the user's database. It shares TMPDIR, where locks are before ROCm 7.2."""
        return self.with_variables(MIOPEN_USER_DB_PATH=str(self.user_db), TMPDIR=os.environ.get("TMPDIR"))

    def environment(self, scratch: str) -> dict[str, str]:
        """Returns a worker's environment. Its user database is the scratch folder, unless `variables` names another."""
        others = {name: value for name, value in os.environ.items() if not name.startswith(_ROCM_PREFIXES)}
        own = {
            "MIOPEN_USER_DB_PATH": scratch,
            "MIOPEN_ENABLE_LOGGING_CMD": None,
            "OPENBLAS_NUM_THREADS": "1",  # or NumPy's threads spin while it starts
            "TMPDIR": scratch,
            USERS_TMPDIR: os.environ.get("TMPDIR") or "/tmp",
            DEVICE_VARIABLE: str(self.device),
            BUS_VARIABLE: self.bus,
            USER_DB_VARIABLE: str(self.user_db),
        }
        variables = {**others, **self.inherited, **own, **self.variables}
        return {name: value for name, value in variables.items() if value is not None}


def local_config(device: int = 0) -> WorkerConfig:
    """Returns the config for workers that use this process's MIOpen on one of its GPUs."""
    variables = {"PYMIOPEN_LIBRARY": str(load().path), **dict.fromkeys(FIND_DB_OVERRIDES), **visibility()}
    return WorkerConfig(variables=variables, device=device, bus=device_info(device).bus)
