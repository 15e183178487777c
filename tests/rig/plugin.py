"""Keeps site/sitecustomize.py's import hooks working under pytest.

pytest loads the modules of a plugin's distribution itself, and pymiopen has a plugin. So the hooks must come first.
"""

import sys

from wrapt.importer import ImportHookFinder

sys.meta_path.sort(key=lambda finder: not isinstance(finder, ImportHookFinder))
