"""Solution.run: between the caller's arrays and those of the plain problem, which a worker is sent."""

import numpy as np

from pymiopen.descriptors.directions import DIRECTIONS
from pymiopen.descriptors.problem import Problem
from pymiopen.device.array import empty_on_host
from pymiopen.device.exchange import device_of, on_host, to_device
from pymiopen.device.runtime import as_device, device_info
from pymiopen.device.typing import Array, HostArray
from pymiopen.native.convolution import plain_roles
from pymiopen.native.library import load
from pymiopen.reference.convolution import require_inputs
from pymiopen.runtime.typing import Result
from pymiopen.solvers.known_faults import SolverFault, Workaround, faults_of
from pymiopen.solvers.releases import proved_by
from pymiopen.solvers.runner import SolverRunner
from pymiopen.solvers.table import Solver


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
    """The view of a plain tensor that is the problem's own: without a 1-D layer's height, or uneven padding."""
    view = plain[:, :, 0] if problem.x.ndim == 3 else plain
    if role != "x" or not any(problem.end_padding):
        return view
    return view[tuple(slice(at, at + length) for at, length in zip(problem.x_start, problem.x.shape, strict=True))]


def faults_worked_around(solver: Solver, problem: Problem) -> list[SolverFault]:
    """Those that plans hide on this GPU, and that ordinary data shows in the solver itself."""
    found = faults_of(solver, problem, device_info(as_device(None)).arch, proved_by(load().version))
    return [fault for fault in found if fault.workaround in (Workaround.SUM_IMAGES, Workaround.SPLIT_LAUNCH)]
