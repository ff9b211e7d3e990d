"""Decides which class id each value or colour of a mask stands for."""

import dataclasses
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from PIL import ImageColor

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.core.inherited import earlier_first
from shardsmith.errors import DataError, counted, list_some
from shardsmith.options import Options
from shardsmith.sources.media.image_files import mask_facts
from shardsmith.sources.media.image_files.facts import ImageFacts
from shardsmith.sources.media.image_files.stored_image import StoredImage

Colour: TypeAlias = tuple[int, ...]  # Red, green and blue.

UNLABELLED = 255  # The id that losses are usually told to ignore.
_VALUES_SHOWN = 20
_CHANNEL_WEIGHTS = np.array([1 << 16, 1 << 8, 1])  # They make one number of a colour.


@dataclasses.dataclass(frozen=True)
class IdMapping:
    """Turns a mask's pixels into class ids. By default, its stored values are the ids.

    Attributes:
        colours: The colour of each class id, if the files hold colours.
        reads_shades: Whether those colours also apply to grey files, and to those with a palette.
        values: The stored value of each class id, if that is not the id itself.
    """

    colours: tuple[Colour, ...] = ()
    reads_shades: bool = False
    values: tuple[int, ...] = ()

    @property
    def changes_values(self) -> bool:
        """Whether even a file of one channel has other values than its ids."""
        return self.reads_shades or bool(self.values)

    @property
    def class_count(self) -> int:
        """How many ids it gives, or 0 if the files decide that."""
        return len(self.colours or self.values)

    def ids(self, image: StoredImage, dtype: np.dtype) -> np.ndarray:
        """Returns a file's class ids, by height, width and one channel."""
        if self.colours and (self.reads_shades or mask_facts.has_colours(image)):
            return _positions(mask_facts.mask_colours(image), np.array(self.colours), dtype)
        stored = mask_facts.mask_ids(image)
        if self.values:
            return _positions(stored, np.array(self.values)[:, None], dtype)
        return stored.astype(dtype)


def _positions(pixels: np.ndarray, listed: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Returns where each pixel, of one channel or of three, comes in a list that has them all."""
    weights = _CHANNEL_WEIGHTS[-pixels.shape[-1] :]
    codes = listed @ weights
    order = np.argsort(codes)
    ids = np.empty((*pixels.shape[:2], 1), dtype)
    for rows in arrays.stripes(pixels):
        ids[rows, :, 0] = order[np.searchsorted(codes, pixels[rows] @ weights, sorter=order)]
    return ids


def choose_mapping(
    name: str,
    facts: Sequence[ImageFacts],
    options: Options,
    earlier: Sequence[str] | None,
    findings: Findings,
) -> IdMapping:
    """Returns the mapping that the options ask for, or else the one that the files call for.

    `earlier` has the colours whose ids are taken. Others come after them. It is empty if an
    earlier dataset had this mask with no colours.
    """
    if options.mask_values:
        return IdMapping(values=tuple(options.mask_values))
    if options.mask_colors:
        return _given_colours(name, facts, _parse_colours(options.mask_colors), findings)
    has_only_colours = all(file.colours for file in facts)  # Which may all be grey.
    if not is_coloured(facts) and not (earlier and has_only_colours):
        if earlier:
            findings.warn(
                f"{name!r} had colours, and has stored values, which are taken as its class ids. "
                f"To read them as colours, set mask_colors to {','.join(earlier)} and any others."
            )
        findings.note(_describe_values(name, values_in(facts)))
        return IdMapping()
    found = sorted(frozenset().union(*(file.colours for file in facts)))
    seen = earlier_first(_parse_colours(earlier or ()), found)
    if len(seen) > mask_facts.MAX_COLOURS or not has_only_colours:
        raise DataError(
            f"The files of {name!r} hold over {mask_facts.MAX_COLOURS} colours, or mix colours "
            "with class ids. Set mask_colors to the colour of each class, or make it an image in "
            "features."
        )
    if earlier is not None and not earlier:
        findings.warn(
            f"{name!r} had stored values and has colours, so its earlier class ids could not be "
            "kept. Set mask_colors to the colour of each id."
        )
    legend = ", ".join(f"{class_id} is {as_hex(colour)}" for class_id, colour in enumerate(seen))
    findings.note(f"In {name!r}, class {legend}. Set mask_colors to fix these ids.")
    return IdMapping(tuple(seen))


def is_coloured(facts: Sequence[ImageFacts]) -> bool:
    """Tells whether some file holds a colour that is no grey, and not by way of a palette."""
    return not all(file.values for file in facts)


def values_in(facts: Sequence[ImageFacts]) -> list[float]:
    """Returns the values that some files store, in rising order."""
    return sorted(set().union(*{file.values for file in facts}))


def as_setting(values: Sequence[float]) -> str:
    """Spells values as the flag takes them."""
    return ",".join(map(str, values))


def as_hex(colour: Colour) -> str:
    """Spells a colour as `#ff0000`."""
    return f"#{bytes(colour).hex()}"


def _describe_values(name: str, values: list[float]) -> str:
    if len(values) > _VALUES_SHOWN:
        return f"{name!r} has {counted(len(values), 'value')}, from {values[0]} to {values[-1]}."
    listed = f"{name!r} has the values {list_some(values, _VALUES_SHOWN)}."
    if values[-1] == len(values) - 1:
        return listed
    return f"{listed} To number them from 0, set mask_values to {as_setting(values)}."


def _given_colours(
    name: str, facts: Sequence[ImageFacts], given: tuple[Colour, ...], findings: Findings
) -> IdMapping:
    """Reads grey and palette files by their colours if all are listed, and else as ids."""
    _refuse_unlisted(name, frozenset().union(*(file.colours for file in facts)), given)
    indexed = [file for file in facts if not file.colours]
    shades = frozenset().union(*(file.shades for file in indexed))
    if indexed and shades <= set(given) and all(file.shades for file in indexed):
        return IdMapping(given, reads_shades=True)
    if any(value >= len(given) and value != UNLABELLED for value in values_in(indexed)):
        _refuse_unlisted(name, shades, given)
    if len(indexed) == len(facts):
        findings.warn(
            f"{name!r} keeps its stored values as class ids, since mask_colors does not have a "
            "colour for each of them. List them all, or leave mask_colors out."
        )
    return IdMapping(given)


def _refuse_unlisted(name: str, seen: frozenset[Colour], given: tuple[Colour, ...]) -> None:
    if others := sorted(seen.difference(given)):
        listed = list_some(map(as_hex, others))
        raise DataError(f"{name!r} has colours not in mask_colors: {listed}.")


def _parse_colours(names: Sequence[str]) -> tuple[Colour, ...]:
    try:
        return tuple(ImageColor.getrgb(name)[:3] for name in names)
    except ValueError as error:
        raise DataError(f"mask_colors: {error}. Write colours as #ff0000.") from None
