import json
import os
import signal
from pathlib import Path

import pytest

import pymiopen as mi
from pymiopen._explorer import layer_runs
from pymiopen._explorer.reports.files import require_replaceable
from pymiopen._gpu.workers.process import Worker
from pymiopen._ops.solvers import run_tasks
from pymiopen._virtual.install import install
from pymiopen._virtual.tools import host_python
from support import cli, host_environment, logged, python, run

pytestmark = pytest.mark.virtual

TINY = "conv -n 1 -c 2 -H 5 -W 5 -k 2 -I NHWC -f NHWC -O NHWC"
SWEEP = ("sweep", "--target", "gfx1100")


@pytest.fixture
def tried(monkeypatch):
    """A list that collects the number of each layer that is run, and not taken from a journal."""
    layers, real = [], layer_runs._run_layer
    monkeypatch.setattr(layer_runs, "_run_layer", lambda options, item: layers.append(item[0]) or real(options, item))
    return layers


@pytest.mark.slow
def test_a_failed_output_stops_no_other_and_the_work_is_kept(tmp_path):
    log = logged(TINY.replace("-n 1", "-n 3"))
    done = cli(*SWEEP, "--compile", "--output", "/dev/full", "--csv", tmp_path / "a.csv", input=log, status=2)
    assert "Cannot write /dev/full: No space" in done.stderr
    assert "1 compiled" in done.stdout
    assert "compiled" in (tmp_path / "a.csv").read_text()
    journal = Path(done.stderr.partition("kept in ")[2].partition(",")[0])
    kept = journal.read_text(errors="replace")
    again = json.loads(cli(*SWEEP, "--compile", "--json", input=log).stdout)
    assert repr(again["layers"][0]["solutions"][0]["compilation"]["seconds"]) in kept
    assert not journal.exists()


def test_an_output_replaces_only_a_report_of_its_kind(tmp_path):
    report = mi.sweep(logged(TINY), target="gfx1100")
    for ending, other in (("json", report.to_csv()), ("csv", report.to_html()), ("html", "<!doctype html>my page")):
        path = tmp_path / f"a.{ending}"
        for _ in range(2):
            report.save(path)
        path.write_text(other)
        with pytest.raises(mi.ArgumentError, match="left alone"):
            report.save(path)
        assert path.read_text() == other
    first, second = tmp_path / "a.log", tmp_path / "b.log"
    for log in (first, second):
        log.write_text(logged(TINY))
    assert "not a JSON report" in cli(*SWEEP, "--output", first, second, status=2).stderr
    assert "not a sweep's journal" in cli(*SWEEP, "--compile", "--journal", first, second, status=2).stderr
    assert "not a plot" in cli("explore", "--plot", first, second, status=2).stderr
    assert first.read_text() == logged(TINY)


@pytest.mark.parametrize("number, again", [(signal.SIGKILL, [0]), (signal.SIGTERM, [0]), (signal.SIGSEGV, [])])
def test_only_a_worker_that_was_killed_from_outside_is_tried_again(number, again, tmp_path, tried, monkeypatch):
    def call(worker, timeout, task, *arguments):
        if task is run_tasks.verify_solver:
            real(worker, 60, signal.raise_signal, number)
        if task is run_tasks.note_crash:  # which would rule the solver out for later tests
            return None
        return real(worker, timeout, task, *arguments)

    real = Worker.call
    options = {"verify": True, "journal": tmp_path / "journal"}
    with monkeypatch.context() as patched:
        patched.setattr(Worker, "call", call)
        assert number.name in mi.sweep(logged(TINY), **options).layers[0].failure
    tried.clear()
    assert bool(mi.sweep(logged(TINY), **options).layers[0].failure) != bool(again)
    assert tried == again


