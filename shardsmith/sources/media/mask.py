"""Decides which image files are segmentation masks, and stores their class ids."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from shardsmith.core.findings import Findings
from shardsmith.core.inherited import InheritedClasses
from shardsmith.core.names import with_resolved_keys
from shardsmith.errors import DataError, UnreadableFile, counted, list_some
from shardsmith.options import Options
from shardsmith.schema.labels.classes import listed_classes
from shardsmith.schema.labels.mask_classes import mask_doc
from shardsmith.schema.types import Feature
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media import mask_ids
from shardsmith.sources.media.bands import MaskBandsMedia
from shardsmith.sources.media.image_files import mask_facts
from shardsmith.sources.media.image_files.decoding import read_stored
from shardsmith.sources.media.image_files.facts import ImageFacts
from shardsmith.sources.media.image_files.opening import IMAGE_SUFFIXES
from shardsmith.sources.media.image_files.pixels import encode_pixels, resize_pixels
from shardsmith.sources.media.mask_ids import UNLABELLED, IdMapping
from shardsmith.sources.media.picture import PictureMedia, widest_type
from shardsmith.sources.media.raster import Reference, warnings_about
from shardsmith.storage import paths

_MASK_NAMES = re.compile(r"mask|seg|annotation|trimap", re.IGNORECASE)
_LABEL_NAMES = re.compile(r"label|^gt$", re.IGNORECASE)
_BANDS_LEFT_OUT = (
    "bands beyond the colours were left out of {name!r}. "
    "To have all their numbers, set features to {name}=float32."
)


@dataclasses.dataclass(frozen=True)
class MaskMedia(PictureMedia):
    """Pictures in which each pixel is a class id.

    Attributes:
        mapping: What turns the files' pixels into class ids.
        class_names: The name of each id, if the user gave them.
        earlier_colours: The colours whose ids an earlier dataset has settled, if it had this mask.
    """

    kind = "mask"
    suffixes = IMAGE_SUFFIXES
    stands_alone = False
    integer_padding = UNLABELLED
    data_medium = MaskBandsMedia

    mapping: IdMapping = dataclasses.field(default_factory=IdMapping)
    class_names: tuple[str, ...] = ()
    earlier_colours: Sequence[str] | None = None

    @classmethod
    def claims(cls, name: str, file: SourceFile) -> bool:
        """Takes image files that are named like masks, and lossless ones named like labels."""
        if file.suffix not in cls.suffixes:
            return False
        if _MASK_NAMES.search(name):
            return True
        is_jpeg = file.suffix.startswith(".j")
        return _LABEL_NAMES.search(name) is not None and not is_jpeg

    def inspect_file(self, location: str) -> ImageFacts:
        listed = self.options.mask_values
        facts = mask_facts.inspect_mask(
            paths.read_bytes(location),
            has_listed_values=bool(listed),
            finds_shades=bool(self.options.mask_colors),
        )
        if listed and not facts.values:
            raise UnreadableFile(
                "it holds colours or several bands, and mask_values is for one value a pixel. "
                "For colours, set mask_colors in its place."
            )
        if listed and (others := [value for value in facts.values if value not in listed]):
            raise UnreadableFile(
                f"it has values that are not in mask_values: {list_some(others)}. "
                "Add them, or mend the file."
            )
        return facts

    def warnings(self, files: Sequence[SourceFile], facts: Sequence[ImageFacts]) -> list[str]:
        warnings, options = super().warnings(files, facts), self.options
        count = len(self._given_names())
        if not count or options.mask_values or options.mask_colors or mask_ids.is_coloured(facts):
            return warnings
        unnamed = {value for value in mask_ids.values_in(facts) if value >= count} - {UNLABELLED}
        caution = (
            f"class_names has no name for the ids {list_some(sorted(unnamed))} of {{name!r}}. "
            "Name them, or mend the files."
        )
        cautions = [() if unnamed.isdisjoint(file.values) else (caution,) for file in facts]
        return warnings + warnings_about(self.name, files, cautions)

    def losses(self, facts: ImageFacts) -> tuple[str, ...]:
        return (_BANDS_LEFT_OUT,) if facts.numbers and facts.numbers.has_spare_bands else ()

    def inheriting(self, inherited: InheritedClasses) -> Self:
        return dataclasses.replace(self, earlier_colours=inherited.mask_colours.get(self.name))

    def settle_pictures(self, facts: Sequence[ImageFacts], findings: Findings) -> Self:
        mapping = mask_ids.choose_mapping(
            self.name, facts, self.options, self.earlier_colours, findings
        )
        self._check_names(mapping, facts, findings)
        if mapping.colours:
            findings.mask_colours[self.name] = list(map(mask_ids.as_hex, mapping.colours))
        shallow_count = sum(file.is_shallow for file in facts)
        if 0 < shallow_count < len(facts) and not mapping.reads_shades:
            findings.warn(
                f"{self.name!r} has {counted(shallow_count, 'file')} of fewer than 8 bits, in "
                "which white is a small id such as 1. If white is 255 in the others, save them "
                "all alike."
            )
        shape = (*self.common_size(facts), 1)
        dtype = (
            np.min_scalar_type(len(mapping.values) - 1) if mapping.values else widest_type(facts)
        )
        return dataclasses.replace(
            self, shape=shape, dtype=dtype, mapping=mapping, class_names=self._given_names()
        )

    @property
    def feature(self) -> Feature:
        return self.picture_feature(is_mask=True, doc=mask_doc(self.class_names))

    @property
    def stored_form(self) -> str:
        if self.mapping.colours and (self.mapping.reads_shades or not self.options.mask_colors):
            return f"{super().stored_form} of colours"
        return f"{super().stored_form} of ids"

    def keeps_format(self, source_format: str) -> bool:
        return True

    def read_array(self, reference: Reference) -> np.ndarray:
        ids = self.mapping.ids(read_stored(paths.read_bytes(reference["location"])), self.dtype)
        size = self.stored_size(ids.shape[:2])
        return ids if size == ids.shape[:2] else resize_pixels(ids, size, is_mask=True)

    def encode(self, pixels: np.ndarray, source_format: str) -> bytes:
        return encode_pixels(pixels, "png", quality=100)

    def _is_stored_as_it_is(self, facts: ImageFacts) -> bool:
        return not self.mapping.changes_values and super()._is_stored_as_it_is(facts)

    def _given_names(self) -> tuple[str, ...]:
        listing = with_resolved_keys(self.options.class_names or {}, [self.name]).get(self.name)
        try:
            return () if listing is None else tuple(listed_classes(listing))
        except (ValueError, TypeError) as error:
            raise DataError(f"The classes of {self.name!r}: {error}") from None

    def _check_names(
        self, mapping: IdMapping, facts: Sequence[ImageFacts], findings: Findings
    ) -> None:
        """Makes sure that each name goes to the class that it is meant for."""
        names, values = self._given_names(), mask_ids.values_in(facts)
        if not names:
            return
        named = f"class_names has {counted(len(names), 'name')} for {self.name!r}"
        if mapping.class_count > len(names):
            raise DataError(
                f"{named}, which has {mapping.class_count} classes. Name each, in the order of "
                f"{list_some(mapping.values or map(mask_ids.as_hex, mapping.colours), 20)}."
            )
        if mapping.colours and not self.options.mask_colors:
            legend = zip(names, map(mask_ids.as_hex, mapping.colours), strict=False)
            order = "their earlier" if self.earlier_colours else "sorted"
            findings.warn(
                f"Gave the names of {self.name!r} to its colours in {order} order: "
                f"{', '.join(f'{name!r} is {colour}' for name, colour in legend)}. "
                "Set mask_colors to the colours in the order of the names."
            )
        if mapping.class_count or len(values) != len(names) or values[-1] < len(names):
            return
        doubt = (
            f"{named}, which go to the ids from 0, but its values are {list_some(values, 20)}. "
            f"If the names are for those, set mask_values to {mask_ids.as_setting(values)}."
        )
        if any(value >= len(names) and value != UNLABELLED for value in values):
            raise DataError(f"{doubt} Otherwise give every id a name.")
        findings.warn(doubt)


def check_mask_options(media: Mapping[str, object], options: Options, findings: Findings) -> None:
    """Refuses or warns of the options for masks that no feature heeds.

    Args:
        media: What loads each feature that comes from files.
        options: The build's options.
        findings: Where the warnings go.
    """
    masks = [name for name, medium in media.items() if isinstance(medium, MaskMedia)]
    advice = "Leave it out, or make an image file a mask in features, as in label=mask."
    if options.mask_values and not masks:
        raise DataError(f"mask_values is for masks of class ids, and there is none. {advice}")
    if options.mask_colors and not masks:
        findings.warn(f"mask_colors had no effect, as there is no mask of class ids. {advice}")
    for name in with_resolved_keys(options.class_names or {}, media):
        if name in media and name not in masks:
            findings.warn(f"class_names had no effect on {name!r}, which is no mask. {advice}")
