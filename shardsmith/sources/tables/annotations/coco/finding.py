"""Tells COCO files from other JSON, and groups those that annotate the splits of one dataset."""

import collections
import os
import posixpath
import re
from collections.abc import Sequence

from shardsmith.core.names import SPLIT_WORDS
from shardsmith.core.tuning import KB
from shardsmith.sources.listing import Listing, SourceFile
from shardsmith.sources.tables.annotations.annotation_format import AnnotationSearch, FileGroup
from shardsmith.sources.tables.annotations.small_files import head_of

_HEAD_BYTES = 256 * KB
_LIST = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[')
_ITEM_KEY = re.compile(
    rb'"(file_name|coco_url|image_id|category_id|segmentation|supercategory)"\s*:'
    rb'|"categories"\s*:\s*\[\s*\{'
)
_SECOND_LINE_OF_JSON = re.compile(rb"\}\s*\n\s*\{")
_RESULT_KEYS = (b'"image_id"', b'"category_id"', b'"score"')
_SPLIT_WORD = re.compile(
    rf"(?i:(?<![a-z])({'|'.join(SPLIT_WORDS)})(?![a-z]))|(?<=[a-z])(Train|Val|Valid|Test)(?![a-z])"
)
_COCO_TASK = re.compile(r"instances|captions|person_keypoints|stuff|panoptic|image_info|")


def find_coco_groups(search: AnnotationSearch) -> list[FileGroup]:
    """Returns the groups of COCO files."""
    candidates = [file for file in search.files if file.suffix == ".json"]
    if not candidates:
        return []
    if not search.is_named or len(candidates) > 1:
        candidates = _not_named_as_images(candidates, search.images)
    files = [file for file in candidates if _is_coco(head_of(file, _HEAD_BYTES))]
    families = _by_task(files) if search.is_named else _by_place(files, search.images)
    return [FileGroup(_name_of(family, files, search), family) for family in families]


def holds_results(file: SourceFile) -> bool:
    """Tells whether a file begins as a model's detections do in COCO's format for results."""
    head = head_of(file, _HEAD_BYTES) if file.suffix == ".json" else b""
    return head.startswith(b"[") and all(key in head for key in _RESULT_KEYS)


def _not_named_as_images(files: list[SourceFile], images: Sequence[SourceFile]) -> list[SourceFile]:
    """Leaves out the files that each describe one image, as they may be very many."""
    stems = {image.stem for image in images}
    return [file for file in files if not {file.stem, file.stem.rpartition(".")[0]} & stems]


def _is_coco(head: bytes) -> bool:
    if not head.startswith(b"{") or _SECOND_LINE_OF_JSON.search(head):
        return False
    lists = set(_LIST.findall(head))
    is_whole = len(head) < _HEAD_BYTES // 4 and head.endswith(b"}")
    return len(lists) >= (2 if is_whole else 1) and _ITEM_KEY.search(head) is not None


def _by_task(files: list[SourceFile]) -> list[list[SourceFile]]:
    """Keeps named files together, unless they are for several of COCO's own tasks."""
    families = collections.defaultdict(list)
    for file in files:
        families[_COCO_TASK.findall(file.stem)[0]].append(file)
    return list(families.values())


def _by_place(files: list[SourceFile], images: Sequence[SourceFile]) -> list[list[SourceFile]]:
    """Groups files that differ only in their split, or that each lie with other images."""
    homes = {""}
    for folder in {image.folder for image in images}:
        while folder:
            homes.add(folder)
            folder = folder.rpartition("/")[0]
    families = collections.defaultdict(list)
    taken_homes = set()
    for file in files:
        home = file.folder
        while home not in homes:
            home = home.rpartition("/")[0]
        taken_homes.add(home)
        families[_SPLIT_WORD.sub("*", file.name.removeprefix(home).lstrip("/"))].append(file)
    are_apart = len(taken_homes) == len(files) > 1 and "" not in taken_homes
    return [files] if are_apart else list(families.values())


def _name_of(family: list[SourceFile], files: list[SourceFile], search: AnnotationSearch) -> str:
    """Returns a name or a glob that finds these files and none of the other COCO files."""
    in_source = set(search.listing.files) if search.is_named else None
    is_inside = in_source is None or in_source.issuperset(family)
    names = [file.name if is_inside else file.location for file in family]
    if len(names) == 1:
        return names[0]
    starred = {_SPLIT_WORD.sub("*", name) for name in names}
    base_names = {posixpath.basename(name) for name in starred}
    start = os.path.commonprefix(names)
    end = os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1]
    initials = "".join(sorted({name[len(start) :][:1] for name in names}))
    globs = [
        *(starred if len(starred) == 1 else ()),
        *(base_names if len(base_names) == 1 else ()),
        f"{start}[{initials}]*{end}",
    ]
    others = Listing(search.listing.root, files)
    return next((glob for glob in globs if others.matching(glob) == family), f"{start}**{end}")
