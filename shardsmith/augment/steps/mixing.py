"""Steps that mix each example of a batch with the one before it."""

import abc

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import RASTERS, Scene, per_example
from shardsmith.augment.steps.base import Operation
from shardsmith.augment.warping.rasters import as_floats, as_type
from shardsmith.errors import DataError

_BISECTIONS = 20


class _Mix(Operation):
    needs_batch = True
    compiles = False
    _kinds: tuple[str, ...]

    def __init__(self, alpha: float, classes: int | None, p: float) -> None:
        super().__init__(p=p)
        if alpha <= 0:
            raise DataError(f"{self.name}: alpha must be above 0.")
        self.alpha, self.classes = float(alpha), classes

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        if not scene.is_batched:
            raise DataError(f"{self.name} mixes the examples of a batch. Batch them first.")
        for name, kind in scene.kinds.items():
            if kind not in (*self._kinds, "label"):
                raise DataError(
                    f"{self.name} cannot mix {name!r}, which is a target of kind {kind}."
                )
        if self.classes is not None and not scene.named("label"):
            raise DataError(
                f"{self.name} has classes but no label. Add one to targets, as 'label'."
            )
        scene.settle()
        share = self._beta(draw.uniform())
        share = self._mix(scene, share if chosen is None else tf.where(chosen, share, 0), draw)
        for name in scene.named("label"):
            scene.values[name] = _blended(self._soft(name, scene.values[name]), share)

    @abc.abstractmethod
    def _mix(self, scene: Scene, share: tf.Tensor, draw: Draw) -> tf.Tensor:
        """Gives each example about this share of its partner. Returns the exact share."""

    def _beta(self, quantiles: tf.Tensor) -> tf.Tensor:
        found = tf.zeros_like(quantiles) + 0.5
        for step in range(2, _BISECTIONS):
            below = tf.math.betainc(self.alpha, self.alpha, found) < quantiles
            found += tf.where(below, 0.5**step, -(0.5**step))
        return found

    def _soft(self, name: str, labels: tf.Tensor) -> tf.Tensor:
        if labels.dtype.is_floating:
            return labels
        if self.classes is None:
            raise DataError(f"{self.name}: {name!r} holds class ids. Set classes to their number.")
        tf.Assert(
            tf.reduce_all(labels < self.classes),
            [f"{name!r} has more than {self.classes} classes."],
        )
        return tf.one_hot(tf.cast(labels, tf.int64), self.classes)


class MixUp(_Mix):
    """Blends images, grids and labels by a share from Beta(alpha, alpha). Ids become one-hot."""

    _kinds = ("image", "grid", "vector")

    def __init__(self, alpha: float = 0.2, *, classes: int | None = None, p: float = 1.0) -> None:
        super().__init__(alpha, classes, p)

    def _mix(self, scene: Scene, share: tf.Tensor, draw: Draw) -> tf.Tensor:
        for name in scene.named(*RASTERS):
            values = scene.values[name]
            scene.values[name] = as_type(_blended(as_floats(values), share), values.dtype)
        return share


class CutMix(_Mix):
    """Pastes a rectangle from the partner, masks included, and blends labels by its area."""

    _kinds = RASTERS

    def __init__(self, alpha: float = 1.0, *, classes: int | None = None, p: float = 1.0) -> None:
        super().__init__(alpha, classes, p)

    def _mix(self, scene: Scene, share: tf.Tensor, draw: Draw) -> tf.Tensor:
        lines = []
        for parts in scene.lattice:
            side = tf.cast(tf.round(tf.sqrt(share) * tf.cast(parts, tf.float32)), tf.int32)
            offsets = tf.range(parts) - draw.integer(parts - side + 1)[:, None]
            lines.append((offsets >= 0) & (offsets < side[:, None]))
        for name, size in scene.sizes.items():
            rows, columns = (
                tf.repeat(line, cells // parts, axis=1)
                for line, cells, parts in zip(lines, size, scene.lattice, strict=True)
            )
            values = scene.values[name]
            is_pasted = rows[:, :, None, None] & columns[:, None, :, None]
            scene.values[name] = tf.ensure_shape(
                tf.where(is_pasted, _partners(values), values), values.shape
            )
        height, width = (tf.reduce_mean(tf.cast(line, tf.float32), axis=1) for line in lines)
        return height * width


def _partners(values: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, tf.roll(tf.range(tf.shape(values)[0]), 1, 0))


def _blended(values: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    share = per_example(tf.cast(share, values.dtype), values)
    mixed = tf.where(share > 0, values * (1 - share) + _partners(values) * share, values)
    return tf.ensure_shape(mixed, values.shape)
