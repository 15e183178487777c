"""Finds the convolutions of a PyTorch model by tracing it on fake tensors. Imported only when a model is given."""
