"""What mi.torch.enable() decides by default, with the real MIOpen and the real checks.

GPU tensors are the test double in pytorch_double.py. The virtual device's times say nothing of a GPU's, so each test
plants the times, as a second test double. test_races_on_a_gpu.py has neither.
"""

import signal
import sys
from dataclasses import replace

import pytest
import torch

import pymiopen as mi
from pymiopen._gpu.native.build import user_db_folder, user_find_dbs
from pymiopen._ops.solvers import routes
from pymiopen._ops.solvers.table import find_solver
from pymiopen._ops.solvers.verdicts import Verdicts
from pymiopen.torch._enable import convolution_candidates, enabling, interceptor
from pymiopen.torch._enable.race import Race
from pytorch_double import Gpu, GpuTensor
from support import F, agree, in_new_process

pytestmark = [pytest.mark.virtual, pytest.mark.without_ck]
SMALL = (2, 8, 5, 5, 5), (4, 8, 3, 3, 3)  # MIOpen's first offer for it is GEMM, which is right


class Course(Gpu):
    """`times` has the milliseconds of each kind of candidate, and `entered` the kinds that have been timed."""

    def __init__(self, setattr):
        super().__init__(setattr)
        self.times, self.entered, enter = {"ours": 1, "pytorch": 1, "miopen": 1, "stock": 1}, [], Race.enter

        def planted(race, entry, *rest):
            count = len(race.entries)
            enter(race, entry, *rest)
            race.entries[count:] = [replace(each, ms=self.times[each.kind]) for each in race.entries[count:]]
            self.entered += [each.kind for each in race.entries[count:]]

        setattr(Race, "enter", planted)

    def favour(self, kind):
        self.times[kind] = 0.25


@pytest.fixture
def gpu(monkeypatch, empty_store):
    enabling._interceptors.cache_clear()
    yield Course(monkeypatch.setattr)
    mi.synchronize()
    mi.clear_cache()
    enabling._interceptors.cache_clear()
    del GpuTensor.gpu


def operands(x, w, dtype=torch.float32, last=False):
    memory_format = torch.channels_last if last else torch.contiguous_format
    return [torch.randn(shape).to(dtype).contiguous(memory_format=memory_format) for shape in (x, w)]


def convolved(gpu, x, w, **geometry):
    """Checks the result against PyTorch's, and gives the Enabled."""
    convolve, geometry = getattr(F, f"conv{x.dim() - 2}d"), {"padding": 1} | geometry
    with mi.torch.enable() as enabled:
        y = convolve(gpu.upload(x), gpu.upload(w), **geometry)
    gpu.wait()
    plain = convolve(x, w, **geometry)
    assert (y.dtype, y.stride()) == (plain.dtype, plain.stride())
    agree(y.clone(), convolve(x.double(), w.double(), **geometry))
    return enabled


def reasons(enabled):
    return [entry.why for entry in enabled.taken]


def test_the_fastest_is_taken_and_the_summary_has_both_times(gpu):
    gpu.favour("pytorch")
    enabled = convolved(gpu, *operands(*SMALL))
    assert [(entry.before_ms, entry.after_ms) for entry in enabled.taken] == [(1, 0.25)]
    assert str(enabled).endswith("1 ms with MIOpen's GemmFwdRest, now 0.25 ms with PyTorch's own kernel")


@pytest.mark.parametrize("pytorchs_ms, is_taken", [(0.96, False), (0.9, True)])
def test_miopen_wins_a_near_tie_and_the_summary_says_so(gpu, pytorchs_ms, is_taken):
    gpu.times["pytorch"] = pytorchs_ms
    enabled = convolved(gpu, *operands(*SMALL))
    assert bool(enabled.taken) == is_taken
    assert is_taken or "within 5% of the fastest; Triton cannot be used" in str(enabled)


