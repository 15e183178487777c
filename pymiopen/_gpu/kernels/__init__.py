"""pymiopen's own kernels, for what MIOpen lacks, gets wrong or compiles for each shape.

Each module turns shapes into `KernelCall`s, and needs no GPU. The sources use only what HIP and CUDA share, and compute
in float32. Types and activations are compile-time constants; sizes are always run-time arguments.
"""
