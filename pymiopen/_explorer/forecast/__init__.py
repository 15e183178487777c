"""Estimating the fastest solver and its time for a problem that has no record, from the records that there are."""
