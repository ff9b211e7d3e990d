"""Tells a YOLO dataset's files from the other text files beside some images."""

import collections
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shardsmith.core.names import SPLIT_WORDS
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.annotation_format import AnnotationSearch, FileGroup
from shardsmith.sources.tables.annotations.file_index import FileIndex
from shardsmith.sources.tables.annotations.small_files import head_of, sample_heads

_YAML_BYTES_SEARCHED = 1 << 20
YAML_SUFFIXES = (".yaml", ".yml")
_KEY = re.compile(rb"""(?m)(?:^|[{,] *)["']?(names|nc|train|kpt_shape)["']? *:""")
# A class id and four fractions, not all whole. Commas pass, for the parser to say what is wrong.
_LABEL_LINE = re.compile(
    rb"(?m)^(?=.*(\.\d| 0,\d))[ \t]*\d+(\.0*(e\+0\d)?)?"
    rb"([ \t,]+-?([01]|[01]?[.,]\d+|[01]\.|\d(\.\d*)?[eE]-\d+|[01]\.\d+e\+00)(?![\d.])){4}"
)
_CLASS_LIST = re.compile(r"(.*/)?(_?classes\.txt|[^/]*\.names|_darknet\.labels)(\.gz)?", re.I)
_LABEL_FOLDER = re.compile(r"(.*/)?labels(/.*)?", re.I)
_IMAGE_LINE = re.compile(
    rb"[^\r\n]*\.(jpe?g|png|bmp|tiff?|webp|gif|avif|p[bgp]m)[ \t]*(\r|\n|$)", re.I
)


class YoloFiles(NamedTuple):
    """Holds a group's files by their roles."""

    yaml: SourceFile | None
    class_lists: list[SourceFile]
    image_lists: list[SourceFile]
    labels: list[SourceFile]

    @classmethod
    def of(cls, group: FileGroup, images: FileIndex) -> "YoloFiles":
        """Tells the files of a group apart."""
        yaml, class_lists, image_lists, labels = None, [], [], []
        for file in group.files:
            if file.suffix in YAML_SUFFIXES:
                yaml = file
            elif _CLASS_LIST.fullmatch(file.name):
                class_lists.append(file)
            elif _is_image_list(file, images):
                image_lists.append(file)
            else:
                labels.append(file)
        return cls(yaml, class_lists, image_lists, labels)


def find_groups(search: AnnotationSearch) -> list[FileGroup]:
    """Returns a group for each YAML file that could describe the labels, or one with none."""
    yamls = _dataset_yamls(search.files)
    texts = [file for file in search.files if file.suffix == ".txt"]
    if not texts and not yamls:
        return []
    images = FileIndex(search.images)
    labels = _label_files(texts, images, is_declared=bool(yamls))
    if search.is_named and yamls and not labels:
        labels = _label_files(search.listing.with_suffix({".txt"}), images, is_declared=True)
    elif not labels:
        return []
    if search.is_named and not yamls:
        yamls = _dataset_yamls(search.listing.files)

    nearby = {file.location: file for file in (*search.listing.files, *search.files)}
    for file in labels:
        del nearby[file.location]
    lists = [
        file
        for file in nearby.values()
        if _CLASS_LIST.fullmatch(file.name)
        or ((yamls or file.stem.lower() in SPLIT_WORDS) and _is_image_list(file, images))
    ]
    if yamls:
        return [FileGroup(yaml.name, [yaml, *lists, *labels]) for yaml in yamls]
    folder, *others = {file.folder for file in labels}
    name = f"{folder}/*.txt" if folder and not others else "**/*.txt"
    return [FileGroup(name, [*lists, *labels])]


def has_label_lines(files: Sequence[SourceFile]) -> bool:
    """Tells whether a sample of some text files has a line of YOLO's form."""
    return any(map(_LABEL_LINE.search, sample_heads(files)))


def _dataset_yamls(files: Iterable[SourceFile]) -> list[SourceFile]:
    """Leaves out the YAML files of models and of training runs."""
    yamls = []
    for file in files:
        if file.suffix in YAML_SUFFIXES:
            text = head_of(file, _YAML_BYTES_SEARCHED).replace(b"\r", b"\n")
            keys = set(_KEY.findall(text))
            if b"names" in keys or (b"train" in keys and len(keys) > 1) or keys == {b"kpt_shape"}:
                yamls.append(file)
    return yamls


def _label_files(
    texts: Sequence[SourceFile], images: FileIndex, is_declared: bool
) -> list[SourceFile]:
    """Returns the label files. A few of each folder are read, since captions are named alike.

    Args:
        texts: The text files.
        images: The source's images.
        is_declared: Whether a YAML file says that there are labels.
    """
    by_folder = collections.defaultdict(list)
    for file in texts:
        if not _CLASS_LIST.fullmatch(file.name):
            by_folder[file.folder].append(file)
    labels, blank = [], []
    for folder, files in by_folder.items():
        paired = [file for file in files if images.namesakes(file.stem)]
        is_label_folder = _LABEL_FOLDER.fullmatch(folder)
        heads = sample_heads(paired or (files if is_label_folder else []))
        has_labels = any(map(_LABEL_LINE.search, heads))
        if is_label_folder:
            files = [file for file in files if not _is_note(file, images)]
            if has_labels or is_declared:
                labels += files
            else:
                blank += files
        elif has_labels or (is_declared and paired and all(head[:1].isdigit() for head in heads)):
            labels += [
                file
                for file in files
                if images.namesakes(file.stem) or _LABEL_LINE.search(head_of(file))
            ]
        elif not heads:
            blank += paired
    return labels + blank if labels else []


def _is_note(file: SourceFile, images: FileIndex) -> bool:
    is_named_so = re.match("readme|licen[cs]e|notes?$", file.stem, re.I)
    return bool(is_named_so and not images.namesakes(file.stem)) or _is_image_list(file, images)


def _is_image_list(file: SourceFile, images: FileIndex) -> bool:
    if file.suffix != ".txt" or images.namesakes(file.stem):
        return False
    may_be_list = file.stem.lower() in SPLIT_WORDS or not _LABEL_FOLDER.fullmatch(file.folder)
    return may_be_list and bool(_IMAGE_LINE.match(head_of(file)))
