"""Child processes that ask MIOpen the questions that may crash it, or that need a find-db of their own."""