def test_a_result_holds_for_other_sizes_and_for_a_later_process(gpu):
    gpu.favour("pytorch")
    x, w = operands((1, 64, 40, 40), (64, 64, 3, 3))
    first = reasons(convolved(gpu, x, w))
    enabling._interceptors.cache_clear()
    assert first == reasons(convolved(gpu, x, w)) == reasons(convolved(gpu, x[..., :17].contiguous(), w)) != []
    assert gpu.entered == ["pytorch", "miopen"]
    convolved(gpu, x[..., :3].contiguous(), w)
    assert len(gpu.entered) == 4


def test_miopens_winner_runs_through_a_plan_at_another_size(gpu):
    gpu.times["pytorch"] = 10
    x, w = operands(*SMALL)
    assert not convolved(gpu, x, w).taken
    assert "now 1 ms with MIOpen's GemmFwdRest, which needs no search" in reasons(convolved(gpu, x[:1], w))[0]


def test_a_size_that_seldom_comes_does_not_pay_for_a_plan(gpu):
    gpu.times["pytorch"] = 3
    x, w = operands(*SMALL)
    convolved(gpu, x, w)
    by_miopen = ["now 1 ms with MIOpen" in reasons(convolved(gpu, x[:1], w))[0] for _ in range(5)]
    assert by_miopen == [False, False, False, True, True]


def left_to_miopen_in_the_default_mode():
    gpu = Course(setattr)
    gpu.times["pytorch"], arguments = 10, operands((1, 8, 60), (8, 8, 3))
    assert not convolved(gpu, *arguments, dilation=3).taken
    (db,) = user_find_dbs(mi.Handle().arch)
    assert "=GemmFwdRest:" in db.read_text()


def test_a_layer_that_is_left_to_miopen_has_a_record_with_the_winner(default_mode):
    """For a dilated layer, PyTorch's own search would have kept only the naive solver."""
    default_mode(left_to_miopen_in_the_default_mode)


def test_with_cudnn_benchmark_pytorch_is_not_left_to_search(gpu):
    gpu.times["pytorch"] = 10
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        (why,) = reasons(convolved(gpu, *operands(*SMALL)))
    assert "PyTorch's own call would search" in why


def test_with_miopen_switched_off_it_is_no_candidate(gpu):
    gpu.favour("miopen")
    with torch.backends.cudnn.flags(enabled=False):
        assert not convolved(gpu, *operands(*SMALL)).taken
    assert gpu.entered == ["pytorch"]


def test_under_determinism_times_do_not_decide(gpu):
    gpu.favour("miopen")
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        (why,) = reasons(convolved(gpu, *operands(*SMALL)))
    assert why.endswith("PyTorch's own kernel, which every run takes")


def test_a_hopeless_naive_solver_is_not_run(gpu, monkeypatch):
    monkeypatch.setattr(routes, "is_worth_copying", lambda problem: False)
    gpu.times["pytorch"] = 1e-4
    enabled = convolved(gpu, *operands((1, 60, 24, 24), (60, 60, 3, 3), last=True))
    assert gpu.entered == ["pytorch"]
    assert reasons(enabled)[0].startswith("MIOpen's naive solver (not timed), now")


def test_the_other_layout_in_place_of_the_naive_solver(gpu):
    gpu.favour("miopen")
    (why,) = reasons(convolved(gpu, *operands((1, 60, 24, 24), (60, 60, 3, 3), last=True)))
    assert "GemmFwdRest, channels-first (NCHW)" in why


def test_pieces_in_place_of_a_huge_workspace(gpu, monkeypatch):
    monkeypatch.setattr(routes, "MOST_BYTES", 100_000)
    x, w = operands((1, 4, 12, 8, 8), (4, 4, 3, 3, 3))
    convolved(gpu, x, w)
    gpu.sizes = []
    assert "GemmFwdRest, in pieces" in reasons(convolved(gpu, x, w))[0]
    assert (gpu.entered, max(gpu.sizes) <= 100_000) == (["miopen"], True)


def test_a_solver_that_is_known_to_be_wrong_is_never_left_to_run(gpu):
    gpu.favour("miopen")
    enabled = convolved(gpu, *operands((1, 8, 8, 8), (8, 8, 3, 3)), padding=28, dilation=28)
    assert "as GemmFwdRest is wrong" in reasons(enabled)[0]


