"""Child processes for the MIOpen calls that may crash, or that need a private find-db."""
