"""Checks and times pymiopen's own kernels on an NVIDIA GPU, with the sources and launch shapes that AMD's get.

Needs PyTorch for CUDA, and no ROCm:  PYTHONPATH=.:tests python benchmarks/kernels_nvidia.py --help
"""

import argparse
import itertools
import json
import multiprocessing
import re
import statistics
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from kernel_cases import OF_IMAGES, OF_ROWS, laid_out, sample, spec_of
from nvidia_gpu import compiled, launcher, microseconds

from pymiopen._core.descriptors.problem import Problem
from pymiopen._gpu.kernels.convolution import redo
from pymiopen._gpu.kernels.tiling import Passes

MB = 1_000_000
TYPES = (torch.bfloat16, torch.float32, torch.float16)
# Images, and then rows. A last entry of "+1" is a view that starts one element into its memory.
SHAPES = {
    "tuned": (
        [
            (128, 64, 112, 112),  # ResNet-50's stem
            (512, 2048, 7, 7),  # and its last stage
            (256, 3, 224, 224),
            (64, 32, 149, 149),  # Inception v3
            (16, 64, 16, 56, 56),  # R3D-18
            (1, 128, 512, 512),  # Stable Diffusion's VAE
            (64, 256, 56, 56, "+1"),
            (8, 320, 64, 64),  # its U-Net
            (8, 64, 28, 28),
            (1, 256, 14, 14),
        ],
        [(262_144, 128), (50_432, 768), (302_592, 197), (1024, 50_257), (16_384, 4096, "+1"), (197, 768), (8, 1000)],
    ),
    "untuned": (
        [
            (64, 96, 112, 112),  # EfficientNet-B0
            (256, 1536, 10, 10),  # EfficientNet-B3
            (32, 3, 800, 1216),  # Mask R-CNN
            (128, 288, 35, 35),  # Inception v3
            (2, 32, 96, 96, 96),  # a 3-D U-Net
            (1, 96, 720, 1280),  # a video VAE's frame
            (128, 512, 28, 28, "+1"),
            (16, 128, 22_050),  # HiFi-GAN
            (4, 1280, 8, 8),  # Stable Diffusion's U-Net
            (2, 48, 57, 57),
        ],
        [(401_408, 96), (48_000, 1280), (655_360, 77), (2048, 32_000), (32_768, 1152, "+1"), (77, 1024), (1, 128_256)],
    ),
    "small": (  # for compute-sanitizer
        [(2, 32, 12, 12), (17, 6, 7, 7), (1, 3, 151, 149), (3, 8, 2, 9, 5), (2, 4, 40_001, "+1"), (9, 64, 33, 32)],
        [(300, 8), (37, 197), (70, 768, "+1"), (3, 50_257), (700, 1024)],
    ),
}
REDONE = {  # x, filters, filter size, stride, groups
    "tuned": [((128, 64, 56, 56), 64, 3, 1, 1), ((128, 256, 14, 14), 1024, 1, 1, 1), ((64, 96, 56, 56), 96, 3, 1, 96)],
    "untuned": [((64, 128, 56, 56), 128, 3, 2, 1), ((32, 512, 7, 7), 512, 3, 1, 1), ((64, 3, 224, 224), 64, 7, 2, 1)],
    "small": [((9, 24, 17, 15), 70, 3, 2, 1), ((9, 6, 17, 15), 6, 3, 1, 6)],
}


def settings(shapes, both_layouts):
    """Each kernel meets each shape. Types and layouts take turns."""
    for operations, lists, layouts in ((OF_IMAGES, SHAPES[shapes][0], 2), (OF_ROWS, SHAPES[shapes][1], 1)):
        for (row, name), (column, shape) in itertools.product(enumerate(operations), enumerate(lists)):
            for last in range(layouts) if both_layouts else [(row + column) % layouts]:
                yield name, shape, TYPES[(row + column) % 3], bool(last)


def make(name, shape, dtype, last):
    unaligned = shape[-1] == "+1"
    case = (OF_IMAGES | OF_ROWS)[name](sample(shape[: -1 if unaligned else None], dtype, last, int(unaligned), "cuda"))
    if unaligned:  # the kernels for even tensors take any alignment on AMD's GPUs, but not here
        case.calls = mock.patch.object(Passes, "is_even", False)(case.calls)
    return case


def size_of(setting):
    return torch.Size(n for n in setting[1] if n != "+1").numel() * setting[2].itemsize


