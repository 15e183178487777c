"""Parsers and writers for MIOpen's text formats: driver commands, database keys and records, and logs."""
