"""Pads each object's mask as its image is padded, in NumPy.

`tf/object_masks.py` does the same in a graph.
"""

import dataclasses
import itertools

import numpy as np

from shardsmith.errors import DataError
from shardsmith.loading.columns import FlatColumn, largest_sizes, with_offsets
from shardsmith.loading.padding.anchors import Anchor
from shardsmith.loading.padding.image_sizes import ImageSizes
from shardsmith.loading.padding.one_feature import pad_column
from shardsmith.loading.padding.rules import Rule


def fit_masks(
    column: FlatColumn, anchor: Anchor, rule: Rule, image_rule: Rule | None, images: ImageSizes
) -> list[FlatColumn]:
    """Returns each batch's lists of masks, which all have the size of its padded images.

    Raises:
        DataError: If a mask does not have the size of its image.
    """
    column = with_offsets(column, 3)
    lists, bounds = column.offsets[0], images.bounds
    masks = FlatColumn(column.values, column.offsets[1:])
    edges = lists[bounds]  # The first mask of each batch.
    sizes = largest_sizes(masks.offsets, np.arange(edges[0], edges[-1] + 1))
    counts = np.diff(lists[bounds[0] : bounds[-1] + 1])
    if (sizes != np.repeat(images.own, counts, axis=0)).any():
        raise DataError(anchor.wrong_size_message())

    if image_rule is None or (images.own == images.padded).all():
        pixels = masks.offsets[1][masks.offsets[0][edges]]
        arrays = [masks.values[start:stop] for start, stop in itertools.pairwise(pixels)]
    else:
        as_images = dataclasses.replace(
            image_rule,
            sizes=(*image_rule.sizes, None)[:2],
            multiples=(1, 1),
            value=rule.value,
            adds_mask=False,
            adds_lengths=False,
        )
        arrays = pad_column(masks, as_images, edges, np.diff(edges), images.of_batches).arrays[""]

    batches = []
    for number, (start, stop) in enumerate(itertools.pairwise(bounds)):
        offsets = lists[start : stop + 1] - lists[start]
        shape = (offsets[-1], *images.of_batches[number], masks.values.shape[-1])
        batches.append(FlatColumn(arrays[number].reshape(shape), (offsets,)))
    return batches
