"""`shardsmith.build`: from a source to a dataset, with no class to write."""

import os
from typing import Any

import tensorflow_datasets as tfds

from shardsmith.builders import builder_files
from shardsmith.builders.base import ColumnarBuilder
from shardsmith.builders.generators.building import build_generated
from shardsmith.builders.kinds import AnyBuilder
from shardsmith.builders.naming import check_name, is_catalog_name, name_of
from shardsmith.builders.recipes import Recipe, is_recipe
from shardsmith.errors import DataError
from shardsmith.layouts.detection import Source
from shardsmith.layouts.layout import Hook
from shardsmith.option_values import check_version
from shardsmith.options import make_options
from shardsmith.storage import paths
from shardsmith.storage.data_dir import folder_in_the_way


def build(
    source: Source,
    *,
    name: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    transform: Hook | None = None,
    **options: Any,
) -> tfds.core.GeneratorBasedBuilder:
    """Builds a TFDS dataset, unless the one of that name has these very sources and options.

    Args:
        source: A file, a folder, an archive, a glob, or a list of those; a table or an iterable of
            rows, as in docs/python_sources.md; a mapping from split names to any of these; a
            `.toml` recipe; a `.py` file that defines a builder; or the name of a dataset in the
            catalog.
        name: What `tfds.load` will call it. By default, the name of the file or folder.
        data_dir: Where TFDS keeps datasets. By default, `~/tensorflow_datasets`.
        transform: A function that takes each batch of the table as a DataFrame, and returns it
            changed. A dataset that has one is always built again.
        **options: See docs/options.md.

    Returns:
        The dataset's TFDS builder, ready for `info` and `as_dataset`.

    Raises:
        DataError: If the files or the options need mending.
    """
    if transform is not None:
        options["transform"] = transform
    builder, _ = build_unless_current(source, name, data_dir, options)
    return builder


def build_unless_current(
    source: Source,
    name: str | None,
    data_dir: paths.Location | None,
    options: dict[str, Any],
    manual_dir: str | None = None,
) -> tuple[tfds.core.GeneratorBasedBuilder, bool]:
    """Does the work of `build`. Returns the builder, and whether anything was built."""
    builder = builder_for(source, name, data_dir, options)
    if isinstance(builder, ColumnarBuilder):
        return builder, refresh(builder, manual_dir)
    settings = make_options(options)
    build_generated(builder, builder_files.download_config(settings, manual_dir), settings)
    return builder, True  # Nobody can tell what a generator reads.


def builder_for(
    source: Source, name: str | None, data_dir: paths.Location | None, options: dict[str, Any]
) -> tfds.core.GeneratorBasedBuilder:
    """Returns the builder for the arguments of `build`, without building anything."""
    check_version(options.get("version"))  # A builder takes patterns too, which are for loading.
    if builder_files.is_builder_file(source):
        return builder_files.builder_in_file(source, name, data_dir, options)
    recipe = as_recipe(source, name, options)
    if _is_in_catalog(recipe.source):
        if recipe.name not in (None, recipe.source):
            raise DataError(f"{recipe.source} keeps its name. Set data_dir to build another copy.")
        return tfds.builder_cls(recipe.source)(data_dir=data_dir, **recipe.options)
    chosen_name = name_of(recipe.source) if recipe.name is None else recipe.name
    check_name(chosen_name)
    builder = AnyBuilder(recipe.source, name=chosen_name, data_dir=data_dir, **recipe.options)
    builder._has_default_name = name is None and _has_no_name(source)
    if other := folder_in_the_way(builder, builder._names_version):
        raise DataError(f"tfds.load would open {other} in place of this build. Set another name.")
    return builder


def as_recipe(source: Source, name: str | None, options: dict[str, Any]) -> Recipe:
    """Returns the arguments as a recipe. If `source` is a recipe's file, the others override it."""
    if not is_recipe(source):
        return Recipe(source, name, options)
    stored = Recipe.read(str(source))
    name = name or stored.name or name_of(source)
    return Recipe(stored.source, name, stored.options | options)


def refresh(builder: ColumnarBuilder, manual_dir: str | None = None) -> bool:
    """Builds a dataset unless it is up to date, and returns whether anything was built."""
    config = tfds.download.DownloadConfig(manual_dir=manual_dir)
    return builder._build(None, config, builder._options(), only_if_changed=True)


def _is_in_catalog(source: Source) -> bool:
    """Tells whether a source names a dataset of the catalog. A file of that name comes first."""
    return isinstance(source, str) and not paths.exists(source) and is_catalog_name(source)


def _has_no_name(source: Source) -> bool:
    """Tells whether a source is anything but a recipe that names its dataset."""
    return not is_recipe(source) or Recipe.read(str(source)).name is None