def test_nor_is_one_that_was_found_to_crash(gpu):
    gpu.favour("miopen")
    x, w = operands((1, 3, 5, 6, 7), (2, 3, 3, 3, 3))
    verdicts = Verdicts(mi.Problem(*map(mi.TensorSpec, (x.shape, w.shape)), padding=1), 0, user_db_folder())
    gemm = find_solver("GemmFwdRest").id
    verdicts.keep(gemm, verdicts.tuning(gemm), "crashed", "planted")
    assert "as GemmFwdRest is wrong or crashes" in reasons(convolved(gpu, x, w))[0]


def test_a_candidate_with_a_planted_fault_is_out(gpu, monkeypatch):
    def dropping_a_channel(job, gradients, with_miopen):
        return lambda x, w, bias: F.conv3d(x[:, 1:].double(), w[:, 1:].double(), padding=1).float()

    gpu.favour("pytorch")
    monkeypatch.setattr(convolution_candidates, "by_pytorch", dropping_a_channel)
    assert "GemmFwdRest" in reasons(convolved(gpu, *operands(*SMALL)))[0]
    assert gpu.entered == ["miopen"]


def gradients(gpu, x, w, dy):
    geometry = ([w.shape[0]], [1] * 3, [0] * 3, [1] * 3, False, [0] * 3, 1, [True] * 3)
    with mi.torch.enable() as enabled:
        F.conv3d(gpu.upload(x), gpu.upload(w))
        results = torch.ops.aten.convolution_backward(*map(gpu.upload, (dy, x, w)), *geometry)
    gpu.wait()
    return enabled, [each.clone() for each in results]


def test_each_gradient_has_a_race_of_its_own(gpu):
    """GEMM adds up a half-precision batch in half precision, so 512 ones would make 256."""
    gpu.times["pytorch"] = 10
    x, w = (torch.ones(count, 2, 1, 1, 1, dtype=torch.bfloat16) for count in (512, 2))
    enabled, results = gradients(gpu, x, w, x)
    assert [entry.what.split()[0] for entry in enabled.taken] == ["backward_weights"]
    assert [each.unique().tolist() for each in results] == [[2], [512], [512]]


def in_the_interpreter():
    from pymiopen.torch._triton_conv import launches

    gpu, launcher = Course(setattr), launches.launcher
    launches.launcher = lambda *variant: lambda *arguments: (gpu.wait(), launcher(*variant)(*arguments))
    gpu.favour("ours")
    x, w, dy = torch.randn(1, 3, 2, 3, 4), torch.randn(2, 3, 1, 2, 1), torch.randn(1, 2, 2, 2, 4)
    enabled, results = gradients(gpu, x, w, dy)
    wide = [each.double().requires_grad_() for each in (x, w, torch.zeros(2))]
    for pair in zip(results, torch.autograd.grad(F.conv3d(*wide), wide, dy.double()), strict=True):
        agree(*pair)
    print(*reasons(enabled))


def test_our_kernel_passes_its_check_and_runs_each_direction():
    assert in_new_process(in_the_interpreter, env={"TRITON_INTERPRET": "1"}).stdout.count("pymiopen's GEMM") == 3


class InAFunction(torch.autograd.Function):
    """As a compiled model's forward pass is in training."""

    @staticmethod
    def forward(ctx, x, w):
        return F.conv3d(x, w)


def test_gradients_are_seen_only_in_training_and_while_one_may_be_taken(gpu, monkeypatch):
    def is_caught():
        return any(operator == "convolution_backward" for _, _, operator in enabling._libraries)

    monkeypatch.setattr(interceptor, "_IDLE_GRADIENTS", 2)
    x, w = operands((3, 2, 1, 1, 1), (2, 2, 1, 1, 1))
    with mi.torch.enable():
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                F.conv3d(gpu.upload(x), gpu.upload(w))
        assert not is_caught()
        InAFunction.apply(gpu.upload(x), gpu.upload(w))
        assert [(gradients(gpu, x, w, x), is_caught())[1] for _ in range(4)] == [True, True, True, False]


