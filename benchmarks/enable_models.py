"""Whole models under mi.torch.enable(), beside PyTorch as it is ("stock") and with MIOpen switched off.

    python benchmarks/enable_models.py [NAME...]     on a GPU; it needs diffusers, timm and transformers
    python benchmarks/enable_models.py --first       the SD VAE's first call: ever, and in a later process

Stock runs in MIOpen's FAST mode, which spares it minutes of searching and keeps GEMM for dilated layers.
"New size" is the first call of the worst of three new sizes, and its target is 1.3 warm calls and 2 ms.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import models
import torch

import pymiopen as mi

# What makes each, and whether it trains in float32, trains under autocast, or infers. The kernels were never tuned
# on the last three.
MODELS = {
    "sd_vae": (models.sd_vae, "infer"),
    "wan_vae": (models.wan_vae, "infer"),
    "hifi_gan": (models.hifi_gan, "infer"),
    "unet3d": (models.unet3d, "autocast"),
    "resnet50": (partial(models.from_timm, "resnet50", 32), "train"),
    "mobilenet": (partial(models.from_timm, "mobilenetv2_100", 64), "infer"),
    "convnext": (partial(models.from_timm, "convnext_tiny", 32), "infer"),
    "wav2vec2": (models.wav2vec2, "infer"),
    "sd_vae_encoder": (models.sd_vae_encoder, "infer"),
    "dac": (models.dac, "infer"),
    "regnet": (partial(models.from_timm, "regnetx_032", 64), "autocast"),
}
TOO_SLOW_FOR_STOCK = ("wan_vae",)  # its largest layers get the naive solver
off = partial(torch.backends.cudnn.flags, enabled=False)


def prepared(name):
    """The function that takes one step, and the one that makes an input."""
    torch.manual_seed(0)
    make, mode = MODELS[name]
    with torch.device("cuda"):
        model, make_input = make()
    model.train(mode != "infer")

    def step(x):
        model.zero_grad()
        with torch.set_grad_enabled(mode != "infer"), torch.autocast("cuda", enabled=mode == "autocast"):
            y = model(x)
            y = y if torch.is_tensor(y) else y[0]
        if mode != "infer":
            y.float().square().mean().mul(1024).backward()
        return y.detach()

    return step, make_input


def milliseconds(step, x):
    torch.cuda.synchronize()
    start = time.perf_counter()
    step(x)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3


def measured(step, x):
    first = milliseconds(step, x)
    torch.cuda.reset_peak_memory_stats()
    warm = min(milliseconds(step, x) for _ in range(2 if milliseconds(step, x) > 200 else 7))
    return {"first": first, "warm": warm, "MiB": torch.cuda.max_memory_allocated() >> 20}


def run_stock(name):
    step, make_input = prepared(name)
    return {} if name in TOO_SLOW_FOR_STOCK else {"stock": measured(step, make_input(0))}


def run_the_others(name):
    step, make_input = prepared(name)
    x = make_input(0)
    with off():
        figures, wanted = {"off": measured(step, x)}, step(x).float().cpu()
    torch.cuda.empty_cache()
    with mi.torch.enable() as enabled:
        figures["enable"] = measured(step, x)
        figures["error"] = float((step(x).cpu() - wanted).norm() / wanted.norm())
        sizes = [make_input(less) for less in (3, 8, 5)]
        figures["new"] = [[milliseconds(step, each) for _ in range(3)] for each in sizes]
    figures["left"] = [str(entry) for entry in enabled.left]
    return figures


def run_first_call(way):
    step, make_input = prepared("sd_vae")
    with off() if way == "off" else contextlib.nullcontext(mi.torch.enable()):
        return milliseconds(step, make_input(0)) / 1000


def in_a_process(function, arguments, **variables):
    command = [sys.executable, __file__, "--run", function.__name__, *arguments]
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def compare(names):
    with tempfile.TemporaryDirectory() as db:
        stock = in_a_process(run_stock, names, MIOPEN_USER_DB_PATH=db, MIOPEN_FIND_MODE="FAST")
        others = in_a_process(run_the_others, names, MIOPEN_USER_DB_PATH=db)
    columns = ("Stock, ms", "Off", "enable()", "Speed", "Memory", "New size", "Its target", "Error")
    print(f"{'':15}", *(f"{column:>10}" for column in columns))
    for name, figures in zip(names, map(dict.__or__, stock, others), strict=True):
        peer, ours = figures.get("stock", figures["off"]), figures["enable"]
        times = [figures.get(way, {}).get("warm", float("nan")) for way in ("stock", "off", "enable")]
        new, *warm = max(figures["new"], key=lambda calls: calls[0] / min(calls))
        ratios = min(peer["warm"], figures["off"]["warm"]) / ours["warm"], ours["MiB"] / peer["MiB"]
        cells = (f"{value:10.2f}" for value in (*times, *ratios, new, 1.3 * min(warm) + 2))
        print(f"{name:15}", *cells, f"{figures['error']:10.0e}", *figures["left"][:1])


def first_calls():
    caches = ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH", "RIG_KERNELS")
    with tempfile.TemporaryDirectory() as folder:
        empty = {name: tempfile.mkdtemp(dir=folder) for name in caches}
        for words, way in {"MIOpen off": "off", "enable(), ever": "enable", "enable(), later": "enable"}.items():
            print(f"{words:16} {in_a_process(run_first_call, [way], **empty)[0]:6.2f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        for argument in sys.argv[3:]:
            print(json.dumps(globals()[sys.argv[2]](argument)), flush=True)
    elif sys.argv[1:] == ["--first"]:
        first_calls()
    else:
        compare(sys.argv[1:] or list(MODELS))
