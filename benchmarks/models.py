"""Real networks at real sizes, with random weights. Each function gives a model and its input for a size."""

from itertools import pairwise

import torch
from torch import nn


def _images(batch, channels, height, width, dtype=torch.float32):
    return lambda less: torch.randn(batch, channels, height, width - less, device="cuda", dtype=dtype)


def _sd_vae():
    from diffusers import AutoencoderKL

    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    return AutoencoderKL(block_out_channels=(128, 256, 512, 512), layers_per_block=2, **blocks)


def sd_vae():
    return _sd_vae().decoder.bfloat16(), _images(1, 4, 128, 128, torch.bfloat16)


def sd_vae_encoder():
    return _sd_vae().encoder.half(), _images(2, 3, 768, 768, torch.float16)


class _Decoding(nn.Module):
    def __init__(self, vae):
        super().__init__()
        self.vae = vae

    def forward(self, latents):
        return self.vae.decode(latents).sample


def wan_vae():
    """Nine frames of 480x832."""
    from diffusers import AutoencoderKLWan

    model = _Decoding(AutoencoderKLWan()).bfloat16()
    return model, lambda less: torch.randn(1, 16, 3, 60, 104 - less, device="cuda").bfloat16()


def hifi_gan():
    from transformers import SpeechT5HifiGan, SpeechT5HifiGanConfig

    model = SpeechT5HifiGan(SpeechT5HifiGanConfig(initializer_range=0.03)).half()
    return model, lambda less: torch.randn(1, 800 - less, 80, device="cuda").half()


def dac():
    """The decoder of Descript's audio codec."""
    from transformers import DacConfig, DacModel

    return DacModel(DacConfig()).decoder.half(), lambda less: torch.randn(1, 1024, 500 - less, device="cuda").half()


def wav2vec2():
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    return Wav2Vec2Model(Wav2Vec2Config()), lambda less: torch.randn(4, 160_000 - 999 * less, device="cuda")


class UNet3d(nn.Module):
    """As nnU-Net builds it: instance norm, strided convolutions down, and transposed ones up."""

    def __init__(self, widths=(32, 64, 128, 256, 320)):
        super().__init__()

        def stage(inputs, outputs, stride):
            return nn.Sequential(
                *(
                    layer
                    for channels, step in ((inputs, stride), (outputs, 1))
                    for layer in (
                        nn.Conv3d(channels, outputs, 3, step, 1),
                        nn.InstanceNorm3d(outputs, affine=True),
                        nn.LeakyReLU(inplace=True),
                    )
                )
            )

        pairs = list(pairwise(widths))
        self.down = nn.ModuleList([stage(1, widths[0], 1), *(stage(*pair, 2) for pair in pairs)])
        self.up = nn.ModuleList(nn.ConvTranspose3d(wide, narrow, 2, 2) for narrow, wide in reversed(pairs))
        self.merge = nn.ModuleList(stage(2 * narrow, narrow, 1) for narrow, _ in reversed(pairs))
        self.head = nn.Conv3d(widths[0], 3, 1)

    def forward(self, x):
        skips = []
        for stage in self.down:
            skips.append(x := stage(x))
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            x = merge(torch.cat([up(x), skip], 1))
        return self.head(x)


def unet3d():
    return UNet3d(), lambda less: torch.randn(2, 1, 96, 96 - 16 * (less // 4), 96 - 16 * (less % 4), device="cuda")


def from_timm(name, batch):
    import timm

    return timm.create_model(name), _images(batch, 3, 224, 224)
