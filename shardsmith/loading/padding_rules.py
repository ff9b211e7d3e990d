"""What the padding options mean for each feature. TensorFlow and NumPy both follow these rules."""

import dataclasses
import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shardsmith.errors import DataError, short_repr
from shardsmith.loading.structure import Place, name_of, places_named

Sizes: TypeAlias = int | Sequence[int | None]
Choice: TypeAlias = bool | Collection[str | int]  # All features, none, or those named.


class Leaf(NamedTuple):
    """A feature of one example."""

    shape: tuple[int | None, ...]
    dtype: np.dtype
    ragged_axes: int = 0


@dataclasses.dataclass(frozen=True)
class Rule:
    """How to pad the leading axes of a feature."""

    name: str
    leaf: Leaf
    sizes: tuple[int | None, ...]  # None for the batch's longest.
    multiples: tuple[int, ...]
    value: Any
    truncate: bool
    left: bool
    mask: bool
    length: bool

    def too_long(self, axis: int) -> str:
        return (
            f"Feature {self.name} is longer than its shape of {self.sizes[axis]} on axis {axis}. "
            "Give it a larger shape, or set truncate."
        )

    def outputs(self, padded: Any, mask: Any, lengths: Sequence[Any]) -> dict[str, Any]:
        ends = [f"_length_{axis}" if axis else "_length" for axis in range(len(lengths))]
        masks = {"_mask": mask} if self.mask else {}
        return {"": padded, **masks, **dict(zip(ends, lengths, strict=True))}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Padding:
    """The padding options. `padded_batch` describes them."""

    shapes: Mapping[Any, Sizes] | None = None
    multiples: int | Mapping[Any, Sizes] | None = None
    values: Any = None
    truncate: Choice = False
    left: Choice = False
    masks: Choice = False
    lengths: Choice = False

    def rules(self, leaves: Mapping[Place, Leaf]) -> dict[Place, Rule]:
        """For the features that need padding."""
        if not isinstance(self.shapes, Mapping | None):
            raise DataError("shapes must map features to shapes, as in {'tokens': 128}.")
        named = {name: _by_place(name, given, leaves) for name, given in vars(self).items()}
        rules = {
            place: self._rule(
                name_of(place), leaf, {n: v[place] for n, v in named.items() if place in v}
            )
            for place, leaf in leaves.items()
        }
        return {place: rule for place, rule in rules.items() if rule.sizes}

    def _rule(self, name: str, leaf: Leaf, own: dict[str, Any]) -> Rule:
        def is_on(option: str) -> bool:
            return getattr(self, option) is True or option in own

        shape = _axes(name, "shapes", own.get("shapes"), leaf)
        multiples = _axes(name, "multiples", own.get("multiples"), leaf)
        if isinstance(self.multiples, numbers.Integral):
            free = [not size and not given for size, given in zip(leaf.shape, shape, strict=True)]
            multiples = _axes(
                name, "multiples", [self.multiples if f else None for f in free], leaf
            )
        sizes, rank = [], max(leaf.ragged_axes, int(bool(own.keys() & {"masks", "lengths"})))
        for axis, (has, given, multiple) in enumerate(
            zip(leaf.shape, shape, multiples, strict=True)
        ):
            size = has if given is None else given
            sizes.append(size if size is None else round_up(size, multiple or 1))
            rank = max(rank, axis + 1) if has is None or sizes[-1] != has else rank
        if rank > len(leaf.shape):
            raise DataError(f"Feature {name!r} is a scalar, so it has no mask and no length.")
        # One value for all features means those of its kind.
        is_for_all = not isinstance(self.values, Mapping) and rank and leaf.dtype != bool
        is_kind = isinstance(self.values, str | bytes) == (leaf.dtype.kind in "OSU")
        value = own.get("values", self.values if is_for_all and is_kind else None)
        rule = Rule(
            name,
            leaf,
            tuple(sizes[:rank]),
            tuple(each or 1 for each in multiples[:rank]),
            fitted(value, leaf.dtype, f"The pad value of {name!r}"),
            *map(is_on, ("truncate", "left", "masks", "lengths")),
        )
        for axis, (has, size) in enumerate(zip(leaf.shape, rule.sizes, strict=False)):
            if has is not None and size is not None and has > size and not rule.truncate:
                raise DataError(rule.too_long(axis))
        return rule


def round_up(size: Any, multiple: int) -> Any:
    return size if multiple == 1 else (size + multiple - 1) // multiple * multiple


def fitted(value: Any, dtype: np.dtype, what: str) -> Any:
    """A scalar in a feature's type. None is zero, or empty text."""
    value = value.numpy() if hasattr(value, "numpy") else value
    if dtype.kind in "OSU":
        if isinstance(value, str | bytes | None):
            return value.encode() if isinstance(value, str) else value or b""
    elif isinstance(value, int | float | np.number | np.bool_ | None):
        with np.errstate(all="ignore"):
            result = np.array(value or 0).astype(dtype)[()]
        if dtype.kind in "iub":
            fits = int(result) == (value or 0)
        else:
            fits = np.isinf(result) == (abs(value or 0) == np.inf)
        if fits:
            return result
    kind = "text" if dtype.kind in "OSU" else dtype.name
    raise DataError(f"{what}, {short_repr(value)}, does not fit its type, {kind}.")


def _by_place(option: str, given: Any, leaves: Mapping[Place, Leaf]) -> dict[Place, Any]:
    if option in ("truncate", "left", "masks", "lengths") and not isinstance(given, bool):
        given = dict.fromkeys([given] if isinstance(given, str | int) else given or (), True)
    if not isinstance(given, Mapping):
        return {}
    records_first = sorted(given, key=lambda name: str(name).count("/"))
    return {at: given[name] for name in records_first for at in places_named(name, leaves, option)}


def _axes(name: str, option: str, given: Any, leaf: Leaf) -> list[int | None]:
    """One entry for each axis. Those that are left out at the end are None."""
    sizes: list[Any] = [] if given is None else [given] if np.isscalar(given) else [*given]
    sizes = [None if size == -1 else size for size in sizes]
    are_sizes = all(s is None or (isinstance(s, numbers.Integral) and int(s) > 0) for s in sizes)
    if len(sizes) > len(leaf.shape) or not are_sizes:
        raise DataError(
            f"{option}: {short_repr(given)} does not fit feature {name!r}, of shape {leaf.shape}. "
            "Give a size above 0, or None, for each axis but the batch's."
        )
    return [size and int(size) for size in sizes] + [None] * (len(leaf.shape) - len(sizes))
