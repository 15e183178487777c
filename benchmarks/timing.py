"""Timing loops of calls side by side."""

import itertools
import statistics
import time

import pymiopen as mi

ROUNDS, CALLS = 41, 1000


def microseconds(loops):
    """The median time per call of each loop. Loops take turns, so that drift affects them alike."""
    times = {name: [] for name in loops}
    for _ in range(ROUNDS):
        for name, (loop, operands) in loops.items():
            calls = list(itertools.islice(itertools.cycle(operands), CALLS))
            mi.synchronize()  # so that no loop clears up after another
            start = time.perf_counter()
            loop(calls)
            times[name].append((time.perf_counter() - start) / CALLS * 1e6)
    return {name: statistics.median(values) for name, values in times.items()}


def report(loops, idle=None):
    """The first loop makes the bare calls. The time of the `idle` loop, if there is one, is taken off them all."""
    times = microseconds(loops | {None: idle} if idle else loops)
    times = {name: times[name] - times.get(None, 0) for name in loops}
    bare = next(iter(times.values()))
    for name, value in times.items():
        print(f"{name:48} {value:7.2f} us {value / bare:6.2f}x", flush=True)
