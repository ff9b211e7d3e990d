"""Measures how long a feature is in each example, and keeps the answer in the user's cache."""

import contextlib
import hashlib
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from shardsmith.core.structure import Place
from shardsmith.loading.decoding.decoder import Decoder
from shardsmith.loading.order.scan import scan
from shardsmith.loading.order.streams import Source
from shardsmith.loading.user_cache import cache_folder

_FORMAT_VERSION = 1


def measure_lengths(source: Source, place: Place) -> np.ndarray:
    """Returns the size of a feature's first axis in each example, in the smallest unsigned type."""
    folder = cache_folder()
    if folder is None:
        return _scan_lengths(source, place)
    identity = repr((source.records.fingerprint, place, source.features.to_json()))
    digest = hashlib.sha256(identity.encode()).hexdigest()
    path = folder / f"lengths-{_FORMAT_VERSION}" / f"{digest}.npz"
    # An absent file is made, and so is a damaged one, which fails the checksum of its archive.
    unreadable = OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile
    with contextlib.suppress(*unreadable), path.open("rb") as file:
        return np.load(file)["lengths"]
    lengths = _scan_lengths(source, place)
    with contextlib.suppress(OSError):  # A cache that is full or read-only costs only time.
        _save(lengths, path)
    return lengths


def _scan_lengths(source: Source, place: Place) -> np.ndarray:
    chunks = [np.zeros(0, np.uint8)]
    for _, sizes in scan(source, Decoder(source.features, [place]).measure):
        lengths = sizes[place][:, 0]
        chunks.append(lengths.astype(np.min_scalar_type(lengths.max())))
    return np.concatenate(chunks)


def _save(lengths: np.ndarray, path: Path) -> None:
    """Writes the file in one step, as other hosts may be reading or writing it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        np.savez(draft, lengths=lengths)
        draft.replace(path)
