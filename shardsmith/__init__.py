"""Turn the files you have into TensorFlow Datasets, at columnar speed."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

from shardsmith.errors import DataError

if TYPE_CHECKING:
    from shardsmith.builders.build import build
    from shardsmith.builders.checking import check
    from shardsmith.builders.generators.fast_builder import FastBuilder
    from shardsmith.builders.kinds import ImageBuilder, PairBuilder, TableBuilder
    from shardsmith.builders.verifying import verify
    from shardsmith.inspecting.statistics import statistics
    from shardsmith.loading.batches import batches
    from shardsmith.loading.collate import collate
    from shardsmith.loading.data_source import data_source
    from shardsmith.loading.tf.joining import join
    from shardsmith.loading.tf.load import load
    from shardsmith.loading.tf.lookup import Lookup
    from shardsmith.loading.tf.padding import padded_batch

__all__ = [
    "DataError",
    "FastBuilder",
    "ImageBuilder",
    "Lookup",
    "PairBuilder",
    "TableBuilder",
    "batches",
    "build",
    "check",
    "collate",
    "data_source",
    "join",
    "load",
    "padded_batch",
    "statistics",
    "verify",
]

# The module of each public name. It is imported when the name is first used.
_MODULE_OF = {
    "FastBuilder": "builders.generators.fast_builder",
    "ImageBuilder": "builders.kinds",
    "Lookup": "loading.tf.lookup",
    "PairBuilder": "builders.kinds",
    "TableBuilder": "builders.kinds",
    "batches": "loading.batches",
    "build": "builders.build",
    "check": "builders.checking",
    "collate": "loading.collate",
    "data_source": "loading.data_source",
    "join": "loading.tf.joining",
    "load": "loading.tf.load",
    "padded_batch": "loading.tf.padding",
    "statistics": "inspecting.statistics",
    "verify": "builders.verifying",
}
_SUBPACKAGES = ("augment", "builders", "checksums", "datasets")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"shardsmith.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'shardsmith' has no attribute {name!r}")
    return getattr(importlib.import_module(f"shardsmith.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _register_catalog(_tfds: ModuleType) -> None:
    importlib.import_module("shardsmith.datasets")


# The hook runs at once if TFDS has been imported, and otherwise when it is. So a program that
# never needs TFDS, such as `shardsmith --help`, does not wait for it.
wrapt.register_post_import_hook(_register_catalog, "tensorflow_datasets")
