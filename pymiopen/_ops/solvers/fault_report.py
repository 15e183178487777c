"""Writes a Markdown bug report for MIOpen's maintainers, from the smallest problem on which a solver fails."""

from pymiopen import __version__
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.sharing import without_home
from pymiopen._gpu.device.runtime import hip_version
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.pool import shared_worker
from pymiopen._gpu.workers.process import QUERY_SECONDS
from pymiopen._ops.solvers import query_tasks
from pymiopen._ops.solvers.shrinking import ShrinkResult
from pymiopen._ops.solvers.switches import find_switch
from pymiopen._ops.solvers.table import Solver, find_solver
from pymiopen.errors import ParseError

_TEMPLATE = """\
### {solver} {fails} on {arch}

{problem}

```text
{message}
```

**Versions.** MIOpen {version} ({origin}); HIP {hip}; {device}, {arch}, {units} compute units; pymiopen {pymiopen}.

**With MIOpenDriver:**

```sh
{command}
```

**With pymiopen:**

```python
import pymiopen as mi
from pymiopen import Problem, TensorSpec

problem = {python}
print(mi.explore(problem{target})["{solver}"].verify())
```

**To switch the solver off:** {switch}

It was reduced from {original} in {runs} runs{unfinished}.
"""


def fault_report(shrunk: ShrinkResult, solver: Solver, config: WorkerConfig) -> str:
    worker = shared_worker(config)
    setup = worker.call(QUERY_SECONDS, query_tasks.installation, config.package, config.virtual).setup
    report = _TEMPLATE.format(
        solver=solver.name,
        fails="is wrong" if shrunk.verification.verdict == "wrong" else "crashes",
        problem=shrunk.problem,
        message=shrunk.verification.message,
        version=setup.version,
        origin=setup.package or setup.library,
        hip=".".join(map(str, worker.call(QUERY_SECONDS, hip_version))),
        device=setup.device,
        arch=setup.arch,
        units=setup.units,
        pymiopen=__version__,
        command=_command(shrunk.problem, solver),
        python=repr(shrunk.problem),
        target=f', target="{setup.gpu}"' if setup.virtual else "",
        switch=_switch(shrunk.problem, solver, config),
        original=shrunk.original,
        runs=shrunk.runs,
        unfinished="" if shrunk.finished else ". The time ran out, so there may be a smaller one",
    )
    return without_home(report)


def _command(problem: Problem, solver: Solver) -> str:
    try:
        return f"{problem.driver_command} -S {solver.name!r} -V 1 -i 1"
    except ParseError as error:
        return f"# {error}"


def _switch(problem: Problem, solver: Solver, config: WorkerConfig) -> str:
    if (found := find_switch(config, problem, solver)) is None:
        return "no variable that was tried does that."
    variable, others = found
    also = ", ".join(find_solver(other).name for other in sorted(others))
    return f"`{variable}=0`" + (f", which also switches off {also}." if also else "")
