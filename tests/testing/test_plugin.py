"""The plugin, in other projects' test runs started from a plain process."""

import shutil
import textwrap

import pytest

from pymiopen._virtual.tools import host_python
from support import ROOT, host_environment, run

pytestmark = pytest.mark.virtual


def run_pytest(folder, source, *options, status=0):
    (folder / "test_it.py").write_text(textwrap.dedent(source))
    return run(
        host_python().with_name("pytest"), "-q", "-rs", *options, cwd=folder, env=host_environment(), status=status
    ).stdout


def test_it_does_nothing_in_a_project_that_does_not_use_it(tmp_path):
    source = """
        import os, sys
        def test_it():
            assert "pymiopen.testing.plugin" in sys.modules
            assert not {"numpy", "cffi", "_cffi_backend", "rich", "pymiopen.errors"} & set(sys.modules)
            assert not [name for name in os.environ if "MIOPEN" in name]
    """
    assert "1 passed" in run_pytest(tmp_path, source)


def test_markers_fixtures_and_a_private_db_for_each_worker(tmp_path):
    (tmp_path / "conftest.py").write_text("import pymiopen as mi\nassert mi.Handle().arch == 'gfx942'\n")
    source = """
        import os, pathlib, pytest, pymiopen as mi

        def test_private(miopen_handle, worker_id):
            folders = os.environ["MIOPEN_USER_DB_PATH"], os.environ["MIOPEN_CUSTOM_CACHE_DIR"]
            pathlib.Path(worker_id).write_text("\\n".join(folders))

        def test_seeds(miopen_random, worker_id):
            first, second = (miopen_random(mi.TensorSpec((4,))).numpy().tolist() for _ in range(2))
            assert first != second
            pathlib.Path(f"seeds-{worker_id}").write_text(str(first))

        @pytest.mark.miopen_arch("gfx90a", "gfx94")
        @pytest.mark.miopen_needs_solver("GemmFwdRest")
        @pytest.mark.miopen_memory("1 MiB")
        def test_met(): pass

        @pytest.mark.miopen_arch("gfx11")
        def test_arch(): assert False

        @pytest.mark.miopen_needs_solver("GemmFwdRest", "ConvHipConv", 9999)
        def test_solver(): assert False

        @pytest.mark.miopen_memory("1 TiB")
        def test_memory(): assert False

        @pytest.mark.miopen_large
        def test_large(): assert False
    """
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
    source = """
        import pytest
        @pytest.mark.miopen_arch("gfx90a")
        def test_it(): pass
    """
    assert "LibraryNotFoundError" in run_pytest(tmp_path, source, status=1)


FAULTY = """
    import pytest, pymiopen as mi

    @pytest.mark.miopen_solvers(
        "MIOpenDriver convbfp16 -n 512 -c 2 -H 3 -W 3 -k 2 -F 4",
        "MIOpenDriver convfp16 -n 8 -c 32 -H 22 -W 1 -k 64 -y 5 -x 1 -p 2 -q 0 -u 3 -v 1 -F 1",
    )
    def test_it(miopen_problem, miopen_solver, miopen_random):
        operands = [miopen_random(spec) for spec in miopen_problem.inputs]
        got, wanted = miopen_solver.run(*operands), mi.reference.run(miopen_problem, *operands)
        mi.testing.assert_close(got, wanted, problem=miopen_problem, algorithm=miopen_solver.algorithm)
"""


@pytest.mark.slow
def test_miopens_bugs_fail_or_are_expected_to_and_a_fix_is_noticed(tmp_path):
    options = ("--miopen-target", "gfx1030", "-k", "V4R1Fwd or GemmWrwUniversal or GemmFwdRest")
    text = run_pytest(tmp_path, FAULTY, *options, status=1)
    assert "2 failed, 1 passed" in text
    assert "elements differ" in text
    assert "pymiopen verify --target gfx1030 --solver GemmWrwUniversal --shrink 'MIOpenDriver convbfp16 -n 512" in text
    assert "1 passed, " in (text := run_pytest(tmp_path, FAULTY, *options, "--miopen-xfail-known"))
    assert "2 xfailed" in text
    mended = FAULTY.replace("miopen_solver.run(", "mi.reference.run(miopen_problem, ")
    assert run_pytest(tmp_path, mended, *options, "--miopen-xfail-known", status=1).count("[XPASS(strict)]") >= 2


@pytest.mark.slow
def test_the_example_suite_runs_where_it_is_copied(tmp_path):
    shutil.copytree(ROOT / "examples/integration_suite", tmp_path, dirs_exist_ok=True)
    text = run_pytest(tmp_path, "", "--miopen-target", "gfx90a", "-rp")
    for solver in ("GemmFwdRest", "GemmBwdRest", "GemmWrwUniversal", "ConvDirectNaiveConvFwd"):
        assert f"{solver}]" in text
    assert "6 deselected" in text
