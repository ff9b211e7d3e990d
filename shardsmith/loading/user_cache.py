"""Finds the user's cache, which holds what can be made again from a dataset."""

import os
from pathlib import Path


def cache_folder() -> Path | None:
    """Returns shardsmith's folder in the user's cache, or None if it cannot be made.

    The folder may still be full or read-only, so a write to it must be allowed to fail.
    """
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shardsmith"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # The second is for a user who has no home.
        return None
    return folder
