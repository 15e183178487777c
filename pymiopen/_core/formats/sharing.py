"""Removes the user's home folder from reports, which people share."""

import html
import json
import re
from pathlib import Path


def without_home(text: str) -> str:
    """Returns the text with ~ in place of the home folder, whose path often has the user's name."""
    home = str(Path.home()).rstrip("/")
    if not home:
        return text
    spellings = "|".join(map(re.escape, (home, html.escape(home), json.dumps(home)[1:-1])))
    return re.sub(rf"(?:(?<![\w.+/~-])|(?<=\\n))(?:{spellings})(?![\w.+-])", "~", text)
