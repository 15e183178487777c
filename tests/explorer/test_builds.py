"""Naming a build, and comparing two. Debian's older one has no assembly solvers, and compiles no kernel here."""

import json
import shutil
from dataclasses import replace

import pytest

import pymiopen as mi
from pymiopen._explorer.reports.regressions import regression
from pymiopen._virtual.install import install
from support import cli

pytestmark = pytest.mark.virtual
LAYER = "conv -n 2 -c 4 -H 9 -W 9 -k 4 -F 1"
ASSEMBLY = {"ConvBinWinogradRxSf3x2", "ConvBinWinogradRxSf2x3g1", "ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC"}


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """A copy of libMIOpen as in a build tree, with none of ROCm around it."""
    folder = tmp_path_factory.mktemp("my build") / "lib"
    folder.mkdir()
    return shutil.copy(install().library, folder)


def test_a_library_is_named_by_its_file_or_folder_and_runs_the_kernels(copy, tmp_path):
    tree = copy.removesuffix("/lib/libMIOpen.so.1")
    found = [mi.explore(LAYER, target="gfx90a", library=library) for library in (copy, tree)]
    assert [(solutions.setup.library, solutions.setup.package) for solutions in found] == [(copy, "")] * 2
    with found[0]["GemmFwdRest"]._new_runner(10) as runner:
        assert runner.config.variables["PYMIOPEN_LIBRARY"] == copy
        assert runner.config.variables["MIOPEN_CUSTOM_CACHE_DIR"] != str(install().folder / "miopen-cache")


def test_the_variable_is_honoured_or_refused(copy, tmp_path):
    def explored(library, *words, status=0):
        return cli(
            "explore", "--target", "gfx90a", "--json", *words, LAYER, status=status, env={"PYMIOPEN_LIBRARY": library}
        )

    assert json.loads(explored(copy).stdout)["problems"][0]["setup"]["library"] == copy
    assert "There is no libMIOpen.so.1" in explored(str(tmp_path), status=2).stderr
    (tmp_path / "libMIOpen.so.1").write_text("not a library")
    assert "cannot run on the virtual device" in explored(str(tmp_path), status=2).stderr
    assert "Debian's libmiopen1" in explored(str(tmp_path), "--library", "debian").stdout
    code = "from pymiopen._gpu.native.library import load; print(load().path)"
    assert cli("virtual", "run", "--", "python", "-c", code, env={"PYMIOPEN_LIBRARY": copy}).stdout.strip() == copy
    both = cli("virtual", "run", "--suite", "unstable", "--", "true", status=2, env={"PYMIOPEN_LIBRARY": copy})
    assert "names one MIOpen" in both.stderr


def test_a_copy_of_a_build_has_no_changes_and_the_same_file_is_refused(copy):
    comparison = mi.compare(LAYER, libraries=["debian", copy], targets=["gfx90a"], batch=[1, 2], size=range(8, 11))
    assert (len(comparison.problems), comparison.changes) == (6, [])
    assert len(comparison.rows) == sum(
        len(solutions.applicable) for solutions in mi.explore(comparison.problems, target="gfx90a")
    )
    assert "No solver was compiled or verified or timed." in str(comparison)
    with pytest.raises(mi.ArgumentError, match="Both builds are"):
        mi.compare_builds(LAYER, None, install().library, target="gfx90a")
    with pytest.raises(mi.NoSolverError, match="in either build"):
        mi.compare_builds(LAYER, None, copy, target="gfx90a", solvers="GemmBwdRest")


@pytest.mark.parametrize("words", [("--batch", "1;2"), ("--size", "0"), ("--batch", "9:1"), ("--library", "debian")])
def test_a_mistake_on_the_command_line(words):
    cli("compare", "--library", "debian", "--library", "unstable", "--target", "gfx90a", *words, LAYER, status=2)


