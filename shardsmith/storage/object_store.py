"""Defines the base of object stores, which have no locks and cannot rename a folder."""

import abc
import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager

from shardsmith.storage import leases
from shardsmith.storage.interface import Handover, Storage
from shardsmith.storage.local import side_by_side, unfinished_file

_COMMIT_FILE = "commit.json"  # In the work folder, for as long as a draft is being copied in.


class ObjectStore(Storage):
    """Writes, locks and publishes with what any store can do: put, copy and delete whole files."""

    is_remote = True
    poll_seconds = 1.0

    @abc.abstractmethod
    def upload(self, local_path: str, path: str) -> None:
        """Copies a local file to the store. If that fails, `path` stays as it was."""

    @abc.abstractmethod
    def copy(self, source: str, target: str) -> None:
        """Copies a file within the store, over any that is there."""

    def absolute(self, path: str) -> str:
        return path

    @contextlib.contextmanager
    def stage(self, path: str) -> Iterator[str]:
        # A store's own stream cannot be called off: closing it commits whatever it has been given.
        with unfinished_file(tempfile.gettempdir()) as unfinished:
            yield unfinished
            self.upload(unfinished, path)

    def link(self, source: str, path: str) -> None:
        self.copy(source, path)

    def download(self, path: str, local_path: str) -> None:
        """Copies a file of the store to a local disk."""
        with self.open(path) as remote, open(local_path, "wb") as local:
            shutil.copyfileobj(remote, local, 8 << 20)

    def lock(self, path: str) -> AbstractContextManager[None]:
        return leases.holding(self, path)

    def holds_lock(self, path: str) -> bool:
        return self.exists(leases.own_lease(path))

    def publish(self, draft: str, target: str, work: str, handover: Handover) -> None:
        """Commits to the draft with one write. Until then, nothing at `target` is touched."""
        names = self._names(draft, handover)
        earlier = self._names(target, handover) if self.exists(target) else []
        earlier = [name for name in earlier if name not in handover.spared]
        if handover.earlier_to is not None:
            self.remove_folder(handover.earlier_to)
            self._copy_in_order(earlier, target, handover.earlier_to, stale=[])
        commit = {"draft": draft, "names": names, "stale": sorted(set(earlier) - set(names))}
        with self.create(f"{work}/{_COMMIT_FILE}") as stream:
            stream.write(json.dumps(commit).encode())
        self.recover(target, work)
        self.remove_folder(draft)

    def recover(self, target: str, work: str) -> None:
        """Copies in the draft that was committed to, if there is one. It can be run again."""
        commit_file = f"{work}/{_COMMIT_FILE}"
        if self.exists(commit_file):
            commit = json.loads(self.read_bytes(commit_file))
            self._copy_in_order(commit["names"], commit["draft"], target, commit["stale"])
            self.remove_file(commit_file)

    def _names(self, folder: str, handover: Handover) -> list[str]:
        """Lists a folder's files, in the order in which they may appear."""
        names = sorted(entry.name for entry in self.entries(folder) if not entry.is_folder)
        return sorted(names, key=lambda n: (n != handover.first_name, n == handover.last_name))

    def _copy_in_order(self, names: list[str], source: str, target: str, stale: list[str]) -> None:
        """Copies files and removes stale ones. Meanwhile, `target` lacks the last of the names."""

        def copy(name: str) -> None:
            self.copy(f"{source}/{name}", f"{target}/{name}")

        *others, last = names
        self.make_folder(target)
        self.remove_file(f"{target}/{last}")  # No reader may find a mix of two datasets.
        side_by_side(copy, others[:1])
        side_by_side(copy, others[1:])
        side_by_side(self.remove_file, [f"{target}/{name}" for name in stale])
        copy(last)
