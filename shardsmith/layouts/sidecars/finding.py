"""Finds the files that are named after an example's file, as `1.txt` is after `1.jpg`."""

import dataclasses
import posixpath
from collections.abc import Sequence
from typing import Self

from shardsmith.errors import DataError
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, SourceFile, refuse_links_out

JSON = ".json"
CAPTIONS = (".caption", ".txt")


@dataclasses.dataclass(frozen=True)
class Sidecars:
    """The files beside the examples, known from names alone.

    Attributes:
        by_suffix: For each suffix, the sidecars by the names of the files that they describe.
    """

    by_suffix: dict[str, dict[str, SourceFile]]

    @classmethod
    def find(
        cls,
        listing: Listing,
        leads: Sequence[SourceFile],
        taken: Sequence[SourceFile],
        options: Options,
    ) -> Self:
        """Finds those that `sidecars` asks for, and the usual ones, which it may decline.

        Args:
            listing: The source's files.
            leads: The file that stands for each example.
            taken: All the files of the examples.
            options: The build's options.
        """
        given = options.sidecars or ()
        # Whoever sets metadata has said what describes the examples.
        usual = (*CAPTIONS, JSON) if options.metadata is None else ()
        by_suffix = {}
        for suffix in dict.fromkeys([*usual, *given]):
            files = _beside(leads, listing.with_suffix([suffix]), taken)
            if suffix in given and not files:
                raise DataError(
                    f"sidecars: no {suffix} file is named after an example's file, and lies beside "
                    "it. Leave that suffix out."
                )
            # One namesake among many examples is chance, as `train.json` beside `train.png` is.
            if suffix in given or len(files) > 1 or 2 * len(files) >= len(leads):
                by_suffix[suffix] = files
        sidecars = cls(by_suffix)
        if not options.follow_links and options.sidecars != []:
            refuse_links_out(sidecars.files)
        return sidecars

    @property
    def files(self) -> list[SourceFile]:
        """Every sidecar, once."""
        return list(
            dict.fromkeys(file for each in self.by_suffix.values() for file in each.values())
        )

    @property
    def locations(self) -> list[str]:
        """Where those files are."""
        return [file.location for file in self.files]

    def hidden_from(self, listing: Listing) -> Listing:
        """Returns a listing without the JSON sidecars, each of which would pass for a table."""
        hidden = set(self.by_suffix.get(JSON, {}).values())
        if not hidden:
            return listing
        return Listing(listing.root, [file for file in listing.files if file not in hidden])


def _beside(
    leads: Sequence[SourceFile], candidates: list[SourceFile], taken: Sequence[SourceFile]
) -> dict[str, SourceFile]:
    """Matches `1.jpg` with `1.jpg.txt`, or else with `1.txt`."""
    if not candidates:
        return {}
    locations = {file.location for file in taken}
    by_stem = {_stem_path(file): file for file in candidates if file.location not in locations}
    matches = {lead.name: by_stem.get(lead.name) or by_stem.get(_stem_path(lead)) for lead in leads}
    return {name: file for name, file in matches.items() if file is not None}


def _stem_path(file: SourceFile) -> str:
    return posixpath.join(file.folder, file.stem)
