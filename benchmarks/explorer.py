"""The explorer on the virtual gfx942, beside one MIOpenDriver process per problem. Run it in a plain process."""

import itertools
import multiprocessing
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import pymiopen as mi
from pymiopen._virtual.install import install
from pymiopen._virtual.launch import VirtualLauncher
from pymiopen._virtual.targets import find_target

COUNT, DRIVER_SAMPLE = 1000, 20


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def recorded_problems(build):
    """Small enough that the driver, which allocates its tensors, is not held back by their size."""
    with (build.prefix / "share/miopen/db/gfx942130.HIP.fdb.txt").open() as records:
        keys = [line.partition("=")[0] for line in records]
    random.Random(0).shuffle(keys)
    for key in keys:
        try:
            (problem,) = mi.Problem.parse(key)
        except mi.ParseError:
            continue
        if problem.largest_tensor < 1 << 20:
            yield problem


def unrecorded(problems):
    """With a batch that AMD's records seldom have."""
    return [problem.replace(x_shape=(2 * problem.x.shape[0] + 3, *problem.x.shape[1:])) for problem in problems]


def timed_exploring(problems, attribute):
    problems, explore = list(map(mi.Problem.from_dict, problems)), mi.explore
    return seconds(lambda: [getattr(each, attribute) for each in explore(problems, target="gfx942")])


def in_new_process(problems, attribute):
    """So that the time includes the worker's start and the loading of the forecast."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(timed_exploring, [each.to_dict() for each in problems], attribute).result()


def main():
    build = install()
    huge = "MIOpenDriver convfp16 -n 1 -c 96 --spatial_dim 3 --in_d 1024 -H 1024 -W 1024 -F 1"
    command = [sys.executable, "-m", "pymiopen", "explore", "--target", "gfx942", huge]
    first = seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(
        f"first answer, from the command line, for 1x96x1024x1024x1024: {first:.2f} s; largest process {memory:.0f} MiB"
    )

    problems = list(itertools.islice(recorded_problems(build), COUNT))
    mi.explore(unrecorded(problems[:1]), target="gfx942")[0].expected  # noqa: B018 (learns the forecast, if need be)
    ours = {
        "recorded": in_new_process(problems, "expected"),
        "estimated": in_new_process(unrecorded(problems), "expected"),
        "recorded, with findings": in_new_process(problems, "findings"),
    }
    launcher = VirtualLauncher(build, find_target("gfx942"), skip_kernels=True)
    with tempfile.TemporaryDirectory() as user_db:
        variables = {**os.environ, **launcher.environment(), "MIOPEN_USER_DB_PATH": user_db}

        def drive(problem):
            """Timed only until it has listed its solutions; it would then go on to compile one."""
            words = launcher.command([*problem.driver_command.split(), "-S", "0", "-V", "0", "-G", "1", "-i", "1"])
            with subprocess.Popen(
                words, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            ) as driver:
                assert any(line.startswith("- id:") for line in driver.stdout)
                driver.kill()

        theirs = seconds(lambda: [drive(problem) for problem in problems[:DRIVER_SAMPLE]]) / DRIVER_SAMPLE
    print(f"MIOpenDriver, over {DRIVER_SAMPLE} problems: {theirs:.3f} s each")
    for name, taken in ours.items():
        print(f"{COUNT} problems, {name}: {taken:.2f} s, {theirs * COUNT / taken:.0f}x faster")


if __name__ == "__main__":
    main()
