"""Works out what the padding options mean for each feature, for both TensorFlow and NumPy."""

import dataclasses
import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from shardsmith.core.filling import is_text_type, round_up, to_fill_value
from shardsmith.core.structure import Place, name_of, places_named
from shardsmith.errors import DataError, short_repr
from shardsmith.loading.features.leaves import Leaf

Sizes: TypeAlias = int | Sequence[int | None]  # For the first axis, or for each leading axis.
Choice: TypeAlias = bool | Collection[str | int]  # All features, none, or those named.

EXAMPLE_MASK = "example_mask"  # It is false for the rows that fill up a last batch.

_CHOICE_OPTIONS = ("truncate", "left", "masks", "lengths")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rule:
    """Says how to pad the leading axes of one feature. Axes are counted without the batch's.

    Attributes:
        name: The feature's name, for errors.
        leaf: The feature before padding.
        sizes: The size of each padded axis, or None for the longest in the batch.
        multiples: For each padded axis, what the longest is rounded up to a multiple of.
        value: What to pad with, in the feature's type.
        has_given_value: Whether the user chose that value.
        truncates: Whether to cut what is longer than its size, which is otherwise an error.
        pads_left: Whether the padding goes at the start.
        adds_mask: Whether the feature gets a mask beside it.
        adds_lengths: Whether it gets the lengths of each padded axis beside it.
    """

    name: str
    leaf: Leaf
    sizes: tuple[int | None, ...]
    multiples: tuple[int, ...]
    value: Any
    has_given_value: bool
    truncates: bool
    pads_left: bool
    adds_mask: bool
    adds_lengths: bool

    @property
    def rank(self) -> int:
        """The number of padded axes."""
        return len(self.sizes)

    @property
    def may_pad(self) -> bool:
        """Whether an example may be shorter than its batch on some axis."""
        axes = zip(self.leaf.shape, self.sizes, strict=False)
        return any(own is None or own < (size or 0) for own, size in axes)

    @property
    def may_cut(self) -> bool:
        """Whether an example may lose a part of some axis."""
        axes = zip(self.leaf.shape, self.sizes, strict=False)
        return self.truncates and any(size and (own is None or own > size) for own, size in axes)

    @property
    def suffixes(self) -> list[str]:
        """What is added to the feature's name for each array that padding gives."""
        lengths = [True] * self.rank if self.adds_lengths else []
        return list(by_suffix(True, self.adds_mask or None, lengths))

    def too_long_message(self, axis: int) -> str:
        """Returns the error for an example that does not fit the size of an axis."""
        return (
            f"Feature {self.name} is longer than its shape of {self.sizes[axis]} on axis {axis}. "
            "Give it a larger shape, or set truncate."
        )


def by_suffix(padded: Any, mask: Any | None, lengths: Sequence[Any]) -> dict[str, Any]:
    """Returns a padded feature with its mask and lengths, by the suffixes of their names."""
    outputs = {"": padded}
    if mask is not None:
        outputs["_mask"] = mask
    for axis, axis_lengths in enumerate(lengths):
        suffix = "_length" if axis == 0 else f"_length_{axis}"
        outputs[suffix] = axis_lengths
    return outputs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Padding:
    """Holds the padding options as the user gave them. `padded_batch` describes each."""

    shapes: Mapping[Any, Sizes] | None = None
    multiples: int | Mapping[Any, Sizes] | None = None
    values: Any = None
    truncate: Choice = False
    left: Choice = False
    masks: Choice = False
    lengths: Choice = False
    boxes: Mapping[Any, Any] | None = None
    keypoints: Mapping[Any, Any] | None = None
    object_masks: Mapping[Any, Any] | None = None
    box_format: str | None = None

    def rules(self, leaves: Mapping[Place, Leaf]) -> dict[Place, Rule]:
        """Returns a rule for each feature. That of a feature with no axis to pad has rank 0.

        Raises:
            DataError: If an option does not fit a feature.
        """
        if not isinstance(self.shapes, Mapping | None):
            raise DataError("shapes must map features to shapes, as in {'tokens': 128}.")
        own_options: dict[Place, dict[str, Any]] = {place: {} for place in leaves}
        for option, setting in vars(self).items():
            for place, value in _values_by_place(option, setting, leaves).items():
                own_options[place][option] = value
        return {
            place: self._make_rule(name_of(place), leaf, own_options[place])
            for place, leaf in leaves.items()
        }

    def places_with_inner_sizes(self, leaves: Mapping[Place, Leaf]) -> set[Place]:
        """Returns the features for which `shapes` or `multiples` speaks of several axes."""
        return {
            place
            for option in ("shapes", "multiples")
            for place, sizes in _values_by_place(option, getattr(self, option), leaves).items()
            if np.size(sizes) > 1
        }

    def _make_rule(self, name: str, leaf: Leaf, own_options: dict[str, Any]) -> Rule:
        """Returns one feature's rule. `own_options` are the options that name the feature."""
        shape = _sizes_by_axis(name, "shapes", own_options.get("shapes"), leaf)
        multiples = self._multiples_by_axis(name, leaf, shape, own_options)
        sizes = _padded_sizes(leaf, shape, multiples)

        rank = _count_padded_axes(leaf, sizes)
        if own_options.get("masks") or own_options.get("lengths"):
            if not leaf.shape:
                raise DataError(f"Feature {name!r} is a scalar, so it has no mask and no length.")
            rank = max(rank, 1)

        shared_value = self._shared_value(leaf) if rank > 0 else None
        value = own_options.get("values", shared_value)
        rule = Rule(
            name=name,
            leaf=leaf,
            sizes=tuple(sizes[:rank]),
            multiples=tuple(multiples[:rank]),
            value=to_fill_value(value, leaf.dtype, f"The pad value of {name!r}"),
            has_given_value=value is not None,
            truncates=_is_chosen(own_options.get("truncate", self.truncate)),
            pads_left=_is_chosen(own_options.get("left", self.left)),
            adds_mask=_is_chosen(own_options.get("masks", self.masks)),
            adds_lengths=_is_chosen(own_options.get("lengths", self.lengths)),
        )
        if not rule.truncates:
            _check_fixed_axes_fit(rule)
        return rule

    def _multiples_by_axis(
        self, name: str, leaf: Leaf, shape: list[int | None], own_options: dict[str, Any]
    ) -> list[int]:
        """Returns each axis's multiple. A plain number is for the axes that nothing else fixes."""
        setting = own_options.get("multiples")
        if isinstance(self.multiples, numbers.Integral):
            setting = [
                None if own_size or given_size else self.multiples
                for own_size, given_size in zip(leaf.shape, shape, strict=True)
            ]
        return [multiple or 1 for multiple in _sizes_by_axis(name, "multiples", setting, leaf)]

    def _shared_value(self, leaf: Leaf) -> Any:
        """Returns the one value given for all features, if it is of this one's kind, or None."""
        if isinstance(self.values, Mapping) or leaf.dtype == bool:
            return None
        is_same_kind = isinstance(self.values, str | bytes) == is_text_type(leaf.dtype)
        return self.values if is_same_kind else None


