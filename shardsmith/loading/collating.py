"""Batches and pads examples in NumPy, for PyTorch's DataLoader and Grain."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.filling import round_up
from shardsmith.core.structure import Place, leaves, rebuilt
from shardsmith.errors import DataError
from shardsmith.loading.anchors import declared_anchors
from shardsmith.loading.padding_plan import PaddingPlan, plan_padding
from shardsmith.loading.padding_rules import Leaf, Padding, Rule, by_suffix, describe_features
from shardsmith.loading.positions import move_positions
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
    feature_leaves = describe_features(features)
    plan = plan_padding(
        Padding(**padding), feature_leaves, declared_roles(features), declared_anchors(features)
    )
    return _Collator(feature_leaves, plan)


@dataclasses.dataclass(frozen=True)
class _Collator:
    """Makes a batch of examples. It is a class because worker processes need it pickled."""

    features: dict[Place, Leaf]
    plan: PaddingPlan

    def __call__(self, examples: Sequence[Any]) -> Any:
        flat_examples = [leaves(example) for example in examples]

        def column(place: Place) -> list[Any]:
            return [example[place] for example in flat_examples]

        def batch_feature(place: Place, _: Any) -> dict[str, np.ndarray]:
            values = column(place)
            anchor = self.plan.anchors.get(place)
            if anchor is not None and anchor.image in flat_examples[0]:
                image_rule = self.plan.rules[anchor.image]
                shares = _shares_of_padded_size(column(anchor.image), image_rule)
                values = move_positions(values, self.features[place], anchor, shares, image_rule)
            if place in self.plan.rules:
                return _pad_feature(values, self.plan.rules[place])
            dtype = self.features[place].dtype if place in self.features else None
            return {"": np.array(values, dtype)}

        return rebuilt(examples[0], batch_feature)


def _shares_of_padded_size(images: list[Any], rule: Rule) -> np.ndarray:
    """Returns each image's height and width, divided by those of the padded images."""
    sizes = np.array([np.shape(image)[:2] for image in images])
    padded_size = sizes.max(axis=0)
    for axis in range(min(rule.rank, 2)):
        padded_size[axis] = rule.sizes[axis] or round_up(padded_size[axis], rule.multiples[axis])
    return sizes / padded_size


class _Block(NamedTuple):
    """Holds a dense part of one example's feature, or stands for a list of such parts.

    Attributes:
        origin: Where it lies: the row of the batch, then the position in each list around it.
        sizes: Its size on each padded axis that it spans. A list spans one.
        values: The array, or None for a list.
    """

    origin: tuple[int, ...]
    sizes: tuple[int, ...]
    values: np.ndarray | None

    @property
    def first_axis(self) -> int:
        """The first padded axis that it spans."""
        return len(self.origin) - 1

    def size_on(self, axis: int) -> int:
        """Returns its size on a padded axis, or 0 if it has nothing on that axis."""
        own_axis = axis - self.first_axis
        if 0 <= own_axis < len(self.sizes) and all(self.sizes[:own_axis]):
            return self.sizes[own_axis]
        return 0


def _pad_feature(values: list[Any], rule: Rule) -> dict[str, np.ndarray]:
    """Pads one feature of a batch. To pad on the left, it mirrors, pads, and mirrors back."""
    blocks = []
    for row, value in enumerate(values):
        blocks += _split_into_blocks(value, (row,), rule)
    shape = (len(values), *_batch_sizes(blocks, rule))
    inner_shape: Any = rule.leaf.shape[rule.rank :]

    padded = np.full((*shape, *inner_shape), rule.value, rule.leaf.dtype)
    mask = np.zeros(shape, bool)
    lengths = [np.zeros(shape[: axis + 1], np.int64) for axis in range(rule.rank)]
    for block in blocks:
        window: Any = (*block.origin, *map(slice, block.sizes))
        for axis, size in enumerate(block.sizes, start=block.first_axis):
            lengths[axis][window[: axis + 1]] = size
        if block.values is not None and all(block.sizes):
            padded[window] = block.values
            mask[window] = True

    if rule.pads_left:
        padded = _mirror(padded, rule.rank)
        mask = _mirror(mask, rule.rank)
        lengths = [_mirror(axis_lengths, axis) for axis, axis_lengths in enumerate(lengths)]
    return by_suffix(padded, mask if rule.adds_mask else None, lengths if rule.adds_lengths else [])


def _split_into_blocks(value: Any, origin: tuple[int, ...], rule: Rule) -> list[_Block]:
    """Returns a value's blocks: mirrored if the padding goes on the left, and cut if asked."""
    sizes = rule.sizes[len(origin) - 1 :]
    direction = slice(None, None, -1 if rule.pads_left else 1)
    cuts = tuple(slice(size if rule.truncates else None) for size in sizes)

    is_list = len(origin) < rule.leaf.ragged_axes or len(value) == 0
    if not is_list:
        array = np.asarray(value, rule.leaf.dtype)[(direction,) * len(sizes)][cuts]
        return [_Block(origin, array.shape[: len(sizes)], array)]

    items = value[direction][cuts[0]]
    blocks = [_Block(origin, (len(items),), None)]
    for position, item in enumerate(items):
        blocks += _split_into_blocks(item, (*origin, position), rule)
    return blocks


def _batch_sizes(blocks: list[_Block], rule: Rule) -> list[int]:
    """Returns the size of each padded axis in this batch."""
    sizes = []
    for axis, (size, multiple) in enumerate(zip(rule.sizes, rule.multiples, strict=True)):
        longest = max((block.size_on(axis) for block in blocks), default=0)
        if size is not None and longest > size:
            raise DataError(rule.too_long_message(axis))
        sizes.append(size or round_up(longest, multiple))
    return sizes


def _mirror(batch: np.ndarray, axis_count: int) -> np.ndarray:
    """Reverses some axes, starting with the one after the batch's."""
    return np.flip(batch, tuple(range(1, axis_count + 1))).copy()
