"""Finds the images of each split that a YAML file or lists of images name."""

import collections
import posixpath
from collections.abc import Iterator, Sequence

from shardsmith.core.findings import Findings
from shardsmith.core.names import SPLIT_WORDS
from shardsmith.errors import DataError, Problem
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.file_index import FileIndex, split_of_folder
from shardsmith.sources.tables.annotations.split_members import listed_files, splits_by_name
from shardsmith.sources.tables.annotations.yolo.finding import YoloFiles
from shardsmith.sources.tables.annotations.yolo.settings import YoloSettings


def stated_splits(
    files: YoloFiles,
    settings: YoloSettings,
    images: Sequence[SourceFile],
    encoding: str,
    findings: Findings,
) -> dict[str, str]:
    """Returns the split of each image that has one, by the image's name."""
    index = FileIndex(images)
    members: dict[str, list[SourceFile]] = {split: [] for split in SPLIT_WORDS.values()}
    if not files.yaml or not settings.split_paths:
        for file in files.image_lists:
            if split := SPLIT_WORDS.get(file.stem.lower()):
                members[split] += listed_files(file, index, "image", encoding, findings)
        return splits_by_name(members, findings)

    folders = _by_folder(images)
    lists = {file.name.casefold(): file for file in files.image_lists}
    for split, stated_paths in settings.split_paths.items():
        for stated in stated_paths:
            candidates = _possible_names(stated, settings.folder, files.yaml.folder)
            path = next((path for path in candidates if path in folders or path in lists), None)
            if path is None:
                findings.warn(
                    f"{files.yaml.name} has {stated!r} for {split}, but the source has no such "
                    "images. Mend the path, or take it out."
                )
            elif path in lists:
                members[split] += listed_files(lists[path], index, "image", encoding, findings)
            else:
                members[split] += folders[path]
    if not any(members.values()):
        reason = (
            "the paths of its splits lead to none of the source's images. Write them from the "
            "folder of this file, as in train: images/train, or take them out."
        )
        raise DataError(Problem(files.yaml.name, reason))
    return splits_by_name(members, findings)


def _by_folder(images: Sequence[SourceFile]) -> dict[str, list[SourceFile]]:
    """Returns the images at any depth in each folder, by its name in lower case."""
    folders = collections.defaultdict(list)
    for image in images:
        parts = image.name.casefold().split("/")
        for depth in range(len(parts)):
            folders["/".join(parts[:depth]) or "."].append(image)
    return folders


def _possible_names(stated: str, base: str, yaml_folder: str) -> Iterator[str]:
    """Yields the names within the source that a path may mean, the likeliest first.

    Paths are often another machine's, or start with a needless `../`, so their ends are tried too.
    """
    stated, base = (path.replace("\\", "/") for path in (stated, base))
    whole = posixpath.normpath(posixpath.join(base, stated))
    parts = whole.split("/")
    for start in range(len(parts)):
        ending = "/".join(parts[start:])
        # Cut any shorter, `test/images` would stand for a folder of all the images.
        if split_of_folder(ending) == split_of_folder(whole):
            yield posixpath.normpath(posixpath.join(yaml_folder, ending)).casefold()
            yield ending.casefold()
    yield posixpath.normpath(posixpath.join(yaml_folder, stated)).casefold()
