"""What every operation shares: the handle, the one Plan, and the one cache of plans."""
