"""MIOpen's user databases: storing a sweep's tuned records, checking them and merging them."""
