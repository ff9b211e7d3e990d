"""Lists the media, and chooses the one for a feature."""

from collections.abc import Iterable

import numpy as np

from shardsmith.errors import DataError
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.declared import declared_features
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media.audio import AudioMedia
from shardsmith.sources.media.grid import GridMedia
from shardsmith.sources.media.image import ImageMedia
from shardsmith.sources.media.mask import MaskMedia
from shardsmith.sources.media.medium import Media

# The first that claims a feature gets it.
MEDIA: tuple[type[Media], ...] = (MaskMedia, ImageMedia, AudioMedia, GridMedia)


def media_suffixes() -> frozenset[str]:
    """Returns the suffixes of the files that only a medium reads."""
    return frozenset().union(*(medium.suffixes for medium in MEDIA))


def shared_suffixes() -> frozenset[str]:
    """Returns the suffixes of the files that a medium reads, but that may be tables too."""
    return frozenset().union(*(medium.shared_suffixes for medium in MEDIA))


def standalone_suffixes() -> frozenset[str]:
    """Returns the suffixes of the files that can each be an example, as images can."""
    return frozenset().union(*(medium.suffixes for medium in MEDIA if medium.stands_alone))


def commonest_medium(files: Iterable[SourceFile]) -> type[Media]:
    """Returns the standalone medium that most of the files are of. A tie goes to the first."""
    suffixes = [file.suffix for file in files]
    standalone = [medium for medium in MEDIA if medium.stands_alone]
    return max(standalone, key=lambda medium: sum(map(medium.suffixes.__contains__, suffixes)))


def media_for(name: str, file: SourceFile, options: Options) -> Media:
    """Returns the medium of a feature: the declared one, or else the one that claims its file."""
    declared = (options.features or {}).get(name)
    claimant = next((medium for medium in MEDIA if medium.claims(name, file)), GridMedia)
    if declared is None:
        return claimant(name, options)
    for medium in MEDIA:
        if isinstance(declared, str) and declared == medium.kind:
            return medium(name, options)
    feature = declared_features(Options(features={name: declared}))[name]
    if not _is_numbers(feature):
        raise DataError(f"{name!r} is a file. Make it an image, a mask or a type of number.")
    if media := claimant.of_numbers(name, options, feature):
        return media
    dtype = np.dtype(feature.np_dtype)
    return GridMedia(name, options, dtype=dtype, shape=feature.shape, is_declared=True)


def is_declared_as_file(name: str, options: Options) -> bool:
    """Tells whether `features` gives a name a type that a file can have: a medium, or numbers."""
    declared = (options.features or {}).get(name)
    if declared is None:
        return False
    if isinstance(declared, str) and any(declared == medium.kind for medium in MEDIA):
        return True
    return _is_numbers(declared_features(Options(features={name: declared}))[name])


def _is_numbers(feature: types.Feature) -> bool:
    return types.is_tensor(feature) and np.dtype(feature.np_dtype).kind in "biuf"
