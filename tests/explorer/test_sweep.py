import csv
import io
import json
import re
import sqlite3
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import torch

import pymiopen as mi
from pymiopen._explorer.journal import Journal
from pymiopen._explorer.listing.query import Query
from pymiopen._explorer.workloads.logs import read_convolutions
from support import ROOT, has_ck, logged

pytestmark = pytest.mark.virtual

POINTWISE = "convfp16 -n 256 -c 256 -H 56 -W 56 -k 64 -y 1 -x 1"
FIRST = "convfp16 -n 256 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2"
TINY = "conv -n 1 -c 2 -H 5 -W 5 -k 2 -I NHWC -f NHWC -O NHWC"
LOG = logged(POINTWISE, call="LogCmdFindConvolution") + logged(POINTWISE) * 3 + logged(FIRST, 4) + logged(TINY)
LOG += "epoch 1\nMIOpenDriver conv -n <b>[/red]\x07 -F 1\n" + logged(FIRST + " -O NHWC")


@pytest.fixture(scope="module")
def report():
    return mi.sweep(LOG, target="gfx942")


def test_layers_calls_and_totals(report):
    assert [layer.calls for layer in report.layers] == [3, 1, 1, 1]
    without_ck = [
        next((each.name for each in layer.solutions if each.usable and each.solver.needs != "ck"), None)
        for layer in report.layers
    ]
    assert without_ck == ["GemmFwd1x1_0_1", "GemmWrwUniversal", "ConvDirectNaiveConvFwd", None]
    assert has_ck() or [layer.pick and layer.pick.name for layer in report.layers] == without_ck
    fastest = [mi.explore(layer.problem, target="gfx942").best_recorded for layer in report.layers[:2]]
    assert [layer.expected.name for layer in report.layers[:2]] == [each.name for each in fastest]
    assert report.total() == (3 * fastest[0].recorded_ms + fastest[1].recorded_ms + report.layers[2].time_ms, 1)
    assert report.workspace_size == fastest[1].workspace_size
    text = " ".join(str(report).split())
    opening = text[: text.index("Where the time")]
    for fact in ("On MI300X with ROCm 10.2", "1 of 4 layers cannot run", "% AMD's records", "channels-last"):
        assert fact in opening
    for fact in ("layout is mixed", "Other layouts, types and find modes", "smaller limit", "text:8", "TFLOP/s"):
        assert fact in text
    assert "\x07" not in text


def test_the_three_files(report, tmp_path):
    for ending in ("json", "csv", "html"):
        report.save(tmp_path / f"report.{ending}")
    again = mi.Report.load(tmp_path / "report.json")
    assert (again.to_json(), str(again)) == (report.to_json(), str(report))
    rows = list(csv.DictReader(io.StringIO((tmp_path / "report.csv").read_text())))
    assert [row["calls"] for row in rows] == ["3", "1", "1", "1"]
    assert mi.Problem.parse(rows[1]["command"]) == [report.layers[1].problem]
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;[/red]" in page
    assert "<b>" not in page
    assert page.count("<details") == 4
    assert 'class="bars"' in page
    assert "http" not in page


