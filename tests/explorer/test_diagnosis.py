import bz2
import gzip
import io
import json
import lzma
import os
import tracemalloc
import zipfile

import pytest

import pymiopen as mi
from pymiopen._core.formats.find_db import all_records
from pymiopen._explorer.workloads.logs import read_convolutions
from pymiopen._virtual.install import install
from pymiopen._virtual.launch import VirtualLauncher
from pymiopen._virtual.targets import current_target
from support import cli, logged, run

FIRST, SECOND = "conv -n 1 -c 2 -H 5 -W 5 -k 2", "conv -n 1 -c 3 -H 5 -W 5 -k 2"
LOST = (
    "MIOpen(HIP): Warning [IsEnoughWorkspace] [EvaluateInvokers] Solver <{}>, workspace required: 9, provided ptr: 0\n"
)
NORM = "MIOpen(HIP): Command [LogCmdBNorm] ./bin/MIOpenDriver bnorm -n 16 -c 96 -H 35 -W 35 -m 1 --forw 0 -b 1\n"


def driver(flags, folder, **variables):
    """Returns the real MIOpen's log of an MIOpenDriver run."""
    command = VirtualLauncher(install(), current_target()).command(
        ["MIOpenDriver", *flags.split(), "-V", "0", "-i", "1"]
    )
    settings = {"MIOPEN_USER_DB_PATH": str(folder), "MIOPEN_FIND_MODE": "HYBRID", "MIOPEN_LOG_LEVEL": "5"} | variables
    return run(*command, env=os.environ | settings).stderr


def test_messages_are_counted_and_each_rank_has_its_own_layer():
    log = f"[rank0]: {logged(FIRST, call='LogCmdFindConvolution')}[rank1]: {logged(SECOND)}"
    log += f"[rank0]: {LOST.format('GemmFwdRest')}[rank0]: {LOST.format('fft')}"
    log += f"[rank1]: {NORM}[rank1]: MIOpen Error: a.cpp:1: Code object build failed.\n"
    log += "".join(f"MIOpen(HIP): Warning [New] <b>{number} things in /tmp/{number}\n" for number in range(3))
    diagnosis = mi.diagnose(log)
    assert [(each.kind, each.count, each.layers, each.solvers, each.matters) for each in diagnosis.messages] == [
        ("compile_failed", 1, ["bnorm"], [], True),
        ("workspace_search", 2, ["forward float32 NCHW 1x2x5x5 * 2x2x3x3"], ["GemmFwdRest", "fft"], True),
        ("unknown", 3, [], [], False),
    ]
    assert diagnosis.messages[1].where == "text:3"
    assert [(each.what, each.calls) for each in diagnosis.left_out] == [("batch norm in training", 1)]
    assert "Unknown to pymiopen, 3 times" in str(diagnosis)
    assert "<b>" not in diagnosis._repr_html_()


@pytest.mark.virtual
def test_a_sweep_has_the_same_section_and_saves_it(tmp_path):
    log = logged(FIRST, call="LogCmdFindConvolution") + LOST.format("GemmFwdRest") + NORM * 2
    report = mi.sweep(log, target="gfx1100")
    report.save(tmp_path / "a.json")
    again = mi.Report.load(tmp_path / "a.json")
    assert again.messages == mi.diagnose(log).messages != []
    assert [(each.what, each.calls) for each in again.left_out] == [("batch norm in training", 2)]
    assert "Costs speed, 1 time" in str(again)


@pytest.mark.virtual
@pytest.mark.parametrize("variables", [{"MIOPEN_ENABLE_LOGGING_CMD": "1"}, {"MIOPEN_LOG_LEVEL": "6"}])
@pytest.mark.slow
def test_the_solvers_that_ran_are_those_that_miopen_recorded(tmp_path, variables):
    flags = "conv -m trans -n 2 -c 8 -H 7 -W 7 -k 16 -y 1 -x 1"
    for basis in ("measured", "recorded"):
        log = driver(flags, tmp_path, **variables)
        (find_db,) = tmp_path.glob("*.ufdb.txt")
        winners = {key: min((time, name) for name, (time, _) in record.items()) for key, record in all_records(find_db)}
        ran = mi.diagnose(log).ran
        assert {problem.db_key: (each.time_ms, each.name) for problem, (each,) in ran.items()} == winners
        assert {each.basis for (each,) in ran.values()} == {basis}
    assert len(winners) == 3
    report = mi.sweep(log, target="gfx1100")
    assert {layer.problem: layer.ran for layer in report.layers} == ran
    assert "What really ran" in str(report)


@pytest.mark.virtual
def test_a_real_api_trace_gives_the_commands_problems_and_immediate_solvers(tmp_path):
    flags = "convfp16 -m trans -n 2 -c 8 -H 7 -W 6 -k 16 -g 2 -u 2 -Y 1 -I NHWC -f NHWC -O NHWC -S 0"
    found = mi.diagnose(driver(flags, tmp_path, MIOPEN_ENABLE_LOGGING="1"))
    assert found.calls == dict.fromkeys(mi.Problem.parse(flags), 1)
    assert [each.name[-3:] for (each,) in found.ran.values()] == ["Bwd", "Fwd", "Wrw"]
    assert not any("float32" in note for note in found.notes)


