"""The command line, from a plain process with no GPU."""

import json
import subprocess

import pytest

import pymiopen as mi
from pymiopen._virtual.tools import host_python
from support import ROOT, cli, has_ck, host_environment, logged

pytestmark = pytest.mark.virtual

COMMAND = "MIOpenDriver conv -n 2 -c 3 -H 6 -W 6 -k 4 -I NHWC -f NHWC -O NHWC -F 1"
MODEL = ROOT / "examples/small_model.log"


def test_doctor():
    checks = {
        each["name"]: each
        for each in json.loads(cli("virtual", "run", "--", "pymiopen", "doctor", "--json").stdout)["checks"]
    }
    assert ("Composable Kernel" in checks["build lacks"]["detail"]) != has_ck()
    assert checks["system find-db"]["detail"].endswith("gfx90a68.HIP.fdb.txt")
    assert checks["convolution"]["detail"].startswith("right")
    assert "pymiopen virtual run" in cli("doctor", status=2).stdout


def test_doctor_finds_a_misspelt_variable_and_an_unwritable_folder():
    script = f"MIOPEN_FIND_MOED=1 MIOPEN_USER_DB_PATH={MODEL}/db python -m pymiopen doctor"
    text = cli("virtual", "run", "--", "sh", "-c", script, status=1, env={"COLUMNS": "400"}).stdout
    assert "Did you mean MIOPEN_FIND_MODE?" in text
    assert "is not writable" in text


@pytest.mark.slow
def test_explore_takes_text_in_any_way(tmp_path):
    (tmp_path / "commands.txt").write_text(COMMAND)
    common = ("explore", "--target", "MI300X", "--json")
    answers = [
        cli(*common, *words, input=COMMAND).stdout
        for words in ([COMMAND], COMMAND.split(), [tmp_path / "commands.txt"], [])
    ]
    assert len(set(answers)) == 1
    assert json.loads(answers[0])["problems"][0]["pick"] == "ConvDirectNaiveConvFwd"
    text = cli(
        "explore", "--target", "gfx942", "--rejected", "--compile", "--plot", tmp_path / "plot.png", COMMAND
    ).stdout
    assert "ConvOclBwdWrW2<1>" in text
    assert "compiled (" in text
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["explore", COMMAND], "--target gfx942"),
        (["explore", "--target", "gfx942", COMMAND + " -k"], "-k has no value"),
        (["explore", "missing.log"], "no file missing.log"),
        (["sweep", "missing.log"], "Cannot read missing.log"),
        (["sweep", MODEL, "--csv", "/no/such/folder/a.csv"], "Cannot write"),
        (["sweep", MODEL, "--output", MODEL], "would be overwritten"),
        (["diff", MODEL, MODEL], "not a report"),
    ],
)
def test_bad_input_exits_with_2_and_no_traceback(arguments, words):
    done = cli(*arguments, status=2)
    assert words in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_verify_passes_only_if_something_ran_right():
    assert " right " in cli("verify", "--target", "gfx90a", COMMAND).stdout
    assert not json.loads(cli("verify", "--target", "gfx90a", "--json", COMMAND + " -O NCHW", status=1).stdout)[
        "passed"
    ]


def test_sweep_and_diff(tmp_path):
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    text = cli(
        "sweep", MODEL, "-", "--target", "gfx942", "--output", a, "--html", tmp_path / "a.html", input=MODEL.read_text()
    ).stdout
    assert "10 distinct layers, 54 calls" in text
    b.write_text(cli("sweep", MODEL, "--target", "gfx942", "--workspace-limit", "0", "--json").stdout)
    assert "0 regressions" in cli("diff", a, a).stdout
    assert json.loads(cli("diff", a, b, "--json", status=1).stdout)["regressions"] > 0


@pytest.mark.slow
def test_a_sweep_on_a_real_local_dask_cluster(tmp_path):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": host_environment()}
    with subprocess.Popen([host_python(), ROOT / "tests/cli/programs/dask_cluster.py"], **options) as cluster:
        log, work = logged("conv -n 1 -c 2 -H 5 -W 5 -k 2 -y 1 -x 1", 3), ("--compile", "--tune", "--db", tmp_path)
        done = cli(
            "sweep", "--target", "gfx90a", *work, "--json", "--dask", cluster.stdout.readline().strip(), input=log
        )
        assert int(cluster.communicate()[0]) == 4  # one batch to explore, the library's identity, and two layers
    picks = [
        each
        for layer in json.loads(done.stdout)["layers"]
        for each in layer["solutions"]
        if each["name"] == layer["pick"]
    ]
    assert [each["compilation"]["status"] for each in picks] == ["compiled"] * 2
    assert sum(mi.check_db(tmp_path).records.values()) == 2
