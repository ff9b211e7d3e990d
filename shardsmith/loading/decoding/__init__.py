"""Turns tf.Example records into columns of NumPy arrays, without TensorFlow."""
