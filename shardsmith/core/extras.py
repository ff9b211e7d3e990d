"""Imports the libraries that only some sources need."""

import importlib
from types import ModuleType

from shardsmith.errors import DataError


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Returns the module, or raises an error that names the extra which installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise DataError(
            f"{purpose} needs {error.name or module}, which is not installed. It comes with the "
            f'extra `{extra}`: in shardsmith\'s folder, run pip install ".[{extra}]"'
        ) from None
