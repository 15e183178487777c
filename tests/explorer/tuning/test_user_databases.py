"""Tuning into a database, checking one and merging several, with the real MIOpen reading each result."""

import contextlib
import itertools
import json

import pytest

import pymiopen as mi
from pymiopen._core.formats.user_db import read_line
from pymiopen._explorer.tuning.storing import store
from pymiopen._gpu.native.build import system_db_folder
from pymiopen._gpu.native.convolution import NativeConvolution
from pymiopen._ops.solvers.table import find_solver
from support import cli, in_new_process, logged

pytestmark = pytest.mark.virtual

LAYER = "conv -n 2 -c 8 -H 7 -W 7 -k 16 -y 1 -x 1"
KEY = "8-7-7-1x1-16-7-7-2-0x0-1x1-1x1-0-NCHW-FP32-F"
PERF_KEY = "2x8x7x7x1x1x1x1x16x2x0x0x0x1x1x0x1x1x0x0x1xNCHWxFP32xF"
STEM = "gfx90a68.HIP.3_5_1_"
NAIVE, GEMM = (
    "ConvDirectNaiveConvFwd:{},0,miopenConvolutionFwdAlgoDirect",
    "GemmFwd1x1_0_1:{},0,miopenConvolutionFwdAlgoGEMM",
)


def print_offers(key):
    found = NativeConvolution(mi.Handle()._context().native, *mi.Problem.parse(key)).solutions()
    print(";".join(f"{find_solver(each.id).name}:{each.time:g}" for each in found))


def offered(folder, key):
    """Returns the solvers and times that MIOpen offers for a problem, given this user database."""
    done = in_new_process(print_offers, key, device=("--db", folder))
    assert done.stderr == ""
    return done.stdout.strip().split(";")


def folder_with(folder, **files):
    folder.mkdir(parents=True)
    for ending, text in files.items():
        (folder / f"{STEM}.{ending}.txt").write_text(text)
    return folder


@pytest.mark.slow
def test_miopen_reads_what_a_sweep_has_tuned_and_other_records_stay(tmp_path):
    mixed = logged(f"{LAYER} -O NHWC")
    report = mi.sweep(logged(LAYER) + mixed, tune=True, db=tmp_path / "db")
    tuned, skipped = (layer.tuning for layer in report.layers)
    assert (tuned.status, skipped.status, report.layers[1].failure) == ("tuned", "skipped", "")
    assert offered(tmp_path / "db", KEY)[0] == f"{tuned.solver}:{tuned.time_ms:g}"
    assert sorted(each.name for each in (tmp_path / "db").iterdir()) == ["VIRTUAL-TIMES.txt", f"{STEM}.ufdb.txt"]
    cli("sweep", "--target", "gfx90a", "--tune", "--db", tmp_path / "db", input=logged(LAYER, 2))
    found = mi.check_db(tmp_path / "db")
    assert (list(found.records.values()), [flaw.kind for flaw in found.flaws]) == ([2], ["virtual"])
    report.save(tmp_path / "a.json")
    assert mi.Report.load(tmp_path / "a.json").layers[0].tuning == tuned


@pytest.mark.slow
def test_an_exhaustive_search_ships_kernel_parameters(tmp_path):
    (layer,) = mi.sweep(logged(LAYER), tune=True, exhaustive=True, db=tmp_path, timeout=600).layers
    assert layer.tuning.status == "tuned"
    assert (tmp_path / f"{STEM}.udb.txt").read_text().startswith(f"{PERF_KEY}=")