@pytest.mark.virtual
@pytest.mark.slow
def test_real_warnings_and_the_expected_solver(tmp_path):
    variables = {"MIOPEN_ENABLE_LOGGING_CMD": "1", "MIOPEN_FIND_MODE": "FAST"}
    driver("conv -n 1 -c 2 -H 5 -W 5 -k 2 -y 1 -x 1 -F 1", tmp_path)
    next(tmp_path.glob("*.ufdb.txt")).write_text("damaged\n")
    found = mi.diagnose(driver("conv -n 2 -c 8 -H 9 -W 7 -k 16 -F 1", tmp_path, **variables))
    assert {each.kind: len(each.layers) for each in found.messages} == {
        "damaged_record": 0,
        "workspace_fast_mode": 1,
        "untimed_choice": 1,
    }
    assert [each.basis for (each,) in found.ran.values()] == ["recorded or invented"]

    log = logged("convfp16 -n 256 -c 256 -H 56 -W 56 -k 64 -y 1 -x 1", call="LogCmdFindConvolution")
    log += "MIOpen: Info [FillFindReturnParameters] FW Chosen Algorithm: ConvDirectNaiveConvFwd , 0, 91.5\n"
    (layer,) = json.loads(cli("diagnose", "--target", "MI300X", "--json", input=log).stdout)["layers"]
    assert (layer["ran"][0]["time_ms"], layer["expected"]["time_source"]) == (91.5, "database")


def test_the_command_takes_text_files_and_standard_input_and_loads_no_miopen(tmp_path):
    line, empty = LOST.format("GemmFwdRest"), {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    (tmp_path / "a log.gz").write_bytes(gzip.compress(line.encode()))
    for words in ([line.strip()], [tmp_path / "a log.gz"], ["-"]):
        assert "Costs speed" in cli("diagnose", *words, input=line, status=1, env=empty).stdout
    assert "Harmless" in cli("diagnose", line.replace("EvaluateInvokers", "GetSolutionsFallback WTI")).stdout
    assert "Fails" in cli("diagnose", "No invoker was registered", status=1).stdout
    assert "no warning or error" in cli("diagnose", input="epoch 1\n").stdout
    assert "my run.log: there is no such file" in cli("diagnose", "my run.log", status=2).stderr
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_log_is_read_whatever_its_name_and_a_damaged_one_named(tmp_path, compress):
    data = compress(logged(FIRST).encode() * 50)
    (tmp_path / "log").write_bytes(data)
    assert read_convolutions([tmp_path / "log", io.BytesIO(data), logged(SECOND)]).calls.total() == 101
    for damaged in (data[:-20], data[:30] + bytes(20) + data[50:]):
        (tmp_path / "log").write_bytes(damaged)
        with pytest.raises(mi.ArgumentError, match="Cannot read .*log"):
            read_convolutions([logged(SECOND), tmp_path / "log"])


def test_a_file_that_cannot_be_read_or_has_nothing_is_named_among_others(tmp_path):
    (tmp_path / "wide.log").write_text(logged(FIRST), encoding="utf-16")
    with zipfile.ZipFile(tmp_path / "logs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.log", logged(FIRST))
    assert read_convolutions(tmp_path / "wide.log").calls == read_convolutions(logged(FIRST)).calls
    with pytest.raises(mi.ParseError, match=r"logs\.zip is not UTF-8"):
        read_convolutions([logged(SECOND), tmp_path / "logs.zip"])
    (tmp_path / "idle.log").write_text("epoch 1\n")
    (tmp_path / "rotated.log").write_text("\0" * 40 + logged(FIRST))
    assert read_convolutions([tmp_path / "rotated.log", tmp_path / "idle.log"]).notes == [
        f"There is no call in {tmp_path}/idle.log."
    ]
    with pytest.raises(mi.ParseError, match=r"only calls of pool \(1\), batch norm in training \(2\)"):
        read_convolutions(NORM * 2 + "MIOpenDriver pool -n 2 -c 3")


def test_memory_does_not_grow_with_ever_new_messages_ranks_or_primitives(tmp_path):
    peaks = []
    for count in (5000, 15_000):
        with (tmp_path / "log").open("w") as log:
            for number in range(count):
                word = "".join(chr(103 + int(digit)) for digit in str(number))
                log.write(f"[rank{number}] MIOpen: Error [{word}] new\n[rank{number}] MIOpen: miopenA(){{\n")
        tracemalloc.start()
        messages = mi.diagnose(tmp_path / "log").messages
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert (len(messages), sum(each.count for each in messages)) == (201, count)
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u2009", " \u200b"])
def test_the_spaces_of_a_web_page_hide_nothing(space):
    text = logged(FIRST) + "MIOpen Error: a.cpp:526: No invoker was registered for convolution forward.\n"
    assert mi.diagnose(text.replace(" ", space)).to_dict() == mi.diagnose(text).to_dict()


@pytest.mark.parametrize("encoding", ["latin-1", "ascii"])
def test_a_terminal_that_lacks_a_character_still_gets_the_answer(encoding, tmp_path):
    (tmp_path / "a.log").write_bytes(logged(FIRST).encode() + b"MIOpen Error: No invoker was registered caf\xe9\n")
    done = cli("diagnose", tmp_path / "a.log", env={"PYTHONIOENCODING": encoding}, encoding=encoding, status=1)
    assert ("Fails" in done.stdout, done.stderr) == (True, "")


def test_the_commands_of_miopens_tests_are_read():
    test = "./bin/test_conv2d --half --disable-backward-data --input 6 8 9 7 --weights 4 4 3 1 --group-count 2 "
    wanted = mi.Problem.parse("convfp16 -n 6 -c 8 -H 9 -W 7 -k 4 -y 3 -x 1 -p 1 -q 0 -u 2 -v 3 -g 2 -F 5")
    assert mi.Problem.parse(test + "--pads_strides_dilations 1 0 2 3 1 1") == wanted
    with pytest.raises(mi.ParseError, match="needs 6 numbers"):
        mi.Problem.parse(test)
