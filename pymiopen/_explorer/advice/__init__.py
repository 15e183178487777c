"""What stands out in a problem, and the remedies that were seen to help."""
