"""Chooses the folder in which a build keeps its work in progress."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import xxhash

from shardsmith.errors import DataError
from shardsmith.options import Options
from shardsmith.storage import paths


def scratch_folder(target: Path, options: Options) -> Path | None:
    """Returns a dataset's scratch folder, or None if its scratch lies beside it, with the draft."""
    if options.scratch_dir is not None:
        parent = paths.as_path(options.scratch_dir).absolute()
    elif paths.is_remote(target) and options.beam_options is None:
        parent = _private_folder()
    else:
        return None
    # The name is the same in each attempt, and is hidden in case it lies within a source.
    return parent / f".shardsmith-{xxhash.xxh3_64_hexdigest(os.fsencode(paths.absolute(target)))}"


@contextlib.contextmanager
def temporary_scratch(options: Options) -> Iterator[Path]:
    """Gives a new scratch folder for work that is never resumed, and removes it at the end."""
    parent = paths.as_path(options.scratch_dir or _private_folder())
    folder = parent / f".shardsmith-{uuid.uuid4().hex}"
    paths.make_folder(folder)
    try:
        yield folder
    finally:
        paths.remove_folder(folder)


def _private_folder() -> Path:
    """Returns a temporary folder that only this user may write to, since scratch holds pickles."""
    folder = Path(tempfile.gettempdir(), f"shardsmith-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise DataError(f"{folder} belongs to another user. Set scratch_dir to one of your own.")
    return folder
