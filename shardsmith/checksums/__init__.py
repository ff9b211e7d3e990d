"""Pins the catalog's downloads. Each line of `<name>.tsv` has a URL, size, SHA-256 and name."""

from pathlib import Path


def checksums_path(name: str) -> Path:
    """Returns the file that pins the downloads of a dataset in the catalog."""
    return Path(__file__).with_name(f"{name}.tsv")


def pinned_urls(name: str) -> dict[str, str]:
    """Returns the URL of each file that a dataset in the catalog downloads, by file name."""
    # Importing TFDS registers the catalog, which calls this function, so it must exist by then.
    import tensorflow_datasets as tfds

    url_infos = tfds.download.checksums.load_url_infos(checksums_path(name))
    return {info.filename: url for url, info in url_infos.items()}
