"""The record of a source by which a later build can tell whether it has changed."""

from typing import NamedTuple


class Fingerprint(NamedTuple):
    """Identifies the content of a source file, or of a table in memory.

    Attributes:
        name: The file's absolute path, or the table's name.
        size: Its size in bytes.
        digest: A digest of its content.
        stamp: A file's time of change, from `paths.stamp`. A table has none.
        access: What `paths.stamp` gave for its permissions, owners and links.
    """

    name: str
    size: int
    digest: str
    stamp: int | None = None
    access: int = 0
