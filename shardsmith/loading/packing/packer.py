"""Packs short sequences into rows of one length, and marks where each lies."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from shardsmith.core.arrays import offsets_of, positions_in_runs
from shardsmith.core.structure import Place, name_of
from shardsmith.errors import DataError, counted, list_some, short_repr
from shardsmith.loading.columns import Columns, FlatColumn
from shardsmith.loading.decoding.decoder import Decoder
from shardsmith.loading.decoding.faults import BadRecord
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.option_checks import is_whole_number
from shardsmith.loading.order.arguments import Where
from shardsmith.loading.order.lengths import measure_lengths
from shardsmith.loading.order.streams import Source
from shardsmith.loading.order.where import kept_numbers
from shardsmith.loading.packing.first_fit import PackedRows, plan_rows
from shardsmith.loading.packing.packed_split import PackedSplit
from shardsmith.loading.padding.rules import Padding
from shardsmith.loading.records.split import SplitRecords
from shardsmith.shards.records import Records

MARKS = ("segment_ids", "positions")  # The features that packing adds.
_MARK_LEAF = Leaf((None,), np.dtype(np.int32))

# Why each of some options of `batches` does not go with `pack`.
_CONFLICTS = {
    "shapes": "pack sets the length of every row",
    "multiples": "pack sets the length of every row",
    "buckets": "all packed rows have one length",
    "bucket_by": "all packed rows have one length",
    "balance": "a packed row has no one class",
    "augment": "its steps are for images and grids",
}


class Packer:
    """Plans packed rows, and joins their examples. It can be pickled, and threads can share it.

    Attributes:
        length: The number of tokens in a row.
        leaves: The features of a packed row.
    """

    def __init__(
        self, length: int, leaves: Mapping[Place, Leaf], padding: Padding, **others: Any
    ) -> None:
        """Checks that some features can be packed, with the padding and the other options given.

        Raises:
            DataError: If they cannot.
        """
        if not is_whole_number(length) or length < 1:
            raise DataError(f"pack takes the length of a row, as 512, not {short_repr(length)}.")
        _check_options(vars(padding) | others)
        _check_features(leaves)
        self.length = int(length)
        self.leaves = dict(leaves)
        self.leaves.update(((name,), _MARK_LEAF) for name in MARKS)
        self._places = list(leaves)
        self._place = self._places[0]  # All are as long as this one.
        self._truncates = bool(padding.truncate)
        self._keeps_end = bool(padding.left)

    def pack_each(
        self, sources: Sequence[Source], where: Where | None
    ) -> tuple[list[Source], list["RowDecoder"]]:
        """Returns sources whose records are packed rows, and the decoder of each.

        Raises:
            DataError: If an example that `where` keeps is longer than a row, and may not be cut.
        """
        packed, decoders = [], []
        for source in sources:
            split = PackedSplit(source.records, self._plan_rows(source, where))
            packed.append(source._replace(records=cast(SplitRecords, split)))
            decoders.append(RowDecoder(self, split, Decoder(source.features, self._places)))
        return packed, decoders

    def _plan_rows(self, source: Source, where: Where | None) -> PackedRows:
        lengths = measure_lengths(source, self._place)
        kept = None if where is None else kept_numbers(source, where)
        kept_lengths = lengths if kept is None else lengths[kept]
        longest = int(kept_lengths.max(initial=0))
        if longest > self.length and not self._truncates:
            count = int((kept_lengths > self.length).sum())
            raise DataError(
                f"{name_of(self._place)!r} is longer than a row of {self.length} in "
                f"{counted(count, 'example')} of {source.name}. Set pack={longest} or more, or "
                "set truncate=True."
            )
        return plan_rows(lengths, self.length, kept)

    def padding_for(self, leaves: Mapping[Place, Leaf], padding: Padding) -> Padding:
        """Returns the options that pad rows of these features to the full length.

        They name their features, so that the marks get no mask, and no pad value but 0.
        """
        rules = padding.rules(leaves)
        own = [rule for rule in rules.values() if rule.name not in MARKS]
        sequences = [rule.name for rule in rules.values() if rule.leaf.shape[:1] == (None,)]
        return Padding(
            shapes=dict.fromkeys(sequences, self.length),
            values={rule.name: rule.value for rule in own if rule.has_given_value},
            truncate=self._truncates,
            left=self._keeps_end,
            masks=[rule.name for rule in own if rule.adds_mask and rule.rank],
            lengths=[rule.name for rule in own if rule.adds_lengths and rule.rank],
            box_format=padding.box_format,
        )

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
        return {place: FlatColumn(each, (row_offsets,)) for place, each in values.items()}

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


@dataclasses.dataclass(frozen=True)
class RowDecoder:
    """Stands in for `Decoder`, and decodes the records of a `PackedSplit`."""

    packer: Packer
    split: PackedSplit
    decoder: Decoder

    def decode(self, rows: Records) -> Columns:
        """Returns some packed rows, with no padding yet."""
        records, numbers, bounds = self.split.unpack(rows)

        def locate(example: int) -> str:
            return self.split.examples.locate(int(numbers[example]))

        try:
            columns = self.decoder.decode(records)
        except BadRecord as error:
            raise error.at(locate(error.row)) from None
        return self.packer.join(columns, bounds, locate)

    def measure(self, rows: Records) -> dict[Place, np.ndarray]:
        """Returns no sizes, since every row is padded to the same length."""
        return {}


def describe_packing(decoders: Sequence[RowDecoder]) -> tuple[float, str]:
    """Returns the share of the rows' places that hold tokens, and a sentence for the user."""
    plans = [decoder.split.rows for decoder in decoders]
    length = decoders[0].packer.length
    fill_rate = sum(plan.token_count for plan in plans) / (sum(map(len, plans)) * length)
    sequences = counted(sum(len(plan.numbers) for plan in plans), "sequence")
    return fill_rate, (
        f"Each example is a packed row of {counted(length, 'token')}. The rows hold {sequences}, "
        f"and are {fill_rate:.1%} full."
    )


def _check_options(options: Mapping[str, Any]) -> None:
    for name, reason in _CONFLICTS.items():
        if options.get(name) is not None:
            raise DataError(f"{name} does not go with pack, because {reason}. Leave it out.")
    for name in ("truncate", "left"):
        if not isinstance(options[name], bool | np.bool_ | None):
            raise DataError(f"Packed features must stay lined up. Set {name} to True or False.")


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
