"""Do the six grouped CK solvers apply and compile for strides past INT_MAX? No tensor is allocated.

    python large_stride_sweep.py [--target gfx942] [--library PATH] [SOLVER ...]

Exits with 1 unless every solver was compiled past INT_MAX, in every type. A build that lacks one fails too.
"""

import argparse
import sys

import pymiopen as mi

INT_MAX = 2**31 - 1
DIRECTIONS = {"Fwd": "forward", "Bwd": "backward_data", "Wrw": "backward_weights"}
SIX = [f"ConvHipImplicitGemm{rank}Group{direction}Xdlops" for rank in ("", "3D") for direction in DIRECTIONS]

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("solvers", nargs="*", default=SIX)
parser.add_argument("--target")
parser.add_argument("--library")
given = parser.parse_args()


def passes(solver, dtype):
    """The sizes are those of MIOpen's large-stride tests, which end at 1x96x16384x16384 and 1x96x1024x1024x1024."""
    rank, (first, last) = (3, (256, 1024)) if "3D" in solver else (2, (1024, 16384))
    direction = next((name for word, name in DIRECTIONS.items() if word in solver), "forward")
    x, w = mi.TensorSpec((1, 96, *[first] * rank), dtype), mi.TensorSpec((32, 96, *[3] * rank), dtype)
    options = {"check": "compiles", "up_to": last, "target": given.target, "library": given.library}
    try:
        limit = mi.find_limit(mi.Problem(x, w, direction=direction), solver, "size", **options)
    except mi.NoSolverError as error:
        print(f"NOT CHECKED  {error}")
        return False
    if limit.next is None and limit.last.x.strides[0] > INT_MAX:
        print(f"OK  {solver} compiles for {limit.last}")
        return True
    print(f"FAILS  {limit}")
    return False


results = [passes(solver, dtype) for solver in given.solvers for dtype in ("float16", "bfloat16", "float32")]
print(f"{sum(results)} of {len(results)} passed.")
sys.exit(not all(results))
