"""One layer of an LSTM through mi.raw, checked against PyTorch's. pymiopen has no LSTM of its own."""

import numpy as np
import torch

import pymiopen as mi
from pymiopen.raw import checked, create, ffi, lib

STEPS, BATCH, INPUTS, HIDDEN = 5, 3, 8, 16
torch.manual_seed(0)
theirs, sequence = torch.nn.LSTM(INPUTS, HIDDEN).requires_grad_(False), torch.randn(STEPS, BATCH, INPUTS)


def reordered(parameter):
    """PyTorch's gates are input, forget, cell and output. MIOpen's have the last two the other way round."""
    return parameter.numpy().reshape(4, -1)[[0, 1, 3, 2]].ravel()


handle, lstm = mi.Handle(), create("RNNDescriptor")
modes = lib.miopenRNNlinear, lib.miopenRNNunidirection, lib.miopenLSTM, lib.miopenRNNwithBias, lib.miopenRNNdefault
checked.miopenSetRNNDescriptor(lstm, HIDDEN, 1, *modes, lib.miopenFloat)

x_steps, y_steps = ([mi.TensorSpec((BATCH, width))] * STEPS for width in (INPUTS, HIDDEN))
state, size = mi.TensorSpec((1, BATCH, HIDDEN)), ffi.new("size_t *")
checked.miopenGetRNNWorkspaceSize(handle, lstm, STEPS, x_steps, size)

x, w = mi.to_device(sequence.numpy()), mi.to_device(np.concatenate([reordered(each) for each in theirs.parameters()]))
y, workspace = mi.empty(mi.TensorSpec((STEPS, BATCH, HIDDEN))), mi.empty(mi.TensorSpec((size[0],), "uint8"))
zeros = mi.to_device(np.zeros(state.shape, np.float32))  # given NULL, MIOpen leaves a bias out of the first step
first, last = (state, zeros, state, zeros), (state, None, state, None)  # the hidden and the cell state
mi.synchronize()
checked.miopenRNNForwardInference(
    handle, lstm, STEPS, x_steps, x, *first, w.spec, w, y_steps, y, *last, workspace, size[0]
)
handle.synchronize()

mi.testing.assert_close(y, theirs(sequence)[0].numpy(), atol=1e-5)
print(f"OK  {STEPS} steps of an LSTM give PyTorch's outputs")
