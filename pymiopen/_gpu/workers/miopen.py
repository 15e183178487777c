"""MIOpen as a worker's tasks have it: one handle, and a scratch copy of the user's database."""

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
    """The index of this worker's GPU. It goes by the bus, as the parent's HIP may have numbered the GPUs otherwise."""
    index, bus = int(os.environ.get(DEVICE_VARIABLE, "0")), os.environ.get(BUS_VARIABLE)
    if not bus:
        return index
    on_the_bus = [device for device in range(device_count()) if device_info(device).bus == bus]
    if not on_the_bus:
        raise WorkerUnavailableError(f"The worker does not see the GPU at {bus}. HIP_VISIBLE_DEVICES may have changed.")
    return index if index in on_the_bus else on_the_bus[0]  # the partitions of a GPU share its address


def devices() -> dict[int, DeviceInfo]:
    """The GPUs that this process's MIOpen sees, the current one first."""
    return {device: device_info(device) for device in dict.fromkeys([as_device(None), *range(device_count())])}


def users_own_db() -> Path:
    """The folder of the user's database, which this process's MIOpen neither reads nor writes unless told to."""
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
    """The user find-db that this MIOpen reads. The lock file left by a first query gives its name away."""
    NativeConvolution(handle(), Problem(TensorSpec((1, 2, 4, 4)), TensorSpec((2, 2, 3, 3)))).solutions()
    names = (re.search(r"gfx\w+\.HIP\..*\.ufdb\.txt", path.name) for path in user_db_folder().rglob("*.ufdb.txt*"))
    return next((user_db_folder() / name[0] for name in names if name), None)


def write_find_db(content: bytes) -> None:
    if path := find_db():
        path.write_bytes(content)
        Path(f"{path}.time").write_text(str(time.monotonic_ns()))  # or MIOpen keeps its copy in memory
