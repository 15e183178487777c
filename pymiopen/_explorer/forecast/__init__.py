"""Estimates the fastest solver and its time for a problem with no find-db record, by learning from other records."""
