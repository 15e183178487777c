"""MIOpen's text, read into plain fields and written from them: driver commands, find-db keys and records, logs."""