def test_a_new_shape_is_pytorchs_during_a_capture_and_is_decided_afterwards(gpu, monkeypatch):
    gpu.favour("pytorch")
    x, w = operands(*SMALL)
    uploaded = list(map(gpu.upload, (x, w)))
    with monkeypatch.context() as patch, mi.torch.enable() as enabled:
        patch.setattr(torch.cuda, "is_initialized", lambda: True)
        patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
        y = F.conv3d(*uploaded, padding=1)
    assert not enabled.taken + enabled.left + gpu.entered
    agree(y, F.conv3d(x.double(), w.double(), padding=1))
    assert convolved(gpu, x, w).taken


def test_a_race_with_too_little_memory_is_not_stored_and_is_run_again(gpu, empty_store):
    gpu.favour("pytorch")
    x, w = operands(*SMALL)
    gpu.most = 2 * x.nbytes
    convolved(gpu, x, w)
    assert not any("entries" in value for (value,) in empty_store._execute("SELECT value FROM entries"))
    gpu.most = float("inf")
    assert ["with PyTorch's own" in str(convolved(gpu, x, w)) for _ in range(18)] == [False] * 16 + [True] * 2


def test_a_check_that_has_no_room_is_made_at_a_smaller_size(gpu):
    gpu.favour("pytorch")
    x, w = operands((8, 4, 128, 128), (4, 4, 1, 1))
    gpu.most = 1.1 * x.nbytes
    assert reasons(convolved(gpu, x, w))[0].endswith("PyTorch's own kernel")


@pytest.mark.parametrize(
    "error", [OSError("No space left."), mi.WorkerError("Killed."), torch.OutOfMemoryError("Full.")]
)
def test_no_failure_reaches_the_program_or_lasts(gpu, monkeypatch, error):
    def failing(*_, **__):
        raise error

    gpu.favour("miopen")
    x, w = operands(*SMALL)
    convolved(gpu, x, w)
    with monkeypatch.context() as patch:
        patch.setattr(convolution_candidates, "launch", failing)
        failed, after = convolved(gpu, x, w), convolved(gpu, x, w)
    assert ([entry.why for entry in failed.left], after.left) == ([str(error)], [])
    assert [bool(convolved(gpu, x, w).taken) for _ in range(18)] == [False] * 16 + [True] * 2


def test_ctrl_c_at_any_step_leaves_pytorchs_switches_as_they_were(gpu):
    gpu.favour("pytorch")
    x, w = operands((3, 2, 1, 1, 1), (2, 2, 1, 1, 1))
    gradients(gpu, x, w, x)
    arguments = (*map(gpu.upload, (x, x, w)), [2], [1] * 3, [0] * 3, [1] * 3, False, [0] * 3, 1, [True] * 3)
    with mi.torch.enable():
        for step in range(10_000):
            steps = iter(range(step, -1, -1))
            try:
                sys.setprofile(lambda *_, steps=steps: next(steps, 1) or signal.raise_signal(signal.SIGINT))
                torch.ops.aten.convolution_backward(*arguments)
                sys.setprofile(None)
            except KeyboardInterrupt:
                assert torch.is_grad_enabled() and torch.backends.cudnn.enabled
            else:
                break
    assert 50 < step < 9999


