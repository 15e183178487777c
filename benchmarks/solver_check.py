"""What the check of a solver costs: on first use, with a stored verdict, and on later calls.

pymiopen virtual run -- python benchmarks/solver_check.py
"""

import os
import statistics
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import pymiopen as mi
from pymiopen._ops.solvers import store
from pymiopen._ops.solvers.check import check_runs
from pymiopen._ops.solvers.ranking import Ranking

LAYERS = {  # of ResNet-50
    "64x56x56, 64 of 3x3": "-n 4 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1",
    "512x7x7, 512 of 3x3": "-n 4 -c 512 -H 7 -W 7 -k 512 -y 3 -x 3 -p 1 -q 1",
    "1024x14x14, 256 of 1x1": "-n 4 -c 1024 -H 14 -W 14 -k 256 -y 1 -x 1",
}


def seconds(work):
    mi.synchronize()
    start = time.perf_counter()
    work()
    mi.synchronize()
    return time.perf_counter() - start


def first_call(problem, operands):
    """The time of a new plan's first call, and the plan."""
    plan = mi.Convolution(problem)
    return seconds(lambda: getattr(plan, problem.direction)(*operands)), plan


def measure(problem, folder):
    empty = store.Store(folder / "store")
    operands = [mi.testing.random(spec) for spec in problem.inputs]
    first_call(problem, operands)  # compiles the solver and the check
    with (
        mock.patch.dict(os.environ, PYMIOPEN_SKIP_CHECKS="1"),
        mock.patch.object(store, "shared", lambda: empty),
    ):
        unchecked, _ = first_call(problem, operands)
    with mock.patch.object(store, "shared", lambda: empty):
        checked, plan = first_call(problem, operands)
        choice, context = plan.solution(problem.direction), mi.Handle()._context(False)
        rankings = [Ranking(context, problem) for _ in range(101)]
        lookup = statistics.median(seconds(lambda each=each: each.verdict(choice.id)) for each in rankings)
        assert rankings[0].verdict(choice.id).outcome == "right"
    return len(check_runs(problem.plain, choice.solver)), (checked - unchecked) / unchecked, lookup * 1e3


def main():
    warnings.simplefilter("ignore", mi.PerformanceWarning)
    print(f"{'':56} {'runs':>4} {'check / call':>12} {'stored, ms':>10}")
    for name, flags in LAYERS.items():
        for command in ("conv", "convbfp16"):
            for problem in mi.Problem.parse(f"{command} {flags}"):
                with tempfile.TemporaryDirectory() as store:
                    runs, ratio, lookup = measure(problem, Path(store))
                label = f"{name}, {problem.x.dtype.name}, {problem.direction}"
                print(f"{label:56} {runs:4} {ratio:12.1f} {lookup:10.2f}", flush=True)


if __name__ == "__main__":
    main()
