"""MIOpen's state inside a worker: one handle, and a scratch copy of the user's database."""

import contextlib
import os
import re
import shutil
import time
from functools import cache
from pathlib import Path

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.runtime import DeviceInfo, api, as_device, call, device_count, device_info
from pymiopen._gpu.native.build import user_db_folder
from pymiopen._gpu.native.convolution import NativeConvolution
from pymiopen._gpu.native.objects import Owned, create_handle
from pymiopen._gpu.workers.config import BUS_VARIABLE, DEVICE_VARIABLE, USER_DB_VARIABLE
from pymiopen._gpu.workers.errors import WorkerUnavailableError


@cache
def device() -> int:
    """Returns the index of this worker's GPU, found by PCI address, as the parent may number the GPUs differently."""
    index, bus = int(os.environ.get(DEVICE_VARIABLE, "0")), os.environ.get(BUS_VARIABLE)
    if not bus:
        return index
    on_the_bus = [device for device in range(device_count()) if device_info(device).bus == bus]
    if not on_the_bus:
        raise WorkerUnavailableError(f"The worker does not see the GPU at {bus}. HIP_VISIBLE_DEVICES may have changed.")
    return index if index in on_the_bus else on_the_bus[0]  # the partitions of a GPU share its address


def devices() -> dict[int, DeviceInfo]:
    """Returns the GPUs that this process's MIOpen sees, the current one first."""
    return {device: device_info(device) for device in dict.fromkeys([as_device(None), *range(device_count())])}


def users_own_db() -> Path:
    """Returns the folder of the user's real database, which a worker's MIOpen does not use by default."""
    return Path(os.environ.get(USER_DB_VARIABLE) or user_db_folder())


@cache
def handle() -> Owned:
    # The user's tuned kernel parameters decide what is compiled and how fast it runs.
    for perf_db in users_own_db().glob("*.udb*"):
        with contextlib.suppress(OSError):
            shutil.copy(perf_db, user_db_folder())
    api()
    call("hipSetDevice", device())
    return create_handle()


@cache
def find_db() -> Path | None:
    """Returns the user find-db that this MIOpen reads, whose name it learns from the lock file that a query leaves."""
    NativeConvolution(handle(), Problem(TensorSpec((1, 2, 4, 4)), TensorSpec((2, 2, 3, 3)))).solutions()
    names = (re.search(r"gfx\w+\.HIP\..*\.ufdb\.txt", path.name) for path in user_db_folder().rglob("*.ufdb.txt*"))
    return next((user_db_folder() / name[0] for name in names if name), None)


def write_find_db(content: bytes) -> None:
    if path := find_db():
        path.write_bytes(content)
        Path(f"{path}.time").write_text(str(time.monotonic_ns()))  # or MIOpen would keep using its in-memory copy
