"""Importing the packages that come with pymiopen's extras."""

import importlib
from types import ModuleType

from pymiopen.errors import LibraryNotFoundError


def optional(module: str, extra: str) -> ModuleType:
    """Imports a module from one of pymiopen's extras, or raises LibraryNotFoundError with the command to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise LibraryNotFoundError(
            f"This needs {package}, from pymiopen's `{extra}` extra: pip install {package}"
        ) from error
