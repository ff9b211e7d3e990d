"""Notes the examples of a text dataset that have copies. The rest are only hashed, in batches."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.core.digests import even_out
from shardsmith.inspecting import reading
from shardsmith.inspecting.reading import MaybeRagged
from shardsmith.inspecting.review.database import LabelDatabase
from shardsmith.inspecting.review.labels import LabelScheme

_NO_TEXT = 0  # The key of an example whose texts are all blank, which is a copy of nothing.


def note_text_copies(
    builder: tfds.core.DatasetBuilder, splits: Mapping[str, int], database: LabelDatabase
) -> None:
    """Adds to the database each example that is like another, but for labels, case and spacing."""
    scheme = database.scheme
    keys = [_keys(batch, scheme) for split in splits for batch in reading.batches(builder, split)]
    if not keys:
        return
    distinct, firsts, groups, sizes = np.unique_all(np.concatenate(keys))
    has_copies = ((sizes > 1) & (distinct != _NO_TEXT))[groups]
    if not has_copies.any():
        return
    for number, split, position, example in _chosen_examples(builder, splits, has_copies):
        original = int(firsts[groups[number]])
        database.add_text(number, split, position, example, original)


def _chosen_examples(
    builder: tfds.core.DatasetBuilder, splits: Mapping[str, int], is_chosen: np.ndarray
) -> Iterator[tuple[int, str, int, dict[str, Any]]]:
    """Yields some examples, each with its number, its split and its position in that."""
    number = 0
    for split in splits:
        split_start = number
        for batch in reading.batches(builder, split):
            size = next(iter(batch.values())).shape[0]
            rows = np.flatnonzero(is_chosen[number : number + size])
            columns = {name: _take(column, rows) for name, column in batch.items()}
            for index, row in enumerate(rows.tolist()):
                example = {name: column[index] for name, column in columns.items()}
                yield number + row, split, number + row - split_start, example
            number += size


def _take(column: MaybeRagged, rows: np.ndarray) -> Any:
    """Returns some rows of a batch's feature. As in a single example, lists of lists stay so."""
    taken = tf.gather(column, rows)
    return taken.to_list() if getattr(taken, "ragged_rank", 0) > 1 else taken.numpy()


def _keys(batch: Mapping[str, MaybeRagged], scheme: LabelScheme) -> np.ndarray:
    """Returns a hash of each example's content, with the case and spacing of texts evened out."""
    size = next(iter(batch.values())).shape[0]
    keys, has_text = np.zeros(size, np.uint64), np.zeros(size, bool)
    for name in filter(batch.__contains__, scheme.contents):
        values, rows = _flattened(batch[name])
        if name in scheme.texts:
            values = _evened_out(values)
            has_text[rows[values != ""]] = True
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        hashes = pd.util.hash_array(values, categorize=False) + places.astype(np.uint64)
        np.add.at(keys, rows, pd.util.hash_array(hashes))
        keys = pd.util.hash_array(keys)
    return np.where(has_text, keys, _NO_TEXT)


def _evened_out(values: np.ndarray) -> np.ndarray:
    # TFDS lets a text hold bytes that are not UTF-8, and this replaces those.
    valid = tf.strings.unicode_transcode(tf.constant(values, tf.string), "UTF-8", "UTF-8")
    return even_out(pa.array(valid.numpy(), pa.large_string())).to_numpy(zero_copy_only=False)


def _flattened(column: MaybeRagged) -> tuple[np.ndarray, np.ndarray]:
    """Returns all the values of a batch's feature, and the row that each is in."""
    rows = np.arange(column.shape[0])
    while isinstance(column, tf.RaggedTensor):
        rows, column = np.repeat(rows, column.row_lengths()), column.values
    values = column.numpy()
    return values.ravel(), np.repeat(rows, np.prod(values.shape[1:], dtype=int))
