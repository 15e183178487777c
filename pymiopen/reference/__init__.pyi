from .convolution import (
    conv as conv,
    conv_backward_data as conv_backward_data,
    conv_backward_weights as conv_backward_weights,
    conv_transpose as conv_transpose,
    run as run,
)
from .operations import (
    activation as activation,
    batch_norm as batch_norm,
    bias as bias,
    bilinear as bilinear,
    clamp as clamp,
    relu as relu,
    scale as scale,
    scale_add as scale_add,
)
