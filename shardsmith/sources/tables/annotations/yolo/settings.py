"""Reads what a YOLO dataset says of itself: its YAML file, or its list of classes."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from shardsmith.core.names import SPLIT_WORDS
from shardsmith.errors import DataError, Problem, bad_file, short_repr
from shardsmith.schema.keypoints import KeypointLayout
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.small_files import text_of

MAX_CLASSES = 100_000
_MAX_YAML_BYTES = 4 << 20
_MAX_KEYPOINTS = 10_000
_NOTHING = ("", "~", "null", "Null", "NULL", "None")


@dataclasses.dataclass(frozen=True)
class YoloSettings:
    """Holds what the label files cannot say.

    Attributes:
        classes: Each class's name by its id, if they are named.
        class_count: How many classes there are, if only that is stated.
        folder: The YAML file's `path`, from which those of the splits start.
        split_paths: The folders or lists of each split's images.
        keypoint_layout: The keypoints, in a dataset of poses.
        values_per_keypoint: 3, or 2 if the lines leave visibility out.
    """

    classes: Mapping[int, str] | None = None
    class_count: int | None = None
    folder: str = ""
    split_paths: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    keypoint_layout: KeypointLayout | None = None
    values_per_keypoint: int = 3


class _TextLoader(yaml.SafeLoader):
    """Keeps every value as text, so that classes such as `no`, `010` and `1.10` keep names."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuses a key that has two values, of which PyYAML would keep the last."""
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, "this key comes twice", key.start_mark)
            seen.add(key.value)
        return mapping

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Refuses an alias of nested lists, since a few of those stand for billions of items."""
        is_alias = self.check_event(yaml.AliasEvent)
        mark = self.peek_event().start_mark
        node = super().compose_node(parent, index)
        if is_alias and _is_nested(node):
            raise yaml.MarkedYAMLError(None, None, "an alias may not repeat nested values", mark)
        return node


def _is_nested(node: Any) -> bool:
    if isinstance(node, yaml.ScalarNode):
        return False
    children = [child[1] if isinstance(child, tuple) else child for child in node.value]
    return not node.end_mark or any(isinstance(child, yaml.CollectionNode) for child in children)


def read_yaml(file: SourceFile, encoding: str) -> YoloSettings:
    """Reads a file such as data.yaml. Its `download` script is never run."""
    text = text_of(file, encoding)
    try:
        if len(text) > _MAX_YAML_BYTES:
            raise ValueError(f"it is over the limit of {_MAX_YAML_BYTES >> 20} MB for YAML.")
        return _settings_of(yaml.load(text, _TextLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        reason = f"this is not plain YAML: {error.problem}. Mend it."
        raise bad_file(file.name, reason, line) from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise bad_file(file.name, str(error)) from None


def read_class_lists(files: Sequence[SourceFile], encoding: str) -> dict[int, str] | None:
    """Reads files such as classes.txt, of which each folder may have a copy."""
    lists = {file.name: text_of(file, encoding).rstrip().splitlines() for file in files}
    names = {name: [line.strip() for line in lines] for name, lines in lists.items() if lines}
    if not names:
        return None
    longest = max(names, key=lambda name: len(names[name]))
    for name, classes in names.items():
        # A labelling tool appends classes as they come up, so an earlier list may be shorter.
        if classes != names[longest][: len(classes)]:
            raise DataError(
                f"{longest} and {name} give the same ids to different classes. "
                "Make the lists and their labels agree, or remove the list that is wrong."
            )
    if "" in names[longest]:
        reason = "a blank line leaves the ids of the later classes in doubt. Fill it, or remove it."
        raise DataError(Problem(longest, reason, names[longest].index("") + 1))
    return dict(enumerate(names[longest]))


def _settings_of(document: object) -> YoloSettings:
    if not isinstance(document, dict):
        raise ValueError("it must have keys, such as names and train.")
    stated = {key: value for key, value in document.items() if value not in _NOTHING}
    classes = _classes(stated["names"]) if "names" in stated else None
    count = _integers([stated["nc"]], "nc")[0] if "nc" in stated else None
    if classes and count is not None and count != len(classes):
        raise ValueError(f"nc is {count}, but names has {len(classes)}. Make them agree.")
    if count is not None and count > MAX_CLASSES:
        raise ValueError(f"nc is over the limit of {MAX_CLASSES:,} classes.")
    split_paths: dict[str, list[str]] = {}
    for word, split in SPLIT_WORDS.items():  # Train comes first, and keeps the images it shares.
        for key in (word, word.title()):  # CVAT writes `Train`.
            if key in stated:
                split_paths.setdefault(split, []).extend(_texts(stated[key], key))
    folder = "".join(_texts(stated.get("path", ""), "path"))
    if "kpt_shape" not in stated:
        return YoloSettings(classes, count, folder, split_paths)
    return YoloSettings(classes, count, folder, split_paths, *_keypoints(stated))


def _classes(names: object) -> dict[int, str] | None:
    if isinstance(names, dict):
        ids = _integers(list(names), "the keys of names")
        return dict(sorted(zip(ids, _texts(list(names.values()), "names"), strict=True))) or None
    if isinstance(names, list):
        return dict(enumerate(_texts(names, "names"))) or None
    if str(names).endswith((".names", ".txt")):
        return None  # That list is found by its name.
    raise ValueError("names must list the classes, as in names: [cat, dog].")


def _keypoints(stated: Mapping[str, Any]) -> tuple[KeypointLayout, int]:
    shape = _integers(stated["kpt_shape"], "kpt_shape")
    if len(shape) != 2 or shape[1] not in (2, 3) or not 0 < shape[0] <= _MAX_KEYPOINTS:
        raise ValueError(
            f"kpt_shape must have the number of keypoints, at most {_MAX_KEYPOINTS:,}, "
            "and then 2 or 3, as in kpt_shape: [17, 3]."
        )
    count, values = shape
    by_class = stated.get("kpt_names", [])
    lists = by_class.values() if isinstance(by_class, dict) else [by_class]
    distinct = {tuple(_texts(names, "kpt_names")) for names in lists} - {()}
    # One tensor serves all the classes, so names that differ between them give way to numbers.
    names = distinct.pop() if len(distinct) == 1 else tuple(map(str, range(count)))
    if len(names) != count:
        raise ValueError(f"kpt_names has {len(names)} names for {count} keypoints. Mend it.")
    flipped = _integers(stated.get("flip_idx", []), "flip_idx") or None
    try:
        return KeypointLayout(names, flipped), values
    except DataError as error:
        raise ValueError(f"flip_idx {error}") from None


def _texts(value: object, key: str) -> list[str]:
    items: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError(f"{key} must have plain text. Put quotes around its values.")
    return [item.strip() for item in items]


def _integers(value: object, key: str) -> list[int]:
    texts = _texts(value, key)
    for text in texts:
        if not re.fullmatch("[0-9]{1,9}", text):
            raise ValueError(f"{key} must have whole numbers, and not {short_repr(text)}.")
    return list(map(int, texts))
