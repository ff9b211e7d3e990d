"""Warns of features that are no targets, and that the steps would leave out of line."""

from collections.abc import Iterator, Mapping

from shardsmith.augment.kinds import RASTERS
from shardsmith.augment.steps.base import Operation
from shardsmith.augment.targets import Targets
from shardsmith.core.names import is_named_as_labels
from shardsmith.core.structure import name_of
from shardsmith.schema.keypoints import KeypointLayout


def stray_warnings(
    steps: Operation, targets: Targets, unpaired: Mapping[str, KeypointLayout]
) -> Iterator[str]:
    """Yields a warning for each feature that would not follow the steps.

    Args:
        steps: The steps.
        targets: The targets of an example or a batch.
        unpaired: The keypoints that the dataset declares, and whose left and right are unknown.
    """
    if steps.moves:
        for name in _stray_masks(targets):
            yield (
                f"The steps leave {name!r} where it was. Augment before you pad, or add "
                f"{name!r}: 'mask' to targets."
            )
    if steps.mirrors:
        for name, layout in unpaired.items():
            if name in targets.kinds and len(layout.names) > 1:
                yield (
                    f"The steps mirror {name!r}, and nothing says which keypoints are left and "
                    "right, so each keeps its place in the list. Give the pairs that swap, as in "
                    "flip_pairs=[(0, 1)], or flip_pairs=[] if none do."
                )
    if steps.may_hide:
        for name, boxes in _stray_box_labels(targets).items():
            yield (
                f"The steps may drop boxes from {boxes!r}, and leave {name!r} as it is. If it "
                f"has an entry for each box, add {name!r}: 'box_labels' to targets. If not, "
                f"add {name!r}: 'label'."
            )
    if steps.needs_batch and "label" not in targets.kinds.values():
        for name in _stray_labels(targets):
            yield (
                f"The steps mix examples, and leave {name!r} as it is. To mix it too, name it "
                "in targets."
            )


def _stray_labels(targets: Targets) -> list[str]:
    """Returns the features that are named as labels are, and that are no targets."""
    return list(filter(is_named_as_labels, map(name_of, targets.other_places())))


def _stray_masks(targets: Targets) -> list[str]:
    """Returns the masks that padding put beside the rasters, if they are no targets."""
    masks = {f"{name_of(place)}_mask" for place in targets.places_of(*RASTERS)}
    return [name for name in map(name_of, targets.other_places()) if name in masks]


def _stray_box_labels(targets: Targets) -> dict[str, str]:
    """Maps each stray label that is as long as some boxes without labels to those boxes."""
    labels = _stray_labels(targets)
    boxes = [name for name, kind in targets.kinds.items() if kind == "boxes"]
    all_objects = {name: targets.objects(name) for name in boxes}
    followers = {place for objects in all_objects.values() for place in objects.places}
    return {
        name_of(place): name
        for name, objects in all_objects.items()
        for place in objects.lists_as_long()
        if name_of(place) in labels and place not in followers
    }
