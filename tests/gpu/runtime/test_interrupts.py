"""Ctrl-C at any point leaves every later call right, and leaks nothing. Each test has a process of its own."""

import gc
import inspect
import itertools
import os
import random
import signal
import sys
import threading
import time

import cupy
import numpy as np
import pytest

import pymiopen as mi
from pymiopen._core.interrupts import Lock
from pymiopen._gpu.device import streams
from pymiopen._gpu.device.runtime import current_device, device_count
from pymiopen._gpu.native import objects
from pymiopen._gpu.native.library import lock
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.process import Worker
from pymiopen._virtual.targets import current_target
from support import Producer, in_new_process, live

X, W, ONE = np.ones((1, 2, 4, 4), np.float32), np.ones((2, 2, 3, 3), np.float32), np.ones(2, np.float32)


class Scene:
    def __init__(self):
        self.x, self.w, self.foreign = mi.to_device(X), mi.to_device(W), Producer.of(W)
        self.conv = mi.Convolution(X, W, solver="GemmFwdRest")
        self.streams, self.out = (mi.Stream(), mi.Stream()), mi.empty(self.conv.y)
        self.far = mi.to_device(X, device=device_count() - 1)
        self.theirs, self.their_stream = (cupy.asarray(X), cupy.asarray(W)), cupy.cuda.Stream(non_blocking=True)

    def their_arrays(self):
        for stream in cupy.cuda.Stream.null, self.their_stream:
            stream.use()
            self.conv(*self.theirs, out=self.out)

    def fast_path(self):
        self.conv(self.x, self.w, out=self.out, stream=self.streams[1])
        self.conv(self.x, self.w, stream=self.streams[0])

    def growing(self):
        self.conv.workspace.release()
        mi.empty_cache()
        self.conv(self.x, self.w, stream=self.streams[1]).close()

    def general_path(self):
        mi.conv(X, self.foreign, solver=91, stream=self.streams[1]).numpy()

    def other_device(self):
        mi.activation(self.far, "silu")

    def planning(self):
        mi.clear_cache()
        with mi.Handle(stream=mi.Stream()) as handle:
            mi.Convolution(X, W, handle=handle)(X, W)
            mi.batch_norm(X, ONE, ONE, ONE, ONE, activation="leaky_relu", handle=handle)

    def require_sound(self):
        assert (self.conv(*self.theirs).numpy() == 18).all()
        for stream in self.streams:
            assert (self.conv(self.x, self.w, stream=stream).numpy() == 18).all()
        assert (self.conv(self.x, self.w, out=self.out, stream=self.streams[0]).numpy() == 18).all()
        assert not lock._is_owned()
        assert current_device() == 0
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def census():
    for _ in range(3):  # letting go of one thing may queue the release of another
        gc.collect()
        mi.clear_cache()
        for device in range(device_count()):
            mi.synchronize(device)
    streams._spare_events.clear()
    mi.synchronize()
    return current_target() and live(), +objects.alive, len(os.listdir("/proc/self/fd")), os.fstat(2).st_ino  # noqa: PTH208


def interrupted_at(step, action):
    """Raises SIGINT at a step of `action`, and returns whether it has that step.

    Python handles a signal as a function starts and after a call.
    """
    steps = itertools.count()

    def hook(frame, event, argument):
        closing = event != "c_return" and frame.f_code.co_flags & inspect.CO_GENERATOR  # Python handles none there
        ours = frame.f_code.co_filename.startswith(mi.__path__[0])
        entered = event == "return" and frame.f_code.co_qualname == "Lock.__enter__"  # nor there
        if event in ("call", "return", "c_return") and ours and not (closing or entered) and next(steps) == step:
            caller = frame  # a signal inside the test double's finaliser is not pymiopen's to handle
            while caller and caller.f_code.co_name != "__del__":
                caller = caller.f_back
            reached.append(caller is None)
            if caller is None:
                signal.raise_signal(signal.SIGINT)

    reached = []
    try:
        sys.setprofile(hook)
        action()
        sys.setprofile(None)
    except KeyboardInterrupt:
        sys.setprofile(None)
        return True
    assert reached != [True], f"Ctrl-C was lost at step {step}"
    return bool(reached)


def settled(scene, names):
    for _ in range(2):
        for name in names:
            getattr(scene, name)()
        scene.require_sound()
    return census()


def at_each_step(name, stride):
    scene = Scene()
    before, step = settled(scene, [name]), 0
    while interrupted_at(step, getattr(scene, name)):
        scene.require_sound()
        step += stride
    assert step > 20
    assert settled(scene, [name]) == before


def at_random(count):
    scene, names, chance = (
        Scene(),
        ["fast_path", "their_arrays", "growing", "general_path", "other_device"],
        random.Random(0),
    )
    before = settled(scene, names)
    sys.setswitchinterval(1e-5)

    def press(go, delay):
        go.wait()
        time.sleep(delay)
        os.kill(os.getpid(), signal.SIGINT)

    sys.unraisablehook = lambda failure: lost.append(failure.object)
    for number in range(count):
        lost, go = [], threading.Event()
        presser = threading.Thread(target=press, args=(go, chance.uniform(0, 2e-3)))
        presser.start()
        try:
            go.set()
            while not lost:
                getattr(scene, names[number % len(names)])()
            pytest.fail(f"Ctrl-C was lost in {lost}")
        except KeyboardInterrupt:
            pass
        presser.join()
        scene.require_sound()
    assert settled(scene, names) == before


@pytest.mark.parametrize(
    "name, stride",
    [("fast_path", 1), ("their_arrays", 1), ("growing", 1), ("general_path", 1), ("other_device", 1), ("planning", 97)],
)
@pytest.mark.quick_cases(2)
def test_a_signal_at_each_step_of_a_call(name, stride):
    in_new_process(at_each_step, name, stride)


@pytest.mark.slow
def test_signals_at_random():
    in_new_process(at_random, 600)


def interrupt_a_lock():
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    lock = Lock()

    def take():
        with lock:
            pass

    for _ in range(2000):
        try:
            signal.setitimer(signal.ITIMER_REAL, 3e-5)
            while True:
                take()
        except KeyboardInterrupt:
            assert not lock._is_owned()


def test_no_signal_leaves_a_lock_held():
    in_new_process(interrupt_a_lock)


def interrupt_a_wait_for_a_worker():
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(1)
    try:
        with mi.Stream().active():
            Worker(WorkerConfig()).call(60, signal.pause)
    except KeyboardInterrupt:
        print("interrupted")


def test_a_wait_for_a_worker_can_be_interrupted_inside_a_launch():
    assert in_new_process(interrupt_a_wait_for_a_worker).stdout == "interrupted\n"
