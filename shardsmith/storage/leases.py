"""Keeps two builds of one dataset apart in an object store, which has no locks.

Each build writes a lease, which is an empty file named after the lock, and then lists its folder.
Of two that start together, at least one sees the other and steps back. The holder writes its lease
again every few seconds, so that the lease of a build that was killed runs out.
"""

import contextlib
import errno
import logging
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator

from shardsmith.core.tuning import tuning
from shardsmith.storage.interface import Storage

_RENEWALS_PER_LEASE = 6
_TOKEN = uuid.uuid4().hex[:8]  # Containers may have both their host name and their pid in common.


@contextlib.contextmanager
def holding(store: Storage, lock: str) -> Iterator[None]:
    """Waits for other builds, and holds a lease until the block ends.

    With a key that may not write, the block runs with no lease, since it can change nothing.
    """
    lease = own_lease(lock)
    if not _acquire(store, lock, lease):
        yield
        return
    has_ended = threading.Event()
    renewer = threading.Thread(target=_renew, args=(store, lease, has_ended), daemon=True)
    renewer.start()
    try:
        yield
    finally:
        has_ended.set()
        renewer.join()
        with contextlib.suppress(OSError):  # If the store is gone, the lease runs out.
            store.remove_file(lease)


def own_lease(lock: str) -> str:
    """Returns the path of this thread's lease. Another build removes it once it has run out."""
    return f"{lock}.{socket.gethostname()}_{os.getpid()}_{_TOKEN}{threading.get_ident():x}"


def _acquire(store: Storage, lock: str, lease: str) -> bool:
    """Waits until `lease` is the only one. Returns False if it may not be written."""
    has_warned = False
    while True:
        try:
            store.make_folder(lock.rpartition("/")[0])
            _write(store, lease)
        except OSError as error:
            if error.errno == errno.EACCES:
                return False
            raise
        holders = _other_holders(store, lock, lease)
        if not holders:
            return True
        store.remove_file(lease)
        if not has_warned:
            logging.getLogger("shardsmith").warning(
                f"Waiting for another build of this dataset, on {holders[0]}. If it was killed, "
                f"this one starts within {tuning.lease_seconds:g} seconds."
            )
            has_warned = True
        time.sleep(store.poll_seconds * random.SystemRandom().uniform(0.5, 2))  # To break a tie.


def _other_holders(store: Storage, lock: str, lease: str) -> list[str]:
    """Returns the hosts of the other leases that are alive, and removes those that are not."""
    folder = lock.rpartition("/")[0]
    hosts = []
    for entry in store.entries(folder):
        other = f"{folder}/{entry.name}"
        if other == lease or not other.startswith(f"{lock}."):
            continue
        host, pid, _ = other.removeprefix(f"{lock}.").rsplit("_", 2)
        with contextlib.suppress(FileNotFoundError):
            # Both times are the store's, so the machines' clocks need not agree.
            age = (store.stamp(lease).time - store.stamp(other).time) / 1e9
            if age > tuning.lease_seconds or _has_ended(host, int(pid)):
                store.remove_file(other)
            else:
                hosts.append(host)
    return hosts


def _has_ended(host: str, pid: int) -> bool:
    """Tells whether a process was on this machine, and is gone."""
    if host != socket.gethostname():
        return False
    try:
        os.kill(pid, 0)  # This sends no signal.
    except OSError as error:
        return error.errno == errno.ESRCH
    return False


def _renew(store: Storage, lease: str, has_ended: threading.Event) -> None:
    while not has_ended.wait(tuning.lease_seconds / _RENEWALS_PER_LEASE):
        with contextlib.suppress(OSError):  # The store may be back in time for the next.
            if store.exists(lease):  # One that another build has removed stays lost.
                _write(store, lease)


def _write(store: Storage, lease: str) -> None:
    with store.create(lease):
        pass
