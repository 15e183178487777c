"""Import time beside NumPy's, each in new processes."""

import statistics
import subprocess
import sys

STATEMENTS = ("import numpy", "import pymiopen", "from pymiopen import conv, FusionPlan")


def milliseconds(statement):
    code = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    return 1000 * float(subprocess.check_output([sys.executable, "-c", code]))


rounds = [[milliseconds(statement) for statement in STATEMENTS] for _ in range(15)]
medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
for statement, median in zip(STATEMENTS, medians, strict=True):
    print(f"{statement:40} {median:6.1f} ms {median / medians[0]:5.2f}x")
