"""Finding the convolutions of a PyTorch model without running it. Imported only when a model is given."""
