"""What PyTorch's first call does. The real Find is the oracle for the search, and public reports for newer releases."""

import json
import pickle
import random
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

import pymiopen as mi
from pymiopen._explorer.listing.query import Query, QueryOptions
from pymiopen._gpu.workers.targets import config_for
from pymiopen._virtual.launch import WITHOUT_ASSEMBLY
from support import cli, spec

pytestmark = pytest.mark.virtual

WAN = "MIOpenDriver conv -n 1 -c 96 --in_d 6 -H 482 -W 834 -k 96 --fil_d 3 -y 3 -x 3 --spatial_dim 3 -F 1"
DILATED = "MIOpenDriver conv -n 1 -c 768 -H 1 -W 12288 -k 768 -y 1 -x 7 -p 0 -q 27 -j 9 -F 1"
GRADIENT_3D = (
    "MIOpenDriver convbfp16 -n 2 -c 64 --in_d 40 -H 120 -W 120 -k 64 --fil_d 3 -y 3 -x 3 --pad_d 1 -p 1 -q 1 "
    "--spatial_dim 3 -F 2"
)


def varied_layers(count, seed):
    """Yields random problems with odd batch sizes, which AMD's records lack."""
    choose = random.Random(seed).choice
    while count:
        rank, groups = choose([1, 2, 2, 2, 3]), choose([1, 1, 1, 4, "depthwise"])
        channels, filters = choose([3, 16, 64, 96, 256]), choose([8, 32, 64, 96, 256])
        if groups == "depthwise":
            groups = filters = channels
        lengths = {1: [1000, 51200, 3_000_000], 2: [8, 28, 56, 130, 1024, 2200], 3: [8, 34, 200]}[rank]
        taps, dilation = choose([1, 3, 3, 5]), choose([1, 1, 3])
        x_shape = (choose([1, 11, 37, 224]), channels, *[choose(lengths)] * rank)
        x = spec(*x_shape, dtype=choose(["float32", "float16", "bfloat16"]))
        if channels % groups or x.size > 1 << 33 or x.shape[-1] < taps * dilation:
            continue
        problem = mi.Problem(
            x,
            x.like((filters, channels // groups, *[taps] * rank)),
            stride=choose([1, 1, 2]),
            padding=choose([0, dilation * (taps // 2)]),
            dilation=dilation,
            groups=groups,
            direction=choose(["forward", "backward_data", "backward_weights"]),
        )
        yield problem.replace(layout=problem.other_layout) if choose([0, 0, 1]) else problem
        count -= 1


def real_finds(config, problems, folder):
    """Returns, for each problem, the workspace that MIOpen asks for and the log of its Find."""
    variables = {"PYMIOPEN_VIRTUAL_SKIP_KERNELS": "1", "MIOPEN_LOG_LEVEL": "6", "MIOPEN_DEBUG_DISABLE_FIND_DB": "1"}
    done = subprocess.run(
        [config.python, Path(__file__).parent / "programs/real_find.py"],
        input=json.dumps([problem.to_dict() for problem in problems]),
        env=config.environment(str(folder)) | variables,
        capture_output=True,
        text=True,
        check=True,
    )
    parts = re.split(r"problem \d+ has workspace (\d+)\n", done.stderr)
    return list(zip(map(int, parts[1::2]), parts[2::2], strict=True))


def compare_with_find(target, mode, count, folder, *, assembly):
    """Asserts that the predicted searches match the real Find's, and returns those that Find completed.

    Debian's MIOpen cannot compile an assembly solver. With those on, Find ends once it has listed its solvers.
    """
    config = config_for(target).with_variables(MIOPEN_FIND_MODE=mode, **({} if assembly else WITHOUT_ASSEMBLY))
    problems = list(dict.fromkeys(varied_layers(count, f"{target} {assembly}")))
    # The query treats this MIOpen as a real GPU's, so that no solver of AMD's build is added.
    query = Query(problems, QueryOptions(find_mode=mode), replace(config, virtual=False))
    query.installation.setup.__dict__["missing"] = ("ck", "mlir")
    query.add(problems)
    query.system_records = query.borrowed_records = {problem: {} for problem in problems}
    query.estimator, searches = "no times are needed", []
    for listing, (workspace, log) in zip(
        mi.Solutions.of(problems, query), real_finds(config, problems, folder), strict=True
    ):
        listed = set(re.findall(r"\[SearchForAllSolutions\] (\S+): Success", log))
        lost = set(re.findall(r"\[EvaluateInvokers\] Solver <(\S+)>, workspace", log))
        ours = listing.first_call
        assert (ours.workspace_size, {*listing.searched, *ours.lost}) == (workspace, listed), listing.problem
        if "Chosen Algorithm" in log:
            assert set(ours.lost) == lost, listing.problem
            searches.append(ours)
    return searches


@pytest.mark.slow
@pytest.mark.without_ck
@pytest.mark.parametrize("target", ["gfx1030", "gfx1100", "gfx90a"])
def test_the_solvers_of_a_search_are_those_that_the_real_find_tries(target, tmp_path):
    searches = compare_with_find(target, "DYNAMIC_HYBRID", 104, tmp_path, assembly=False)
    assert len(searches) >= 100
    assert sum(bool(search.lost) for search in searches) > 5
    assert sum(search.workspace_size > 1 << 31 for search in searches) > 1


@pytest.mark.slow
@pytest.mark.without_ck
@pytest.mark.parametrize("target", ["gfx906", "gfx1201", "gfx942"])
def test_assembly_solvers_are_searched_as_the_real_find_has_it(target, tmp_path):
    compare_with_find(target, "DYNAMIC_HYBRID", 60, tmp_path, assembly=True)


@pytest.mark.without_ck
@pytest.mark.slow
def test_normal_mode_searches_the_solvers_that_are_compiled_for_one_size_too(tmp_path):
    assert compare_with_find("gfx1030", "NORMAL", 5, tmp_path, assembly=False)
    layer = "conv -n 32 -c 64 -H 16 -W 16 -k 64 -p 2 -q 2 -l 2 -j 2 -F 1"
    usual, every = (mi.explore(layer, target="RX6800", find_mode=mode) for mode in (None, "cudnn.benchmark"))
    assert usual.searched == ["ConvDirectNaiveConvFwd"]
    assert "ConvHipImplicitGemmV4R4Fwd" in every.searched
    assert every.first_call.repeats


def test_gemm_has_no_limit_on_its_workspace_from_7_11():
    """As measured on an R9700: 5,032 ms with the naive solver on 7.2.1, and 171 ms with GEMM on 7.14."""
    old, new = (mi.explore(WAN, target="R9700", rocm=rocm) for rocm in ("7.2", "7.14"))
    assert old.expected.naive
    assert (new.expected.name, round(new.workspace_size / 2**30, 1)) == ("GemmFwdRest", 15.4)
    assert all((action.saves_ms or 0) < 500 for action in mi.sweep(WAN, target="R9700").actions)


def test_a_dilated_layer_loses_gemm_unless_the_mode_is_fast():
    solutions = mi.explore(DILATED, target="RX 6800")
    assert (solutions.expected.naive, solutions.first_call.lost) == (True, ("GemmFwdRest",))
    assert solutions["GemmFwdRest"].time_ms < solutions.expected.time_ms / 10
    (finding,) = solutions.findings
    assert (finding.kind, finding.saves_ms > solutions.expected.time_ms / 2) == ("lost_solver", True)
    assert "MIOPEN_FIND_MODE=FAST" in finding.remedy
    for mode in ("FAST", "2", "immediate"):
        fast = mi.explore(DILATED, target="RX 6800", find_mode=mode)
        assert (fast.expected.name, fast.search_ms, fast.findings) == ("GemmFwdRest", 0, [])
    assert "expect GemmFwdRest" in cli("explore", "--target", "RX 6800", "--find-mode", "fast", DILATED).stdout
    with pytest.raises(mi.ArgumentError, match="find_mode must be one of"):
        mi.explore(DILATED, target="RX 6800", find_mode="quick")


def test_the_workspace_is_the_most_that_a_searched_solver_asks_for():
    report = mi.sweep("conv -n 1 -c 256 -H 1024 -W 1024 -k 128 -p 1 -q 1 -F 1", target="RX 7900 XTX")
    assert (report.layers[0].expected.workspace_size, report.workspace_size) == (0, 9 << 30)
    assert "MIOpen's search would take 9.0 GiB of workspace" in report.actions[0].text


def test_the_price_of_a_search_follows_the_release():
    old, skipping, newest = (mi.explore(GRADIENT_3D, target="R9700", rocm=rocm) for rocm in ("7.12", "7.14", "10.2"))
    naive_ms = old["ConvDirectNaiveConvBwd"].time_ms
    assert old.search_ms - skipping.search_ms == pytest.approx(8 * naive_ms)
    assert newest.search_ms - skipping.search_ms == pytest.approx(naive_ms)
    recorded = mi.sweep("convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1", target="MI300X")
    assert recorded.total().search_ms == 0


def test_a_kernel_that_may_reset_a_desktop_gpu():
    def kinds(target, rocm):
        return {finding.kind for finding in mi.explore(WAN, target=target, rocm=rocm).findings}

    assert "long_kernel" in kinds("R9700", "7.2") & kinds("R9700", "10.2")
    assert "long_kernel" not in kinds("R9700", "7.14") | kinds("MI300X", "7.2")


def test_a_record_ends_the_matter_even_with_only_the_naive_solver(tmp_path):
    (problem,) = mi.Problem.parse("convfp16 -n 48 -c 200 -H 30 -W 30 -k 232 -p 1 -q 1 -F 1")
    database = tmp_path / "stale.HIP.fdb.txt"
    database.write_text(f"{problem.db_key}=ConvDirectNaiveConvFwd:90,0,miopenConvolutionFwdAlgoDirect\n")
    solutions = mi.explore(problem, target="MI300X", database=database)
    assert (solutions.expected.time_ms, solutions.search_ms, solutions.findings[0].kind) == (90, 0, "stale_record")
    assert not mi.explore(problem, target="MI300X", database=database, find_mode="NORMAL").expected.naive


def test_a_gpu_whose_miopen_reads_a_siblings_records_makes_no_search():
    layer = "convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1"
    own = mi.explore(layer, target="MI300X").expected
    for target, rocm, searches in (("MI300A", "7.2", False), ("MI308X", "7.2", True), ("MI308X", "10.1", False)):
        sibling = mi.explore(layer, target=target, rocm=rocm)
        assert (sibling.expected.time_source, bool(sibling.searched)) == ("estimated", searches)
        assert searches or sibling.expected.name == own.name


def test_cks_depthwise_kernels_take_the_sizes_that_they_are_compiled_for():
    """AMD measured 0.11 ms for the 56x56 layer on an MI355X."""
    layer = "convbfp16 -n 128 -c 192 -k 192 -y 7 -x 7 -p 3 -q 3 -g 192 -F 1 -H {0} -W {0}"
    expected = mi.explore(layer.format(56), target="MI355X").expected
    assert (expected.name, expected.workspace_size) == ("ConvDepthwiseFwd2D", 0)
    assert expected.time_ms == pytest.approx(0.11, rel=0.2)
    assert "ConvDepthwiseFwd2D" not in mi.explore(layer.format(57), target="MI355X").searched
    assert "ConvDepthwiseFwd2D" not in mi.explore(layer.format(56), target="MI355X", rocm="7.14").searched


def test_a_logs_own_mode_is_followed_and_fast_is_seen_to_pass_over_ck():
    log = (
        f"MIOpen(HIP): Info [] MIOPEN_FIND_MODE = FAST(2)\nMIOpen(HIP): Command [LogCmdFindConvolution] {GRADIENT_3D}\n"
        "MIOpen(HIP): Info [FillFindReturnParameters] BWD Chosen Algorithm: GemmBwdRest , 1990656000, 38.5802\n"
    )
    report = mi.sweep(log, target="R9700")
    assert (report.layers[0].expected.name, report.total().search_ms) == ("GemmBwdRest", 0)
    assert mi.explore(log, target="R9700").setup.find_mode == "FAST"
    (action,) = (action for action in report.actions if action.code == "unset MIOPEN_FIND_MODE")
    assert "ConvHipImplicitGemm3DGroupBwdXdlops" in action.text
    assert "Xdlops" in mi.sweep(log, target="R9700", find_mode="DYNAMIC_HYBRID").layers[0].expected.name
    (message,) = mi.diagnose(log).messages
    assert (message.kind, message.solvers) == ("untimed_choice", ["GemmBwdRest"])


def test_a_log_of_ever_new_lengths_leads_with_their_price(tmp_path):
    layers = ("-c 256 -k 256 -x 7 -q 3", "-c 128 -k 128 -x 11 -q 25 -j 5")
    lines = [f"MIOpenDriver conv -n 1 -H 1 -y 1 -W {9000 + 613 * n} {each} -F 1" for n in range(12) for each in layers]
    report = mi.sweep("\n".join(lines), target="8060S")
    first = report.actions[0]
    assert "The same 2 layers come in 12 sizes" in str(report).splitlines()[1]
    assert all(cure in first.text for cure in ("mi.torch.enable()", "MIOPEN_FIND_MODE=FAST", "pad"))
    assert first.saves_ms == pytest.approx(report.total().search_ms * 11 / 12)
    assert [message.kind for message in mi.diagnose("\n".join(lines)).messages] == ["new_sizes"]
    assert "for each new size" in mi.diagnose("\n".join(lines), target="8060S").messages[0].meaning
    assert "The same" not in str(mi.sweep("\n".join(lines), target="8060S", find_mode="FAST"))
    assert "The same" not in str(mi.sweep("\n".join(lines[:6]), target="8060S"))
    fixed = [f"MIOpenDriver conv -n 1 -c {channels} -k 8 -F 1" for channels in range(1, 50)]
    assert not mi.diagnose("\n".join(fixed + lines[::2])).messages

    report.save(tmp_path / "report.json")
    for again in (mi.Report.load(tmp_path / "report.json"), pickle.loads(pickle.dumps(report))):
        assert (again.total().search_ms, again.actions) == (report.total().search_ms, report.actions)


def test_solutions_have_the_tables_times_and_come_best_first():
    solutions = mi.explore("convfp16 -n 1 -c 256 -H 512 -W 512 -k 256 -p 1 -q 1 -F 1", target="RX 7900 XTX", rocm="7.2")
    times = [solution.time_ms for solution in solutions if solution.time_ms]
    assert len(times) >= 4
    assert times == sorted(times) == solutions.to_pandas().time_ms.dropna().tolist()
    assert (times[0], solutions["GemmFwdRest"].time_source) == (solutions.expected.time_ms, "estimated")


def test_the_newest_release_abandons_the_naive_solver_on_a_tiny_layer():
    """As reported from an MI355X."""
    layer = "convfp16 -n 2 -c 32 -H 16 -W 16 -k 32 -p 1 -q 1 -g 32 -F 1"
    assert mi.explore(layer, target="MI355X").expected.name == "ConvBinWinogradRxSf2x3"
    assert mi.explore(layer, target="MI355X", rocm="7.2").expected.naive
