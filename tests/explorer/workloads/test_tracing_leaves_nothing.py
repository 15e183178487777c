"""A trace changes nothing, misses nothing silently, and takes a model in any form."""

import collections
import functools
import random
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from explorer.workloads.test_pytorch import Calling, summary, traced
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import pymiopen as mi
from networks import small_resnet
from pymiopen._explorer.workloads.inputs import read_workload
from support import F, spec

TABLE, LATEST = {"kept": 1}, None


@functools.lru_cache
def grid(length):
    return torch.linspace(0, 1, length)


class Remembering(nn.Module):
    seen = []  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 3, padding=1)
        self.history, self.state = collections.deque(maxlen=3), types.SimpleNamespace(steps=0, inner=([],))

    def forward(self, x):
        global LATEST
        self.state.steps += 1
        LATEST = self.conv(x + grid(8) + TABLE.setdefault(8, torch.arange(8)))
        for store in (self.history, self.seen, self.state.inner[0]):
            store.append(LATEST)
        return sum(self.history)


@pytest.mark.parametrize("form", [lambda model: model, lambda model: model.forward, lambda model: lambda x: model(x)])
def test_no_fake_tensor_is_left_anywhere(form):
    model, before = Remembering(), (random.getstate(), np.random.get_state()[1].tolist())
    assert traced(form(model)).calls.total() == 1
    assert (list(model.history), vars(model.state), model.seen) == ([], {"steps": 0, "inner": ([],)}, [])
    assert (TABLE, LATEST, grid.cache_info().currsize) == ({"kept": 1}, None, 0)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


@pytest.mark.parametrize(
    "keep",
    [
        lambda: torch.rand(1) < 0.5,
        lambda: torch.rand([]) > 0.9,
        lambda: random.random() > 0.3,
        lambda: np.random.rand() > 0.2,
    ],
)
def test_layer_drop_keeps_every_layer(keep):
    def forward(self, x):
        for block in self.blocks:
            x = block(x) if block is self.blocks[0] or keep() else x
        return x

    found = traced(
        Calling(forward, blocks=nn.ModuleList(nn.Conv2d(4, 4, 1) for _ in range(8)), unused=nn.Conv2d(1, 1, 1))
    )
    assert found.calls.total() == 8
    assert [(left.names, left.calls) for left in found.left_out] == [(["unused"], 0)]


class Slotted:
    __slots__ = ("mean",)

    def __init__(self, mean):
        self.mean = mean


@pytest.mark.parametrize(
    "wrap",
    [Slotted, lambda y: types.SimpleNamespace(mean=y), lambda y: torch.distributions.Normal(y, 1, validate_args=False)],
)
def test_gradients_of_whatever_is_returned(wrap):
    model = Calling(lambda self, x: (wrap(self.a(x)), self.b(x)), a=nn.Conv2d(4, 5, 1), b=nn.Conv2d(4, 6, 1))
    assert {name for name, direction, _ in summary(traced(model, training=True)) if direction != "forward"} == {
        "a",
        "b",
    }


@pytest.mark.parametrize("reentrant", [False, True])
def test_autocast_is_followed_when_a_checkpoint_runs_again(reentrant):
    def forward(self, x):
        def exact(h):
            with torch.autocast("cuda", enabled=False):
                h = self.b(h.float()).relu()
            return self.c(h)

        return checkpoint(exact, self.a(x), use_reentrant=reentrant)

    model = Calling(forward, a=nn.Conv2d(4, 5, 1), b=nn.Conv2d(5, 6, 1), c=nn.Conv2d(6, 7, 1))
    found = traced(model, training=True, autocast="float16")
    kinds = {(*found.names[problem], problem.x.dtype.name) for problem in found.calls}
    assert kinds == {("a", "float16"), ("b", "float32"), ("c", "float16")}


def test_a_call_in_another_thread_is_named():
    def forward(self, x):
        with ThreadPoolExecutor() as pool:
            return pool.submit(self.b, self.a(x)).result()

    (left,) = traced(Calling(forward, a=nn.Conv2d(4, 5, 1), b=nn.Conv2d(5, 6, 1))).left_out
    assert (left.names, "another thread" in left.reason, left.missing) == (["b"], True, True)


def test_norms_and_recurrent_layers_that_reach_miopen_are_listed():
    norms = nn.InstanceNorm1d(8, affine=True), nn.InstanceNorm1d(8), nn.BatchNorm1d(8), nn.GroupNorm(2, 8)
    found = traced(nn.Sequential(nn.Conv1d(8, 8, 3), *norms), spec(2, 8, 99), training=True)
    assert [(left.what, left.names) for left in found.left_out] == [
        ("instance norm", ["1"]),
        ("batch norm in training", ["3"]),
    ]
    assert "compiles for each new shape" in found.left_out[0].reason
    assert [(left.compiles, left.sizes, left.missing) for left in found.left_out] == [(1, 1, False)] * 2
    with pytest.raises(mi.ArgumentError, match="GRU: MIOpen runs it"):
        traced(nn.GRU(10, 20, 2), spec(5, 1, 10))


@pytest.mark.parametrize("training", [False, True])
def test_the_share_of_the_arithmetic_is_pytorchs_count(training):
    model, x = nn.Sequential(nn.Conv2d(4, 16, 3), nn.Linear(6, 50), nn.Linear(50, 6)), torch.randn(2, 4, 8, 8)
    with FlopCounterMode(display=False) as counter:
        y = model(x)
        if training:
            y.sum().backward()
    found = traced(model, x, training)
    own = sum(problem.multiply_adds * calls for problem, calls in found.calls.items())
    assert 2 * (own + found.other_multiply_adds) == counter.get_total_flops()


def test_an_exported_program_has_its_layers_names():
    model, x = small_resnet().eval(), torch.randn(2, 3, 24, 24)
    program = torch.export.export(model, (x,), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    wanted = traced(model, x)
    found = read_workload(program, None, False, None)
    assert (found.calls, found.names) == (wanted.calls, wanted.names)
    assert {problem.x.shape[0] for problem in traced(program, (spec(7, 3, 24, 24),)).calls} == {7}


def test_a_function_may_use_modules_and_bare_tensors():
    model, w = nn.Sequential(nn.Conv2d(4, 5, 1), nn.BatchNorm2d(5)), torch.randn(6, 5, 1, 1)
    found = traced(lambda x: F.conv2d(model(x), w), training=True)
    assert summary(found)[:2] == [("Sequential.0", "forward", 1), ("", "forward", 1)]
    assert (model[1].num_batches_tracked, model[0].weight.grad) == (0, None)


class Slotted:
    __slots__ = ("__hidden", "latest", "unset")

    def __init__(self):
        self.latest = self.__hidden = None

    def store(self, y):
        self.latest = self.unset = self.__hidden = y
        return y


SHARED = types.SimpleNamespace(memo=Slotted(), results=[])


@pytest.mark.parametrize("place", ["model", "closure", "global"])
def test_no_fake_tensor_is_left_in_a_slot_or_a_closure(place):
    memo, conv, latest, calls = SHARED.memo if place == "global" else Slotted(), nn.Conv2d(4, 4, 3), None, []

    def step(x):
        nonlocal latest
        calls.append("counted")
        latest = memo.store(conv(x))
        SHARED.results.append(latest)
        return latest

    conv.memo = memo if place == "model" else None
    assert traced(step).calls.total() == 1
    assert (memo.latest, memo._Slotted__hidden, hasattr(memo, "unset")) == (None, None, False)
    assert (latest, SHARED.results, calls) == (None, [], ["counted"])