def test_a_journal_serves_only_the_same_library_and_options_and_only_its_whole_rows(tmp_path, tried, monkeypatch):
    journal = tmp_path / "journal"

    def is_tried(**options):
        tried.clear()
        mi.sweep(logged(TINY), compile=True, journal=journal, **options)
        return bool(tried)

    assert [is_tried(), is_tried(), is_tried(timeout=200)] == [True, False, True]
    journal.write_bytes(journal.read_bytes().replace(b'"compiled"', b'"comp\0led"'))
    assert [is_tried(), is_tried()] == [True, False]
    monkeypatch.setenv("MIOPEN_DEBUG_CONV_FFT", "0")
    assert is_tried()
    identities = set()
    for content in (b"one build", b"two build"):
        (tmp_path / "libMIOpen.so").write_bytes(content)
        identities.add(layer_runs._environment_digest(str(tmp_path / "libMIOpen.so")))
    assert len(identities) == 2


@pytest.mark.slow
def test_damaged_kernels_and_runtime_libraries_are_made_again(tmp_path):
    code = "import numpy as np, pymiopen as mi; print(mi.activation(np.float32([-1, 2]), 'hardswish')[1].round(3))"
    device, variables = ("--rocm", install().prefix), {"XDG_CACHE_HOME": str(tmp_path)}
    assert python(code, *device, env=variables).stdout == "1.667\n"
    damaged = [*tmp_path.rglob("kernels-*/*.so"), *tmp_path.rglob("libamdhip64.so.?")]
    assert len(damaged) > 1
    for path in damaged:
        os.truncate(path, 5000)
    assert python(code, *device, env=variables).stdout == "1.667\n"


@pytest.mark.slow
def test_a_cache_or_a_standard_output_that_cannot_be_written(tmp_path):
    cache = tmp_path / "pymiopen"
    cache.mkdir()
    (cache / "virtual").symlink_to(install().folder.parent)
    (cache / "sweeps").touch()
    done = cli(*SWEEP, "--compile", input=logged(TINY), env={"XDG_CACHE_HOME": str(tmp_path)}, status=2)
    assert "Cannot write the journal" in done.stderr
    done = cli("virtual", "run", "--", "sh", "-c", "python -m pymiopen diagnose 'no news' > /dev/full", status=2)
    assert done.stderr == "ArgumentError: Cannot write to standard output: No space left on device.\n"


@pytest.mark.parametrize("output", ["/dev/stdout >>", "all.csv >>", "/dev/fd/3 3>>", "/dev/stderr 2>>"])
def test_an_output_to_an_open_descriptor_follows_what_is_there(output, tmp_path):
    (tmp_path / "all.csv").write_text("earlier rows\n")
    command = f"{host_python()} -m pymiopen {' '.join(SWEEP)} --csv {output} all.csv"
    run("sh", "-c", command, input=logged(TINY), cwd=tmp_path, env=host_environment())
    earlier, header, row = (tmp_path / "all.csv").read_text().splitlines()
    assert (earlier, header[:14], row[:13]) == ("earlier rows", "problem,calls,", "forward float")


def test_a_replaced_report_keeps_its_mode_and_has_no_path_of_the_home_folder(tmp_path, monkeypatch):
    home = tmp_path / "zoë & co"
    home.mkdir()
    (home / "a.log").write_text(logged(TINY) + "MIOpenDriver conv -n two\n")
    report = mi.sweep(home / "a.log", target="gfx1100")
    assert str(Path.home()) not in report.to_json().replace(str(tmp_path), "")
    monkeypatch.setenv("HOME", str(home))
    for path in (tmp_path / "a.json", tmp_path / "a.html"):
        path.touch(0o600)
        report.save(path)
        assert path.stat().st_mode & 0o777 == 0o600
        assert tmp_path.name not in path.read_text()
    assert mi.Report.load(tmp_path / "a.json").sources == ["~/a.log"]


@pytest.mark.parametrize("ending", ["png", "svg", "pdf", "eps"])
def test_a_plot_replaces_a_plot_and_not_a_text_that_mentions_matplotlib(ending, tmp_path):
    path = tmp_path / f"plot.{ending}"
    mi.explore(f"MIOpenDriver {TINY} -F 1").plot().savefig(path)
    require_replaceable(path, "plot")
    path.write_text("pip install matplotlib  # Matplotlib v3")
    with pytest.raises(mi.ArgumentError, match="not a plot"):
        require_replaceable(path, "plot")
