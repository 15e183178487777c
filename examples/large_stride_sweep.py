"""The six grouped CK solvers through CompileSolution, on shapes either side of INT_MAX. No tensor is allocated.

The shapes are those of MIOpen's large-stride tests. Exits with 1 if a solver that the build has refuses one.

    python large_stride_sweep.py [TARGET]
"""

import itertools
import sys
from collections import Counter

import pymiopen as mi

INT_MAX = 2**31 - 1
SIZES = (4096, 4608, 4736, 5120, 5632, 6144, 8192, 9216, 10240, 11264, 12288, 14336, 16384)
SHAPES = [(1, 96, size, size) for size in SIZES] + [(2, 96, 4096, 4096), (1, 96, 8192, 4096), (1, 96, 4096, 8192)]
SHAPES += [(1, 96, s, s, z) for s in (64, 128, 256, 512, 1024) for z in (16, 32, 64, 84, 86, 88, 128, 256, 512, 1024)]
DIRECTIONS = {"forward": "Fwd", "backward_data": "Bwd", "backward_weights": "Wrw"}

problems = [
    mi.Problem(
        mi.TensorSpec(shape, dtype), mi.TensorSpec((32, 96, *[3] * (len(shape) - 2)), dtype), direction=direction
    )
    for shape, dtype, direction in itertools.product(SHAPES, ("float16", "float32", "bfloat16"), DIRECTIONS)
]
found = mi.explore(problems, target=sys.argv[1] if len(sys.argv) > 1 else None)
print(found[0].setup, end="\n\n")

outcomes, refused = Counter(), []
for solutions in found:
    problem = solutions.problem
    solution = solutions[f"ConvHipImplicitGemm{'3D' * (problem.x.ndim == 5)}Group{DIRECTIONS[problem.direction]}Xdlops"]
    outcome = solution.reason
    if solution.in_build:
        compilation = solution.compile()
        outcome = compilation.status if solution.applicable else f"{solution.reason}, and {compilation.status}"
        refused += [f"{problem}: {outcome}. {compilation.message}"] * (not compilation.ok)
    outcomes[solution.name, "past INT_MAX" if problem.x.strides[0] > INT_MAX else "within", outcome] += 1

for (name, side, outcome), number in sorted(outcomes.items()):
    print(f"{name:36} {side:12} {number:4} problems  {outcome}")
print(*refused, sep="\n", end="")
sys.exit(bool(refused))
