"""Results as users get them: as objects, as text, HTML and plots, and as saved files."""
