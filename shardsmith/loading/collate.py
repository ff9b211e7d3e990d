"""Batches and pads examples in NumPy, for PyTorch's DataLoader and Grain."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import Place, leaves, nested, rebuilt
from shardsmith.errors import DataError
from shardsmith.loading.columns import FlatColumn, varying_axes
from shardsmith.loading.data_source import ExampleSource
from shardsmith.loading.examples import to_column
from shardsmith.loading.features.leaves import describe_features
from shardsmith.loading.features.roles import declared_roles
from shardsmith.loading.features.selection import Selection
from shardsmith.loading.padding.anchors import declared_anchors
from shardsmith.loading.padding.padder import Padder
from shardsmith.loading.padding.rules import Padding


@runtime_checkable
class DataSource(Protocol):
    """Stands for what `tfds.data_source` returns, whose class depends on the file format."""

    dataset_info: "tfds.core.DatasetInfo"


def collate(
    source: "DataSource | tfds.features.FeatureConnector",
    *,
    box_format: str | None = None,
    **padding: Any,
) -> Callable[[Sequence[Any]], Any]:
    """Returns a function that makes one batch of NumPy arrays from a list of examples.

    Args:
        source: What `shardsmith.data_source` or `tfds.data_source` returned for one split, or
            its features.
        box_format: The form to give boxes and keypoints, such as "xyxy" for corners in pixels or
            "rel_cxcywh" for centres and sizes from 0 to 1. `padded_batch` lists them all.
        **padding: `shapes`, `multiples`, `values`, `truncate`, `left`, `masks`, `lengths`,
            `boxes`, `keypoints` and `object_masks`, as for `padded_batch`.

    Returns:
        A function to use as a DataLoader's `collate_fn`. It can be pickled.

    Raises:
        DataError: If `source` is something else, or an option does not fit a feature.
    """
    features = source.dataset_info.features if isinstance(source, DataSource) else source
    if not isinstance(features, tfds.features.FeatureConnector):
        raise DataError("collate takes one split's data source, and returns the function to call.")
    selection = source.selection if isinstance(source, ExampleSource) else None
    returned = selection.returned if selection else features
    padder = Padder(
        describe_features(returned),
        Padding(box_format=box_format, **padding),
        declared_roles(returned),
        declared_anchors(features),
        spare_labels=False,
    )
    return _Collator(padder, selection)


@dataclasses.dataclass(frozen=True)
class _Collator:
    """Makes a batch of examples. It is a class because worker processes need it pickled."""

    padder: Padder
    selection: Selection | None

    def __call__(self, examples: Sequence[Any]) -> Any:
        if self.selection and self.selection.keys and isinstance(examples[0], tuple | list):
            flat_examples = [self.selection.flatten(example) for example in examples]
            return self.selection.arrange(self._batch(flat_examples, nested(flat_examples[0])))
        return self._batch([leaves(example) for example in examples], examples[0])

    def _batch(self, flat_examples: list[dict[Place, Any]], structure: Any) -> Any:
        columns = {
            place: self._to_column(place, [example[place] for example in flat_examples])
            for place in flat_examples[0]
        }
        padded = self.padder.pad_features(columns, np.array([0, len(flat_examples)]), at_least={})
        return rebuilt(
            structure,
            lambda place, _: {suffix: batch for suffix, (batch,) in padded[place].items()},
        )

    def _to_column(self, place: Place, values: list[Any]) -> FlatColumn:
        if rule := self.padder.rules.get(place):
            axis_count = max(rule.rank, varying_axes(rule.leaf.shape))
            return to_column(values, rule.name, rule.leaf, axis_count, broadcasts=True)
        # The user may have resized this feature, or added it.
        leaf = self.padder.leaves.get(place)
        return FlatColumn(np.array(values, leaf.dtype if leaf else None))
