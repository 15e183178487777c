"""`pymiopen doctor --full`: tests MIOpen and pymiopen on this GPU. Each part runs in its own worker process."""
