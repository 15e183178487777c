"""Descriptions of tensors, convolutions and solvers. Pure Python: nothing here loads a library."""
