"""pymiopen's own convolution, in Triton. Only mi.torch.enable runs it, where it has won a race.

Kernels are compiled from a fixed signature and launched without Triton's JIT, which would specialise on sizes. Operands
are packed into units of 16 bytes, so loads are wide at any size.
"""
