"""Turns decoded columns into padded batches of NumPy arrays.

`tf/padding.py` does the same in a graph.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shardsmith.core.structure import Place, name_of, nested, rebuilt, unzipped
from shardsmith.errors import DataError
from shardsmith.loading.columns import Columns, FlatColumn, largest_sizes, with_offsets
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.features.roles import Role
from shardsmith.loading.padding.anchors import Anchor, Anchors
from shardsmith.loading.padding.image_sizes import ImageSizes, measure_images
from shardsmith.loading.padding.object_masks import fit_masks
from shardsmith.loading.padding.one_feature import filled, pad_column
from shardsmith.loading.padding.plan import plan_padding
from shardsmith.loading.padding.positions import convert_positions, move_positions
from shardsmith.loading.padding.rules import EXAMPLE_MASK, Padding, Rule


class Padder:
    """Pads batches as the user's options say. It can be pickled, and threads can share it.

    Attributes:
        leaves: The features of one example.
        rules: How each feature is padded, for those that have an axis to pad.
        free_places: The features whose padded size depends on the batch.
    """

    def __init__(
        self,
        leaves: Mapping[Place, Leaf],
        padding: Padding,
        roles: Mapping[Place, Role],
        anchors: Anchors,
        *,
        spare_labels: bool,
    ) -> None:
        """Plans the padding, and warns where its result could be misread.

        Args:
            leaves: The features of one example.
            padding: The user's options.
            roles: The role of each feature that the user will get.
            anchors: The images of boxes and keypoints, as far as they are known without options.
            spare_labels: Whether labels and masks are padded with a value that is no class.

        Raises:
            DataError: If an option does not fit a feature.
        """
        plan = plan_padding(padding, leaves, roles, anchors, spare_labels=spare_labels)
        self.leaves = dict(leaves)
        self.rules = plan.rules
        self.free_places = [place for place, rule in plan.rules.items() if None in rule.sizes]
        self._plan = plan
        self._structure = nested(dict.fromkeys(leaves))

    def check_names(self, *, has_example_mask: bool) -> None:
        """Raises a DataError if a mask or a length would take the name of another feature."""
        suffixes = {place: dict.fromkeys(rule.suffixes) for place, rule in self.rules.items()}
        batch = rebuilt(self._structure, lambda place, _: suffixes.get(place, {"": None}))
        if has_example_mask and EXAMPLE_MASK in batch:
            raise DataError(
                f"last='pad' adds {EXAMPLE_MASK!r}, and the batch has that name already. Leave "
                "that feature out of columns, or set last to 'short' or 'drop'."
            )

    def pad_each(
        self,
        columns: Columns,
        bounds: Sequence[int] | np.ndarray,
        at_least: Mapping[Place, Any] | None = None,
        rows: int | None = None,
    ) -> list[dict[str, Any]]:
        """Cuts examples into batches, which are nested as TFDS nests an example.

        Args:
            columns: The examples.
            bounds: Batch `i` has those from `bounds[i]` up to `bounds[i + 1]`, which may be none.
            at_least: For some features, each batch's least size on each axis. A size that `shapes`
                fixes stays as it is.
            rows: Fills each batch up to this many rows, and adds `example_mask`.

        Raises:
            DataError: If a value is longer than its shape, or positions have the wrong form.
        """
        bounds = np.asarray(bounds, np.int64)
        if len(bounds) < 2:
            return []
        least_sizes = {
            place: np.reshape(sizes, (len(bounds) - 1, -1))
            for place, sizes in (at_least or {}).items()
        }
        for place in self.free_places:
            rule = self.rules[place]
            if rule.may_cut and place not in least_sizes:
                # Hosts measure each other's examples whole, so a lone host must do so too.
                offsets = with_offsets(columns[place], rule.rank).offsets
                least_sizes[place] = largest_sizes(offsets, bounds)

        arrays = self.pad_features(columns, bounds, least_sizes, rows)
        batches = rebuilt(self._structure, lambda place, _: arrays[place])
        if rows is not None:
            self.check_names(has_example_mask=True)
            batches[EXAMPLE_MASK] = list(np.arange(rows) < np.diff(bounds)[:, None])
        return unzipped(batches)

    def pad_features(
        self,
        columns: Columns,
        bounds: np.ndarray,
        at_least: Mapping[Place, np.ndarray],
        rows: int | None = None,
    ) -> dict[Place, dict[str, list[np.ndarray]]]:
        """Returns an array for each batch, by the feature's place and the suffix of its name."""
        row_counts = bounds[1:] - bounds[:-1]
        if rows is not None:
            row_counts = np.maximum(row_counts, rows)
        arrays = {}
        sizes: dict[Place, np.ndarray] = {}
        plan = self._plan

        def image_sizes(anchor: Anchor) -> ImageSizes:
            return measure_images(columns[anchor.image], sizes.get(anchor.image), bounds)

        # Images come first, because their padded sizes decide what happens to all that is on them.
        followers = plan.anchors.keys() | plan.masks.keys() | plan.conversions.keys()
        for place in sorted(columns, key=followers.__contains__):
            column, rule = columns[place], self.rules.get(place)
            if (anchor := plan.anchors.get(place)) and anchor.image in sizes:
                shares = image_sizes(anchor).shares
                column = move_positions(column, anchor, bounds, shares, self.rules[anchor.image])
            if conversion := plan.conversions.get(place):
                units = np.ones((bounds[-1] - bounds[0], 2))
                if conversion.in_pixels:
                    self._check_channels_are_last(conversion.anchor, columns)
                    units = image_sizes(conversion.anchor).padded
                column = convert_positions(column, conversion, bounds, units)

            if rule is None:
                arrays[place] = {"": _cut_dense(column, bounds, rows, plan.values.get(place))}
            elif (anchor := plan.masks.get(place)) and anchor.image in columns:
                image_rule = self.rules.get(anchor.image)
                lists = fit_masks(column, anchor, rule, image_rule, image_sizes(anchor))
                arrays[place] = _pad_apart(lists, rule, row_counts, at_least.get(place))
            else:
                padded = pad_column(column, rule, bounds, row_counts, at_least.get(place))
                arrays[place], sizes[place] = padded
        return arrays

    def _check_channels_are_last(self, anchor: Anchor, columns: Columns) -> None:
        """Refuses images that the user's own code has laid out in another way, or left out."""
        images = columns.get(anchor.image)
        channels = self.leaves[anchor.image].shape[2:]
        if images is None or (channels and images.values.shape[-1:] != channels):
            raise DataError(
                f"box_format counts pixels, so it needs {name_of(anchor.image)!r} with its height, "
                "its width and its stored channels, in that order. Change the layout after "
                "batching, or put rel_ before the format to get fractions."
            )


