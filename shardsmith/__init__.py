"""Turn the files you have into TensorFlow Datasets, at columnar speed."""

import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shardsmith.errors import DataError

if TYPE_CHECKING:
    from shardsmith.builders.build import build
    from shardsmith.builders.kinds import ImageBuilder, PairBuilder, TableBuilder
    from shardsmith.inspecting.statistics import statistics
    from shardsmith.loading.collating import collate
    from shardsmith.loading.tf.joining import join
    from shardsmith.loading.tf.load import load
    from shardsmith.loading.tf.lookup import Lookup
    from shardsmith.loading.tf.padding import padded_batch

__all__ = [
    "DataError",
    "ImageBuilder",
    "Lookup",
    "PairBuilder",
    "TableBuilder",
    "build",
    "collate",
    "join",
    "load",
    "padded_batch",
    "statistics",
]

_HOMES = {
    "ImageBuilder": "builders.kinds",
    "Lookup": "loading.tf.lookup",
    "PairBuilder": "builders.kinds",
    "TableBuilder": "builders.kinds",
    "build": "builders.build",
    "collate": "loading.collating",
    "join": "loading.tf.joining",
    "load": "loading.tf.load",
    "padded_batch": "loading.tf.padding",
    "statistics": "inspecting.statistics",
}


def __getattr__(name: str) -> Any:
    if name == "augment":
        return importlib.import_module("shardsmith.augment")
    if name not in _HOMES:
        raise AttributeError(f"module 'shardsmith' has no attribute {name!r}")
    return getattr(importlib.import_module(f"shardsmith.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


# Registering imports TFDS. The command does that later, so that `--help` answers at once.
if [Path(program).stem for program in sys.argv[:1]] != ["shardsmith"]:
    importlib.import_module("shardsmith.datasets")
