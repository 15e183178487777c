"""Batch norm for inference and training, and its gradients."""
