"""Networks for the tests, with timm's names for a ResNet's layers."""

import torch
from torch import nn


class Block(nn.Module):
    """`filters` has the outputs and the filter size of each convolution. The one at `strided` takes the stride."""

    def __init__(self, channels, filters, stride, strided):
        super().__init__()
        self.depth, self.downsample = len(filters), None
        if stride > 1 or channels != filters[-1][0]:
            projection = nn.Conv2d(channels, filters[-1][0], 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(filters[-1][0]))
        for number, (outputs, size) in enumerate(filters, 1):
            step = stride if number == strided else 1
            self.add_module(f"conv{number}", nn.Conv2d(channels, outputs, size, step, size // 2, bias=False))
            self.add_module(f"bn{number}", nn.BatchNorm2d(outputs))
            channels = outputs

    def forward(self, x):
        y = x
        for number in range(1, self.depth + 1):
            y = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(y.relu_() if number > 1 else y))
        y += x if self.downsample is None else self.downsample(x)
        return y.relu_()


class ResNet(nn.Module):
    def __init__(self, depths, bottleneck=False, strided=1, width=64, classes=1000):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, width, 7, 2, 3, bias=False), nn.BatchNorm2d(width)
        self.maxpool, self.global_pool, self.stages = nn.MaxPool2d(3, 2, 1), nn.AdaptiveAvgPool2d(1), len(depths)
        channels = width
        for stage, depth in enumerate(depths):
            inner, blocks = width << stage, nn.Sequential()
            filters = [(inner, 1), (inner, 3), (4 * inner, 1)] if bottleneck else [(inner, 3)] * 2
            for index in range(depth):
                blocks.append(Block(channels, filters, 2 if stage and not index else 1, strided))
                channels = filters[-1][0]
            self.add_module(f"layer{stage + 1}", blocks)
        self.fc = nn.Linear(channels, classes)

    def forward(self, x):
        x = self.maxpool(self.bn1(self.conv1(x)).relu_())
        for stage in range(self.stages):
            x = getattr(self, f"layer{stage + 1}")(x)
        return self.fc(self.global_pool(x).flatten(1))


def resnet50():
    """Version 1.5, which has the stride in the 3x3 convolution."""
    with torch.device("meta"):
        return ResNet((3, 4, 6, 3), bottleneck=True, strided=2)


def small_resnet():
    torch.manual_seed(0)
    return ResNet((1, 1), width=4, classes=3)


def hifi_gan():
    """The generator of transformers' vocoder, narrow, with weight norm on each of its 78 convolutions."""
    from transformers import SpeechT5HifiGan, SpeechT5HifiGanConfig

    model = SpeechT5HifiGan(SpeechT5HifiGanConfig(model_in_dim=8, upsample_initial_channel=32, initializer_range=0.1))
    model.apply_weight_norm()
    return model