def _pad_apart(
    batches: list[FlatColumn], rule: Rule, row_counts: np.ndarray, at_least: np.ndarray | None
) -> dict[str, list[np.ndarray]]:
    """Pads batches one by one, because their items differ in shape."""
    arrays: dict[str, list[np.ndarray]] = {suffix: [] for suffix in rule.suffixes}
    for number, batch in enumerate(batches):
        least = None if at_least is None else at_least[[number]]
        padded = pad_column(batch, rule, np.array([0, len(batch)]), row_counts[[number]], least)
        for suffix, (array,) in padded.arrays.items():
            arrays[suffix].append(array)
    return arrays


def _cut_dense(
    column: FlatColumn, bounds: np.ndarray, rows: int | None, pad_value: Any
) -> list[np.ndarray]:
    """Cuts a feature of a fixed shape into batches, and fills each up to `rows`."""
    values = np.require(column.values, requirements=["CONTIGUOUS", "ALIGNED", "WRITEABLE"])
    batches = [values[start:stop] for start, stop in itertools.pairwise(bounds.tolist())]
    for number, batch in enumerate(batches):
        if rows is not None and len(batch) < rows:
            spare_rows = filled((rows - len(batch), *batch.shape[1:]), pad_value, batch.dtype)
            batches[number] = np.concatenate([batch, spare_rows])
    return batches
