"""Importing the packages that come with pymiopen's extras."""

import importlib
from types import ModuleType

from pymiopen.errors import LibraryNotFoundError


def optional(module: str, extra: str) -> ModuleType:
    """A module that comes with one of pymiopen's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise LibraryNotFoundError(
            f"This needs {package}, from pymiopen's `{extra}` extra: pip install {package}"
        ) from error
