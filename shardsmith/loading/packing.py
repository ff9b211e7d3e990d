"""Packs short sequences into rows of one length, and marks where each lies."""

import dataclasses
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from shardsmith.core.arrays import offsets_of, positions_in_runs
from shardsmith.core.structure import Place, name_of
from shardsmith.errors import DataError, counted, list_some, short_repr
from shardsmith.loading.columns import Column, Columns
from shardsmith.loading.order.filtering import Where, kept_numbers
from shardsmith.loading.order.lengths import measure_lengths
from shardsmith.loading.order.streams import Source
from shardsmith.loading.packed_rows import PackedRows, plan_rows
from shardsmith.loading.padding_rules import Leaf, Padding, Rule

MARKS = ("segment_ids", "positions")  # The features that packing adds.
_MARK_LEAF = Leaf((None,), np.dtype(np.int32))


class Packer:
    """Plans packed rows, and joins their examples. It can be pickled, and threads can share it.

    Attributes:
        length: The number of tokens in a row.
        leaves: The features of a packed row.
        padding: The options that pad such rows to `length`.
    """

    def __init__(self, length: int, leaves: Mapping[Place, Leaf], padding: Padding) -> None:
        """Checks that these features can be packed with these padding options.

        Raises:
            DataError: If they cannot.
        """
        if isinstance(length, bool) or not isinstance(length, numbers.Integral) or length < 1:
            raise DataError(f"pack takes the length of a row, as 512, not {short_repr(length)}.")
        if padding.shapes or padding.multiples:
            raise DataError("pack sets the length of every row. Leave out shapes and multiples.")
        _check_features(leaves)
        rules = list(padding.rules(leaves).values())
        if len({(rule.truncates, rule.pads_left) for rule in rules}) > 1:
            raise DataError("Packed features must line up. Set truncate and left to True or False.")

        self.length = int(length)
        self.leaves = {**leaves, **{(name,): _MARK_LEAF for name in MARKS}}
        self.padding = _padding_of_rows(rules, self.length)
        self._place = next(iter(leaves))  # All are as long as this one.
        self._truncates = rules[0].truncates
        self._keeps_end = rules[0].pads_left

    def plan(self, source: Source, where: Where | None) -> PackedRows:
        """Packs the examples of a source that a filter keeps.

        Raises:
            DataError: If one is longer than a row, and may not be cut.
        """
        lengths = measure_lengths(source, self._place)
        kept = None if where is None else kept_numbers(source, where)
        kept_lengths = lengths if kept is None else lengths[kept]
        longest = int(kept_lengths.max(initial=0))
        if longest > self.length and not self._truncates:
            count = np.count_nonzero(kept_lengths > self.length)
            raise DataError(
                f"{name_of(self._place)!r} is longer than a row of {self.length} in "
                f"{counted(count, 'example')} of {source.name}. Set pack={longest} or more, or "
                "set truncate=True."
            )
        return plan_rows(lengths, self.length, kept)

    def join(self, columns: Columns, bounds: np.ndarray, locate: Callable[[int], str]) -> Columns:
        """Returns rows that each hold some examples end to end, with no padding yet.

        Args:
            columns: The examples.
            bounds: Row `i` has those from `bounds[i]` up to `bounds[i + 1]`.
            locate: Names the record of an example, for an error.

        Raises:
            DataError: If the features of an example differ in length.
        """
        lengths = self._shared_lengths(columns, locate)
        kept = np.minimum(lengths, self.length)
        row_offsets = offsets_of(kept)[bounds]
        positions = positions_in_runs(kept)
        # An empty sequence has no place in its row, so it takes no id.
        ids = offsets_of(kept > 0)
        ids = ids[1:] - np.repeat(ids[bounds[:-1]], np.diff(bounds))

        tokens: Any = slice(row_offsets[-1])
        if row_offsets[-1] < lengths.sum():
            starts = lengths.cumsum() - (kept if self._keeps_end else lengths)
            tokens = np.repeat(starts, kept) + positions
        values = {
            place: each.values[each.offsets[0][0] :][tokens] for place, each in columns.items()
        }
        for name, marks in zip(MARKS, (np.repeat(ids, kept), positions), strict=True):
            values[(name,)] = marks.astype(_MARK_LEAF.dtype)
        return {place: Column(each, (row_offsets,)) for place, each in values.items()}

    def _shared_lengths(self, columns: Columns, locate: Callable[[int], str]) -> np.ndarray:
        lengths = np.diff(columns[self._place].offsets[0])
        for place, column in columns.items():
            own_lengths = np.diff(column.offsets[0])
            if (own_lengths != lengths).any():
                row = int(np.argmax(own_lengths != lengths))
                raise DataError(
                    f"{name_of(self._place)!r} has a length of {lengths[row]} and "
                    f"{name_of(place)!r} of {own_lengths[row]}, in {locate(row)}. Only sequences "
                    "that line up can be packed together. Leave one of them out of columns."
                )
        return lengths


def _check_features(leaves: Mapping[Place, Leaf]) -> None:
    """Refuses all but sequences whose items have one shape, and the names that packing adds."""
    sequences = [
        name_of(place)
        for place, leaf in leaves.items()
        if leaf.shape[:1] == (None,) and None not in leaf.shape[1:] and not leaf.ragged_axes
        if place[0] not in MARKS
    ]
    taken = [name for name in MARKS if any(place[0] == name for place in leaves)]
    others = [name for name in map(name_of, leaves) if name not in sequences]
    if not others:
        return
    if taken:
        problem = f"pack adds {list_some(taken)}, which the dataset has already."
    else:
        problem = f"pack joins sequences of tokens, and has no place for {list_some(others)}."
    if not sequences:
        raise DataError(f"{problem} The columns that are read have no other sequence.")
    raise DataError(f"{problem} Read only the sequences, as in columns={sequences}.")


def _padding_of_rows(rules: list[Rule], length: int) -> Padding:
    """Names the features in each option, so that none is applied to what packing adds."""
    return Padding(
        shapes=dict.fromkeys([*(rule.name for rule in rules), *MARKS], length),
        values={rule.name: rule.value for rule in rules if rule.has_given_value},
        left=rules[0].pads_left,
        masks=[rule.name for rule in rules if rule.adds_mask],
        lengths=[rule.name for rule in rules if rule.adds_lengths],
    )