def normalised(gpu, shape, training=True):
    """Checks aten's call of MIOpen, and its gradients, against PyTorch's. It gives what was taken."""
    x, dy, (scale, shift, mean) = torch.randn(shape), torch.randn(shape), torch.randn(3, shape[1])
    wide = [tensor.double().requires_grad_(at < 3) for at, tensor in enumerate((x, scale, shift, mean, mean.abs()))]
    ours = [gpu.upload(tensor) for tensor in (x, scale, shift, mean, mean.abs())]
    wanted = F.batch_norm(wide[0], *wide[3:], *wide[1:3], training)
    with mi.torch.enable() as enabled:
        y, *saved = torch.miopen_batch_norm(*ours, training, 0.1, 1e-5)
        if training:
            gpu.wait()
            saved = map(gpu.upload, saved)
            got = torch.ops.aten.miopen_batch_norm_backward(ours[0], gpu.upload(dy), ours[1], *ours[3:], *saved, 1e-5)
    gpu.wait()
    pairs = [(y, wanted), *zip(ours[3:], wide[3:], strict=True)]
    if training:
        pairs += zip(got, torch.autograd.grad(wanted, wide[:3], dy.double()), strict=True)
    for one, other in pairs:
        agree(one.clone(), other)
    return enabled.taken


def test_a_norm_that_miopen_would_compile_for_each_length(gpu):
    gpu.times |= {"stock": 0.25, "pytorch": 2}
    assert not normalised(gpu, (2, 3, 50))
    assert ["1 ms with pymiopen's kernel, which needs" in entry.why for entry in normalised(gpu, (2, 3, 51))] == [
        True,
        True,
    ]
    assert not normalised(gpu, (2, 3, 52), training=False)
    assert not normalised(gpu, (2, 3, 50))
    gpu.times["stock"] = 2
    assert normalised(gpu, (1, 6, 5, 5))


@pytest.mark.parametrize("dtype, affine", [(torch.float32, True), (torch.float32, False), (torch.bfloat16, True)])
def test_group_norm_and_its_gradients(gpu, dtype, affine):
    gpu.favour("ours")
    x, dy, scale, shift = (torch.randn(shape).to(dtype) for shape in [(2, 6, 5, 7)] * 2 + [6] * 2)
    wide = [each.double().requires_grad_() for each in (x, scale, shift)[: 1 + 2 * affine]]
    wanted = F.group_norm(wide[0], 3, *wide[1:])
    x, dy, scale, shift = map(gpu.upload, (x, dy, scale, shift)) if affine else (*map(gpu.upload, (x, dy)), None, None)
    numbers = torch.get_rng_state()
    with mi.torch.enable() as enabled:
        y, *saved = torch.native_group_norm(x, scale, shift, 2, 6, 35, 3, 1e-5)
        got = torch.ops.aten.native_group_norm_backward(dy, x, *saved, scale, 2, 6, 35, 3, [True, affine, affine])
    gpu.wait()
    assert len(enabled.taken) == 2
    assert torch.equal(torch.get_rng_state(), numbers)
    for one, other in zip((y, *got), (wanted, *torch.autograd.grad(wanted, wide, dy.double())), strict=False):
        agree(one.clone(), other)


def test_a_norm_with_a_planted_fault_is_out(gpu, monkeypatch):
    from pymiopen.torch._enable import norm_candidates

    gpu.favour("ours")
    monkeypatch.setattr(norm_candidates, "_in_float32", lambda _, value, x: gpu.upload(torch.ones(x.shape[1])))
    assert not normalised(gpu, (1, 6, 5, 5))
    assert "ours" not in gpu.entered


def wan_vaes_largest_layer():
    gpu, shapes = Course(setattr), [(1, 96, 6, 482, 834), (96, 96, 3, 3, 3)]
    x, w = (gpu.empty(shape, mi.TensorSpec(shape).strides, torch.bfloat16) for shape in shapes)
    mi.torch.enable()
    print(tuple(F.conv3d(x, w).shape), max(gpu.sizes) < 2**31)


@pytest.mark.slow
def test_with_no_triton_the_wan_vaes_largest_layer_runs_in_pieces_at_its_real_size():
    """Kernels are skipped, so this shows the decision and the launches, and not the values."""
    device = ("--target", "RX9070XT", "--skip-kernels")
    result = in_new_process(wan_vaes_largest_layer, device=device, env={"PYMIOPEN_SKIP_CHECKS": "1"})
    assert result.stdout == "(1, 96, 4, 480, 832) True\n"
    assert "MIOpen's GemmFwdRest, in pieces" in result.stderr