@pytest.mark.slow
def test_debians_two_builds():
    words = ["compare", "--target", "gfx90a", "--json", "--batch", "1:2", *LAYER.split()]
    lost = json.loads(cli(*words, "--library", "debian", "--library", "unstable", status=1).stdout)
    assert {(row["solver"], row["regression"]) for row in lost["rows"] if row["regression"]} == {
        (solver, "stopped applying") for solver in ASSEMBLY
    }
    assert [setup["version"] for setup in lost["setups"]] == ["3.5.1", "3.4.0"]
    gained = json.loads(cli(*words, "--library", "unstable", "--library", "debian").stdout)
    assert {row["solver"] for row in gained["rows"] if not row["applies_before"]} == ASSEMBLY

    steps = {"compile": True, "verify": True, "benchmark": True, "solvers": ["GemmFwdRest", 85]}
    ran = mi.compare_builds(LAYER, "debian", "unstable", target="gfx90a", **steps).to_pandas().set_index("solver")
    assert ran[["compiles_after", "is_right_before", "is_right_after", "regression"]].values.tolist() == [
        ["failed", "right", "cannot run here", "stopped compiling"],
        ["compiled", "right", "cannot run here", "stopped running"],
    ]
    assert (ran["time_before"] > 0).all()


@pytest.mark.slow
def test_diff_names_each_solver_lost_or_gained(tmp_path):
    for library in ("debian", "unstable"):
        cli("sweep", "--target", "gfx90a", "--library", library, "--output", tmp_path / f"{library}.json", LAYER)
    (lost,), (gained,) = (
        mi.diff(*(tmp_path / f"{name}.json" for name in order)).changes
        for order in [("debian", "unstable"), ("unstable", "debian")]
    )
    assert set(lost.lost) == set(gained.gained) == ASSEMBLY
    assert (all(solver in lost.regression for solver in ASSEMBLY), gained.regression) == (True, "")


def test_the_loss_of_a_solver_that_was_not_the_fastest_is_a_regression(monkeypatch):
    before = mi.sweep(LAYER, target="gfx90a")
    monkeypatch.setenv("MIOPEN_DEBUG_CONV_GEMM", "0")
    (change,) = mi.diff(before, mi.sweep(LAYER, target="gfx90a")).regressions
    assert (change.before == change.after, change.regression) == (True, "lost GemmFwdRest")


def test_a_saved_report_cannot_have_a_file_loaded(tmp_path):
    (tmp_path / "libMIOpen.so.1").write_text("planted")
    data = mi.explore(LAYER, target="gfx90a").to_dict()
    data["setup"]["library"] = str(tmp_path / "libMIOpen.so.1")
    assert mi.Solutions.from_dict(data)["GemmFwdRest"].compile().ok


def test_two_builds_on_a_local_gpu(copy, monkeypatch):
    """The virtual device is a test double for that GPU."""
    monkeypatch.setattr("pymiopen._gpu.workers.targets.current_target", lambda: None)
    comparison = mi.compare_builds(
        LAYER, None, copy, solvers="GemmFwdRest", compile=True, benchmark=True, tolerance=1e6
    )
    ((row,), (usual, named)) = comparison.rows, comparison.setups
    assert (usual.library != named.library == copy, named.virtual) == (True, False)
    assert (row.after.compilation.ok, row.after.time_source, row.differs) == (True, "measured", False)
    with pytest.raises(mi.LibraryNotFoundError, match="runs only on the virtual device"):
        mi.explore(LAYER, library="debian")


def test_a_measured_solver_that_got_slower_is_a_regression():
    def timed(milliseconds):
        solution = replace(mi.explore(LAYER)["GemmFwdRest"], virtual=False)
        solution.results.timing = mi.Timing(solution.name, milliseconds, 0, 10, "")
        return solution

    assert [regression(timed(1), timed(after), 0.1) for after in (1.05, 1.2)] == [
        "",
        "got slower",
    ]