def _values_by_place(option: str, setting: Any, leaves: Mapping[Place, Leaf]) -> dict[Place, Any]:
    """Returns an option's value for each feature that it names."""
    if option in _CHOICE_OPTIONS:
        setting = _choices_by_name(setting)
    if not isinstance(setting, Mapping):
        return {}
    values = {}
    # Records come first, so that the value for a feature overrides that for its record.
    for name in sorted(setting, key=lambda name: str(name).count("/")):
        for place in places_named(name, leaves, option):
            values[place] = setting[name]
    return values


def _choices_by_name(choice: Any) -> dict[Any, bool]:
    """Returns whether each feature that a choice names is chosen. True and False name none."""
    if isinstance(choice, bool | np.bool_ | None):
        return {}
    if isinstance(choice, Mapping):
        return {name: bool(is_chosen) for name, is_chosen in choice.items()}
    return dict.fromkeys([choice] if np.isscalar(choice) else choice, True)


def _is_chosen(choice: Any) -> bool:
    return choice is True or choice is np.True_


def _sizes_by_axis(name: str, option: str, setting: Any, leaf: Leaf) -> list[int | None]:
    """Returns one size for each axis of a feature. It is None where the user gave none, or -1."""
    if setting is None:
        return [None] * len(leaf.shape)
    entries: list[Any] = [setting] if np.isscalar(setting) else list(setting)
    entries = [None if entry == -1 else entry for entry in entries]
    if len(entries) > len(leaf.shape) or not all(map(_is_size, entries)):
        raise DataError(
            f"{option}: {short_repr(setting)} does not fit feature {name!r}, of shape "
            f"{leaf.shape}. Give a size above 0, or None, for each axis but the batch's."
        )
    sizes = [None if entry is None else int(entry) for entry in entries]
    return sizes + [None] * (len(leaf.shape) - len(sizes))


def _is_size(entry: Any) -> bool:
    return entry is None or (isinstance(entry, numbers.Integral) and int(entry) > 0)


def _padded_sizes(leaf: Leaf, shape: list[int | None], multiples: list[int]) -> list[int | None]:
    """Returns the size of each axis after padding, or None where that depends on the batch."""
    sizes = []
    for own_size, given_size, multiple in zip(leaf.shape, shape, multiples, strict=True):
        size = own_size if given_size is None else given_size
        sizes.append(None if size is None else round_up(size, multiple))
    return sizes


def _count_padded_axes(leaf: Leaf, sizes: list[int | None]) -> int:
    """Counts the axes up to the last one that is ragged, varies, or changes its size."""
    count = leaf.ragged_axes
    for axis, (own_size, size) in enumerate(zip(leaf.shape, sizes, strict=True)):
        if own_size is None or size != own_size:
            count = max(count, axis + 1)
    return count


def _check_fixed_axes_fit(rule: Rule) -> None:
    """Refuses a size that is too small for every example, before any is read."""
    for axis, size in enumerate(rule.sizes):
        own_size = rule.leaf.shape[axis]
        if own_size is not None and size is not None and own_size > size:
            raise DataError(rule.too_long_message(axis))
