"""Pads each object's mask as its image is padded, inside a TensorFlow graph.

`padding/object_masks.py` does the same in NumPy.
"""

import tensorflow as tf

from shardsmith.loading.padding.anchors import Anchor
from shardsmith.loading.padding.rules import Rule


def fit_masks(
    masks: tf.RaggedTensor,
    anchor: Anchor,
    rule: Rule,
    pads_left: bool,
    own_sizes: tf.Tensor,
    padded_size: tf.Tensor,
) -> tf.RaggedTensor:
    """Returns a batch's lists of masks, which all have the size of its padded images.

    It copies an example at a time, because `to_tensor` would compute an index for every pixel.

    Args:
        masks: The lists of masks, with three ragged axes.
        anchor: Names their image.
        rule: How they are padded.
        pads_left: Whether the images are padded and cut at the start.
        own_sizes: The height and width of each example's image.
        padded_size: Those of the padded images.
    """
    lists, rows, pixels = masks.nested_row_splits
    counts, channels = masks.row_lengths(), masks.shape[-1]
    starts = tf.gather(pixels, tf.gather(rows, lists))
    fits = tf.reduce_all(rows[1:] - rows[:-1] == tf.repeat(own_sizes[:, 0], counts))
    fits &= tf.reduce_all(starts[1:] - starts[:-1] == counts * tf.reduce_prod(own_sizes, axis=1))
    with tf.control_dependencies([tf.Assert(fits, [anchor.wrong_size_message()])]):
        values = tf.identity(masks.flat_values)

    def shape_of(count: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
        return tf.stack([count, size[0], size[1], channels])

    def pad_example(row: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        own = tf.reshape(
            values[starts[row] : starts[row + 1]], shape_of(counts[row], own_sizes[row])
        )
        kept = tf.minimum(own_sizes[row], padded_size)
        top, left = tf.unstack((own_sizes[row] - kept) * int(pads_left), 2)
        cut = own[:, top : top + kept[0], left : left + kept[1]]
        sides = [int(pads_left), int(not pads_left)]
        margins = tf.pad(padded_size - kept, [[1, 1]])[:, None] * sides
        return row + 1, done.write(row, tf.pad(cut, margins, constant_values=rule.value))

    def pad_all() -> tf.Tensor:
        count = tf.size(counts)
        done = tf.TensorArray(masks.dtype, count, infer_shape=False, element_shape=[None] * 4)
        return tf.while_loop(lambda row, _: row < count, pad_example, (0, done))[1].concat()

    padded = tf.cond(tf.reduce_all(own_sizes == padded_size), lambda: values, pad_all)
    padded = tf.reshape(padded, shape_of(lists[-1], padded_size))
    return tf.RaggedTensor.from_row_splits(padded, lists, validate=False)
