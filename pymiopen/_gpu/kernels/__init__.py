"""pymiopen's own kernels, for what MIOpen lacks, gets wrong or compiles for each shape.

Each module turns shapes into `KernelCall`s, and needs no GPU. The sources keep to what HIP and CUDA share, and do their
arithmetic in float32. Types and activations are fixed when they are compiled, and sizes never are.
"""
