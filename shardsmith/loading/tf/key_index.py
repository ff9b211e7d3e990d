"""Finds the rows of keys by binary search, with nothing but constants in the graph.

TensorFlow's hash tables are resources. A snapshot cannot serialise an anonymous one, a named one is
never freed, and a SavedModel takes either only from an object that tracks it.
"""

import numpy as np
import tensorflow as tf

_CODE_COUNT = tf.int64.max


class KeyIndex:
    """Maps distinct keys to their positions. It must be made outside any graph.

    Args:
        keys: Text, or int64.

    Attributes:
        dtype: The type of the keys.
        unknown_row: What an unknown key gives, which is the number of keys.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self._keys = tf.constant(keys)
        self.dtype = self._keys.dtype
        self.unknown_row = len(keys)

        self._salt = 0
        codes = self._codes_of(self._keys).numpy()
        while self.dtype == tf.string and self._has_collision(codes):
            self._salt += 1
            codes = self._codes_of(self._keys).numpy()
        order = np.argsort(codes)
        self._sorted_codes = tf.constant(codes[order])
        self._rows = tf.constant(order, tf.int64)

    def rows_of(self, keys: tf.Tensor) -> tf.Tensor:
        """Returns the row of each key, in the shape of `keys`."""
        keys = tf.cast(keys, self.dtype)
        ranks = tf.searchsorted(self._sorted_codes, tf.reshape(self._codes_of(keys), [-1]))
        ranks = tf.minimum(ranks, self.unknown_row - 1)
        rows = tf.gather(self._rows, tf.reshape(ranks, tf.shape(keys)))
        is_known = tf.gather(self._keys, rows) == keys
        return tf.where(is_known, rows, tf.constant(self.unknown_row, tf.int64))

    def _codes_of(self, keys: tf.Tensor) -> tf.Tensor:
        """Returns integers to search by, since TensorFlow cannot search text."""
        if self.dtype != tf.string:
            return keys
        return tf.strings.to_hash_bucket_strong(keys, _CODE_COUNT, key=[self._salt, 0])

    def _has_collision(self, codes: np.ndarray) -> bool:
        """Tells whether two different keys have one code."""
        distinct_codes = len(np.unique(codes))
        return distinct_codes < len(codes) and distinct_codes < len(set(self._keys.numpy()))
