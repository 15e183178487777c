"""Time and memory of `pymiopen sweep` on the virtual gfx942: as a ResNet-50 log grows, and for many distinct layers."""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pymiopen as mi

# The sweep's own process, without its worker, whose memory goes to AMD's database.
MEASURED = """
import atexit, resource, sys
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr))
from pymiopen.cli import main
main()
"""


def resnet50():
    """Channels, size, filters, filter size and stride of each convolution."""
    yield 3, 224, 64, 7, 2
    channels, size = 64, 56
    for width, blocks, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        yield channels, size, 4 * width, 1, stride
        for step in [stride] + [1] * (blocks - 1):
            yield from (
                (channels, size, width, 1, 1),
                (width, size, width, 3, step),
                (width, size // step, 4 * width, 1, 1),
            )
            channels, size = 4 * width, size // step


def one_step(number):
    for (c, size, k, taps, stride), direction in itertools.product(resnet50(), (1, 2, 4)):
        yield (
            f"[rank{number % 8}]: MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 256 -c {c} "
            f"-H {size} -W {size} -k {k} -y {taps} -x {taps} -p {taps // 2} -q {taps // 2} -u {stride} -v {stride} "
            f"-l 1 -j 1 -m conv -g 1 -F {direction} -t 1\n"
        )
    yield f"step {number}: loss {1 / (number + 1):.6f}\n"


def unrecorded_layers(count):
    for number in range(count):
        taps, size = (1, 3, 3, 5)[number % 4], 9 + number * 7 % 110
        yield (
            f"MIOpenDriver {('conv', 'convfp16', 'convbfp16')[number % 3]} -n {3 + number // 59} "
            f"-c {8 + number % 59 * 8} -H {size} -W {size + 2} -k {8 + number * 5 % 59 * 8} -y {taps} -x {taps} "
            f"-p {taps // 2} -q {taps // 2} -F {1 << number // 3 % 3}\n"
        )


with tempfile.TemporaryDirectory() as folder:
    log, baseline = Path(folder, "model.log"), None
    for megabytes in (0, 10, 100):
        with log.open("w") as file:
            for number in itertools.count():
                file.writelines(one_step(number))
                if file.tell() >= megabytes * 10**6:
                    break
        start = time.perf_counter()
        command = [sys.executable, "-c", MEASURED, "sweep", log, "--target", "gfx942", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        seconds, memory, layers = (
            time.perf_counter() - start,
            int(done.stderr.split()[-1]) / 1024,
            json.loads(done.stdout)["layers"],
        )
        baseline = baseline or memory
        print(
            f"{log.stat().st_size / 1e6:6.2f} MB, {len(layers)} layers, "
            f"{sum(layer['calls'] for layer in layers):7,} calls: "
            f"{seconds:5.2f} s, {memory:.0f} MiB ({memory / baseline:.2f}x)"
        )

    log.write_text("".join(unrecorded_layers(600)))
    report, start = Path(folder, "report.json"), time.perf_counter()
    outputs = ["--output", report, "--html", report.with_suffix(".html"), "--csv", report.with_suffix(".csv")]
    command = [sys.executable, "-m", "pymiopen", "sweep", log, "--target", "gfx942", *outputs]
    subprocess.run(command, capture_output=True, check=True)
    swept = time.perf_counter() - start
    load = mi.Report.load  # which imports the explorer, before the clock starts
    start = time.perf_counter()
    layers = load(report).layers
    print(f"{len(layers)} layers with no records: {swept:.1f} s, and {time.perf_counter() - start:.1f} s to load them")
