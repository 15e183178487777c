"""A whole model: counting the calls in its log, exploring them, the report, and the difference between two."""
