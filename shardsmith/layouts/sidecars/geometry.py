"""Tells sidecars that hold boxes or shapes from those that hold captions and plain values."""

import json
import re
from collections.abc import Iterable

from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts.media_columns import size_of
from shardsmith.layouts.sidecars.finding import JSON
from shardsmith.layouts.sidecars.reading import read_text
from shardsmith.sources.listing import SourceFile

_FILES_SAMPLED = 32
# As each line of YOLO, KITTI, DOTA and ICDAR has.
_FOUR_NUMBERS = re.compile(r"(?<!\S)(?:[-+]?\.?\d[\d.e+-]*(?:[\s,;]+|$)){4}")
_KEYS_OF_SHAPES = ("shapes", "annotations", "objects")  # LabelMe's, COCO's and Cityscapes'.


def may_be_geometry(files: Iterable[SourceFile], encoding: str, workspace: Workspace) -> bool:
    """Tells whether a sample of some sidecars looks like annotations. Empty files do too."""
    filled = [file for file in files if size_of(file, workspace)]
    sample = filled[:: max(1, len(filled) // _FILES_SAMPLED)]
    try:
        texts = [text for file in sample if (text := read_text(file.location, encoding))]
    except DataError:  # Reading them all will name every file at fault.
        return False
    if texts and sample[0].suffix == JSON:
        return any(map(_has_shapes, texts))
    return 2 * sum(_FOUR_NUMBERS.search(text) is not None for text in texts) >= len(texts)


def _has_shapes(text: str) -> bool:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    lists = [value.get(key) for key in _KEYS_OF_SHAPES] if isinstance(value, dict) else []
    return any(isinstance(items, list) and items and isinstance(items[0], dict) for items in lists)
