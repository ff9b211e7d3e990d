"""Fits each stage of making a batch to the features that the stage before it gives."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.findings import log_warning
from shardsmith.core.structure import Place, name_of
from shardsmith.errors import list_some
from shardsmith.loading.batching.batch_maker import BatchMaker, read_and_augment
from shardsmith.loading.batching.example_reader import ExampleReader
from shardsmith.loading.batching.hosts import Host
from shardsmith.loading.batching.options import BatchOptions
from shardsmith.loading.batching.read_plan import ReadPlan
from shardsmith.loading.batching.transformer import Transformer
from shardsmith.loading.features.leaves import Leaf, describe_features
from shardsmith.loading.features.roles import Role, declared_roles
from shardsmith.loading.features.selection import Selection, select_from_leaves
from shardsmith.loading.order.steps import Steps
from shardsmith.loading.packing.packer import MARKS
from shardsmith.loading.padding.anchors import Anchors, declared_anchors, given_anchors
from shardsmith.loading.padding.padder import Padder
from shardsmith.loading.padding.rules import Padding

if TYPE_CHECKING:
    from shardsmith.loading.batching.mosaic_augmenter import AnyAugmenter

_TRIAL_EXAMPLES = 16


def prepare_maker(
    info: tfds.core.DatasetInfo, selection: Selection, reads: ReadPlan, options: BatchOptions
) -> BatchMaker:
    """Returns what makes this host's batches, and warns where they could be misread.

    Raises:
        DataError: If an option does not fit the features.
    """
    host = Host(*options.host, int(options.batch_size) if options.last == "pad" else None)
    leaves = describe_features(selection.features)
    roles = declared_roles(selection.returned)
    anchors = declared_anchors(info.features)
    padding = options.padding
    augmenter = transformer = None

    if reads.packer is not None:
        leaves, selection = reads.packer.leaves, selection.with_inputs(MARKS)
    if options.augment is not None:
        # This imports TensorFlow.
        from shardsmith.loading.batching.augmenter_choice import augmenter_for

        augmenter = augmenter_for(
            options.augment, info.features, leaves, options.seed, roles, padding
        )
        leaves, anchors = augmenter.leaves, augmenter.anchors
    if options.transform is not None:
        transformer = Transformer(options.transform, leaves, options.seed)
        if reads.plan.step_count == 0:  # Nothing shows what the padding options refer to.
            padding = Padding()
        else:
            _try_out(transformer, augmenter, reads, padding)
            selection = select_from_leaves(info, transformer.leaves, options.as_supervised)
        _warn_of_changed_boxes(transformer, anchors, leaves, padding)
        _keep_channels_fixed(transformer, anchors, leaves, padding)
        leaves = transformer.leaves
        roles = _roles_after(transformer, roles)
    if reads.packer is not None:
        padding = reads.packer.padding_for(leaves, padding)

    padder = Padder(leaves, padding, roles, anchors, spare_labels=True)
    padder.check_names(has_example_mask=host.filled_size is not None)
    if transformer is not None and host.hosts > 1 and padder.free_places:
        log_warning(
            f"With transform, each host pads {list_some(map(name_of, padder.free_places))} to the "
            "longest of its own examples. If those differ and hosts need equal shapes, set shapes."
        )
    return BatchMaker(host, augmenter, transformer, padder, selection)


def _try_out(
    transformer: Transformer, augmenter: "AnyAugmenter | None", reads: ReadPlan, padding: Padding
) -> None:
    """Shows a transformer the first examples, which are the same on all hosts."""
    bounds, *rows = reads.plan.steps(0, _TRIAL_EXAMPLES)
    count = min(bounds[-1], _TRIAL_EXAMPLES)
    trial = Steps(np.array([0, count]), *(each[:count] for each in rows))
    reader = ExampleReader(reads.splits, reads.decoders)
    _, columns = read_and_augment(reader, trial, Host(0, 1, None), augmenter)
    locate = functools.partial(reader.locate, trial)
    transformer.learn_leaves(columns, trial.positions, locate, padding)


def _roles_after(transformer: Transformer, roles: dict[Place, Role]) -> dict[Place, Role]:
    """Returns the roles of a transform's results. A feature that it only renames keeps its own."""
    return {
        place: roles.get(transformer.origins.get(place, place), Role.OTHER)
        for place in transformer.leaves
    }


def _keep_channels_fixed(
    transformer: Transformer, anchors: Anchors, inputs: Mapping[Place, Leaf], padding: Padding
) -> None:
    """Marks the channels that a transform leaves last, which tells where height and width are."""
    if padding.object_masks:
        anchors = anchors | given_anchors(padding, transformer.leaves)
    for place, anchor in anchors.items():
        if anchor is None or (anchor.kind != "object_masks" and padding.box_format is None):
            continue
        for raster in {place, anchor.image} & inputs.keys() & transformer.seen_shapes.keys():
            stored, seen = inputs[raster].shape, transformer.seen_shapes[raster]
            if len(stored) == len(seen) > 2 and stored[-1] == seen[-1]:
                leaf = transformer.leaves[raster]
                transformer.leaves[raster] = leaf._replace(shape=(*leaf.shape[:-1], stored[-1]))


def _warn_of_changed_boxes(
    transformer: Transformer, anchors: Anchors, inputs: Mapping[Place, Leaf], padding: Padding
) -> None:
    """Warns where images are padded, and a transform may have changed what moves their boxes."""
    shapes = transformer.seen_shapes
    pads_images = any(len(shape) == 3 and None in shape for shape in shapes.values())
    if padding.boxes or not pads_images:
        return
    for place, anchor in anchors.items():
        if anchor is None or anchor.kind != "boxes" or not {place, anchor.image} <= inputs.keys():
            continue
        has_channels_last = shapes.get(anchor.image, ())[2:] == inputs[anchor.image].shape[2:]
        if transformer.origins.get(place) != place or not has_channels_last:
            log_warning(
                f"transform changes {anchor.name!r} or the layout of {name_of(anchor.image)!r}, "
                "so padding may part the boxes from their objects. If they are still ymin, xmin, "
                "ymax, xmax from 0 to 1, and the channels are last, set boxes={BOXES: IMAGE} with "
                "the names that it returns. If not, set boxes={BOXES: None} to leave them alone."
            )
