"""Runs a `Compose` on NumPy arrays, so that each example's result depends only on its own key.

TensorFlow rounds a number in different ways at different places in a batch. So here no step ever
sees a batch, but only one example, or for mixing one example and its partners.

`pipeline.py` cuts the steps into stages, and `planning.py` draws every example's geometry from
its sizes alone. A stage that is a chain of matrices is then resampled by kernels (`warp_stage.py`),
and any other runs in a loop within a TensorFlow graph (`graph_stage.py`).
"""
