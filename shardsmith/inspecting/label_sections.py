"""Chooses and draws what the report shows of labels: suspects, galleries and box figures."""

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.inspecting import pictures, reading
from shardsmith.inspecting.pictures import Drawing, Painter
from shardsmith.inspecting.review.database import LabelDatabase
from shardsmith.inspecting.review.dataset_checks import size_quantiles
from shardsmith.inspecting.review.labels import ExampleLabels
from shardsmith.inspecting.review.survey import LabelSurvey
from shardsmith.inspecting.review.suspects import Suspicion, View
from shardsmith.sources.media.colour_maps import heat_map

MOST_CLASSES_SHOWN = 200
_SUSPECTS_DRAWN = 8  # Of each kind.
_SUSPECT_SIDE = 280
_CLOSE_UP_SIDE = 112
_DENSITY_SIDE = 160
_GALLERY_PICTURES = 600  # Shared among the classes of a feature.
_LONGEST_GALLERY_ROW = 10


class GalleryRow(NamedTuple):
    """Holds the samples of one class."""

    name: str
    colour: str | None
    sizes: list[float]  # The least, the median and the greatest, if it has boxes.
    views: list[View]


def painter_for(database: LabelDatabase) -> Painter:
    """Returns a painter that gives the plainest colours to the classes that cover the most."""
    query = (
        "SELECT class_id FROM marks WHERE feature = ? "
        "GROUP BY class_id ORDER BY sum(size) DESC, class_id"
    )
    features = [*database.scheme.masks, *database.scheme.objects]
    class_ids = {name: [each for (each,) in database.query(query, name)] for name in features}
    return Painter(database.scheme, class_ids)


class LabelSections:
    """Holds the parts of the page that are about labels.

    Attributes:
        suspects: The worst suspects of each kind that has any.
        galleries: For each feature, how many classes occur, and the rows of the first.
        evidence: The pictures of each view of a suspect.
        thumbnails: The picture of each view in a gallery.
    """

    suspects_drawn = _SUSPECTS_DRAWN

    def __init__(self, survey: LabelSurvey, database: LabelDatabase, painter: Painter) -> None:
        self._survey = survey
        self._database = database
        self._painter = painter
        scheme = database.scheme
        kinds = [kind for kind in Suspicion if survey.suspects.counts[kind]]
        self.suspects = {kind: survey.suspects.worst(kind) for kind in kinds}
        galleries = {n: self._gallery(n) for n in [*scheme.labels, *scheme.objects, *scheme.masks]}
        self.galleries = {name: gallery for name, gallery in galleries.items() if gallery[1]}
        self.evidence: dict[View, list[Drawing]] = {}
        self.thumbnails: dict[View, Drawing] = {}

    def draw(self, builder: tfds.core.DatasetBuilder, splits: Sequence[str]) -> None:
        """Reads the examples that are to be shown, one at a time, and draws them."""
        if not (self._database.scheme.photos or self._database.scheme.masks):
            return
        wanted: dict[int, list[Any]] = collections.defaultdict(list)
        for suspects in self.suspects.values():
            for view in [view for each in suspects[:_SUSPECTS_DRAWN] for view in each.views]:
                wanted[view.example].append((self._draw_evidence, view))
        for _, rows in self.galleries.values():
            for view in [view for row in rows for view in row.views]:
                wanted[view.example].append((self._draw_thumbnail, view))
        if not wanted:
            return
        numbers = sorted(wanted)
        examples = reading.examples_of(builder, splits, numbers)
        for number, example in zip(numbers, examples, strict=True):
            labels = self._database.scheme.read(example)
            for draw, view in wanted[number]:
                draw(labels, view)

    @staticmethod
    def density(counts: np.ndarray) -> Drawing:
        """Draws counts on a log scale, so that a lone box shows. Empty cells are grey."""
        levels = np.log(np.where(counts > 0, counts, np.nan))
        picture = heat_map(levels, 0, np.log(max(2, counts.max())))
        return pictures.plain_drawing(picture, _DENSITY_SIDE)

    def _gallery(self, feature: str) -> tuple[int, list[GalleryRow]]:
        strays = self._survey.strays.get(feature, ())
        class_ids = [each for each in self._database.class_ids(feature) if each not in strays]
        shown = class_ids[:MOST_CLASSES_SHOWN]
        length = min(_LONGEST_GALLERY_ROW, _GALLERY_PICTURES // max(1, len(shown)))
        shapes = self._survey.shapes.get(feature)
        rows = [
            GalleryRow(
                name=self._database.scheme.class_name(feature, class_id),
                colour=self._painter.colours.get(feature, {}).get(class_id),
                sizes=size_quantiles(self._database, feature, class_id, 0, 0.5, 1)
                if shapes
                else [],
                views=self._database.samples(feature, class_id, length),
            )
            for class_id in shown
        ]
        if shapes and shapes.empty_views:
            rows.append(GalleryRow("(no objects)", None, [], shapes.empty_views))
        return len(class_ids), rows

    def _draw_evidence(self, labels: ExampleLabels, view: View) -> None:
        drawings = []
        is_mask = view.feature in labels.masks
        if labels.photos:
            name = next(iter(labels.photos))
            overlaid = View(view.example, view.feature) if is_mask else view
            drawings.append(self._painter.photo(labels, name, overlaid, _SUSPECT_SIDE))
            if view.focus and not is_mask:
                drawings.append(
                    self._painter.photo(labels, name, view, _CLOSE_UP_SIDE, is_close_up=True)
                )
        if is_mask:
            drawings.append(self._painter.mask(labels, view, _SUSPECT_SIDE))
        self.evidence[view] = drawings

    def _draw_thumbnail(self, labels: ExampleLabels, view: View) -> None:
        if labels.photos:
            name = next(iter(labels.photos))
            self.thumbnails[view] = self._painter.photo(
                labels, name, view, _CLOSE_UP_SIDE, is_close_up=True
            )
        elif view.feature in labels.masks:
            self.thumbnails[view] = self._painter.mask(labels, view, _CLOSE_UP_SIDE)
