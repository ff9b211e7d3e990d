"""Puts a Pascal VOC dataset's objects and splits together."""

import collections
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.core.names import SPLIT_WORDS
from shardsmith.core.tasks import Workspace
from shardsmith.errors import counted, list_some
from shardsmith.options import Options
from shardsmith.schema.types import Feature, features
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.annotation_format import (
    AnnotationFormat,
    AnnotationSearch,
    FileGroup,
)
from shardsmith.sources.tables.annotations.file_index import FileIndex, refuse_rivals
from shardsmith.sources.tables.annotations.model import Annotations
from shardsmith.sources.tables.annotations.small_files import parse_in_tasks, sample_heads
from shardsmith.sources.tables.annotations.split_members import listed_files, splits_by_name
from shardsmith.sources.tables.annotations.voc.xml_files import FLAGS, parse_xml

_ROOT_TAG = re.compile(rb"<(!DOCTYPE\s+)?annotation[\s>/\[]")
_LABELME_POLYGON = re.compile(rb"<imagesize>|<pt>")  # LabelMe's XML has the same root.
_SPLIT_FOLDER = re.compile(r"(.*/)?ImageSets(/Main)?", re.IGNORECASE)
_MASK_FOLDER = re.compile(r"(.*/)?Segmentation(Class|Object)\w*", re.IGNORECASE)
_TRAIN_AND_VALIDATION = "trainval"
_NO_POSE = "Unspecified"


class VocFormat(AnnotationFormat):
    """Reads the XML files of Pascal VOC, LabelImg, Roboflow and CVAT."""

    name = "Pascal VOC"

    def find_groups(self, search: AnnotationSearch) -> list[FileGroup]:
        by_folder = collections.defaultdict(list)
        for file in search.files:
            if file.suffix == ".xml":
                by_folder[file.folder].append(file)
        folders = [
            name for name, files in by_folder.items() if any(map(_is_voc, sample_heads(files)))
        ]
        if not folders:
            return []
        nearby = {file.location: file for file in (*search.listing.files, *search.files)}
        documents = [file for folder in folders for file in by_folder[folder]]
        name = f"{folders[0]}/*.xml" if len(folders) == 1 and folders[0] else "**/*.xml"
        return [FileGroup(name, [*filter(_is_split_list, nearby.values()), *documents])]

    def read_group(
        self, group: FileGroup, search: AnnotationSearch, options: Options, workspace: Workspace
    ) -> Sequence[Annotations]:
        findings = workspace.findings
        documents = [file for file in group.files if file.suffix == ".xml"]
        lists = [file for file in group.files if file.suffix != ".xml"]
        parts = parse_in_tasks(partial(parse_xml, options.encoding), documents, workspace)
        _warn_of_unread(sum((part.unread_tags for part in parts), collections.Counter()), findings)

        images = pa.concat_tables(part.images for part in parts)
        photos = [file for file in search.images if not _MASK_FOLDER.fullmatch(file.folder)]
        names = _image_names(documents, images["filename"].to_pylist(), photos, findings)
        splits = _stated_splits(documents, lists, options.encoding, findings)
        columns = {
            "file": names,
            "origin": [file.name for file in documents],
            "split": [splits.get(file.name) for file in documents],
        }
        images = images.drop_columns("filename")
        for name, values in columns.items():
            images = images.append_column(name, pa.array(values, arrays.TEXT))
        if len(photos) < len(search.images):
            masks = _left_out_masks(search.images, findings)
            images = pa.concat_tables([images, masks], promote_options="default")

        objects, extras = _with_extras(pa.concat_tables(part.objects for part in parts))
        problems = [problem for part in parts for problem in part.problems]
        return [Annotations(images, objects, features=extras, problems=problems)]


def _is_voc(head: bytes) -> bool:
    is_labelme = _LABELME_POLYGON.search(head) and b"<bndbox>" not in head
    return bool(_ROOT_TAG.search(head)) and not is_labelme


def _is_split_list(file: SourceFile) -> bool:
    if file.suffix != ".txt" or not _SPLIT_FOLDER.fullmatch(file.folder):
        return False
    return file.stem.lower() in (*SPLIT_WORDS, _TRAIN_AND_VALIDATION)


def _left_out_masks(images: Sequence[SourceFile], findings: Findings) -> pa.Table:
    """Returns rows that keep the pictures of VOC's segmentation task from becoming examples."""
    masks = [file.name for file in images if _MASK_FOLDER.fullmatch(file.folder)]
    findings.note(
        f"Left out {counted(len(masks), 'mask')}, which pairs reads: {list_some(masks, 2)}."
    )
    names = pa.array(masks, arrays.TEXT)
    return pa.table({"file": names, "origin": names, "is_faulty": [True] * len(masks)})


def _image_names(
    documents: Sequence[SourceFile],
    filenames: Sequence[str | None],
    source_images: Sequence[SourceFile],
    findings: Findings,
) -> list[str]:
    """Finds each file's image by the file's own name, since renaming leaves <filename> stale."""
    index = FileIndex(source_images)
    images, names, at_odds = [], [], []
    for document, filename in zip(documents, filenames, strict=True):
        filename = (filename or "").replace("\\", "/").rpartition("/")[2]
        namesake, stated = (index.named_like(document, each) for each in (document.stem, filename))
        if namesake and stated and namesake is not stated:
            at_odds.append(document.name)
        image = namesake or stated
        images.append(image)
        names.append(image.name if image else f"{document.folder}/{filename or document.stem}")
    refuse_rivals(documents, images)
    if at_odds:
        findings.warn(
            f"Ignored the <filename> of {counted(len(at_odds), 'file')} named after another image: "
            f"{list_some(at_odds, 3)}. If <filename> is right, rename the files."
        )
    return [name.lstrip("/") for name in names]


def _stated_splits(
    documents: Sequence[SourceFile], lists: Sequence[SourceFile], encoding: str, findings: Findings
) -> dict[str, str]:
    """Returns the splits that ImageSets gives, by the names of the XML files."""
    index = FileIndex(documents)
    members: dict[str, list[SourceFile]] = {split: [] for split in SPLIT_WORDS.values()}
    either = []
    for file in lists:
        if split := SPLIT_WORDS.get(file.stem.lower()):
            members[split] += listed_files(file, index, "XML file", encoding, findings)
        else:  # It repeats the other lists, whose absent files need no second warning.
            is_alone = not any(SPLIT_WORDS.get(other.stem.lower()) == "train" for other in lists)
            either += listed_files(
                file, index, "XML file", encoding, findings if is_alone else Findings()
            )
    return {file.name: "train" for file in either} | splits_by_name(members, findings)


def _with_extras(objects: pa.Table) -> tuple[pa.Table, dict[str, Feature]]:
    """Keeps the flags and the pose if any object states them, and returns their features."""
    extras: dict[str, Feature] = {}
    for name in (*FLAGS, "pose"):
        column, objects = objects[name], objects.drop_columns(name)
        if column.null_count == len(column):
            continue
        if name == "pose":
            column = column.fill_null(_NO_POSE)
            extras[name] = features.ClassLabel(names=sorted(column.unique().to_pylist()))
        else:
            column = column.fill_null(False)
            extras[name] = features.Scalar(np.bool_)
        objects = objects.append_column(name, column)
    return objects, extras


def _warn_of_unread(tags: collections.Counter[str], findings: Findings) -> None:
    if tags:
        counts = ", ".join(f"{count:,} <{tag}>" for tag, count in tags.most_common(5))
        findings.warn(
            f"Left out elements within objects: {counts}. "
            "To keep a part, such as a head, make it an <object> of its own."
        )
