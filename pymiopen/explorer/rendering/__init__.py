"""Text, tables and plots, for a terminal, a notebook and a web page."""
