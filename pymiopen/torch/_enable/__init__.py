"""mi.torch.enable: kernels that take the place of PyTorch's own, beneath its modules, autocast and autograd."""
