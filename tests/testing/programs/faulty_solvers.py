import pytest

import pymiopen as mi


@pytest.mark.miopen_solvers(
    "MIOpenDriver convbfp16 -n 512 -c 2 -H 3 -W 3 -k 2 -F 4",
    "MIOpenDriver convfp16 -n 8 -c 32 -H 22 -W 1 -k 64 -y 5 -x 1 -p 2 -q 0 -u 3 -v 1 -F 1",
)
def test_it(miopen_problem, miopen_solver, miopen_random):
    operands = [miopen_random(spec) for spec in miopen_problem.inputs]
    got, wanted = miopen_solver.run(*operands), mi.reference.run(miopen_problem, *operands)
    mi.testing.assert_close(got, wanted, problem=miopen_problem, algorithm=miopen_solver.algorithm)
