"""The files of an example, as features: first all are inspected, then each is loaded when due."""

import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from PIL import ImageColor

from shardsmith.core import arrays
from shardsmith.core.tasks import Runner, Task, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind, counted, list_some
from shardsmith.options import Options
from shardsmith.schema.types import Feature, features, number_feature
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media.grid_files.reading import read_grid
from shardsmith.sources.media.image_files import decoding
from shardsmith.sources.media.image_files.decoding import ImageFacts, UnreadableFile
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_files

Shape = tuple[int | None, ...]
Note = Callable[[str], None]
_FILES_A_TASK = 512
_BYTES_A_TASK = 16 << 20
_MASK_PADDING = 255


class GridFacts(NamedTuple):
    shape: tuple[int, ...]
    may_have_header: bool


@dataclasses.dataclass(frozen=True)
class Member:
    """One feature that comes from a file of each example."""

    name: str
    kind: Literal["image", "mask", "grid"]
    options: Options
    dtype: np.dtype = dataclasses.field(default_factory=lambda: np.dtype(np.float32))
    shape: Shape = ()  # Declared, or else settled by `settled`.
    colours: tuple[tuple[int, ...], ...] = ()  # Of a mask, by class id.

    def inspect(
        self, files: Sequence[SourceFile], sizes: list[int], run: Runner
    ) -> tuple[list[Any], list[Problem]]:
        """The facts of each file, or None for one that has a problem."""
        locations = [file.location for file in files]
        tasks = [
            Task(functools.partial(self._inspect_all, locations[group], sizes[group]), size)
            for group, size in group_by_size(sizes, _BYTES_A_TASK, _FILES_A_TASK)
        ]
        found = list(itertools.chain(*run(f"Checking {self.name}", tasks)))
        problems = {
            index: Problem(files[index].name, facts, kind=ProblemKind.BAD_FILE)
            for index, facts in enumerate(found)
            if isinstance(facts, str)
        }
        if self.kind == "grid":
            problems |= self._wrong_shapes(files, found)
        good = [None if index in problems else each for index, each in enumerate(found)]
        return good, [*problems.values()]

    def settled(self, found: Sequence[Any], tile: tuple[int, int] | None, note: Note) -> "Member":
        """With the type and shape that hold all these files."""
        shapes = {self._stored_shape(facts.shape) for facts in set(found)}
        sizes = [set(each) for each in zip(*shapes, strict=True)]
        shape = tuple(min(each) if len(each) == 1 else None for each in sizes)
        shape = (*tile, *shape[2:]) if tile else self.shape or shape
        if self.kind == "grid":
            return dataclasses.replace(self, shape=shape)
        wide = sum(facts.is_wide for facts in found)
        dtype = np.dtype(np.uint16 if wide else np.uint8)
        if self.kind == "mask":
            colours = self._mask_colours(found, note)
            if 0 < (count := sum(facts.has_one_bit for facts in found)) < len(found):
                note(
                    f"{self.name!r} has {counted(count, 'file')} of one bit, with the ids 0 and 1. "
                    "If white is 255 in the others, save them all alike."
                )
            return dataclasses.replace(self, shape=(*shape, 1), dtype=dtype, colours=colours)
        channels = self.options.channels or max(facts.channels for facts in found)
        if 0 < wide < len(found):
            note(f"{self.name!r} is uint16 for {counted(wide, 'file')}; the rest are scaled to it.")
        if channels < 4 and (count := sum(facts.is_transparent for facts in found)):
            note(
                f"Put {counted(count, 'transparent image')} on white. Set channels to 4 for alpha."
            )
        if (self.options.image_format and wide) or (
            self.options.image_format == "jpeg" and channels == 4
        ):
            raise DataError(f"{self.name!r} has 16 bits or alpha. Leave image_format out.")
        return dataclasses.replace(self, shape=(*shape, channels), dtype=dtype)

    @property
    def feature(self) -> Feature:
        if self.kind == "grid":
            return number_feature(self.dtype, self.shape)
        if self.dtype == np.uint16:  # `as_data_source` cannot decode a 16-bit PNG.
            return features.Tensor(shape=self.shape, dtype=np.uint16, encoding="bytes")
        return features.Image(shape=self.shape, use_colormap=self.kind == "mask")

    def references(
        self, files: Sequence[SourceFile], sizes: np.ndarray, found: Sequence[Any]
    ) -> dict[str, pa.Array]:
        """What `load` needs to know of each file."""
        formats = [getattr(facts, "verbatim", None) or "" for facts in found]
        return {
            "location": pa.array([file.location for file in files], arrays.TEXT),
            "format": pa.array(formats, arrays.TEXT),
            "size": pa.array(sizes),
            "is_ready": pa.array(map(functools.cache(self._is_ready), found), pa.bool_()),
        }

    def loaded_sizes(self, sizes: np.ndarray, found: Sequence[Any]) -> np.ndarray:
        """About how many bytes `load` makes of files of these sizes."""
        if self.kind != "grid":
            return sizes
        return np.array([math.prod(facts.shape) for facts in found]) * self.dtype.itemsize

    def load(self, references: pa.Array) -> pa.Array:
        fields = arrays.fields_of(references)
        if "tile_row" not in fields and not fields["is_ready"].false_count:
            return read_files(fields["location"].to_pylist(), fields["size"].to_pylist())
        pixels = functools.lru_cache(maxsize=1)(self._values)  # The tiles of a file come together.
        values: list[Any] = []
        for each in references.to_pylist():
            if each["is_ready"] and "tile_row" not in each:
                values.append(paths.read_bytes(each["location"]))
                continue
            array = pixels(each["location"])
            if "tile_row" in each:
                array = self._tile(array, each["tile_row"], each["tile_column"])
            values.append(self._encoded(array, each["format"]) if self._is_encoded else array)
        return pa.array(values, arrays.BYTES) if self._is_encoded else arrays.nested_lists(values)

    @property
    def _is_encoded(self) -> bool:
        return self.kind != "grid" and self.dtype == np.uint8

    def _inspect_all(
        self, locations: list[str], sizes: list[int]
    ) -> list[ImageFacts | GridFacts | str]:
        if self.kind == "grid":
            return [self._inspect(location, b"") for location in locations]
        found: list[ImageFacts | GridFacts | str] = []
        for group, _ in group_by_size(sizes, tuning.file_read_bytes, len(sizes)):
            files = read_files(locations[group], sizes[group])
            known = (
                decoding.ordinary_pictures(files) if self.kind == "image" else [None] * len(files)
            )
            found += [
                facts or self._inspect(location, files[at].as_py())
                for at, (facts, location) in enumerate(zip(known, locations[group], strict=True))
            ]
        return found

    def _inspect(self, location: str, data: bytes) -> ImageFacts | GridFacts | str:
        try:
            if self.kind == "grid":
                values, may_have_header = read_grid(location, self.dtype, self.options)
                return GridFacts(values.shape, may_have_header)
            return (
                decoding.inspect_mask(data) if self.kind == "mask" else decoding.inspect_image(data)
            )
        except UnreadableFile as error:
            return str(error)
        except DataError as error:
            (problem,) = error.problems
            return f"line {problem.line}: " * bool(problem.line) + problem.reason

    def _wrong_shapes(self, files: Sequence[SourceFile], found: list[Any]) -> dict[int, Problem]:
        grids = {index: each for index, each in enumerate(found) if isinstance(each, GridFacts)}
        if not grids:
            return {}
        if all(facts.may_have_header for facts in grids.values()):
            reason = "the first row counts 0, 1, 2, ... Set grid_header to say if it is a header."
            raise DataError(
                Problem(files[min(grids)].name, reason, line=1, kind=ProblemKind.BAD_FILE)
            )
        usual = collections.Counter(facts.shape for facts in grids.values()).most_common(1)[0][0]
        wanted = self.shape or ((None, None, *usual[2:]) if self.options.tile else usual)
        free = f"{self.name}={self.dtype}[{','.join('?' * len(wanted))}]"
        return {
            index: Problem(
                files[index].name,
                f"it is {_spelled(facts.shape)}, and {self.name!r} is {_spelled(wanted)}. "
                f"For grids of any size, set features to {free}.",
                kind=ProblemKind.WRONG_SHAPE,
            )
            for index, facts in grids.items()
            if len(facts.shape) != len(wanted)
            or any(size not in (None, has) for size, has in zip(wanted, facts.shape, strict=True))
        }

    def _stored_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self.kind == "grid" or not (self.options.resize or self.options.max_side):
            return shape
        scale = min(1, (self.options.max_side or 0) / max(shape))
        return tuple(self.options.resize or (max(1, round(size * scale)) for size in shape))

    def _mask_colours(self, found: Sequence[ImageFacts], note: Note) -> tuple[tuple[int, ...], ...]:
        seen = sorted(frozenset().union(*(facts.colours for facts in found)))
        if self.options.mask_colors:
            try:
                given = tuple(ImageColor.getrgb(name)[:3] for name in self.options.mask_colors)
            except ValueError as error:
                raise DataError(f"mask_colors: {error}. Write colours as #ff0000.") from None
            if others := [_hex(colour) for colour in seen if colour not in given]:
                raise DataError(
                    f"{self.name!r} has colours not in mask_colors: {list_some(others)}."
                )
            return given
        if all(red == green == blue for red, green, blue in seen):
            return ()
        if len(seen) > 256 or not all(facts.colours for facts in found):
            raise DataError(
                f"The files of {self.name!r} hold over 256 colours, or mix colours with class ids. "
                "Set mask_colors to the colour of each class, or make it an image in features."
            )
        ids = ", ".join(f"{index} is {_hex(colour)}" for index, colour in enumerate(seen))
        note(f"In {self.name!r}, class {ids}. Set mask_colors to fix these ids.")
        return tuple(seen)

    def _is_ready(self, facts: Any) -> bool:
        """Whether the file is stored as it is."""
        return (
            self._is_encoded
            and facts.verbatim is not None
            and facts.channels == self.shape[-1]
            and (self.kind == "mask" or self.options.image_format in (None, facts.verbatim))
            and self.options.jpeg_quality is None
            and self._stored_shape(facts.shape) == facts.shape
        )

    def _values(self, location: str) -> np.ndarray:
        try:
            if self.kind == "grid":
                return read_grid(location, self.dtype, self.options).values
            data = paths.read_bytes(location)
            if self.kind == "image":
                pixels = decoding.image_pixels(data, self.shape[-1] or 3, self.dtype == np.uint16)
            else:
                pixels = self._class_ids(np.atleast_3d(decoding.stored_values(data)))
        except UnreadableFile:
            raise DataError(
                Problem(location, "the file changed while it was being read.")
            ) from None
        height, width = self._stored_shape(pixels.shape[:2])
        if (height, width) == pixels.shape[:2]:
            return pixels
        return decoding.resized(pixels, (height, width), self.kind == "mask")

    def _class_ids(self, values: np.ndarray) -> np.ndarray:
        if not self.colours or values.shape[-1] == 1:
            return values[..., :1].astype(self.dtype)
        weights = np.array([1 << 16, 1 << 8, 1])
        codes = np.array(self.colours) @ weights
        order = np.argsort(codes)
        found = order[np.searchsorted(codes, values[..., :3] @ weights, sorter=order)]
        return found[..., None].astype(self.dtype)

    def _tile(self, values: np.ndarray, row: int, column: int) -> np.ndarray:
        height, width = (size or 0 for size in self.shape[:2])
        part = values[row * height : (row + 1) * height, column * width : (column + 1) * width]
        padding = np.nan if values.dtype.kind == "f" else _MASK_PADDING * (self.kind == "mask")
        tile = np.full((height, width, *values.shape[2:]), padding, values.dtype)
        tile[: part.shape[0], : part.shape[1]] = part
        return tile

    def _encoded(self, pixels: np.ndarray, source_format: str) -> bytes:
        options = self.options
        is_changed = options.resize or options.max_side or options.jpeg_quality
        stays_jpeg = source_format == "jpeg" and is_changed and pixels.shape[-1] < 4
        chosen = options.image_format or ("jpeg" if stays_jpeg else "png")
        return decoding.encoded(
            pixels, "png" if self.kind == "mask" else chosen, options.jpeg_quality or 95
        )


def _spelled(shape: Shape) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)


def _hex(colour: tuple[int, ...]) -> str:
    return f"#{bytes(colour).hex()}"
