"""MIOpen as PyTorch operators: tensors in and out, with autograd, autocast and `torch.compile`."""

from pymiopen.torch.activations import activation, softmax
from pymiopen.torch.conversion import convert, unsupported
from pymiopen.torch.convolution import conv, conv_transpose
from pymiopen.torch.normalisation import batch_norm, batch_norm_training
from pymiopen.torch.norms import group_norm, instance_norm, layer_norm
from pymiopen.torch.pooling import avg_pool, global_avg_pool, global_max_pool, max_pool

__all__ = [
    "activation",
    "avg_pool",
    "batch_norm",
    "batch_norm_training",
    "conv",
    "conv_transpose",
    "convert",
    "global_avg_pool",
    "global_max_pool",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "max_pool",
    "softmax",
    "unsupported",
]
