"""pymiopen's own convolution, in Triton. Only mi.torch.enable runs it, where it has won a race."""
