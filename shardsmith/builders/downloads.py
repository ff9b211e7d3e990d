"""Downloads the files that a builder lists in `URLS`."""

import os
from collections.abc import Mapping

import tensorflow_datasets as tfds

from shardsmith.errors import DataError
from shardsmith.sources.listing import Listing, SourceFile


def download(urls: Mapping[str, str], dl_manager: tfds.download.DownloadManager) -> Listing:
    """Downloads files, and lists them under the names that are the keys of `urls`."""
    try:
        local_paths = dl_manager.download(dict(urls))
    except tfds.download.download_manager.NonMatchingChecksumError as error:
        raise DataError(f"A download is not the file that was pinned. {error}") from None
    except (tfds.download.DownloadError, OSError) as error:
        raise DataError(
            f"A download failed: {error}\nTry again, or put the file in manual_dir."
        ) from None
    files = [SourceFile(name, os.fspath(path), is_named=True) for name, path in local_paths.items()]
    return Listing(os.fspath(dl_manager.download_dir), files)
