"""The self-test's convolutions, which are layers of real networks."""

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec

FIRST, LAST = "channels_first", "channels_last"
# The type, the layout, x, the filters and their size; then stride, padding, dilation and groups.
_LAYERS = {
    "ResNet stem": ("float32", FIRST, (8, 3, 224, 224), (64, 7, 7), 2, 3, 1, 1),
    "ResNet 3x3": ("float32", FIRST, (16, 64, 56, 56), (64, 3, 3), 1, 1, 1, 1),
    "ResNet 3x3, float16": ("float16", FIRST, (16, 128, 28, 28), (128, 3, 3), 1, 1, 1, 1),
    "ResNet 3x3, bfloat16": ("bfloat16", FIRST, (16, 256, 14, 14), (256, 3, 3), 1, 1, 1, 1),
    "ResNet 3x3, channels-last": ("float16", LAST, (16, 512, 7, 7), (512, 3, 3), 1, 1, 1, 1),
    "ResNet 3x3, strided": ("float16", FIRST, (16, 128, 56, 56), (128, 3, 3), 2, 1, 1, 1),
    "ResNet 1x1": ("float32", FIRST, (16, 256, 56, 56), (64, 1, 1), 1, 0, 1, 1),
    "ResNet 1x1, channels-last": ("bfloat16", LAST, (16, 1024, 14, 14), (256, 1, 1), 1, 0, 1, 1),
    "ResNet shortcut": ("float16", FIRST, (16, 512, 28, 28), (1024, 1, 1), 2, 0, 1, 1),
    "ResNeXt grouped": ("float16", FIRST, (16, 256, 28, 28), (256, 3, 3), 1, 1, 1, 32),
    "RegNet grouped": ("float32", LAST, (16, 432, 14, 14), (432, 3, 3), 1, 1, 1, 9),
    "MobileNet depthwise": ("float32", FIRST, (16, 144, 56, 56), (144, 3, 3), 2, 1, 1, 144),
    "ConvNeXt depthwise": ("bfloat16", LAST, (16, 192, 28, 28), (192, 7, 7), 1, 3, 1, 192),
    "AlexNet 5x5": ("float32", FIRST, (16, 64, 27, 27), (192, 5, 5), 1, 2, 1, 1),
    "Inception 1x7": ("float16", FIRST, (16, 128, 17, 17), (128, 1, 7), 1, (0, 3), 1, 1),
    "ViT patches": ("bfloat16", FIRST, (8, 3, 224, 224), (768, 16, 16), 16, 0, 1, 1),
    "DeepLab dilated": ("float16", FIRST, (2, 256, 33, 33), (256, 3, 3), 1, 6, 6, 1),
    "YOLO head": ("float16", FIRST, (4, 256, 40, 40), (255, 1, 1), 1, 0, 1, 1),
    "DCGAN 4x4": ("float32", FIRST, (16, 64, 32, 32), (128, 4, 4), 2, 1, 1, 1),
    "ESRGAN": ("float32", FIRST, (1, 160, 128, 128), (32, 3, 3), 1, 1, 1, 1),
    "SD U-Net": ("float16", FIRST, (2, 320, 32, 32), (320, 3, 3), 1, 1, 1, 1),
    "SD VAE": ("bfloat16", FIRST, (1, 128, 152, 104), (128, 3, 3), 1, 1, 1, 1),
    "SD VAE output": ("float16", FIRST, (1, 128, 256, 256), (3, 3, 3), 1, 1, 1, 1),
    "Wan VAE": ("bfloat16", FIRST, (1, 96, 4, 62, 106), (96, 3, 3, 3), 1, 0, 1, 1),
    "3-D U-Net": ("float16", FIRST, (2, 32, 32, 32, 32), (32, 3, 3, 3), 1, 1, 1, 1),
    "R3D, channels-last": ("float32", LAST, (2, 64, 8, 28, 28), (128, 3, 3, 3), 2, 1, 1, 1),
    "HiFi-GAN dilated": ("float32", FIRST, (1, 128, 12800), (128, 11), 1, 25, 5, 1),
    "wav2vec2": ("float16", FIRST, (2, 512, 3199), (512, 3), 2, 0, 1, 1),
    "Whisper": ("float16", FIRST, (2, 80, 3000), (384, 3), 1, 1, 1, 1),
    "Conformer depthwise": ("bfloat16", FIRST, (8, 512, 375), (512, 31), 1, 15, 1, 512),
}
LAYERS = tuple(_LAYERS)


def problems_of(layer: str, *, small: bool) -> list[Problem]:
    """Returns a layer's problem in each direction. `small` shrinks the channels and sizes for the virtual device."""
    dtype, layout, (batch, channels, *size), (filters, *taps), stride, padding, dilation, groups = _LAYERS[layer]
    if small:
        fewer = min(groups, 4)
        channels, filters = (fewer * min(count // groups, 8) for count in (channels, filters))
        spans = [dilation * (each - 1) + 1 for each in taps]
        batch, groups = min(batch, 2), fewer
        size = [min(length, span + 5 * stride) for length, span in zip(size, spans, strict=True)]
    x = TensorSpec((batch, channels, *size), dtype, layout)
    w = x.like((filters, channels // groups, *taps))
    forward = Problem(x, w, stride=stride, padding=padding, dilation=dilation, groups=groups)  # type: ignore[arg-type]
    return [forward.replace(direction=direction) for direction in DIRECTIONS]
