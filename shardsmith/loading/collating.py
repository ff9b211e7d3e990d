"""The same padding in NumPy, for PyTorch's DataLoader and Grain."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shardsmith.errors import DataError
from shardsmith.loading.padding_rules import Leaf, Padding, Rule, round_up
from shardsmith.loading.structure import Place, leaves, rebuilt


def collate(source: Any, **padding: Any) -> Callable[[Sequence[Any]], Any]:
    """A function that makes one batch of NumPy arrays from a list of examples.

    Args:
        source: What `tfds.data_source` returned, or its features.
        **padding: `shapes`, `multiples`, `values`, `truncate`, `left`, `masks` and `lengths`, as
            for `padded_batch`.
    """
    features = source.dataset_info.features if hasattr(source, "dataset_info") else source
    if not hasattr(features, "get_tensor_info"):
        raise DataError("collate takes one split's data source, and returns the function to call.")
    found = {
        place: Leaf(
            tuple(info.shape),
            np.dtype(object if np.dtype(info.np_dtype).kind in "SU" else info.np_dtype),
            info.sequence_rank * (info.sequence_rank > 1),
        )
        for place, info in leaves(features.get_tensor_info()).items()
    }
    return _Collator(found, Padding(**padding).rules(found))


@dataclasses.dataclass(frozen=True)
class _Collator:
    """A class, since worker processes need it pickled."""

    features: dict[Place, Leaf]
    rules: dict[Place, Rule]

    def __call__(self, examples: Sequence[Any]) -> Any:
        flat = [leaves(example) for example in examples]

        def outputs(place: Place, _: Any) -> dict[str, np.ndarray]:
            items = [example[place] for example in flat]
            if place in self.rules:
                return _padded(items, self.rules[place])
            dtype = self.features[place].dtype if place in self.features else None
            return {"": np.array(items, dtype)}

        return rebuilt(examples[0], outputs)


def _padded(items: list[Any], rule: Rule) -> dict[str, np.ndarray]:
    rank = len(rule.sizes)
    blocks = [block for row, item in enumerate(items) for block in _blocks(item, (row,), rule)]
    sizes: list[Any] = []
    for axis, (size, multiple) in enumerate(zip(rule.sizes, rule.multiples, strict=True)):
        longest = max((each.size_on(axis) for each in blocks), default=0)
        if size is not None and longest > size:
            raise DataError(rule.too_long(axis))
        sizes.append(size or round_up(longest, multiple))
    shape = (len(items), *sizes)
    inner: Any = rule.leaf.shape[rank:]
    padded = np.full((*shape, *inner), rule.value, rule.leaf.dtype)
    mask = np.zeros(shape, bool)
    lengths = [np.zeros(shape[: axis + 1], np.int64) for axis in range(rank)]
    for block in blocks:
        window: Any = (*block.at, *map(slice, block.sizes))
        for axis, size in enumerate(block.sizes, len(block.at) - 1):
            lengths[axis][window[: axis + 1]] = size
        if block.values is not None and all(block.sizes):
            padded[window], mask[window] = block.values, True

    def sided(array: np.ndarray) -> np.ndarray:
        axes = tuple(range(1, min(array.ndim, rank + 1)))
        return np.flip(array, axes).copy() if rule.left else array

    return rule.outputs(sided(padded), sided(mask), [*map(sided, lengths)] * rule.length)


@dataclasses.dataclass(frozen=True)
class _Block:
    """A dense part of an example, or a list of such parts, which has no values of its own."""

    at: tuple[int, ...]
    sizes: tuple[int, ...]
    values: np.ndarray | None

    def size_on(self, axis: int) -> int:
        own = axis - len(self.at) + 1
        return self.sizes[own] if 0 <= own < len(self.sizes) and all(self.sizes[:own]) else 0


def _blocks(item: Any, at: tuple[int, ...], rule: Rule) -> list[_Block]:
    """Mirrored if the padding goes on the left, and cut if that was asked for."""
    sizes = rule.sizes[len(at) - 1 :]
    step = slice(None, None, -1 if rule.left else 1)
    cuts = [slice(size if rule.truncate else None) for size in sizes]
    if len(at) < rule.leaf.ragged_axes or not len(item):
        parts = item[step][cuts[0]]
        inner = [_blocks(part, (*at, index), rule) for index, part in enumerate(parts)]
        return [_Block(at, (len(parts),), None), *(block for each in inner for block in each)]
    values = np.asarray(item, rule.leaf.dtype)[(step,) * len(sizes)][tuple(cuts)]
    return [_Block(at, values.shape[: len(sizes)], values)]
