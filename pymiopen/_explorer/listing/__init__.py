"""The solvers of one problem on the user's ROCm: which apply, their times, and which one will run."""
