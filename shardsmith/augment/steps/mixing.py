"""Steps that mix each example of a batch with its partner, which is the example before it."""

import abc

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.kinds import RASTERS
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Operation
from shardsmith.augment.steps.soft_labels import soft_labels
from shardsmith.augment.tensors import Length, as_floats, as_type, float32, per_example
from shardsmith.errors import DataError

_LAST_STEP = 2.0**-20  # Bisection stops before a step this small.


class _Mix(Operation):
    """The base of the steps that mix rasters in some way, and blend labels to match."""

    needs_batch = True
    compiles = False
    _mixable_kinds: tuple[str, ...]

    def __init__(self, alpha: float, classes: int | None, p: float) -> None:
        super().__init__(p=p)
        if alpha <= 0:
            raise DataError(f"{self.name}: alpha must be above 0.")
        self.alpha = float(alpha)
        self.classes = classes

    @abc.abstractmethod
    def _mix_rasters(self, scene: Scene, share: tf.Tensor, draw: Draw) -> tf.Tensor:
        """Gives each example about this share of its partner. Returns the exact share."""

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        self._check_scene(scene)
        scene.apply_warp()
        share = _beta_quantiles(self.alpha, draw.uniform())
        if chosen is not None:
            share = tf.where(chosen, share, 0)
        exact_share = self._mix_rasters(scene, share, draw)
        for name in scene.names_of("label"):
            labels = soft_labels(scene.values[name], self.classes, f"{self.name}: {name!r}")
            scene.values[name] = _blend(labels, exact_share)

    def _check_scene(self, scene: Scene) -> None:
        if not scene.is_batched:
            raise DataError(f"{self.name} mixes the examples of a batch. Batch them first.")
        for name, kind in scene.kinds.items():
            if kind not in self._mixable_kinds:
                raise DataError(
                    f"{self.name} cannot mix {name!r}, which is a target of kind {kind}."
                )
        if self.classes is not None and not scene.names_of("label"):
            raise DataError(
                f"{self.name} has classes but no label. Add one to targets, as 'label'."
            )


class MixUp(_Mix):
    """Blends each example's images, grids, vectors and labels with those of the one before it.

    Args:
        alpha: The other example's share is drawn from Beta(alpha, alpha).
        classes: The number of classes, if the labels are ids. They become one-hot.
            Multi-hot labels keep their shape, and need no `classes`.
        p: The probability that an example gets a share of another.
    """

    _mixable_kinds = ("image", "grid", "vector", "label")

    def __init__(self, alpha: float = 0.2, *, classes: int | None = None, p: float = 1.0) -> None:
        super().__init__(alpha, classes, p)

    def _mix_rasters(self, scene: Scene, share: tf.Tensor, draw: Draw) -> tf.Tensor:
        for name in scene.names_of(*RASTERS):
            values = scene.values[name]
            scene.values[name] = as_type(_blend(as_floats(values), share), values.dtype)
        return share


class CutMix(_Mix):
    """Pastes a rectangle from the example before, masks included, and blends labels by its area.

    Args:
        alpha: The rectangle's share of the whole is drawn from Beta(alpha, alpha).
        classes: The number of classes, if the labels are ids. They become one-hot.
            Multi-hot labels keep their shape, and need no `classes`.
        p: The probability that an example gets a rectangle of another.
    """

    _mixable_kinds = (*RASTERS, "label")

    def __init__(self, alpha: float = 1.0, *, classes: int | None = None, p: float = 1.0) -> None:
        super().__init__(alpha, classes, p)

    def _mix_rasters(self, scene: Scene, share: tf.Tensor, draw: Draw) -> tf.Tensor:
        # The rectangle is drawn on the lattice, so that it cuts no cell of any resolution.
        lattice = scene.lattice()
        side = tf.sqrt(share)
        lattice_rows = _random_parts(side, lattice.height, draw)
        lattice_columns = _random_parts(side, lattice.width, draw)
        for name, size in scene.sizes.items():
            rows = tf.repeat(lattice_rows, size.height // lattice.height, axis=1)
            columns = tf.repeat(lattice_columns, size.width // lattice.width, axis=1)
            is_pasted = rows[:, :, None, None] & columns[:, None, :, None]
            values = scene.values[name]
            pasted = tf.where(is_pasted, _partners(values), values)
            scene.values[name] = tf.ensure_shape(pasted, values.shape)
        height = tf.reduce_mean(float32(lattice_rows), axis=1)
        width = tf.reduce_mean(float32(lattice_columns), axis=1)
        return height * width


def _beta_quantiles(alpha: float, probabilities: tf.Tensor) -> tf.Tensor:
    """Inverts the distribution function of Beta(alpha, alpha), by bisection."""

    def bisect(estimate: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_too_low = tf.math.betainc(alpha, alpha, estimate) < probabilities
        return estimate + tf.where(is_too_low, step, -step), step / 2

    # Unrolled, the loop would take XLA seconds to compile.
    start = (tf.zeros_like(probabilities) + 0.5, tf.constant(0.25))
    estimate, _ = tf.while_loop(lambda _, step: step > _LAST_STEP, bisect, start)
    return estimate


def _random_parts(share: tf.Tensor, parts: Length, draw: Draw) -> tf.Tensor:
    """Marks a run of whole parts that covers about a share of an axis, as [batch, parts]."""
    length = tf.cast(tf.round(share * float32(parts)), tf.int32)
    offsets = tf.range(parts) - draw.integer(parts - length + 1)[:, None]
    return (offsets >= 0) & (offsets < length[:, None])


def _partners(values: tf.Tensor) -> tf.Tensor:
    """Returns the example before each. The first gets the last."""
    return tf.gather(values, tf.roll(tf.range(tf.shape(values)[0]), shift=1, axis=0))


def _blend(values: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """Gives each example a share of its partner. A share of 0 brings none of its NaN."""
    share = per_example(tf.cast(share, values.dtype), values)
    blended = tf.where(share > 0, values * (1 - share) + _partners(values) * share, values)
    return tf.ensure_shape(blended, values.shape)
