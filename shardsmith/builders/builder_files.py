"""Takes a Python file that defines a builder as the source of `build` or `check`."""

import inspect
import os
import sys
import types
from pathlib import Path
from typing import Any, TypeAlias

import tensorflow_datasets as tfds

from shardsmith.builders.base import ColumnarBuilder
from shardsmith.core.resource_limits import available_cores
from shardsmith.core.tuning import MB
from shardsmith.errors import DataError, list_some
from shardsmith.options import Options
from shardsmith.storage import paths
from shardsmith.storage.data_dir import data_root

Builder: TypeAlias = tfds.core.GeneratorBasedBuilder
_NAMING_SUFFIX = "_dataset_builder"  # TFDS names a class `Builder` after a module that has it.

# A builder's own code decides all that the other options would.
_WRITING_OPTIONS = (
    "beam_options",
    "file_format",
    "max_examples_per_split",
    "max_shard_size_mb",
    "num_shards",
    "scratch_dir",
    "workers",
)


def is_builder_file(source: object) -> bool:
    """Tells whether a source is a single Python file."""
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".py"


def builder_in_file(
    file: Any, name: str | None, data_dir: paths.Location | None, options: dict[str, Any]
) -> Builder:
    """Runs a file, and returns its builder. `name` chooses one, as `name` or `name/config`."""
    class_name, _, config = (name or "").partition("/")
    builder_class = _choose(_builder_classes(_run(file)), class_name, file)
    if builder_class.pkg_dir_path is None:  # TFDS finds its README.md only within a package.
        builder_class.pkg_dir_path = builder_class.code_path.parent
    configs = [each.name for each in builder_class.BUILDER_CONFIGS]
    if config and config not in configs:
        known = f"Choose one of {list_some(configs)}." if configs else "It has none."
        raise DataError(f"{builder_class.name} has no config {config!r}. {known}")
    arguments: dict[str, Any] = {"data_dir": data_root(data_dir)}
    if config:
        arguments["config"] = config
    if issubclass(builder_class, ColumnarBuilder):
        return builder_class(**arguments, **options)
    if unused := [option for option in options if option not in _WRITING_OPTIONS]:
        raise DataError(
            f"{builder_class.__name__} yields its own examples, so {list_some(unused)} would have "
            f"no effect. It takes only {', '.join(_WRITING_OPTIONS)}."
        )
    return builder_class(**arguments)


def download_config(options: Options, manual_dir: str | None) -> tfds.download.DownloadConfig:
    """Returns the options as TFDS's settings, which its Beam writer and a builder's code read."""
    config = tfds.download.DownloadConfig(
        manual_dir=manual_dir,
        num_shards=options.num_shards,
        max_examples_per_split=options.max_examples_per_split,
    )
    if options.max_shard_size_mb:
        config.max_shard_size = options.max_shard_size_mb * MB
    if options.beam_options is not None:
        from apache_beam.options.pipeline_options import PipelineOptions  # It is slow to import.

        from shardsmith.shards.runners.beam_options import pipeline_options

        settings = pipeline_options(options.beam_options, options.workers or available_cores())
        config.beam_options = PipelineOptions([], **settings)
    return config


def _run(file: Any) -> types.ModuleType:
    """Runs a file afresh as a module, which may import those beside it."""
    if paths.is_remote(file):
        raise DataError(f"{file} is code, which is run only from a local disk. Copy it there.")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise DataError(f"{file} does not exist.")
    name = _module_name(path)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    with tfds.core.registered.skip_registration():  # TFDS refuses to register a name twice.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _module_name(path: Path) -> str:
    """Returns a name for a file's module, which hides no library such as `csv`."""
    if path.stem.endswith(_NAMING_SUFFIX):
        return path.stem
    return f"{path.stem.replace('.', '_')}_builder_file"


def _builder_classes(module: types.ModuleType) -> dict[str, type[Builder]]:
    """Returns the builders that a module defines, by their datasets' names."""
    classes: list[Any] = list(filter(inspect.isclass, vars(module).values()))
    return {
        each.name: each
        for each in classes
        if each.__module__ == module.__name__
        if Builder in each.__mro__ and not inspect.isabstract(each)
    }


def _choose(classes: dict[str, type[Builder]], name: str, file: Any) -> type[Builder]:
    if not classes:
        raise DataError(
            f"{file} defines no builder. It needs a subclass of one of shardsmith's, or a "
            "GeneratorBasedBuilder with _info, _split_generators and _generate_examples."
        )
    if not name and len(classes) == 1:
        return next(iter(classes.values()))
    if name not in classes:
        raise DataError(f"{file} defines {list_some(classes)}. Set name to the one to build.")
    return classes[name]
