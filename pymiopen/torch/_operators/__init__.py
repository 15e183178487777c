"""pymiopen's functions as PyTorch operators, with their gradients."""
