"""Removes the user's home folder from reports, which people share."""

import html
import json
import re
from pathlib import Path


def without_home(text: str) -> str:
    """Returns the text with ~ in place of the home folder, whose path often has the user's name."""
    home = str(Path.home().absolute()).rstrip("/")
    if not home:
        return text
    # The pattern starts with the slash, as `re` finds a literal start many times faster than a lookbehind.
    rest = "|".join(re.escape(spelling[1:]) for spelling in (home, html.escape(home), json.dumps(home)[1:-1]))
    return re.sub(rf"/(?:(?<![\w.+/~-]/)|(?<=\\n/))(?:{rest})(?![\w.+-])", "~", text)
