"""`pymiopen doctor --full`: trying MIOpen and pymiopen on this GPU. Each part runs in a worker of its own."""
