"""For each dataset that downloads, `<name>.tsv`: URL, size, SHA-256 and file name."""

from pathlib import Path

import tensorflow_datasets as tfds


def checksums_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.tsv")


def pinned_urls(name: str) -> dict[str, str]:
    """By file name."""
    infos = tfds.download.checksums.load_url_infos(checksums_path(name))
    return {info.filename: url for url, info in infos.items()}
