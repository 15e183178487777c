"""Finding and loading MIOpen, status checks and its C objects. The only cffi in the binding."""
