"""Turns decoded columns into padded batches of NumPy arrays.

`tf/padding.py` does the same in a graph.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shardsmith.core.structure import Place, nested, rebuilt, unzipped
from shardsmith.errors import DataError
from shardsmith.loading.columns import Column, Columns, largest_sizes, with_offsets
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.features.roles import Role
from shardsmith.loading.padding.anchors import Anchor, Anchors
from shardsmith.loading.padding.one_feature import filled, pad_column
from shardsmith.loading.padding.plan import plan_padding
from shardsmith.loading.padding.positions import move_positions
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
        self._anchors = plan.anchors
        self._pad_values = plan.values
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
        # Images come first, because their padded sizes decide where positions move to.
        for place in sorted(columns, key=self._anchors.__contains__):
            column = columns[place]
            anchor = self._anchors.get(place)
            if anchor is not None and anchor.image in sizes:
                column = self._moved(column, anchor, columns, sizes[anchor.image], bounds)
            if rule := self.rules.get(place):
                padded = pad_column(column, rule, bounds, row_counts, at_least.get(place))
                arrays[place], sizes[place] = padded
            else:
                arrays[place] = {"": _cut_dense(column, bounds, rows, self._pad_values.get(place))}
        return arrays

    def _moved(
        self,
        positions: Column,
        anchor: Anchor,
        columns: Columns,
        padded_sizes: np.ndarray,
        bounds: np.ndarray,
    ) -> Column:
        """Returns boxes or keypoints as positions on their padded images."""
        image_rule = self.rules[anchor.image]
        shares = _shares_of_padded_size(columns[anchor.image], image_rule, padded_sizes, bounds)
        return move_positions(positions, anchor, bounds, shares, image_rule)


def _shares_of_padded_size(
    images: Column, rule: Rule, padded_sizes: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Returns each image's height and width, divided by those of its padded batch."""
    axis_count = min(rule.rank, 2)
    offsets = with_offsets(images, axis_count).offsets[:axis_count]
    own_sizes = largest_sizes(offsets, np.arange(bounds[0], bounds[-1] + 1))
    batch_sizes = np.repeat(padded_sizes[:, :axis_count], np.diff(bounds), axis=0)
    shares = np.ones((len(own_sizes), 2))
    shares[:, :axis_count] = own_sizes / np.maximum(batch_sizes, 1)
    return shares


def _cut_dense(
    column: Column, bounds: np.ndarray, rows: int | None, pad_value: Any
) -> list[np.ndarray]:
    """Cuts a feature of a fixed shape into batches, and fills each up to `rows`."""
    values = np.require(column.values, requirements=["CONTIGUOUS", "ALIGNED", "WRITEABLE"])
    batches = [values[start:stop] for start, stop in itertools.pairwise(bounds.tolist())]
    for number, batch in enumerate(batches):
        if rows is not None and len(batch) < rows:
            spare_rows = filled((rows - len(batch), *batch.shape[1:]), pad_value, batch.dtype)
            batches[number] = np.concatenate([batch, spare_rows])
    return batches
