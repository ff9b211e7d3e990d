"""Writes one self-contained page about a dataset.

The template escapes every value, and has no script.
"""

import base64
import contextlib
import dataclasses
from collections.abc import Iterable
from typing import Any

import jinja2

from shardsmith.errors import DataError, by_kind, counted
from shardsmith.inspecting import pictures, reading
from shardsmith.inspecting.label_sections import MOST_CLASSES_SHOWN, LabelSections, painter_for
from shardsmith.inspecting.pictures import Drawing, Painter
from shardsmith.inspecting.reading import as_text, features_by_name, first_examples
from shardsmith.inspecting.review.database import LabelDatabase
from shardsmith.inspecting.review.labels import LabelScheme
from shardsmith.inspecting.review.survey import LabelSurvey
from shardsmith.inspecting.review.suspects import View
from shardsmith.inspecting.statistics import Statistics, Tallies
from shardsmith.schema import types
from shardsmith.schema.types import Feature
from shardsmith.shards.manifest import Manifest
from shardsmith.sources.media.colour_maps import HEAT_COLOURS, PREVIEW_SIDE
from shardsmith.storage import paths

_MAX_BARS = 40
_MAX_TEXT_LENGTH = 240
_SIDE_WITH_OBJECTS = 400  # In pixels. It leaves room for the names of classes.


@dataclasses.dataclass(frozen=True)
class _Card:
    """What the page shows of one example, by feature."""

    pictures: dict[str, Drawing]
    heat_maps: list[str]  # The pictures whose colours stand for numbers.
    sounds: dict[str, str]  # A WAV file in Base64, for each picture that is a waveform.
    texts: dict[str, str]


def report(builder: Any, split: str, count: int) -> str:
    """Returns the HTML page about a split, with its first `count` examples."""
    leaves = features_by_name(builder.info.features)
    splits = reading.split_sizes(builder.info, split)
    summaries, label_counts = _tally(builder, splits, leaves)
    examples = first_examples(builder, split, count)
    manifest = None
    with contextlib.suppress(DataError):  # TFDS's own datasets have none.
        manifest = Manifest.read(paths.as_path(builder.data_dir))
    scheme = LabelScheme(builder.info.features)
    with contextlib.closing(LabelDatabase(scheme)) as database:
        survey = LabelSurvey(builder, splits, label_counts, database)
        painter = painter_for(database)
        sections = LabelSections(survey, database, painter)
        sections.draw(builder, list(splits))
        return _template().render(
            info=builder.info,
            split=split,
            types={name: types.describe(each) for name, each in builder.info.features.items()},
            leaf_types={name: types.describe(feature) for name, feature in leaves.items()},
            statistics=summaries,
            length_bars={name: _length_bars(each.lengths) for name, each in summaries.items()},
            examples=[_make_card(each, leaves, summaries, scheme, painter) for each in examples],
            survey=survey,
            sections=sections,
            caption=database.caption,
            most_classes=MOST_CLASSES_SHOWN,
            manifest=manifest,
            skipped=by_kind(manifest.skipped) if manifest else {},
            heat_colours=HEAT_COLOURS,
        )


def _tally(
    builder: Any, splits: Iterable[str], leaves: dict[str, Feature]
) -> tuple[dict[str, Statistics], dict[str, dict[str, dict[str, int]]]]:
    """Returns the statistics of all the splits, and each label's class counts in each split."""
    labels = {
        name: feature
        for name, feature in leaves.items()
        if types.is_label(feature) or reading.is_multi_hot_vector(feature)
    }
    overall = Tallies(leaves)
    label_counts: dict[str, dict[str, dict[str, int]]] = {name: {} for name in labels}
    for split in splits:
        of_split = Tallies(labels)
        for batch in reading.batches(builder, split):
            overall.add(batch)
            of_split.add(batch)
        for name, summary in of_split.results().items():
            label_counts[name][split] = summary.classes
    return overall.results(), label_counts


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
    example: dict[str, Any],
    leaves: dict[str, Feature],
    summaries: dict[str, Statistics],
    scheme: LabelScheme,
    painter: Painter,
) -> _Card:
    labels = scheme.read(example)
    side = _SIDE_WITH_OBJECTS if scheme.objects else PREVIEW_SIDE
    drawings = {name: painter.photo(labels, name, View(0), side) for name in labels.photos}
    drawings |= {name: painter.mask(labels, View(0, name), side) for name in labels.masks}
    drawn = {*scheme.photos, *scheme.masks}
    drawn |= {field for name in labels.objects for field in scheme.objects[name]}
    others = {
        name: value for name, value in example.items() if name not in drawn - {*scheme.labels}
    }

    heat_maps, sounds = [], {}
    for name, value in others.items():
        if preview := pictures.preview_of(leaves[name], value, _value_range(summaries.get(name))):
            drawings[name] = pictures.plain_drawing(preview.picture, PREVIEW_SIDE)
            if preview.is_heat_map:
                heat_maps.append(name)
            if preview.wav:
                sounds[name] = base64.b64encode(preview.wav).decode()
    in_order = sorted((name for name in others if name not in drawings), key=lambda n: "/" in n)
    texts = {name: as_text(others[name], leaves[name], _MAX_TEXT_LENGTH) for name in in_order}
    return _Card(drawings, heat_maps, sounds, texts)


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
