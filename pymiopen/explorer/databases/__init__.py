"""Users' databases: checking them, merging them, and writing tuned results into one."""
