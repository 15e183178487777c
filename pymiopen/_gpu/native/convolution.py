"""Immediate mode and Find 2.0 for one problem. Pass only solver ids that MIOpen has listed for the problem."""

from typing import NamedTuple

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._gpu.native.calls import SCRATCH, ArrayAt, Call
from pymiopen._gpu.native.library import ffi, load, pointer
from pymiopen._gpu.native.objects import Owned, convolution_descriptor, tensor_descriptor
from pymiopen._gpu.native.status import call, explained_call
from pymiopen.errors import MIOpenError

_CAPACITY = 512
_NOTHING_LISTED = 6


class OfferedSolution(NamedTuple):
    """A solver that MIOpen lists for a problem: a miopenConvSolution_t."""

    id: int
    time: float  # from a find-db record, or else MIOpen's guess
    workspace_size: int | None  # may be stale if it comes from a record
    algorithm: int


def is_convolution_solver(solver: int) -> bool:
    """Whether an id is a convolution solver's. The ids of other primitives crash NativeConvolution's calls."""
    try:
        explained_call("miopenGetSolverIdConvAlgorithm", solver, ffi.new("miopenConvAlgorithm_t *"))
    except MIOpenError:
        return False
    return True


def plain_roles(problem: Problem) -> str:
    """Returns the roles ("x", "w", "y") that the two inputs and the output have in the untransposed problem."""
    direction = DIRECTIONS[problem.direction]
    roles = "".join((*direction.reads, direction.writes))
    return roles.translate(str.maketrans("xy", "yx")) if problem.transposed else roles


class NativeConvolution:
    def __init__(self, handle: Owned, problem: Problem) -> None:
        self.handle, self.problem = handle, problem
        self.plain = plain = problem.plain
        self.tensors = {role: tensor_descriptor(plain.tensor(role)) for role in "xwy"}
        self.descriptor = convolution_descriptor(plain)
        direction = DIRECTIONS[plain.direction]
        self._prefix = "miopenConvolution" + direction.api
        order = ("w", "x") if plain.direction == "forward" else direction.reads
        self._roles = (*order, direction.writes)
        first, second, output = (self.tensors[role].handle for role in self._roles)
        self._query = (handle.handle, first, second, self.descriptor.handle, output)

    def solutions(self) -> list[OfferedSolution]:
        """Returns the solvers that MIOpen lists, best first. All are applicable, but the list is seldom complete."""
        count, found = ffi.new("size_t *"), ffi.new("miopenConvSolution_t[]", _CAPACITY)
        try:
            explained_call(self._prefix + "GetSolution", *self._query, _CAPACITY, count, found)
        except MIOpenError as error:
            if error.status != _NOTHING_LISTED:
                raise
        return [
            OfferedSolution(entry.solution_id, entry.time, entry.workspace_size, entry.algorithm)
            for entry in found[0 : count[0]]
        ]

    def workspace_size(self, solver: int) -> int:
        size = ffi.new("size_t *")
        explained_call(self._prefix + "GetSolutionWorkspaceSize", *self._query, solver, size)
        return int(size[0])

    def search_workspace_size(self) -> int:
        """Returns what GetWorkSpaceSize gives in the default find mode, which is what PyTorch allocates for Find."""
        call("miopenSetConvolutionFindMode", self.descriptor.handle, load().lib.miopenConvolutionFindModeDynamicHybrid)
        size = ffi.new("size_t *")
        explained_call(self._prefix + "GetWorkSpaceSize", *self._query, size)
        return int(size[0])

    def known_workspace_size(self, solver: int) -> int | None:
        """Returns a solver's workspace size; None if MIOpen lists the solver but fails to give the size."""
        try:
            return self.workspace_size(solver)
        except MIOpenError:
            return None

    def compile(self, solver: int) -> None:
        explained_call(self._prefix + "CompileSolution", *self._query, solver)

    def immediate(self, solver: int, workspace_size: int) -> Call:
        """Returns the Call that runs a solver on the arrays (first input, second input, output)."""
        roles = plain_roles(self.problem)
        first, second, output = ((self.tensors[role], ArrayAt(roles.index(role))) for role in self._roles)
        operands = (*first, *second, self.descriptor, *output)
        return Call(self._prefix + "Immediate", self.handle, *operands, SCRATCH, workspace_size, solver)

    def find(self, workspace: int, workspace_size: int, *, thorough: bool) -> list[tuple[int, float]]:
        """Runs Find on tensors that MIOpen allocates, and returns the best solver id and time of each algorithm.

        Unless `thorough`, MIOPEN_FIND_MODE says which solvers take part: by default, the dynamic ones.
        """
        lib = load().lib
        if thorough:
            call("miopenSetConvolutionFindMode", self.descriptor.handle, lib.miopenConvolutionFindModeNormal)
        direction = list(DIRECTIONS).index(self.plain.direction)
        problem = Owned.create("Problem", self.descriptor.handle, direction, creator="miopenCreateConvProblem")
        for role, tensor in self.tensors.items():
            argument = getattr(lib, "miopenTensorConvolution" + role.upper())
            call("miopenSetProblemTensorDescriptor", problem.handle, argument, tensor.handle)
        options = Owned.create("FindOptions")
        if workspace_size:
            call("miopenSetFindOptionPreallocatedWorkspace", options.handle, pointer(workspace), workspace_size)
        count, found = ffi.new("size_t *"), ffi.new("miopenSolution_t[]", _CAPACITY)
        explained_call(
            "miopenFindSolutions", self.handle.handle, problem.handle, options.handle, found, count, _CAPACITY
        )
        results, solver, time = [], ffi.new("uint64_t *"), ffi.new("float *")
        for solution in [Owned("Solution", entry) for entry in found[0 : count[0]]]:
            call("miopenGetSolutionSolverId", solution.handle, solver)
            call("miopenGetSolutionTime", solution.handle, time)
            results.append((solver[0], time[0]))
        return results