def compile_with_pytorch(function):
    torch._dynamo.reset()
    torch._functorch.config.donated_buffer = False  # as a gradient is taken many times
    torch._inductor.config.compile_threads = 1
    torch._inductor.config.autotune_local_cache = False  # so that it is tuned while it has the GPU to itself
    return torch.compile(function, dynamic=False)


def fill_pytorchs_cache(setting):
    case = make(*setting)
    case.in_pytorch(compile_with_pytorch(case.function))()
    del case
    torch.cuda.empty_cache()


def measure(setting, units, timed, with_compile):
    name, shape, dtype, last = setting
    nbytes, case = size_of(setting), make(*setting)
    exact, calls = case.exact(), case.calls(units)
    tensors = case.pointers(exact)
    launcher(calls, tensors)()
    row = {"case": f"{name}, {'x'.join(map(str, shape))} {str(dtype)[6:]}{' last' if last else ''}", "name": name}
    row |= {"bytes": nbytes, "error": case.error(tensors, exact), "kernels": [call.name for call in calls]}
    first = [tensors[name].clone() for name in case.outputs]
    launcher(calls, tensors)()
    row["repeats"] = all(map(torch.equal, first, (tensors[name] for name in case.outputs)))
    if not timed:
        return row
    # A large case goes round enough tensors that the cache holds none. A small one finds its own there.
    cases = [case, *(make(*setting) for _ in range(200 * MB // nbytes if nbytes >= 16 * MB else 0))]
    rounds = 1 if nbytes >= 16 * MB else 20
    row["ours"] = microseconds([launcher(calls, each.pointers(exact)) for each in cases] * rounds)
    if shape[-1] == "+1" and re.search("norm training|instance|group|pool", name):  # cuDNN faults on such a view
        cases = [make(name, shape[:-1], dtype, last) for _ in cases]
    row["eager"] = microseconds([each.in_pytorch() for each in cases] * rounds)
    if with_compile:
        function = compile_with_pytorch(case.function)
        row["compiled"] = microseconds([each.in_pytorch(function) for each in cases] * rounds)
    if nbytes >= 64 * MB:
        sources = [torch.randn(int(case.passes * nbytes) // 8192 * 1024, device="cuda") for _ in cases]
        by_driver, by_kernel = ([getattr(source, way) for source in sources] for way in ("clone", "neg"))
        row["of a copy"] = min(microseconds(by_driver), microseconds(by_kernel)) / row["ours"]
    return row


def measure_redo(layer, direction, last, units, timed):
    """Every element of the gradient is infinite, and is redone."""
    shape, filters, taps, stride, groups = layer
    x, w = (sample(each, torch.float16, last, 0, "cuda") for each in (shape, (filters, shape[1] // groups, taps, taps)))
    geometry = {"stride": stride, "padding": taps // 2, "groups": groups}
    problem = Problem(spec_of(x), spec_of(w).like(layout=spec_of(x).layout), direction=direction, **geometry)
    dy, weights = sample(problem.y.shape, torch.float16, last, 0, "cuda"), direction == "backward_weights"

    def gradient(dy, x, w):
        arguments = ([stride] * 2, [taps // 2] * 2, [1, 1], False, [0, 0], groups, [not weights, weights, False])
        return torch.ops.aten.convolution_backward(dy, x, w, None, *arguments)[int(weights)]

    exact = gradient(dy.double(), x.double(), w.double())
    result = laid_out(torch.full_like(exact, torch.inf, dtype=torch.float16), last)
    launch = launcher(
        redo(problem.plain, units), {"a": dy if weights else w, "b": x if weights else dy, "result": result}
    )
    launch()
    error = ((result - exact).abs() / (2.0**-10 * (exact.abs() + exact.std()))).nan_to_num(torch.inf).max().item()
    row = {"case": f"redo {problem}", "error": error}
    if timed:
        row["no overflow"] = microseconds([launch] * 3)
        row["redo"] = microseconds([lambda: (result.fill_(torch.inf), launch())] * 3)
        row["gradient"] = microseconds([partial(gradient, dy, x, w)] * 3)
    return row


def measure_repair(last, units):
    """After MIOpen's batch norm in training, of which one channel has a large mean."""
    x = sample(SHAPES["tuned"][0][0], torch.bfloat16, last, 0, "cuda")
    x[:, 5] += 9
    case = OF_IMAGES["batch norm training"](x)
    exact = case.exact()
    tensors = case.pointers(exact)
    tensors["y"].copy_(exact[0])[:, 5] = torch.nan
    repair = microseconds([launcher(case.calls(units, after_miopen=True), tensors)] * 3)
    error, whole = case.error(tensors, exact), microseconds([launcher(case.calls(units), tensors)] * 3)
    print(f"Repairing one channel of {spec_of(x)} takes {repair:.0f} us; all of batch norm takes {whole:.0f}")
    return {"case": f"repair of {spec_of(x)}", "error": error}


def summarise(rows):
    wrong = [row["case"] for row in rows if not (row["error"] <= 1 and row.get("repeats", True))]
    print(f"{len(rows)} cases; wrong, or not the same twice: {wrong or 'none'}")
    timed = [row for row in rows if "ours" in row]
    large = [row for row in timed if row["bytes"] >= 16 * MB]
    for peer in ("eager", "compiled"):
        if ratios := [row[peer] / row["ours"] for row in large if peer in row]:
            print(f"{peer} over ours, {len(ratios)} cases from 16 MB: {statistics.geometric_mean(ratios):.2f}")
    for name in dict.fromkeys(row["name"] for row in large):
        own = [row for row in large if row["name"] == name]
        ratio, shares = (
            statistics.geometric_mean(row["eager"] / row["ours"] for row in own),
            [row["of a copy"] for row in own if "of a copy" in row],
        )
        print(f"  {name:32} {ratio:5.1f} times eager's speed; {statistics.median(shares):4.0%} of a copy's")
    slower = [row for row in timed if row["ours"] > max(1.1 * row["eager"], row["eager"] + 2)]
    print(f"{len(slower)} of {len(timed)} take over 1.1 times eager's time, and over 2 us more")
    for row in sorted(slower, key=lambda row: row["eager"] / row["ours"])[:12]:
        print(f"  {row['case']:72} {row['ours']:8.1f} us, against {row['eager']:8.1f}")
    if shares := [row for row in timed if "of a copy" in row]:
        short = [row for row in shares if row["of a copy"] < (0.5 if re.search("pool.*backward", row["name"]) else 0.7)]
        median = statistics.median(row["of a copy"] for row in shares)
        print(
            f"From 64 MB the median is {median:.0%} of a copy's speed; {len(short)} of {len(shares)} are below 70%, "
            "or for a pool's gradient 50%"
        )
        for row in sorted(short, key=lambda row: row["of a copy"])[:12]:
            print(f"  {row['case']:72} {row['of a copy']:4.0%}")
    for row in (row for row in rows if "redo" in row):
        ratios = (row[name] / row["gradient"] for name in ("redo", "no overflow"))
        print("{:110} {:5.1f} times the gradient's time; {:.2f} with no overflow".format(row["case"], *ratios))
    return not wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", choices=SHAPES, help="small ones are only checked, as if on a GPU of two units")
    parser.add_argument("--only", default="", help="a pattern for the kernels' names")
    parser.add_argument("--both-layouts", action="store_true")
    parser.add_argument("--compile-every", type=int, default=0, help="time torch.compile on one large case in so many")
    parser.add_argument("--json", type=Path, help="takes every case's figures")
    options = parser.parse_args()
    timed = options.shapes != "small"
    units = torch.cuda.get_device_properties().multi_processor_count if timed else 2
    chosen = [each for each in settings(options.shapes, options.both_layouts) if re.search(options.only, each[0])]
    large = [each for each in chosen if size_of(each) >= 16 * MB]
    to_compile = large[:: options.compile_every] if options.compile_every else []
    with ProcessPoolExecutor(12, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(fill_pytorchs_cache, to_compile))
    sources = {call.source for setting in chosen for call in make(*setting).calls(units)}
    with ThreadPoolExecutor() as pool:
        list(pool.map(compiled, sources))
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__, flush=True)
    torch.cuda.set_stream(torch.cuda.Stream())
    rows = []
    try:
        for setting in chosen:
            rows.append(measure(setting, units, timed, setting in to_compile))
        for layer in REDONE[options.shapes] if re.search(options.only, "redo") else ():
            for direction, last in itertools.product(("backward_data", "backward_weights"), (False, True)):
                rows.append(measure_redo(layer, direction, last, units, timed))
        if timed and re.search(options.only, "repair"):
            rows += [measure_repair(last, units) for last in (False, True)]
    finally:
        if options.json:
            options.json.write_text(json.dumps(rows))
    raise SystemExit(not summarise(rows))


if __name__ == "__main__":
    main()
