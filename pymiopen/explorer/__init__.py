"""The solution explorer: what will run for a problem and why, for any target; sweeps over logs; tables and plots."""
