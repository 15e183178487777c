"""pymiopen's convolution in Triton beside cuDNN, on real layers. It runs on the rig:

    PYTHONPATH=tests python -m rig benchmarks/triton_conv.py

Times are the GPU's, with packing included. Ours is the best of the tiles that a race would time.
"""

import statistics
from collections import defaultdict
from functools import partial

import torch

import pymiopen as mi
from pymiopen.torch._enable import convolution_candidates
from rig.pytorch import with_cudnn
from soak.triton_convolutions import job_of

# x, the filters and their size, then stride, padding, dilation and groups.
TUNED_ON = {
    "Wan VAE, 192": ((1, 192, 6, 242, 418), (192, 3, 3, 3), 1, 0, 1, 1),
    "Wan VAE, 384": ((1, 384, 3, 122, 210), (384, 3, 3, 3), 1, 0, 1, 1),
    "3-D U-Net, 32": ((2, 32, 96, 96, 96), (32, 3, 3, 3), 1, 1, 1, 1),
    "3-D U-Net, 256": ((2, 256, 12, 12, 12), (256, 3, 3, 3), 1, 1, 1, 1),
    "SD VAE, 128": ((1, 128, 1024, 1024), (128, 3, 3), 1, 1, 1, 1),
    "SD VAE, 512": ((1, 512, 256, 256), (512, 3, 3), 1, 1, 1, 1),
    "ResNet, stem": ((64, 3, 224, 224), (64, 7, 7), 2, 3, 1, 1),
    "ResNet, 3x3": ((64, 128, 28, 28), (128, 3, 3), 1, 1, 1, 1),
    "ResNet, 1x1": ((64, 256, 56, 56), (64, 1, 1), 1, 0, 1, 1),
    "DeepLab": ((4, 512, 64, 64), (256, 3, 3), 1, 6, 6, 1),
    "HiFi-GAN, 128": ((1, 128, 51200), (128, 11), 1, 25, 5, 1),
    "HiFi-GAN, 32": ((1, 32, 204800), (32, 7), 1, 3, 1, 1),
    "wav2vec2": ((4, 512, 16000), (512, 3), 2, 0, 1, 1),
    "ConvNeXt, depthwise": ((32, 192, 28, 28), (192, 7, 7), 1, 3, 1, 192),
}
OTHERS = {
    "SDXL, 320": ((2, 320, 128, 128), (320, 3, 3), 1, 1, 1, 1),
    "SDXL, 1280": ((2, 1280, 32, 32), (1280, 3, 3), 1, 1, 1, 1),
    "SDXL, 1x1": ((2, 960, 64, 64), (640, 1, 1), 1, 0, 1, 1),
    "VGG": ((32, 64, 224, 224), (64, 3, 3), 1, 1, 1, 1),
    "YOLO, down": ((16, 80, 160, 160), (160, 3, 3), 2, 1, 1, 1),
    "ESRGAN": ((1, 160, 256, 256), (32, 3, 3), 1, 1, 1, 1),
    "ViT, patches": ((64, 3, 224, 224), (768, 16, 16), 16, 0, 1, 1),
    "RegNet": ((64, 432, 14, 14), (432, 3, 3), 1, 1, 1, 9),
    "R3D": ((8, 128, 8, 28, 28), (128, 3, 3, 3), 1, 1, 1, 1),
    "CogVideoX VAE": ((1, 256, 5, 122, 182), (256, 3, 3, 3), 1, 0, 1, 1),
    "Whisper": ((8, 1280, 3000), (1280, 3), 2, 1, 1, 1),
    "DAC": ((1, 192, 80000), (192, 7), 1, 27, 9, 1),
    "BigVGAN": ((1, 48, 102400), (48, 11), 1, 15, 3, 1),
    "EfficientNet, depthwise": ((64, 240, 28, 28), (240, 5, 5), 1, 2, 1, 240),
}
FORMATS = [("float16", False), ("float16", True), ("float32", False)]
DIRECTIONS = ("forward", "backward_data", "backward_weights")


def microseconds(work):
    work()
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(4_000_000)  # so that the host is ahead
    start.record()
    for _ in range(3):
        work()
    stop.record()
    stop.synchronize()
    return start.elapsed_time(stop) / 3 * 1e3


def ratios(layer, dtype, last):
    """Our time over cuDNN's, in each direction."""
    shape, (filters, *taps), stride, padding, dilation, groups = layer
    layout = "channels_last" if last else "channels_first"
    specs = (mi.TensorSpec(each, dtype, layout) for each in (shape, (filters, shape[1] // groups, *taps)))
    problem = mi.Problem(*specs, stride=stride, padding=padding, dilation=dilation, groups=groups)
    x, w, dy = (
        torch.empty_strided(spec.shape, spec.strides, dtype=getattr(torch, dtype), device="cuda").normal_()
        for spec in (problem.x, problem.w, problem.y)
    )
    for direction in DIRECTIONS:
        job, operands = (
            job_of(problem.replace(direction=direction)),
            (x, w, None) if direction == "forward" else (dy, x, w),
        )
        units = torch.cuda.get_device_properties(0).multi_processor_count
        ours = [
            convolution_candidates.by_triton(job, tile, units)
            for tile in convolution_candidates.triton_tiles(job).values()
        ]
        geometry = (problem.stride, problem.padding, problem.dilation, False, problem.output_padding, groups)
        cudnn = convolution_candidates.by_pytorch(job, torch.ops.aten.convolution_backward, with_miopen=True)
        cudnn = (
            partial(torch.convolution, *operands, *geometry) if direction == "forward" else partial(cudnn, *operands)
        )
        yield min(microseconds(partial(run, *operands)) for run in ours) / microseconds(cudnn)


def main():
    torch.backends.cudnn.allow_tf32 = False
    for title, layers in {"Tuned on": TUNED_ON, "Others": OTHERS}.items():
        found = defaultdict(list)
        for name, layer in layers.items():
            rows = {each: list(ratios(layer, *each)) for each in FORMATS if not (each[1] and len(layer[0]) == 3)}
            print(f"  {name:24}", " | ".join(" ".join(f"{ratio:5.2f}" for ratio in row) for row in rows.values()))
            for each, row in rows.items():
                found[each].append(row)
        for (dtype, last), rows in found.items():
            means = (f"{statistics.geometric_mean(column):5.2f}" for column in zip(*rows, strict=True))
            print(f"{title}, {dtype}, channels-{'last' if last else 'first'}:", *means)


if __name__ == "__main__":
    with with_cudnn():
        main()
