"""What every step is, and the base of those that change values."""

import abc
from collections.abc import Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import RASTERS, Scene, per_example
from shardsmith.augment.warping.rasters import as_floats, as_type
from shardsmith.errors import DataError, list_some, short_repr, suggestion

Range: TypeAlias = float | tuple[float, float]
Names: TypeAlias = str | int | Sequence[str | int] | None


class Operation(abc.ABC):
    """Anything that `Compose` takes. It happens to each example with probability `p`."""

    needs_batch = False

    def __init__(self, *, p: float = 1.0) -> None:
        if not 0 <= p <= 1:
            raise DataError(f"{self.name}: p is a probability, from 0 to 1, not {short_repr(p)}.")
        self.p = p

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def compiles(self) -> bool:
        """Whether XLA has all its ops, which is unknown for a user's own step."""
        return type(self).__module__.startswith("shardsmith.")

    def run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None = None) -> None:
        """`chosen` marks the examples that it may touch. None is all."""
        if self.p < 1:
            own = draw.uniform() < self.p
            chosen = own if chosen is None else own & chosen
        self._run(scene, draw.fork(), chosen)

    @abc.abstractmethod
    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None: ...

    def _range(
        self, given: Range, centre: float = 0.0, above: float | None = None
    ) -> tuple[float, float]:
        """A pair as it is, and a number as that much on either side of `centre`."""
        low, high = given if isinstance(given, Sequence) else (centre - given, centre + given)
        if low > high or (above is not None and low < above):
            least = "" if above is None else f", and start at {above:g} or more"
            raise DataError(f"{self.name}: the range from {low:g} to {high:g} must rise{least}.")
        return float(low), float(high)


class Step(Operation):
    """A change of values. Subclass it for a step of your own:

        class Fog(augment.Step):
            def transform(self, values, draw):
                return values + (1 - values) * draw.uniform(0, 0.5, shape=(1, 1, 1))

    Args:
        p: The probability that an example gets it.
        only: The targets that it touches. By default the images, or else the first grid.
    """

    def __init__(self, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p)
        self.only = [only] if isinstance(only, str | int) else only

    @abc.abstractmethod
    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        """New values for one target.

        Args:
            values: Floats of shape [batch, height, width, channels]. Images go from 0 to 1.
            draw: Has `uniform(low, high, shape)` and `normal(shape)`, which put the batch in front
                of `shape`. Every target gets the same numbers.
        """

    def _default_targets(self, scene: Scene) -> list[str]:
        return scene.named("image") or scene.named("grid")[:1]

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        scene.settle()
        for name in self._targets(scene):
            stored = scene.values[name]
            scale = (
                stored.dtype.max if scene.kinds[name] == "image" and stored.dtype.is_integer else 1
            )
            old = as_floats(stored) / scale if scale != 1 else as_floats(stored)
            self._check(name, stored)
            new = self.transform(old, self._draw_for(draw))
            new = new if chosen is None else tf.where(per_example(chosen, old), new, old)
            scene.values[name] = self._stored(tf.ensure_shape(new, old.shape), scale, stored.dtype)

    def _draw_for(self, draw: Draw) -> Draw:
        return Draw(draw.keys)

    def _check(self, name: str, values: tf.Tensor) -> None:
        """Refuses a target that the step cannot work on."""

    def _stored(self, values: tf.Tensor, scale: Any, dtype: tf.DType) -> tf.Tensor:
        return as_type(values * scale if scale != 1 else values, dtype)

    def _targets(self, scene: Scene) -> list[str]:
        allowed = [name for name in scene.named(*RASTERS) if scene.kinds[name] != "mask"]
        names = self._default_targets(scene) if self.only is None else [*map(str, self.only)]
        for name in names:
            if name not in allowed:
                hint = suggestion(name, allowed)
                raise DataError(f"{self.name}: {name!r} is no target with values to change. {hint}")
        if not names:
            raise DataError(
                f"{self.name} suits none of {list_some(scene.kinds)} by default. Set only."
            )
        return names
