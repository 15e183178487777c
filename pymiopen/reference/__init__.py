"""A reference convolution that shares no code with MIOpen: float64 sums, on the GPU or in NumPy."""

from typing import TYPE_CHECKING

from pymiopen._lazy import exports

if TYPE_CHECKING:
    from pymiopen.reference.convolution import (
        conv as conv,
        conv_backward_data as conv_backward_data,
        conv_backward_weights as conv_backward_weights,
        conv_transpose as conv_transpose,
    )
    from pymiopen.reference.operations import (
        activation as activation,
        batch_norm as batch_norm,
        bias as bias,
        bilinear as bilinear,
        clamp as clamp,
        relu as relu,
        scale as scale,
        scale_add as scale_add,
    )
else:
    __all__, __getattr__ = exports(
        __name__,
        {
            "reference.convolution": "conv conv_backward_data conv_backward_weights conv_transpose",
            "reference.operations": "activation batch_norm bias bilinear clamp relu scale scale_add",
        },
    )