def holds(new, old):
    """Whether `new` has all of `old`, at every depth."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def test_a_report_of_format_1_opens_whole():
    path = ROOT / "tests/explorer/reports/report-format-1.json"
    report, saved = mi.Report.load(path), json.loads(path.read_text())
    again = json.loads(report.to_json())
    for key in "sources", "setup", "bad_count", "bad_lines":
        assert holds(again[key], saved[key])
    for new, old in zip(again["layers"], saved["layers"], strict=True):
        for now, then in (new, old), (new["other_layout"], old["other_layout"]):
            assert all(holds(now[key], value) for key, value in then.items() if key != "other_layout")
    assert not mi.diff(path, report).changes


def test_what_is_expected_follows_from_the_records_in_a_report_of_format_1(report, tmp_path):
    data = json.loads(report.to_json()) | {"format_version": 1}
    for solutions in (each for layer in data["layers"] for each in (layer, layer["other_layout"])):
        del solutions["expected"], solutions["outlook"], solutions["alternatives"]
    (tmp_path / "old.json").write_text(json.dumps(data))
    old = mi.Report.load(tmp_path / "old.json")
    assert [layer.expected for layer in old.layers] == [*(layer.expected for layer in report.layers[:2]), None, None]


def test_a_sweep_gives_the_reasons_that_explore_gives(report, tmp_path):
    explored = mi.explore(report.layers[0].problem, target="gfx942")
    reasons = {solution.name: solution.reason for solution in explored.rejected}
    assert {name: report.layers[0].solutions[name].reason for name in reasons} == reasons
    report.save(tmp_path / "report.json")
    saved = mi.Report.load(tmp_path / "report.json").layers[0].solutions
    assert saved["GemmBwdRest"].reason == "wrong direction"
    assert all(
        saved[name].reason.startswith((reason, "not applicable"))
        for name, reason in reasons.items()
        if "version" not in reason
    )


def test_a_report_keeps_the_rejected_solvers_that_have_a_record_or_a_result():
    solutions = mi.explore("convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1", target="MI300X")
    solutions["GemmBwdRest"].results.timing = mi.Timing("GemmBwdRest", None, None, 0, "Not timed: wrong direction.")
    brief = [saved["name"] for saved in solutions.to_dict(brief=True)["rejected"]]
    recorded = [solution.name for solution in solutions.rejected if solution.recorded_ms is not None]
    assert recorded and sorted(brief) == sorted(["GemmBwdRest", *recorded])


def test_a_saved_solver_that_the_table_lacks_stays_among_the_rejected(report):
    saved = report.layers[0].solutions.to_dict()
    saved["rejected"].append(saved["rejected"][-1] | {"id": 9999, "name": "#9999"})
    assert mi.Solutions.from_dict(saved).to_dict()["rejected"] == saved["rejected"]


@pytest.mark.parametrize("version", [2, 3, 4, 5, 6])
def test_a_report_of_a_later_format_opens_whole(version):
    path = ROOT / f"tests/explorer/reports/report-format-{version}.json"
    again, saved = json.loads(mi.Report.load(path).to_json()), json.loads(path.read_text())
    for new, old in zip(again.pop("layers"), saved.pop("layers"), strict=True):
        assert holds(new, old)
    if saved["totals"]["layers_without_time"]:  # for which older formats have the sum of the others
        del saved["totals"]["time_ms"]
    assert holds(again, saved | {"format_version": 6})
    assert again["setup"]["rocm"] == ("7.2" if version < 4 else "10.2")


@pytest.mark.parametrize("converted", [False, True])
def test_a_saved_report_shows_the_same_and_asks_miopen_nothing(converted, tmp_path, monkeypatch):
    model = torch.nn.Conv2d(128, 136, 3, dilation=2)
    sizes = [torch.empty(1, 128, 500 + more, 512, device="meta") for more in range(5)]
    layer = mi.torch.convert(model) if converted else model
    report = mi.sweep(lambda *images: [layer(each) for each in images], inputs=tuple(sizes), target="MI300X")
    report.save(tmp_path / "report.json")
    shown = str(report), report._repr_html_(), report.to_json()

    monkeypatch.setattr(Query, "__init__", lambda *_: pytest.fail("MIOpen was asked"))
    saved = mi.Report.load(tmp_path / "report.json")
    assert [layer.solutions.through_pymiopen for layer in saved.layers] == [converted] * 5
    assert (str(saved), saved._repr_html_(), saved.to_json()) == shown
    assert len(saved.to_pandas()) and saved.plot() and not mi.diff(saved, saved).changes
    assert all(str(layer.solutions) for layer in saved.layers)
    for version in range(1, 7):
        assert str(mi.Report.load(ROOT / f"tests/explorer/reports/report-format-{version}.json"))


def test_estimates_are_in_the_total_whether_or_not_the_gpu_has_records():
    log = logged(POINTWISE) + logged("convfp16 -n 48 -c 200 -H 30 -W 30 -k 232 -p 1 -q 1") * 2
    report = mi.sweep(log, target="MI300X")
    recorded, estimated = (layer.expected for layer in report.layers)
    assert report.total() == (recorded.time_ms + 2 * estimated.time_ms, 0)
    assert f"{2 * estimated.time_ms / report.total().time_ms:.0%} estimated" in str(report)
    text = " ".join(str(mi.sweep(log, target="gfx1100")).split())
    for words in ("100% estimated", "a model of each algorithm", "db fetch --target gfx1100"):
        assert words in text


@pytest.mark.parametrize(
    "damage, words",
    [
        (lambda text: text[:-50], "not a report"),
        (lambda text: "[]", "not a report"),
        (lambda text: text.replace('"calls": 3', '"calls": "3"'), "not a report"),
        (lambda text: text.replace('"workspace_size": 0', '"workspace_size": "0"'), "Expected `int | null`, got `str`"),
        (lambda text: text.replace('"format_version": 6', '"format_version": 7'), "Upgrade pymiopen"),
    ],
)
def test_a_file_that_is_no_report(report, tmp_path, damage, words):
    (tmp_path / "report.json").write_text(damage(report.to_json()))
    with pytest.raises(mi.ParseError, match=words):
        mi.Report.load(tmp_path / "report.json")


def test_diff(report):
    assert not mi.diff(report, report).changes
    limited = mi.sweep(LOG, target="gfx942", workspace_limit=0)
    regression = mi.diff(report, limited).regressions[-1]
    assert regression.db_key == report.layers[1].problem.db_key
    assert regression.after.startswith("ConvDirectNaiveConvWrw")
    assert not mi.diff(limited, report).regressions
    with pytest.raises(mi.ArgumentError, match="no layer in common"):
        mi.diff(report, mi.sweep(ROOT / "examples/small_model.log", target="gfx942"))


def test_logs_as_people_save_them(tmp_path):
    clean = logged(POINTWISE) * 2 + logged(TINY)
    messy = "".join(f"\x1b[1m[rank{i}]:\x1b[0m  50%|##| 1/2\r{line}\r\n" for i, line in enumerate(clean.splitlines()))
    (tmp_path / "log").write_bytes(b"\xef\xbb\xbf" + messy.encode() + b"caf\xe9\n")
    found = read_convolutions([tmp_path / "log", io.StringIO(clean)])
    assert (found.calls, found.bad_count) == (read_convolutions(clean * 2).calls, 0)
    with pytest.raises(mi.ArgumentError, match="Cannot read"):
        read_convolutions(tmp_path / "missing.log")
    with pytest.raises(mi.ParseError, match="line 1: .*-F 9"):
        read_convolutions(logged(TINY, 9))


def test_memory_follows_the_distinct_problems(tmp_path):
    peaks = []
    for repeats in (1000, 10_000):
        (tmp_path / "log").write_text((logged(POINTWISE) + logged(TINY, 9)) * repeats + "x" * 200 * repeats)
        tracemalloc.start()
        found = read_convolutions(tmp_path / "log")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert (found.calls.total(), found.bad_count, len(found.bad_lines)) == (repeats, repeats + 1, 100)
    assert peaks[1] < 1.5 * peaks[0]


class Counting(ThreadPoolExecutor):
    """Counts the layers that it is given, and is interrupted at one of them."""

    def __init__(self, interrupt_at=None):
        super().__init__(1)
        self.layers, self.interrupt_at = 0, interrupt_at

    def submit(self, function, item):
        def interrupt():
            raise KeyboardInterrupt

        self.layers += isinstance(item, tuple)
        return super().submit(interrupt) if self.layers == self.interrupt_at else super().submit(function, item)


def test_an_interrupted_sweep_resumes(tmp_path):
    log, options = logged(TINY, 7), {"compile": True, "verify": True, "benchmark": True}
    with pytest.raises(KeyboardInterrupt):
        mi.sweep(log, executor=Counting(interrupt_at=3), **options)
    second = Counting()
    report = mi.sweep(log, executor=second, **options)
    assert second.layers == 1
    assert [(each.pick.compilation.ok, each.pick.verification.ok, each.pick.time_source) for each in report.layers] == [
        (True, True, "virtual")
    ] * 3
    assert {layer.expected.time_source for layer in report.layers} <= {"database", "estimated"}


def test_a_journal_may_lack_a_layer_but_is_not_someone_elses_file(tmp_path):
    journal = tmp_path / "journal"
    mi.sweep(logged(TINY, 3), compile=True, journal=journal)
    with closing(sqlite3.connect(journal)) as database, database:
        database.execute("UPDATE layers SET result = substr(result, 1, 40) WHERE rowid = 1")
    for expected in (1, 0):
        mi.sweep(logged(TINY, 3), compile=True, journal=journal, executor=(counting := Counting()))
        assert counting.layers == expected
    journal.write_text("my notes\n")
    with pytest.raises(mi.ArgumentError, match="not a sweep's journal"):
        mi.sweep(logged(TINY), compile=True, journal=journal)
    assert journal.read_text() == "my notes\n"
    with closing(sqlite3.connect(tmp_path / "notes.db")) as database:
        database.execute("CREATE TABLE layers (digest, result)")
    with pytest.raises(mi.ArgumentError, match="not a sweep's journal"):
        mi.sweep(logged(TINY), compile=True, journal=tmp_path / "notes.db")


def test_a_damaged_journal_in_the_cache_is_begun_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    journal = Journal(None, ["layer"])
    journal.read()
    journal.add("layer", b"result")
    assert journal.read() == {"layer": b"result"}
    journal.path.write_bytes(journal.path.read_bytes()[:5000])
    assert journal.read() == {}


def test_actions_are_ranked_and_their_lines_gain_what_they_say():
    video = "convfp16 -n 1 -c 96 --in_d 6 -H 482 -W 834 -k 96 --fil_d 3 --spatial_dim 3"
    wrong = "convfp16 -n 1 -c 32 -H 14 -W 28 -k 32 -p 1 -q 1 -g 2 -F 1"
    image = "convbfp16 -n 1 -c 256 -H 1024 -W 1024 -k 256 -p 1 -q 1"
    options = {"target": "RX9070XT", "rocm": "7.2"}
    report = mi.sweep(logged(image) * 3 + logged(video) + wrong, **options)
    first, last = report.actions
    assert (first.gain.startswith("Avoids a wrong result"), first.code.endswith("mi.torch.enable()")) == (True, True)
    assert "It also mends forward float16 NCHW 1x32x14x28" in first.text
    assert "MIOPEN_DEBUG_AMD_WINOGRAD_FURY_RXS_F2X3=0" in report.layers[2].solutions.findings[0].remedy
    assert report.layers[1].time_ms / 2 < first.saves_ms < report.layers[1].time_ms
    halved = mi.sweep(logged(image.replace("bfp", "fp")) * 3, **options).total().time_ms
    assert (last.saves_ms, "torch.float16" in last.code) == (pytest.approx(report.layers[0].time_ms - halved), True)
    for shown in (str(report), report.to_html()):
        assert shown.index("expect these") < shown.index("What to do") < shown.index("Where the time goes")
        assert not re.search("(?i)virtual|debian|pick", shown.partition("</style>")[2] or shown)
