"""Reads a dataset's labels, and runs every check on them."""

from collections.abc import Iterable, Mapping

import tensorflow_datasets as tfds

from shardsmith.inspecting import reading
from shardsmith.inspecting.review import class_counts, copy_checks, dataset_checks
from shardsmith.inspecting.review.box_shapes import BoxShapes
from shardsmith.inspecting.review.database import LabelDatabase
from shardsmith.inspecting.review.object_checks import ObjectChecks
from shardsmith.inspecting.review.suspects import Suspect, SuspectList, View
from shardsmith.inspecting.review.text_copies import note_text_copies


class LabelSurvey:
    """Holds what the labels of some splits are like.

    Attributes:
        suspects: What looks wrong.
        tables: The count of each class in each split, for every label and mask.
        shapes: The figures on each set of objects.
        strays: The values of each mask that seem to be no class.
    """

    def __init__(
        self,
        builder: tfds.core.DatasetBuilder,
        splits: Mapping[str, int],
        label_counts: Mapping[str, Mapping[str, Mapping[str, int]]],
        database: LabelDatabase,
    ) -> None:
        """Takes the size of each split, and the counts of classes by label, split and name."""
        scheme = database.scheme
        self.suspects = SuspectList()
        self.tables = [class_counts.label_counts(*each) for each in label_counts.items()]
        self.shapes = {feature: BoxShapes() for feature in scheme.objects}
        self.strays: dict[str, set[int]] = {}
        self._database = database
        self._mask_counts = dict.fromkeys(scheme.masks, 0)

        if scheme.photos or scheme.masks:
            self._read(builder, splits)
        elif scheme.texts:
            note_text_copies(builder, splits, database)
        database.finish()
        self._add(copy_checks.copies_with_two_labels(database))
        self._add(copy_checks.copies_in_two_splits(database))
        for feature in scheme.objects:
            self._add(dataset_checks.boxes_of_odd_size(database, feature))
        for feature, count in self._mask_counts.items():
            strays = self.strays[feature] = dataset_checks.stray_values(database, feature, count)
            self._add(dataset_checks.masks_with_values(database, feature, strays))
            self.tables.append(class_counts.mask_counts(database, feature, list(splits), strays))
        for table in self.tables:
            self._add(class_counts.suspect_classes(table, database))

    def _read(self, builder: tfds.core.DatasetBuilder, splits: Mapping[str, int]) -> None:
        scheme = self._database.scheme
        places = ((split, position) for split, size in splits.items() for position in range(size))
        examples = reading.examples_of(builder, list(splits))
        for number, (place, example) in enumerate(zip(places, examples, strict=True)):
            labels = scheme.read(example)
            self._database.add(number, *place, labels)
            for feature in labels.masks:
                self._mask_counts[feature] += 1
            for feature, objects in labels.objects.items():
                view = View(number, feature)
                self.shapes[feature].add(view, objects, labels.size)
                self._add(ObjectChecks(scheme, view, objects, labels.size).suspects())

    def _add(self, suspects: Iterable[Suspect]) -> None:
        for suspect in suspects:
            self.suspects.add(suspect)
