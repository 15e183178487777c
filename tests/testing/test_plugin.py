"""The plugin, in other projects' test runs started from a plain process."""

import shutil
from pathlib import Path

import pytest

from pymiopen._virtual.tools import host_python
from support import ROOT, host_environment, run

pytestmark = pytest.mark.virtual


def program(name):
    return (Path(__file__).with_name("programs") / f"{name}.py").read_text()


def run_pytest(folder, source, *options, status=0):
    (folder / "test_it.py").write_text(source)
    return run(
        host_python().with_name("pytest"), "-q", "-rs", *options, cwd=folder, env=host_environment(), status=status
    ).stdout


def test_it_does_nothing_in_a_project_that_does_not_use_it(tmp_path):
    source = program("without_pymiopen")
    assert "1 passed" in run_pytest(tmp_path, source)


def test_markers_fixtures_and_a_private_db_for_each_worker(tmp_path):
    (tmp_path / "conftest.py").write_text("import pymiopen as mi\nassert mi.Handle().arch == 'gfx942'\n")
    source = program("markers_and_fixtures")
    text = run_pytest(tmp_path, source, "--miopen-target", "gfx942", "-n2", "--dist", "each")
    assert "6 passed, 6 skipped" in text
    for reason in ("needs gfx11, and this is gfx942", "lacks ConvHipConv, #9999", "needs 1.0 TiB"):
        assert reason in text
    folders = [line for worker in ("gw0", "gw1") for line in (tmp_path / worker).read_text().splitlines()]
    assert len(set(folders)) == 4
    assert (tmp_path / "seeds-gw0").read_text() == (tmp_path / "seeds-gw1").read_text()
    assert "1 failed" in run_pytest(
        tmp_path, source, "--miopen-target=gfx942", "--miopen-large", "-k", "large", status=1
    )


def test_a_missing_miopen_is_an_error_and_not_a_skip(tmp_path):
    source = program("needs_a_gpu")
    assert "LibraryNotFoundError" in run_pytest(tmp_path, source, status=1)


@pytest.mark.slow
def test_miopens_bugs_fail_or_are_expected_to_and_a_fix_is_noticed(tmp_path):
    faulty = program("faulty_solvers")
    options = ("--miopen-target", "gfx1030", "-k", "V4R1Fwd or GemmWrwUniversal or GemmFwdRest")
    text = run_pytest(tmp_path, faulty, *options, status=1)
    assert "2 failed, 1 passed" in text
    assert "elements differ" in text
    assert "pymiopen verify --target gfx1030 --solver GemmWrwUniversal --shrink 'MIOpenDriver convbfp16 -n 512" in text
    assert "1 passed, " in (text := run_pytest(tmp_path, faulty, *options, "--miopen-xfail-known"))
    assert "2 xfailed" in text
    mended = faulty.replace("miopen_solver.run(", "mi.reference.run(miopen_problem, ")
    assert run_pytest(tmp_path, mended, *options, "--miopen-xfail-known", status=1).count("[XPASS(strict)]") >= 2


@pytest.mark.slow
def test_the_example_suite_runs_where_it_is_copied(tmp_path):
    shutil.copytree(ROOT / "examples/integration_suite", tmp_path, dirs_exist_ok=True)
    text = run_pytest(tmp_path, "", "--miopen-target", "gfx90a", "-rp")
    for solver in ("GemmFwdRest", "GemmBwdRest", "GemmWrwUniversal", "ConvDirectNaiveConvFwd"):
        assert f"{solver}]" in text
    assert "6 deselected" in text
