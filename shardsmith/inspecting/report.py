"""One self-contained page about a dataset. The template escapes every value, and has no script."""

import contextlib
from typing import Any

import jinja2
import numpy as np
import tensorflow_datasets as tfds

from shardsmith.errors import DataError, by_kind, counted
from shardsmith.inspecting import pictures
from shardsmith.inspecting.reading import as_text, first_examples, leaf_features
from shardsmith.inspecting.statistics import Statistics, statistics
from shardsmith.schema import types
from shardsmith.schema.types import Feature
from shardsmith.shards.manifest import Manifest
from shardsmith.storage import paths

_MOST_BARS = 40
_LONGEST_TEXT = 240


def report(builder: Any, split: str, count: int) -> str:
    features = leaf_features(builder.info.features)
    found = statistics(builder, split)
    manifest = None
    with contextlib.suppress(DataError):  # TFDS's own datasets have none.
        manifest = Manifest.read(paths.as_path(builder.data_dir))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": _figure, "counted": counted}
    return templates.get_template("report.html").render(
        info=builder.info,
        split=split,
        types={name: types.describe(feature) for name, feature in builder.info.features.items()},
        leaf_types={name: types.describe(feature) for name, feature in features.items()},
        statistics=found,
        length_bars={name: _binned(each.lengths) for name, each in found.items()},
        examples=[_card(each, features, found) for each in first_examples(builder, split, count)],
        manifest=manifest,
        skipped=by_kind(manifest.skipped) if manifest else {},
        pictures=pictures,
    )


def _card(
    example: dict[str, Any], features: dict[str, Feature], found: dict[str, Statistics]
) -> dict[str, Any]:
    def named(test: Any) -> list[str]:
        return [name for name in example if test(features[name], example[name])]

    images = named(lambda f, value: isinstance(f, tfds.features.Image) and np.ndim(value) == 3)
    masks = [name for name in images if types.is_mask(features[name])]
    boxes = named(
        lambda f, value: isinstance(f, tfds.features.BBoxFeature) and not isinstance(value, list)
    )
    grids = named(_is_grid)
    outlines = [pair for name in boxes for pair in _boxes_with_classes(name, example, features)]
    mask = example[masks[0]] if masks else None
    drawn = {
        name: pictures.photo(example[name], mask, outlines) for name in images if name not in masks
    }
    drawn |= {name: pictures.class_map(example[name]) for name in masks}
    drawn |= {
        name: pictures.heat_map(example[name], found[name].minimum or 0, found[name].maximum or 0)
        for name in grids
    }
    return {
        "pictures": {name: pictures.data_url(image) for name, image in drawn.items()},
        "grids": grids,
        "values": {
            name: as_text(value, features[name], _LONGEST_TEXT)
            for name, value in example.items()
            if name not in drawn and name not in boxes
        },
    }


def _is_grid(feature: Feature, value: Any) -> bool:
    is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.size
    return bool(
        is_numbers and types.is_tensor(feature) and len(feature.shape) == value.ndim in (2, 3)
    )


def _boxes_with_classes(
    name: str, example: dict[str, Any], features: dict[str, Feature]
) -> list[tuple[np.ndarray, int]]:
    boxes, record = np.reshape(example[name], (-1, 4)), name.rpartition("/")[0]
    labels = [
        np.ravel(example[other])
        for other in example
        if other.rpartition("/")[0] == record
        and types.is_label(features[other])
        and np.size(example[other]) == len(boxes)
    ]
    return [*zip(boxes, labels[0] if labels else [0] * len(boxes), strict=True)]


def _binned(lengths: dict[int, int]) -> dict[int, int]:
    if len(lengths) < 2:
        return {}
    step = (max(lengths) - min(lengths)) // _MOST_BARS + 1
    bins = dict.fromkeys(range(min(lengths), max(lengths) + 1, step), 0)
    for length, count in lengths.items():
        bins[length - (length - min(lengths)) % step] += count
    return bins


def _figure(value: Any) -> str:
    if isinstance(value, list):
        return " / ".join(map(_figure, value))
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
