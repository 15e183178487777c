"""Classifies a picture with the pretrained ResNet-18. Every layer runs through pymiopen, and the data stays on the GPU.

Needs the `examples` extra. The weights are timm's resnet18.a1_in1k (Apache 2.0), from huggingface.co.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import pymiopen as mi

NORM = ("weight", "bias", "running_mean", "running_var")
BLOCKS = [(f"layer{stage}.{block}", 2 if stage > 1 and not block else 1) for stage in (1, 2, 3, 4) for block in (0, 1)]


def logits(x, weights):
    def conv(x, name, stride=1):
        w = weights[f"{name}.weight"]
        return mi.conv(x, w, stride=stride, padding=w.shape[-1] // 2)

    def statistics(name):
        return [weights[f"{name}.{part}"] for part in NORM]

    x = mi.batch_norm(conv(x, "conv1", 2), *statistics("bn1"), activation="relu")
    x = mi.max_pool(x, 3, stride=2, padding=1)
    for block, stride in BLOCKS:
        y = mi.batch_norm(conv(x, f"{block}.conv1", stride), *statistics(f"{block}.bn1"), activation="relu")
        y = conv(y, f"{block}.conv2")
        if stride > 1:
            x = mi.batch_norm(conv(x, f"{block}.downsample.0", stride), *statistics(f"{block}.downsample.1"))
        with mi.FusionPlan(y).batch_norm().add().activation("relu").compile(fallback=True) as join:
            x = join(y, *statistics(f"{block}.bn2"), x)
    dense = weights["fc.weight"].reshape(1000, 512, 1, 1)  # a dense layer is a convolution of one pixel
    return mi.conv(mi.global_avg_pool(x), dense, weights["fc.bias"]).reshape(-1, 1000)


def pytorch_logits(x, weights):
    import torch
    import torch.nn.functional as F

    weights = {name: torch.from_numpy(array) for name, array in weights.items()}

    def layer(x, conv, norm, stride=1):
        w = weights[f"{conv}.weight"]
        scale, shift, mean, variance = (weights[f"{norm}.{part}"] for part in NORM)
        return F.batch_norm(F.conv2d(x, w, None, stride, w.shape[-1] // 2), mean, variance, scale, shift)

    x = F.max_pool2d(layer(torch.from_numpy(x), "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block, stride in BLOCKS:
        y = layer(layer(x, f"{block}.conv1", f"{block}.bn1", stride).relu(), f"{block}.conv2", f"{block}.bn2")
        x = (y + (layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride) if stride > 1 else x)).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"]).numpy()


def read_picture(path):
    """The middle 224x224, scaled as the model was trained: (1, 3, 224, 224)."""
    if path is None:
        from matplotlib.cbook import get_sample_data

        path = get_sample_data("grace_hopper.jpg", asfileobj=False)
    picture = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    picture = ImageOps.fit(picture, (236, 236), Image.Resampling.BICUBIC).crop((6, 6, 230, 230))
    pixels = (np.asarray(picture) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def read_model(folder):
    """The weights, and ImageNet's class names by number, which timm's files lack and Microsoft's ResNet-50's have."""
    if folder:
        return load_file(folder / "model.safetensors"), {}
    from huggingface_hub import hf_hub_download

    names = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())["id2label"]
    return load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")), names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, help="by default, one of matplotlib's samples")
    parser.add_argument("--model", type=Path, help="a folder with model.safetensors, in place of the download")
    parser.add_argument("--check", action="store_true", help="compare the logits with PyTorch's")
    options = parser.parse_args()
    warnings.simplefilter("ignore", mi.PerformanceWarning)
    try:
        x, (weights, names) = read_picture(options.picture), read_model(options.model)
    except OSError as error:
        parser.error(str(error))

    start = time.perf_counter()
    on_device = {name: mi.to_device(array) for name, array in weights.items() if array.dtype == np.float32}
    scores = logits(mi.to_device(x), on_device)
    (probabilities,) = mi.softmax(scores).numpy()
    print(f"{time.perf_counter() - start:.1f} s on {mi.Handle().name}")
    for number in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[number]:6.1%}  class {number:3}  {names.get(str(number), '')}")
    if options.check:
        wanted = pytorch_logits(x, weights)
        mi.testing.assert_close(scores.numpy(), wanted, rtol=0, atol=1e-4)
        print(f"OK  the logits are within {np.abs(scores.numpy() - wanted).max():.1e} of PyTorch's")


if __name__ == "__main__":
    main()
