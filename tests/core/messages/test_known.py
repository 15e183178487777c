import pickle

import pytest

import pymiopen as mi
from pymiopen._core.messages.known import advice, known_messages

WORKSPACE = "MIOpen(HIP): Warning [IsEnoughWorkspace] [{}] Solver <GemmFwdRest>, workspace required: 9, provided ptr: 0"
THROWN = "MIOpen Error: node:/src/file.cpp:12: "
SQLITE = THROWN + "Internal error while accessing SQLite database: "
SEARCH = "MIOpen(HIP): Error [EvaluateInvokers] node:/src/file.cpp:12: "
BUILD = "MIOpen(HIP): Warning [BuildHip] /tmp/comgr-7/input/"
REFUSED = "MIOpen(HIP): Error [BuildHip] HIPRTC status = HIPRTC_ERROR_COMPILATION (6), source file: a.cpp"
LINES = {
    "workspace_fast_mode": "MIOpen: Info [] MIOPEN_FIND_MODE = FAST(2)\n" + WORKSPACE.format("GetSolutionsFallback AI"),
    "workspace_heuristic": WORKSPACE.format("GetSolutionsFallback WTI"),
    "workspace_record": WORKSPACE.format("GetSolutions"),
    "workspace_search": WORKSPACE.format("EvaluateInvokers"),
    "workspace_fusion": THROWN + "The provided workspace size is less than required. Req:64 Given:0",
    "workspace_short": THROWN + "Not enough workspace for GemmFwdRest (0 provided, 9 required)",
    "damaged_record": 'MIOpen: Error [Prefetch] Ill-formed record: key not found: "a.ufdb.txt"#3',
    "stale_tuning": "MIOpen(HIP): Warning [FindSolutionImpl] Invalid config loaded from Perf Db: ConvAsm1x1U: 7.",
    "user_db_unwritable": "MIOpen(HIP): Error [FlushUnsafe] File is unreadable: a.ufdb.txt",
    "no_system_db": 'MIOpen(HIP): Warning [ParseAndLoadDb] File is unreadable: "gfx1151_20.HIP.fdb.txt"',
    "no_kernel_package": "MIOpen(HIP): Warning [SQLiteBase] Missing system database file: gfx1030_36.kdb",
    "sqlite_schema": SQLITE + "no such column: mode",
    "cache_damaged": SQLITE + "database disk image is malformed",
    "cache_locked": SQLITE + "database is locked",
    "cache_read_only": SQLITE + "attempt to write a readonly database",
    "lock_file": THROWN + "Error creating file </tmp/miopen-lockfiles/a.lock> for locking.",
    "no_invoker": " 19%|##  | 9/47" + THROWN + "No invoker was registered for convolution forward. Was find executed?",
    "stride_overflow": THROWN + "Invalid strides. Strides must be greater than 0.",
    "bad_length": THROWN + "Lengths must be > 0",
    "bad_operands": THROWN + "Types do not match for the filter",
    "not_packed": "MIOpen(HIP): Error [BatchNormForwardTraining] Only fully packed tensors supported.",
    "solver_failed_in_search": "MIOpen(HIP): Error [EvaluateInvokers] Failed to launch kernel: invalid argument",
    "wrong_architecture": THROWN + "Failed to launch kernel: invalid device function",
    "launch_failed": THROWN + "Failed to launch kernel: invalid configuration argument",
    "launch_failed_otherwise": THROWN + "Failed to launch kernel: too many resources requested for launch",
    "no_solver": THROWN + "No suitable algorithm was found to execute the required convolution",
    "unsupported_fusion": "MIOpen(HIP): Info [Compile] No supported fusion solvers found.",
    "blas_failed": "rocBLAS error: Cannot read TensileLibrary.dat",
    "out_of_memory": "MIOpen(HIP): Warning [default_allocator] hipMalloc 1024 status: 2",
    "memory_fault": "Memory access fault by GPU node-2 (Agent handle: 0x1) on address 0x2.",
    "not_finite": THROWN + "abnormal checkNumerics result detected on OUTPUT",
    "no_rocrand_headers": "a.hpp:45:10: fatal error: 'rocrand/rocrand_xorwow.h' file not found",
    "no_cpp_headers": "MIOpen(HIP): Warning [BuildHip] a.cpp:39:10: fatal error: 'limits' file not found",
    "inline_assembly": "<inline asm>:14:20: error: not a valid operand.",
    "compile_failed": THROWN + "Code object build failed. Source: a.cpp",
    "invalid_elapsed_time": SEARCH
    + "Invalid elapsed time detected in EvaluateInvokers, failed condition: elapsed <= 0",
    "solver_dropped": SEARCH + "something new",
    "no_header": BUILD + "a.cpp:3:10: fatal error: 'hip/hip_fp16.h' file not found",
    "im2col_source": BUILD + "MIOpenIm3d2Col.cpp:30:9: error: use of undeclared identifier 'get_local_id'",
    "kernel_source": "/tmp/comgr-7/include/a.hpp:8:1: error: redefinition of 'enable_if'",
    "no_ck_library": "MIOpen: Warning [Open] CK grouped conv library not found for device gfx1151",
    "no_heuristic_model": "MIOpen(HIP): Error [D:/ai.hpp:62] Unable to load file: gfx908_metadata.tn.model",
    "tuning_progress": "MIOpen(HIP): Warning [GenericSearch] Done: 390/0/390, best #92 0.01",
    "buffered_log": "Buffered 17 messages to file: /tmp/miopen_error_1.log",
    "user_db_vanished": 'what():  boost::filesystem::permissions: No such file or directory: "/a/gfx906_60.ufdb.txt"',
    "gpu_fault": "MIOpen(HIP): Warning [Find] handlehip.cpp:735: : unspecified launch failure",
    "wrong_result": "Backward Convolution Weights FAILED: 0.5 > 1.5e-06",
    "solver_does_not_apply": THROWN + "The supplied solution id: fft is not applicable to the current problem",
    "ck_descriptors": "b_grid_desc_n_bk_container_{64, 9}",
    "free_memory_unknown": "MIOpen(HIP): Warning [hip_mem_get_info_wrapper] hipMemGetInfo error, status: 1",
    "process_ended": "run.sh: line 3:  1234 Killed     python train.py",
    "naive_kernel": "  naive_conv_ab_nonpacked_fwd_ncdhw_ushort_double_ushort   98.2%   41.3s",
    "unfolding_kernel": "Im3d2Col",
    "failed_status": "RuntimeError: miopenStatusUnknownError",
}