@pytest.mark.slow
def test_virtual_times_never_go_where_a_gpu_would_read_them(tmp_path):
    real = folder_with(tmp_path / "real", ufdb=f"{KEY}={GEMM.format(1)}\n")
    variables = {"MIOPEN_USER_DB_PATH": str(tmp_path / "mine"), "TMPDIR": str(tmp_path)}
    tune = ("sweep", "--target", "gfx90a", "--tune", "--db")
    for command in (
        (*tune, tmp_path / "mine"),
        ("virtual", "run", "--", "pymiopen", *tune, tmp_path / "mine"),
        (*tune, tmp_path / ".config/miopen"),
        (*tune, real),
    ):
        assert "virtual" in cli(*command, input=logged(LAYER), env=variables, status=2).stderr
    assert [each.name for each in tmp_path.rglob("*")] == ["real", f"{STEM}.ufdb.txt"]
    virtual = folder_with(tmp_path / "virtual", ufdb=f"{KEY}={GEMM.format(2)}\n")
    (virtual / "VIRTUAL-TIMES.txt").touch()
    with pytest.raises(mi.ArgumentError, match="cannot be merged with a GPU's"):
        mi.merge_db([real, virtual], tmp_path / "both")
    mi.merge_db(virtual, tmp_path / "copy")
    assert (tmp_path / "copy/VIRTUAL-TIMES.txt").exists()
    with pytest.raises(mi.ArgumentError, match="both tune and db"):
        mi.sweep(logged(LAYER), tune=True)


@pytest.mark.slow
def test_a_merge_keeps_each_solvers_best_with_its_parameters(tmp_path):
    other = KEY.replace("-2-0x0", "-3-0x0")
    direct = "ConvOclDirectFwd1x1:{},0,miopenConvolutionFwdAlgoDirect"
    folder_with(
        tmp_path / "ranks/0",
        ufdb=f"{KEY}={GEMM.format(2)};{direct.format(5)}\n{other}={GEMM.format(1)[:20]}",
        udb=f"{PERF_KEY}=ConvOclDirectFwd1x1:slow;ConvAsm1x1U:1,2\n",
    )
    folder_with(
        tmp_path / "ranks/1",
        ufdb=f"{KEY}={NAIVE.format(0.5)};{GEMM.format(3)};{direct.format(4)}\r\n\n{other}={GEMM.format(7)}\n",
        udb=f"{PERF_KEY}=ConvOclDirectFwd1x1:fast\n",
    )
    before = {path: path.is_file() and path.read_bytes() for path in (tmp_path / "ranks").rglob("*")}
    result = json.loads(cli("db", "merge", tmp_path / "ranks", "-o", tmp_path / "all", "--json").stdout)
    assert [(flaw["kind"], flaw["line"]) for flaw in result["flaws"]] == [("damaged", 2)]
    assert offered(tmp_path / "all", KEY) == ["ConvDirectNaiveConvFwd:0.5", "GemmFwd1x1_0_1:2", "ConvOclDirectFwd1x1:4"]
    assert offered(tmp_path / "all", other) == ["GemmFwd1x1_0_1:7"]
    assert (tmp_path / f"all/{STEM}.udb.txt").read_text() == f"{PERF_KEY}=ConvOclDirectFwd1x1:fast;ConvAsm1x1U:1,2\n"
    for output, words in (("all", "not an empty folder"), ("ranks/new", "is an input"), ("ranks/0", "not an empty")):
        with pytest.raises(mi.ArgumentError, match=words):
            mi.merge_db(tmp_path / "ranks", tmp_path / output)
    assert {path: path.is_file() and path.read_bytes() for path in (tmp_path / "ranks").rglob("*")} == before
    assert not mi.check_db(tmp_path / "all").flaws


def test_a_check_finds_each_planted_flaw(tmp_path):
    with (system_db_folder() / "gfx90a68.HIP.fdb.txt").open() as amds:
        sound, slowed = itertools.islice((line for line in amds if "-F=" in line), 2)
    whole = f"{KEY}={GEMM.format(1)}"
    damaged = [
        "\0\0\0",
        KEY,
        whole[:-3],
        whole[3:],
        whole + whole,
        whole.replace(":1,", ":nan,"),
        whole.replace("Fwd", "BwdData"),
    ]
    lines = [sound, f"{slowed.partition('=')[0]}={NAIVE.format(9999)}\n", *(f"{each}\n" for each in damaged)]
    folder = folder_with(tmp_path / "db", ufdb="".join(lines), udb=f"{PERF_KEY}=ConvAsm1x1U:1\n{PERF_KEY}\n")
    for name in ("gfx942130.HIP.3_5_1_", "gfx90a6e.HIP.3_5_1_", "gfx90a68.HIP.3_1_0_abc", "rank0"):
        (folder / f"{name}.ufdb.txt").write_text(sound)
    found = json.loads(cli("db", "check", folder, "--json", status=1).stdout)["flaws"]
    assert sorted((each["kind"], each["line"] or 0) for each in found) == [
        *(("damaged", line) for line in range(2, 10)),
        ("misnamed", 0),
        *[("other_gpu", 0)] * 2,
        ("other_version", 0),
        ("slow", 2),
    ]
    assert "times AMD's" in str(mi.check_db(folder, target="MI210"))
    assert "no file or folder" in cli("db", "check", tmp_path / "none", status=2).stderr


