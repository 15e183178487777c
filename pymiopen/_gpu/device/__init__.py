"""Device memory, streams, arrays and our own kernels. The only hip-python in the binding."""
