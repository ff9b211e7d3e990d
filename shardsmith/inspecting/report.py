"""Writes one self-contained page about a dataset.

The template escapes every value, and has no script.
"""

import contextlib
import dataclasses
from typing import Any

import jinja2

from shardsmith.errors import DataError, by_kind, counted
from shardsmith.inspecting import pictures
from shardsmith.inspecting.reading import as_text, first_examples, leaf_features
from shardsmith.inspecting.statistics import Statistics, statistics
from shardsmith.schema import types
from shardsmith.schema.types import Feature
from shardsmith.shards.manifest import Manifest
from shardsmith.sources.media.colour_maps import HEAT_COLOURS
from shardsmith.storage import paths

_MAX_BARS = 40
_MAX_TEXT_LENGTH = 240


@dataclasses.dataclass(frozen=True)
class _Card:
    """What the page shows of one example, by feature."""

    pictures: dict[str, str]  # As data URLs.
    heat_maps: list[str]  # The pictures whose colours stand for numbers.
    texts: dict[str, str]


def report(builder: Any, split: str, count: int) -> str:
    """Returns the HTML page about a split, with its first `count` examples."""
    leaves = leaf_features(builder.info.features)
    summaries = statistics(builder, split)
    examples = first_examples(builder, split, count)
    manifest = None
    with contextlib.suppress(DataError):  # TFDS's own datasets have none.
        manifest = Manifest.read(paths.as_path(builder.data_dir))
    return _template().render(
        info=builder.info,
        split=split,
        types={name: types.describe(feature) for name, feature in builder.info.features.items()},
        leaf_types={name: types.describe(feature) for name, feature in leaves.items()},
        statistics=summaries,
        length_bars={name: _length_bars(summary.lengths) for name, summary in summaries.items()},
        examples=[_make_card(example, leaves, summaries) for example in examples],
        manifest=manifest,
        skipped=by_kind(manifest.skipped) if manifest else {},
        heat_colours=HEAT_COLOURS,
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": _format_figure, "counted": counted}
    return environment.get_template("report.html")


def _make_card(
    example: dict[str, Any], leaves: dict[str, Feature], summaries: dict[str, Statistics]
) -> _Card:
    previews = {}
    for name, value in example.items():
        if preview := pictures.preview_of(leaves[name], value, _value_range(summaries.get(name))):
            previews[name] = preview
    photos_first = sorted(previews, key=lambda name: not previews[name].takes_overlays)
    drawn = {*previews, *pictures.box_features(example, leaves)}
    return _Card(
        pictures={name: pictures.draw(previews[name], example, leaves) for name in photos_first},
        heat_maps=[name for name, preview in previews.items() if preview.is_heat_map],
        texts={
            name: as_text(value, leaves[name], _MAX_TEXT_LENGTH)
            for name, value in example.items()
            if name not in drawn
        },
    )


def _value_range(summary: Statistics | None) -> tuple[float, float]:
    if summary is None:
        return 0, 0
    return summary.minimum or 0, summary.maximum or 0


def _length_bars(lengths: dict[int, int]) -> dict[int, int]:
    """Gathers the counts of lengths into bars of one width, by the length that each starts at."""
    if len(lengths) < 2:
        return {}
    step = (max(lengths) - min(lengths)) // _MAX_BARS + 1
    bins = dict.fromkeys(range(min(lengths), max(lengths) + 1, step), 0)
    for length, count in lengths.items():
        bins[length - (length - min(lengths)) % step] += count
    return bins


def _format_figure(value: Any) -> str:
    if isinstance(value, list):
        return " / ".join(map(_format_figure, value))
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
