"""Descriptions of tensors, convolutions, activations and windows. Pure Python: nothing here loads a library."""
