"""Convolution: choosing a solver, and launching it so that its result is right."""
