"""Makes a dataset appear whole or not at all, one build at a time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from shardsmith.storage import paths

_INFO_FILE = "dataset_info.json"  # It names the shards, and TFDS finds a dataset by it.


def is_published(target: Path) -> bool:
    """Tells whether a folder holds a finished dataset."""
    return paths.exists(target / _INFO_FILE)


@contextlib.contextmanager
def work_folder(target: Path) -> Iterator[Path]:
    """Locks a dataset against other builds, and gives the path of a folder to build it in.

    The folder lies beside `target`, one rename away. TFDS ignores it, since it is no version.
    A build that is interrupted leaves it for the next to resume from. Any other removes it.
    """
    storage = paths.storage_for(target)
    work = target.parent / f".{target.name}.work"
    with storage.lock(str(target.parent / f".{target.name}.lock")):
        storage.recover(str(target), str(work))
        try:
            yield work
        except Exception:
            paths.remove_folder(work)
            raise
        paths.remove_folder(work)


def publish(draft: Path, target: Path, work: Path) -> None:
    """Puts a finished draft at `target`, without the files that killed tasks left unfinished."""
    names = [entry.name for entry in paths.entries(draft)]
    paths.remove_files(draft / name for name in names if name.endswith(paths.UNFINISHED))
    paths.storage_for(target).publish(str(draft), str(target), str(work), last_name=_INFO_FILE)
