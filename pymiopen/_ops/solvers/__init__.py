"""MIOpen's convolution solvers: listing, ranking, measuring and checking them, for plans and the explorer alike."""
