"""The explorer's results: their classes, their text, HTML and plots, and the files that they are saved as."""
