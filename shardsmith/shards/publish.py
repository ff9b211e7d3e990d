"""Makes a dataset appear whole or not at all, one build at a time."""

import contextlib
import ctypes
import errno
import fcntl
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from shardsmith.storage import paths

_INFO = "dataset_info.json"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def is_published(target: Path) -> bool:
    return paths.exists(target / _INFO)


@contextlib.contextmanager
def work_folder(target: Path) -> Iterator[Path]:
    """A folder beside `target`, one rename away. TFDS ignores it, since it is no version.

    A build that is interrupted leaves it for the next to resume from. Any other removes it.
    """
    work = target.parent / f".{target.name}.work"
    with _lock(target.parent / f".{target.name}.lock"):
        if paths.exists(work / "old") and not paths.exists(target):  # Killed between two renames.
            paths.move(work / "old", target)
        try:
            yield work
        except Exception:
            paths.remove_folder(work)
            raise
        paths.remove_folder(work)


def publish(draft: Path, target: Path, work: Path) -> None:
    names = [name for name, _, _ in paths.entries(draft)]
    paths.remove_files(draft / name for name in names if name.endswith(paths.UNFINISHED))
    if paths.is_remote(target):
        return _move_files(draft, target)
    if not target.exists():
        return paths.move(draft, target)
    # The old dataset must not end up where a resumed build would take it for its draft.
    for name in ("new", "old"):
        paths.remove_folder(work / name)
    paths.move(draft, work / "new")
    if not _exchange(work / "new", target):
        paths.move(target, work / "old")
        paths.move(work / "new", target)
    return None


def _exchange(one: Path, other: Path) -> bool:
    """Swaps two folders in one step, where the system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = _AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE
    return rename is not None and rename(*arguments) == 0


def _move_files(draft: Path, target: Path) -> None:
    """Object stores rename no folders. The file that names the shards goes last."""
    names = sorted((name for name, _, _ in paths.entries(draft)), key=_INFO.__eq__)
    paths.make_folder(target)
    for name in names:
        paths.move(draft / name, target / name)
    present = {name for name, is_folder, _ in paths.entries(target) if not is_folder}
    paths.remove_files(target / name for name in present - {*names})


@contextlib.contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Held until the process ends, however it ends. Object stores have no locks."""
    if paths.is_remote(path):
        yield
        return
    made = [parent for parent in path.parents if not parent.exists()]
    while (descriptor := _locked(path)) is None:
        pass
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in made:
                parent.rmdir()
        os.close(descriptor)


def _locked(path: Path) -> int | None:
    """None if the build that held the file has removed it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileNotFoundError), path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logging.getLogger("shardsmith").warning("Waiting for another build of this dataset.")
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP):
                raise
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            return os.dup(file.fileno())
    return None
