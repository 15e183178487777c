"""Runs the self-test's parts in worker processes, with a temporary user database and kernel cache."""

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pymiopen._core.descriptors.tensor import FLOATS
from pymiopen._core.log import INFO, timed
from pymiopen._gpu.device.runtime import as_device, free_memory, is_built_for_hip
from pymiopen._gpu.workers.config import WorkerConfig, local_config
from pymiopen._gpu.workers.errors import WorkerTimeoutError, is_crash
from pymiopen._gpu.workers.pool import cores, in_parallel, private_worker
from pymiopen.cli.selftest import operations, solvers
from pymiopen.cli.selftest.cases import LAYERS
from pymiopen.cli.selftest.rows import Row, State
from pymiopen.errors import Error

SOLVERS, TIMES, FORECAST = "Every solver", "Solvers' times", "The forecast"
_PART_SECONDS = 900
_MOST_AT_ONCE = 8
_PROCESS_BYTES = 1 << 29  # the device memory that HIP and MIOpen take per process. A part has up to three processes


class Part(NamedTuple):
    section: str
    name: str
    work: Callable[[], list[Row]]


def with_pytorch(small: bool) -> list[Row]:
    if find_spec("torch") is None:
        return [Row("PyTorch", State.NOT_RUN, "It is not installed.")]
    import torch

    from pymiopen.cli.selftest import pytorch

    if not (is_built_for_hip(torch) and torch.cuda.is_available()):
        return [Row(f"PyTorch {torch.__version__}", State.NOT_RUN, "It is not built for ROCm, or sees no GPU.")]
    torch.cuda.set_per_process_memory_fraction(0.8 * free_memory(0) / torch.cuda.mem_get_info()[1])
    return [Row(f"PyTorch {torch.__version__}", State.OK), *pytorch.on("cuda", small)]


def stages(small: bool, memory_limit: int) -> list[list[Part]]:
    """Returns the parts by stage. A stage's parts run in parallel, so a part that is timed has a stage to itself."""
    return [
        [
            Part(FORECAST, "all layers", partial(solvers.forecasts, small)),
            *(Part(SOLVERS, layer, partial(solvers.every_solver, layer, small, memory_limit)) for layer in LAYERS),
            Part("Compiling past INT_MAX", "all solvers", solvers.past_int_max),
            Part("Fusion plans", "all plans", operations.fusion),
            Part("Streams and graphs", "both", operations.streams_and_graphs),
            *(Part("pymiopen's kernels", dtype, partial(operations.own_kernels, dtype, small)) for dtype in FLOATS),
            *(Part("pymiopen's choice", layer, partial(solvers.plans, layer, small, memory_limit)) for layer in LAYERS),
        ],
        [Part(TIMES, "all layers", partial(solvers.times, small, memory_limit))],
        [Part("PyTorch", "all of it", partial(with_pytorch, small))],
    ]


def _run_in_worker(config: WorkerConfig, part: Part) -> list[Row]:
    with timed(INFO, "Self-test: %s, %s", part.section, part.name), private_worker(config) as worker:
        try:
            return worker.call(_PART_SECONDS, part.work)
        except Error as error:
            other = State.HUNG if isinstance(error, WorkerTimeoutError) else State.ERROR
            return [Row(part.name, State.CRASHED if is_crash(error) else other, str(error))]


def run(small: bool, make_stages: Callable[[bool, int], Sequence[Sequence[Part]]] = stages) -> dict[str, list[Row]]:
    """Runs all stages, and returns the rows by section. After Ctrl-C, each unfinished part has an INTERRUPTED row."""
    usable = free_memory(as_device(None)) * 3 // 4
    width = max(min(cores(), _MOST_AT_ONCE, usable // (6 * _PROCESS_BYTES)), 1)
    share, found = usable // width, dict[Part, list[Row]]()
    all_stages = make_stages(small, max(share - 3 * _PROCESS_BYTES, share // 2))
    with tempfile.TemporaryDirectory(prefix="pymiopen-doctor-") as folder, contextlib.suppress(KeyboardInterrupt):
        config = replace(local_config(as_device(None)), user_db=Path(folder, "db"))
        config = config.with_variables(MIOPEN_CUSTOM_CACHE_DIR=str(Path(folder, "cache")))
        for number, parts in enumerate(all_stages, 1):
            stage = f"Stage {number} of {len(all_stages)}"
            in_parallel(partial(_run_in_worker, config), parts, width, stage, found.__setitem__, progress=True)
    sections: dict[str, list[Row]] = {}
    for part in (part for parts in all_stages for part in parts):
        sections.setdefault(part.section, []).extend(found.get(part, [Row(part.name, State.INTERRUPTED)]))
    return sections