@pytest.mark.parametrize("known", [each for _, each in known_messages()], ids=lambda each: each.kind)
def test_every_entry_is_reached_by_its_message_and_has_a_source(known):
    (message,) = mi.diagnose(LINES[known.kind]).messages
    assert (message.kind, message.count) == (known.kind, 1)
    assert message.effect in ("harmless", "slower", "fails")
    assert message.sources
    assert all(source.startswith("https://github.com/") for source in message.sources)


@pytest.mark.parametrize(
    "lines, kind, remedy",
    [
        ([LINES["invalid_elapsed_time"]], "invalid_elapsed_time", "MIOPEN_FIND_MODE=FAST"),
        ([REFUSED, REFUSED, LINES["im2col_source"], SEARCH + "Code object build failed."], "im2col_source", "build"),
        (
            ["MIOpen(HIP): fatal error: 'hiprand/a.h' file not found", LINES["failed_status"]],
            "no_rocrand_headers",
            "to 0",
        ),
        ([REFUSED, LINES["no_cpp_headers"], LINES["compile_failed"], LINES["failed_status"]], "no_cpp_headers", "GCC"),
        ([SEARCH + "Failed to launch kernel: invalid device function"], "wrong_architecture", "architecture"),
    ],
)
def test_a_failure_gets_its_own_cause_and_no_other(lines, kind, remedy):
    log = "\n".join(lines) + "\n"
    (message,) = mi.diagnose(log).messages
    assert (message.kind, remedy in message.remedy) == (kind, True)
    for shown in (message.meaning + message.remedy, advice(log)):
        assert message.meaning in shown
        assert not any(wrong in shown for wrong in ("TMPDIR", "very large", "split its batch"))


def test_a_cause_does_not_hide_another_failure_far_from_it():
    lines = [REFUSED, LINES["im2col_source"], *[LINES["no_kernel_package"]] * 9, LINES["compile_failed"]]
    assert [each.kind for each in mi.diagnose("\n".join(lines)).messages[:2]] == ["compile_failed", "im2col_source"]


def test_other_programs_lines_are_not_taken_for_miopens():
    assert not mi.diagnose("sqlite3.OperationalError: database is locked\nWarning: out of memory\n").messages


def test_our_own_errors_carry_the_remedy_once():
    error = pickle.loads(pickle.dumps(mi.MIOpenError("miopenConvolutionForward", 7, "No invoker was registered")))
    for each in (error, mi.NoSolverError(f"Nothing runs:\n  A: {error}"), mi.NoSolverError(f"A: {error.text}")):
        assert str(each).count("Call Find on the same handle first") == 1
    assert error.text == "No invoker was registered"
    assert "\n" not in str(mi.MIOpenError("miopenConvolutionForward", 7, "something new"))


@pytest.mark.parametrize(
    "ending",
    [
        "terminate called after throwing an instance of 'std::runtime_error'",
        "Segmentation fault (core dumped)",
        "Aborted",
        "malloc(): invalid size (unsorted)",
        "torch.AcceleratorError: HIP error: unspecified launch failure",
        "Traceback (most recent call last):",
        "Signal 6 (SIGABRT) received by PID 7",
    ],
)
def test_a_run_that_died_is_not_cleared(ending):
    worst = mi.diagnose(f"{LINES['no_kernel_package']}\n{ending}\n").messages[0]
    assert (worst.effect, worst.matters) == ("fails", True)


def test_a_kernel_that_miopen_only_mentions_is_no_message_and_a_slow_run_gets_its_next_step():
    diagnosis = mi.diagnose("MIOpen(HIP): Info2 [run] kernel_name = naive_conv_ab_packed_fwd_nchw_float_double_float\n")
    assert diagnosis.messages == []
    assert "torch.profiler" in diagnosis.notes[-1]
