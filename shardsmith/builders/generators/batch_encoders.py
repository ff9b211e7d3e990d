"""Encodes the examples of a generator, a batch at a time."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.builders.generators.collectors import CollectorTally, collector_for
from shardsmith.builders.generators.losses import Losses
from shardsmith.schema import types
from shardsmith.schema.types import Feature
from shardsmith.shards.encode import encoder


class BatchEncoder(Protocol):
    """Takes examples one by one, and encodes them together."""

    def add(self, example: Any) -> None:
        """Adds an example, and counts its bytes in the tally."""

    def take(self) -> encoder.Encoded:
        """Returns the examples that were added since the last call."""


def batch_encoder(features: Feature, tally: CollectorTally) -> BatchEncoder:
    """Returns an encoder by columns, or TFDS's own for the features that need it."""
    if _has_columns(features.get_serialized_info()):
        return _ByColumn(features, tally)
    return _ByExample(features, tally)


def _has_columns(spec: Any) -> bool:
    """Tells whether every example has every key, and no sequence has items that vary in shape."""
    if isinstance(spec, Mapping):
        return bool(spec) and all(map(_has_columns, spec.values()))
    has_varying_items = spec.sequence_rank and None in spec.shape[spec.sequence_rank :]
    return not spec.optional and not has_varying_items and np.dtype(spec.np_dtype).kind in "biufOSU"


class _ByColumn:
    def __init__(self, features: Feature, tally: CollectorTally) -> None:
        self._collector = collector_for(features, "", tally)
        self.add = self._collector.add

    def take(self) -> encoder.Encoded:
        return encoder.encode(self._collector.take(), self._collector.stored)


class _ByExample:
    def __init__(self, features: Feature, tally: CollectorTally) -> None:
        self._features = features
        self._tally = tally
        self._serialised: list[bytes] = []

    def add(self, example: Any) -> None:
        self._serialised.append(encoder.serialise_features(example, self._features))
        self._tally.size += len(self._serialised[-1])
        _find_losses(example, self._features, "", self._tally.losses)

    def take(self) -> encoder.Encoded:
        serialised, self._serialised = self._serialised, []
        return encoder.from_serialised(serialised)


def _find_losses(value: Any, feature: Feature, path: str, losses: Losses) -> None:
    """Checks the numbers of an example that TFDS has accepted."""
    if types.is_record(feature):
        for name, field in feature.items():
            _find_losses(value[name], field, f"{path}/{name}".lstrip("/"), losses)
    elif types.is_sequence(feature):
        for item in upstream.sequence_items(value):
            _find_losses(item, feature.feature, path, losses)
    elif isinstance(feature, tfds.features.Tensor) and value is not None:
        dtype = np.dtype(feature.np_dtype)
        losses.check_cast(path, value, dtype)
        if dtype == np.float64 and types.is_tensor(feature) and upstream.is_plain(feature):
            losses.check_precision(path, np.asarray(value, dtype))