@pytest.mark.parametrize("name", ["gfx942130.HIP.fdb.txt", "gfx906_60.HIP.fdb.txt", "gfx942130.db.txt"])
def test_amds_own_lines_are_sound_and_perf_keys_go_both_ways(name):
    finds, keys = "fdb" in name, 0
    with (system_db_folder() / name).open() as lines:
        for text in itertools.islice(lines, 0, None, 100):
            line = read_line(text.strip(), finds=finds)
            assert not line.damage, text
            if not finds and line.key.endswith("xF") and "NCHW" in line.key:
                with contextlib.suppress(mi.ParseError):  # a few have an impossible geometry
                    assert [each.perf_key for each in mi.Problem.parse(text)] == [line.key]
                    keys += 1
    assert finds or keys > 100


@pytest.mark.parametrize("cut", ["8,8,8,", "8,8,8,\n", "8,8,8,8,1,0,32,12"])
def test_parameters_that_are_cut_short_never_displace_whole_ones(cut, tmp_path):
    whole = f"{PERF_KEY}=ConvOclDirectFwd1x1:8,8,8,8,1,0,32,128,1\n"
    first = folder_with(tmp_path / "rank0", udb=f"{PERF_KEY}=ConvOclDirectFwd1x1:{cut}")
    assert [flaw.kind for flaw in mi.check_db(first).flaws] == ["damaged"]
    mi.merge_db([first, folder_with(tmp_path / "rank1", udb=whole)], tmp_path / "out")
    assert (tmp_path / "out" / f"{STEM}.udb.txt").read_text() == whole
    store(first, [mi.Tuning("tuned", lines={f"{STEM}.udb.txt": "another=Solver:1"})], virtual=False)
    assert [flaw.kind for flaw in mi.check_db(first).flaws] == ["damaged"]


@pytest.mark.parametrize("saved", ["\ufeff{}\n", " {}\n"])
@pytest.mark.quick_cases(1)
def test_a_record_that_an_editor_has_hidden_from_miopen_is_found_and_merged_clean(saved, tmp_path):
    record = f"{KEY}={NAIVE.format(0.125)}"
    folder = folder_with(tmp_path / "db", ufdb=saved.format(record))
    with pytest.raises(AssertionError):
        assert offered(folder, KEY) == ["ConvDirectNaiveConvFwd:0.125"]
    assert [(flaw.kind, flaw.line) for flaw in mi.check_db(folder).flaws] == [("hidden", 1)]
    mi.merge_db(folder, tmp_path / "out")
    assert offered(tmp_path / "out", KEY) == ["ConvDirectNaiveConvFwd:0.125"]


@pytest.mark.virtual
def test_tuning_records_gemm_for_a_dilated_layer(tmp_path):
    """MIOpen's own search has no workspace for GEMM on a dilated layer."""
    layer = "MIOpenDriver convbfp16 -n 1 -c 32 -H 1 -W 256 -k 32 -y 1 -x 3 -p 0 -q 3 -j 3 -F 1"
    mi.sweep(layer, target="gfx1100", tune=True, db=tmp_path / "db")
    (find_db,) = (tmp_path / "db").glob("*.ufdb.txt")
    assert "GemmFwdRest" in find_db.read_text()
