"""Text that people share."""

import html
import json
import re
from pathlib import Path


def without_home(text: str) -> str:
    """A report's text with ~ for the home folder, whose path often has the user's name. People share reports."""
    home = str(Path.home()).rstrip("/")
    if not home:
        return text
    spellings = "|".join(map(re.escape, (home, html.escape(home), json.dumps(home)[1:-1])))
    return re.sub(rf"(?:(?<![\w.+/~-])|(?<=\\n))(?:{spellings})(?![\w.+-])", "~", text)
