"""Applies the user's own function to each example."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from shardsmith.core.structure import Place, name_of, places_named
from shardsmith.core.structure import leaves as leaves_of
from shardsmith.errors import DataError, short_repr
from shardsmith.loading.columns import Columns
from shardsmith.loading.examples import describe_examples, to_columns, to_examples
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.order.permutation import derive_key
from shardsmith.loading.padding.rules import Padding

Transform: TypeAlias = Callable[[dict[str, Any], np.random.Generator], Mapping[str, Any]]
Locate: TypeAlias = Callable[[int], str]  # Names the record of a row.


class Transformer:
    """Calls `transform` with each example, and a generator that depends only on its position.

    Attributes:
        leaves: The features of a result, once `learn_leaves` has seen some.
        origins: For each of them that is an input or a part of one, the place of that input.
        seen_shapes: The shape of each in those results, with None where they differed.
    """

    def __init__(self, function: Transform, leaves: Mapping[Place, Leaf], seed: int) -> None:
        if not callable(function):
            raise DataError(
                "transform takes a function of an example and a NumPy Generator, "
                f"not {short_repr(function)}."
            )
        self.leaves = dict(leaves)
        self.origins: dict[Place, Place] = {}
        self.seen_shapes: dict[Place, tuple[int | None, ...]] = {}
        self._function = function
        self._input_leaves = dict(leaves)
        self._key = derive_key(seed)

    def __call__(self, columns: Columns, positions: np.ndarray, locate: Locate) -> Columns:
        results = self._results(columns, positions, locate)
        try:
            return to_columns(results, self.leaves)
        except DataError as error:
            raise DataError(
                f"A result of transform is unlike its first ones. {error} Return the same keys and "
                "dtypes every time. If a size varies, give None for that axis in shapes."
            ) from None

    def learn_leaves(
        self, columns: Columns, positions: np.ndarray, locate: Locate, padding: Padding
    ) -> None:
        """Finds what the function returns, by trying it on a few examples."""
        examples = to_examples(columns, self._input_leaves)
        results = self._results(columns, positions, locate)
        before, after = describe_examples(examples), describe_examples(results)
        self.origins = _find_origins(examples, results)
        self.seen_shapes = {place: leaf.shape for place, leaf in after.items()}
        names = padding.shapes if isinstance(padding.shapes, Mapping) else ()
        shaped = {place for name in names for place in places_named(name, after, "shapes")}
        self.leaves = {}
        for place, leaf in after.items():
            stored = self._input_leaves.get(place)
            if stored is not None and leaf == before[place]:
                leaf = stored  # It knows the dtype and the depth of lists that are empty so far.
            self.leaves[place] = _with_free_axes(leaf, None if place in shaped else stored)

    def _results(self, columns: Columns, positions: np.ndarray, locate: Locate) -> list[Any]:
        examples = to_examples(columns, self._input_leaves)
        results = []
        for row, (example, position) in enumerate(zip(examples, positions.tolist(), strict=True)):
            try:
                result = self._function(example, np.random.default_rng((self._key, position)))
            except Exception as error:
                error.add_note(f"transform(example, rng) was called on {locate(row)}.")
                raise
            if not isinstance(result, Mapping) or not result:
                raise DataError(
                    f"transform must return a dict of features, and gave {short_repr(result)} for "
                    f"{locate(row)}. To leave examples out, use where. For tuples, use "
                    "as_supervised."
                )
            for place, value in leaves_of(result).items():
                if value is None:
                    raise DataError(
                        f"transform gave None as {name_of(place)!r} for {locate(row)}. An array "
                        "cannot hold that, so return a value in its place, such as -1 or ''."
                    )
            results.append(result)
        return results


def _find_origins(examples: list[Any], results: list[Any]) -> dict[Place, Place]:
    """Returns the input that each feature of the results was taken from, under whatever name."""
    pairs = list(zip(map(leaves_of, examples), map(leaves_of, results), strict=True))
    inputs, outputs = pairs[0]
    origins = {}
    for place in outputs:
        for origin in [place] if place in inputs else inputs:
            if all(_is_taken_from(result[place], example[origin]) for example, result in pairs):
                origins[place] = origin
    return origins


def _is_taken_from(value: Any, source: Any) -> bool:
    """Tells whether a value is a copy of another, of any dtype, or a slice of it."""
    if isinstance(source, list):  # Its items may differ in size, so it cannot be an array.
        if not isinstance(value, list | np.ndarray) or not np.iterable(value):
            return False
        return len(value) == len(source) and all(map(_is_taken_from, value, source))
    if isinstance(value, np.ndarray) and np.may_share_memory(value, source):
        return True
    return np.array_equal(value, source)


def _with_free_axes(leaf: Leaf, stored: Leaf | None) -> Leaf:
    """Lets every size vary but those that the dataset fixes, as a few results prove no others."""
    if stored is None or len(stored.shape) != len(leaf.shape):
        return leaf._replace(shape=(None,) * len(leaf.shape))
    sizes = zip(leaf.shape, stored.shape, strict=True)
    return leaf._replace(shape=tuple(size if size == fixed else None for size, fixed in sizes))
