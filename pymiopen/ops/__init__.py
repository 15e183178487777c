"""Handle, Convolution, FusionPlan and the functions."""
