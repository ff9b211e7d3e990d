"""Reads COCO files of any size, a part of a list at a time."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Task, Workspace, run_bundled
from shardsmith.errors import bad_file, list_some
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.annotation_format import (
    AnnotationFormat,
    AnnotationSearch,
    FileGroup,
)
from shardsmith.sources.tables.annotations.coco.categories import read_categories
from shardsmith.sources.tables.annotations.coco.finding import find_coco_groups
from shardsmith.sources.tables.annotations.coco.items import (
    ANNOTATION_FIELDS,
    IMAGE_FIELDS,
    Fields,
    read_items,
)
from shardsmith.sources.tables.annotations.coco.tables import (
    CocoTables,
    are_captions,
    with_one_type_of_id,
)
from shardsmith.sources.tables.annotations.model import Annotations
from shardsmith.sources.tables.json.outline import ListPart, OutlinedValue, outline
from shardsmith.sources.text_files import open_text
from shardsmith.storage import paths

# These say where a photo came from, or repeat what is stored.
_NEEDLESS_KEYS = {"license", "flickr_url", "url", "date_captured", "extra", "num_keypoints"}
_PLACING_KEYS = {"bbox", "segmentation", "keypoints", "caption"}
_PEEK_BYTES = 256


class _Lists(NamedTuple):
    images: OutlinedValue
    annotations: OutlinedValue
    categories: OutlinedValue


class CocoFormat(AnnotationFormat):
    """Reads COCO's files of instances, keypoints and captions."""

    name = "COCO"

    def find_groups(self, search: AnnotationSearch) -> list[FileGroup]:
        return find_coco_groups(search)

    def read_group(
        self, group: FileGroup, search: AnnotationSearch, options: Options, workspace: Workspace
    ) -> Sequence[Annotations]:
        opening = [
            Task(
                partial(_find_lists, file, options.encoding, workspace.new_path("coco")),
                paths.size(file.location),
                is_io_bound=True,
            )
            for file in group.files
        ]
        all_lists = run_bundled(workspace.run, "Opening annotations", opening)
        if options.columns is None:
            _warn_of_unread_keys(all_lists, workspace.findings)
        images = _read_images(all_lists, workspace)
        keys = {key for lists in all_lists for key in lists.annotations.item_keys}
        files = [
            _start_tables(*each, keys, workspace.findings)
            for each in zip(group.files, all_lists, images, strict=True)
        ]
        owners, tasks = [], []
        for tables, lists in zip(files, all_lists, strict=True):
            owners += [tables] * len(lists.annotations.parts)
            tasks += [_reading_task(part, ANNOTATION_FIELDS) for part in lists.annotations.parts]
        for tables, items in zip(owners, workspace.run("Reading objects", tasks), strict=True):
            tables.add(items)
        return [tables.annotations() for tables in files]


def _find_lists(file: SourceFile, encoding: str, copy: paths.Location) -> _Lists:
    """Finds a file's three lists, and refuses the kinds of COCO file that have no objects."""
    span = open_text(file.location, encoding, copy)
    head = span.read(_PEEK_BYTES).tobytes().lstrip()
    if b"\0" in head:
        raise bad_file(file.name, "the text is not utf-8. Set encoding to utf-16.")
    members = outline(span)
    absent = OutlinedValue(span, span, b"null", [], [])
    lists = _Lists(*(members.get(key, absent) for key in _Lists._fields))
    for key, member in lists._asdict().items():
        if not member.is_list:
            raise bad_file(file.name, f"its {key} are not a list. Write them as a list of objects.")
    keys = set(lists.annotations.item_keys)
    if "segments_info" in keys:
        raise bad_file(
            file.name,
            "this is a panoptic file, whose segments lie in PNG files and cannot be read. "
            "Set metadata to a file of instances.",
        )
    if not lists.images.parts:
        raise bad_file(
            file.name, "it has no images. Add a list of them, each with id and file_name."
        )
    if keys and not keys & _PLACING_KEYS:
        raise bad_file(
            file.name,
            "no annotation has a bbox, a segmentation, keypoints or a caption. For the classes of "
            "whole images, set metadata to a table of file names and labels.",
        )
    return lists


def _reading_task(part: ListPart, fields: Fields) -> Task[pa.Table]:
    return Task(partial(read_items, part, fields), part.size)


def _read_images(all_lists: Sequence[_Lists], workspace: Workspace) -> list[pa.Table]:
    """Returns the images of each file. If the ids of one file are text, all become text."""
    tasks = [
        _reading_task(part, IMAGE_FIELDS) for lists in all_lists for part in lists.images.parts
    ]
    parts = iter(with_one_type_of_id(run_bundled(workspace.run, "Reading annotations", tasks)))
    return [pa.concat_tables(islice(parts, len(lists.images.parts))) for lists in all_lists]


def _start_tables(
    file: SourceFile, lists: _Lists, images: pa.Table, keys: set[str], findings: Findings
) -> CocoTables:
    """Returns a file's images and categories, to which its annotations are yet to be added.

    `keys` are those of the whole group's annotations, so that all splits get the same features.
    """
    own_keys = lists.annotations.item_keys
    if not own_keys:
        findings.warn(
            f"{file.name} has no annotations, so its images are stored as showing no objects. "
            "If they are only unlabelled, do not train or score on them."
        )
    items = (item for part in lists.categories.parts for item in part.parse())
    categories = read_categories(items, file.name)
    return CocoTables(file, images, categories, keys, are_captions(own_keys or keys))


def _warn_of_unread_keys(all_lists: Sequence[_Lists], findings: Findings) -> None:
    for noun, fields in (("images", IMAGE_FIELDS), ("annotations", ANNOTATION_FIELDS)):
        keys = {key for lists in all_lists for key in getattr(lists, noun).item_keys}
        # Attributes are read only to find rotated boxes.
        if unread := keys - _NEEDLESS_KEYS - (fields.keys() - {"attributes"}):
            findings.warn(
                f"These keys of the COCO {noun} are not stored: {list_some(sorted(unread))}. "
                "If you do not need them, set columns to the features that you do."
            )
