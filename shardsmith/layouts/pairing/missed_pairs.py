"""Asks about pictures that look like pairs, although their names do not say how they pair."""

import collections
import os
import posixpath
import re
from collections.abc import Sequence

from shardsmith.layouts.pairing.patterns import ID
from shardsmith.sources.listing import SourceFile

_FOLDER_OF_IMAGES = re.compile(r"(?<![a-z])(image|img|input)s?(?![a-z\d])")
_FOLDER_OF_MASKS = re.compile(
    r"(?<![a-z])(label|mask|gt|seg|segmentation|ann|annotation|ground.?truth|manual)s?(?![a-z])"
)
_NEGATION = re.compile(r"(?<![a-z])(no|non|not|without)(?![a-z])")
# Of two files of one name, the picture is likelier to have the earlier suffix.
_PICTURES_FIRST = (".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")


def question_about_pairs(pictures: Sequence[SourceFile]) -> str | None:
    """Returns a question with a setting for each answer, if some pictures may be others' masks."""
    return _question_about_namesakes(pictures) or _question_about_folders(pictures)


def _question_about_namesakes(pictures: Sequence[SourceFile]) -> str | None:
    """Asks if most files are like `001.bmp` beside `001.png`."""
    if len({file.suffix for file in pictures}) < 2:
        return None
    by_stem = collections.defaultdict(list)
    for file in pictures:
        by_stem[file.folder, file.stem].append(file)
    twins = [files for files in by_stem.values() if files[0].suffix != files[-1].suffix]
    if 2 * sum(map(len, twins)) <= len(pictures):
        return None
    image, *_, mask = sorted(twins[0], key=_rank_as_picture)
    image_suffix, mask_suffix = (posixpath.splitext(file.name)[1] for file in (image, mask))
    return (
        f"Most pictures have a namesake, as {image.name!r} has {mask.name!r}. If they are images "
        f"and their masks, set pairs to 'image={ID}{image_suffix},mask={ID}{mask_suffix}', or the "
        f"other way round. If they are copies, set images to '*{image_suffix}'. If each is an "
        "example, set images to '*'."
    )


def _rank_as_picture(file: SourceFile) -> int:
    return (*_PICTURES_FIRST, file.suffix).index(file.suffix)


def _question_about_folders(pictures: Sequence[SourceFile]) -> str | None:
    """Asks if a folder such as `image` lies beside one such as `label`."""
    of_images, of_masks = {}, {}  # By the folder above.
    for folder in sorted({file.folder for file in pictures}):
        parts = folder.split("/")
        for depth, part in enumerate(parts):
            words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", part).lower()
            if _NEGATION.search(words):  # As in the classes `images_no_mask` and `images_mask`.
                return None
            if _FOLDER_OF_MASKS.search(words):
                of_masks["/".join(parts[:depth])] = part
            elif _FOLDER_OF_IMAGES.search(words):
                of_images["/".join(parts[:depth])] = part
    parent = min(of_images.keys() & of_masks.keys(), default=None)
    if parent is None:
        return None
    images, masks = of_images[parent], of_masks[parent]
    pairs = f"image={_pattern_of(pictures, images)},mask={_pattern_of(pictures, masks)}"
    return (
        f"The folders {images!r} and {masks!r} may hold images and their masks, but the names in "
        f"them show no pairs. If they do, set pairs to patterns in which {ID} stands for the same "
        f"text, such as {pairs!r}. If each picture is an example, set images to '*'."
    )


def _pattern_of(pictures: Sequence[SourceFile], folder: str) -> str:
    """Returns a pattern for the files below a folder, with the words that all their names share."""
    files = [file for file in pictures if folder in file.folder.split("/")]
    starts = [re.sub(r"\d.*", "", file.stem) for file in files]
    endings = [re.sub(r"^\D*\d+([_.-]\d+)*", "", file.stem) for file in files]
    has_numbers = all(start != file.stem for start, file in zip(starts, files, strict=True))
    start = os.path.commonprefix(starts) if has_numbers else ""
    ending = os.path.commonprefix([ending[::-1] for ending in endings])[::-1] if has_numbers else ""
    between = "*/" * files[0].folder.split("/")[::-1].index(folder) if start else ""
    suffixes = {file.suffix for file in files}
    suffix = posixpath.splitext(files[0].name)[1] if len(suffixes) == 1 else ".*"
    return f"{folder}/{between}{start}{ID}{ending}{suffix}"
