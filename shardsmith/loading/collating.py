"""Batches and pads examples in NumPy, for PyTorch's DataLoader and Grain."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import Place, leaves, rebuilt
from shardsmith.errors import DataError
from shardsmith.loading.anchors import declared_anchors
from shardsmith.loading.columns import Column
from shardsmith.loading.examples import to_column
from shardsmith.loading.padding import Padder
from shardsmith.loading.padding_rules import Padding, describe_features
from shardsmith.loading.roles import declared_roles


@runtime_checkable
class DataSource(Protocol):
    """Stands for what `tfds.data_source` returns, whose class depends on the file format."""

    dataset_info: "tfds.core.DatasetInfo"


def collate(
    source: "DataSource | tfds.features.FeatureConnector", **padding: Any
) -> Callable[[Sequence[Any]], Any]:
    """Returns a function that makes one batch of NumPy arrays from a list of examples.

    Args:
        source: What `tfds.data_source` returned for one split, or its features.
        **padding: `shapes`, `multiples`, `values`, `truncate`, `left`, `masks`, `lengths`,
            `boxes` and `keypoints`, as for `padded_batch`.

    Returns:
        A function to use as a DataLoader's `collate_fn`. It can be pickled.

    Raises:
        DataError: If `source` is something else, or an option does not fit a feature.
    """
    features = source.dataset_info.features if isinstance(source, DataSource) else source
    if not isinstance(features, tfds.features.FeatureConnector):
        raise DataError("collate takes one split's data source, and returns the function to call.")
    padder = Padder(
        describe_features(features),
        Padding(**padding),
        declared_roles(features),
        declared_anchors(features),
        spare_labels=False,
    )
    return _Collator(padder)


@dataclasses.dataclass(frozen=True)
class _Collator:
    """Makes a batch of examples. It is a class because worker processes need it pickled."""

    padder: Padder

    def __call__(self, examples: Sequence[Any]) -> Any:
        flat_examples = [leaves(example) for example in examples]
        columns = {
            place: self._to_column(place, [example[place] for example in flat_examples])
            for place in flat_examples[0]
        }
        padded = self.padder.pad_features(columns, np.array([0, len(examples)]), at_least={})
        return rebuilt(
            examples[0],
            lambda place, _: {suffix: batch for suffix, (batch,) in padded[place].items()},
        )

    def _to_column(self, place: Place, values: list[Any]) -> Column:
        if rule := self.padder.rules.get(place):
            return to_column(values, rule.name, rule.leaf, rule.rank)
        # The user may have resized this feature, or added it.
        leaf = self.padder.leaves.get(place)
        return Column(np.array(values, leaf.dtype if leaf else None))
