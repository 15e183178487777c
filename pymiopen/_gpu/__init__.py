"""MIOpen's C objects, device memory and streams, pymiopen's own kernels, the plan runtime and worker processes."""
