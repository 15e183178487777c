"""The solution explorer: every solver of a problem and why, for any target; sweeps over logs; tables and plots."""
