"""The soak: a seeded hunt for crashes and wrong results, against PyTorch. `make soak` runs it."""
