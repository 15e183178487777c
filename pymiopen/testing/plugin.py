"""The pytest plugin. Until a test uses one of its fixtures or markers, it imports and changes nothing."""

import shlex
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

import pymiopen as mi

if TYPE_CHECKING:
    from pymiopen._ops.solvers.solution import Solution

_MARKERS = {
    "miopen_solvers(*problems)": "run once for each applicable solver of these problems, given as miopen_solver",
    "miopen_arch(*prefixes)": "skip unless the GPU's architecture starts with one of these, such as 'gfx94'",
    "miopen_needs_solver(*names)": "skip unless this build of MIOpen has these solvers",
    "miopen_memory(size)": "skip unless the GPU has this much memory free, such as '8 GiB'",
    "miopen_large": "takes several GB: left out unless --miopen-large is given",
}
_PRIVATE = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pymiopen")
    group.addoption("--miopen-target", metavar="TARGET", help="run on pymiopen's virtual device, such as gfx90a")
    group.addoption("--miopen-large", action="store_true", help="also run the tests marked miopen_large")
    group.addoption("--miopen-xfail-known", action="store_true", help="expect solvers with a known fault to fail")
    parser.addini("miopen_private", "use a private find-db and kernel cache from the start", type="bool", default=False)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Restarts pytest under the virtual device's loader for --miopen-target, before any conftest is imported."""
    name = early_config.known_args_namespace.miopen_target
    if name or early_config.getini("miopen_private"):
        _make_private(early_config)
    if not name:
        return
    from pymiopen._virtual.choosing import build_for, library_from_environment
    from pymiopen._virtual.launch import VirtualLauncher
    from pymiopen._virtual.targets import current_target, find_target

    try:
        if find_target(name) != current_target():
            capture: Any = early_config.pluginmanager.getplugin("capturemanager")
            capture.suspend_global_capture(in_=True)
            safe_path = ["-P"] * (not sys.argv[0].endswith("__main__.py"))  # only `python -m` has cwd on sys.path
            command = ["python", *safe_path, "-m", "pytest", *map(str, early_config.invocation_params.args)]
            raise SystemExit(VirtualLauncher(build_for(library_from_environment()), find_target(name)).run(command))
    except mi.Error as error:
        raise pytest.UsageError(f"--miopen-target: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    for signature, description in _MARKERS.items():
        config.addinivalue_line("markers", f"{signature}: {description}")


def _make_private(config: pytest.Config) -> None:
    """Gives this process, which may be one xdist worker, a temporary find-db and kernel cache of its own."""
    if _PRIVATE in config.stash:
        return
    folder = config.stash[_PRIVATE] = tempfile.mkdtemp(prefix="pymiopen-pytest-")
    patch = pytest.MonkeyPatch()
    patch.setenv("MIOPEN_USER_DB_PATH", f"{folder}/db")
    patch.setenv("MIOPEN_CUSTOM_CACHE_DIR", f"{folder}/cache")
    config.add_cleanup(patch.undo)
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    library = sys.modules.get("pymiopen._gpu.native.library")
    if library and library.process.library:
        text = "MIOpen was used during collection, so its find-db is not private. Set miopen_private = true for pytest."
        config.issue_config_time_warning(pytest.PytestConfigWarning(text), stacklevel=2)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    markers = list(metafunc.definition.iter_markers())
    if any(name.startswith("miopen_") for name in (*metafunc.fixturenames, *(marker.name for marker in markers))):
        _make_private(metafunc.config)
    problems = [problem for marker in markers if marker.name == "miopen_solvers" for problem in marker.args]
    if problems:
        found = mi.explore(problems)
        if unsolved := [str(solutions.problem) for solutions in found if not solutions]:
            raise mi.NoSolverError(f"No solver applies to {unsolved[0]}, so nothing would be tested.")
        solvers = [solution for solutions in found for solution in solutions.fitting]
        names = [f"{solution.problem.db_key}-" * (len(found) > 1) + solution.name for solution in solvers]
        expected = metafunc.config.getoption("miopen_xfail_known")
        cases = [pytest.param(each, marks=_known_fault(each) if expected else ()) for each in solvers]
        metafunc.parametrize("miopen_solver", cases, ids=names, indirect=True)


def _known_fault(solution: "Solution") -> list[pytest.MarkDecorator]:
    """Returns the xfail mark for a solver with a known fault on its problem, or no marks.

    The mark is strict, so that a fix is noticed, unless a small batch summed in half precision may pass by luck.
    """
    from pymiopen._ops.solvers.known_faults import Workaround
    from pymiopen._ops.solvers.running import faults_worked_around

    if solution.known_wrong:
        return [pytest.mark.xfail(reason=solution.known_wrong, strict=True)]
    return [
        pytest.mark.xfail(
            reason=f"known to be wrong with {fault.what}",
            strict=fault.workaround is not Workaround.SUM_IMAGES or solution.problem.x.shape[0] >= 256,
        )
        for fault in faults_worked_around(solution.solver, solution.problem)[:1]
    ]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Skips a solver's test if the virtual device cannot run its kernel, which is known only at launch."""
    try:
        return (yield)
    except mi.MIOpenError as error:
        if _solver_of(item) and "virtual device: cannot run" in error.text:
            pytest.skip(error.text)
        raise


def _solver_of(item: pytest.Item) -> "Solution | None":
    solution: Solution | None = getattr(item, "funcargs", {}).get("miopen_solver")
    return solution


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (solution := _solver_of(item)) and (add := getattr(report.longrepr, "addsection", None)):
        add("MIOpen", _how_to_reproduce(solution))
    return report


def _how_to_reproduce(solution: "Solution") -> str:
    from pymiopen._virtual.targets import current_target

    try:
        command = solution.problem.driver_command
    except mi.ParseError as error:
        return f"{solution.name} on {solution.problem}. {error}\nShrink it with miopen_solver.shrink()."
    target = ["--target", gpu.arch] if (gpu := current_target()) else []
    shrink = shlex.join(["pymiopen", "verify", *target, "--solver", solution.name, "--shrink", command])
    return f"{solution.name} on: {command}\nShrink it with: {shrink}"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    large = [item for item in items if item.get_closest_marker("miopen_large")]
    if large and not config.getoption("miopen_large"):
        config.hook.pytest_deselected(items=large)
        items[:] = [item for item in items if not item.get_closest_marker("miopen_large")]


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Skips a test whose miopen_* markers are not met. A missing MIOpen or GPU is an error, never a skip."""
    for marker in item.iter_markers():
        if marker.name in _NEEDS and (lack := _NEEDS[marker.name](*marker.args)):
            pytest.skip(lack)


def _other_arch(*prefixes: str) -> str:
    from pymiopen._gpu.device.runtime import as_device, device_info

    arch = device_info(as_device(None)).arch
    return "" if arch.startswith(prefixes) else f"needs {' or '.join(prefixes)}, and this is {arch}"


def _missing_solvers(*names: str | int) -> str:
    from pymiopen._gpu.device.runtime import as_device, device_info
    from pymiopen._gpu.native.build import missing_parts
    from pymiopen._gpu.native.convolution import is_convolution_solver
    from pymiopen._ops.solvers.table import find_solver

    missing = missing_parts(device_info(as_device(None)).arch)
    absent = [
        solver.name
        for solver in map(find_solver, names)
        if solver.needs in missing or not is_convolution_solver(solver.id)
    ]
    return f"this build of MIOpen lacks {', '.join(absent)}" if absent else ""


def _too_little_memory(size: int | str) -> str:
    from pymiopen._core.descriptors.sizes import format_bytes, parse_bytes
    from pymiopen._gpu.device.runtime import as_device, free_memory

    needed, free = parse_bytes("miopen_memory", size), free_memory(as_device(None))
    return f"needs {format_bytes(needed)} of device memory, and {format_bytes(free)} is free" if needed > free else ""


_NEEDS: dict[str, Callable[..., str]] = {
    "miopen_arch": _other_arch,
    "miopen_needs_solver": _missing_solvers,
    "miopen_memory": _too_little_memory,
}


@pytest.fixture(scope="session")
def miopen_handle() -> Iterator["mi.Handle"]:
    """A handle on the current device."""
    with mi.Handle() as handle:
        yield handle


@pytest.fixture
def miopen_random(request: pytest.FixtureRequest) -> Callable[..., "mi.DeviceArray"]:
    """`mi.testing.random`, with seeds that differ from call to call and are the same in every run of this test."""
    seeds = iter(range(zlib.crc32(request.node.name.encode()) << 20, 1 << 53))
    return lambda spec, seed=None, **options: mi.testing.random(spec, next(seeds) if seed is None else seed, **options)


@pytest.fixture
def miopen_solver(request: pytest.FixtureRequest) -> "Solution":
    """The Solution in turn, for a test marked miopen_solvers, faulty or not. Skips one that this build lacks."""
    if not hasattr(request, "param"):
        raise pytest.UsageError("miopen_solver needs the marker @pytest.mark.miopen_solvers(problem).")
    solution: Solution = request.param
    if not solution.in_build:
        pytest.skip(f"{solution.name}: {solution.reason}")
    return solution


@pytest.fixture
def miopen_problem(miopen_solver: "Solution") -> "mi.Problem":
    """The problem that `miopen_solver` belongs to."""
    return miopen_solver.problem
