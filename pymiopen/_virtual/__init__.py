"""The virtual device: the real MIOpen on a HIP runtime that runs its kernels on the CPU."""
