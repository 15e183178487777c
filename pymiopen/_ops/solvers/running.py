"""Implements Solution.run: converts the caller's arrays to the shapes of `problem.plain` for a worker, and back."""

import numpy as np

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._gpu.device.array import empty_on_host
from pymiopen._gpu.device.exchange import device_of, on_host, to_device
from pymiopen._gpu.device.runtime import as_device, device_info
from pymiopen._gpu.device.typing import Array, HostArray
from pymiopen._gpu.native.convolution import plain_roles
from pymiopen._gpu.native.library import load
from pymiopen._gpu.runtime.typing import Result
from pymiopen._ops.solvers.known_faults import SolverFault, Workaround, faults_of
from pymiopen._ops.solvers.releases import minimum_release
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.table import Solver
from pymiopen.reference.convolution import require_inputs


def run(runner: SolverRunner, solver: Solver, operands: tuple[Array, ...]) -> Result:
    problem, plain, roles = runner.problem, runner.problem.plain, plain_roles(runner.problem)
    problem.require_runnable()
    require_inputs(problem, operands)
    by_role = {}
    for role, name, operand in zip(roles, DIRECTIONS[problem.direction].labels, operands, strict=False):
        values = on_host(operand, name) if device_of(operand) is None else to_device(operand).numpy()
        by_role[role] = np.zeros(plain.tensor(role).shape, values.dtype)
        _part_of(problem, role, by_role[role])[...] = values
    plain_result = runner.run(solver, [by_role[role] for role in DIRECTIONS[plain.direction].reads])
    result = empty_on_host(problem.output)
    result[...] = _part_of(problem, roles[2], plain_result)
    device = next((device for device in map(device_of, operands) if device is not None), None)
    return result if device is None else to_device(result, layout=problem.layout, device=device)


def _part_of(problem: Problem, role: str, plain: HostArray) -> HostArray:
    """Returns a view of a `problem.plain` tensor without what that adds: a 1-D layer's height, or uneven padding."""
    view = plain[:, :, 0] if problem.x.ndim == 3 else plain
    if role != "x" or not any(problem.end_padding):
        return view
    return view[tuple(slice(at, at + length) for at, length in zip(problem.x_start, problem.x.shape, strict=True))]


def faults_worked_around(solver: Solver, problem: Problem) -> list[SolverFault]:
    """Returns the solver's faults on this GPU that plans work around, but that ordinary data would show."""
    found = faults_of(solver, problem, device_info(as_device(None)).arch, minimum_release(load().version))
    return [fault for fault in found if fault.workaround in (Workaround.SUM_IMAGES, Workaround.SPLIT_LAUNCH)]
