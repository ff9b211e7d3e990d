"""Warns of the columns whose inferred type or classes may not be what their cells mean."""

from collections.abc import Collection, Iterator

from shardsmith.core.findings import Findings
from shardsmith.errors import short_repr
from shardsmith.schema import types
from shardsmith.schema.inference import InferredFeature
from shardsmith.schema.labels import doubtful_classes
from shardsmith.schema.profile import Profile


def warn_of_doubts(
    table: InferredFeature, profile: Profile, declared: Collection[str], findings: Findings
) -> None:
    """Adds a warning for each doubt.

    Args:
        table: The columns' features.
        profile: What is known of their values.
        declared: The columns whose types the user set, which settles most doubts.
        findings: Where the warnings go.
    """
    for name, column in table.fields.items():
        for doubt in _doubts(column, profile.fields.get(name), name, name in declared):
            findings.warn(doubt)


def _doubts(
    node: InferredFeature, profile: Profile | None, path: str, is_declared: bool
) -> Iterator[str]:
    if profile is None:
        return
    if node.items is not None:
        yield from _doubts(node.items, profile.items, path, is_declared)
    for name, field in node.fields.items():
        yield from _doubts(field, profile.fields.get(name), f"{path}/{name}", is_declared)
    if types.is_number(node.feature) and not is_declared:
        yield from _doubts_of_numbers(profile, path, types.describe(node.feature))
    if types.is_label(node.feature) and profile.classes.names:
        yield from _doubts_of_classes(set(node.feature.names), path, is_declared)


def _doubts_of_numbers(profile: Profile, path: str, type_name: str) -> Iterator[str]:
    if profile.rounded_cell:
        yield (
            f"{path!r} has numbers that float64 rounds, such as "
            f"{short_repr(profile.rounded_cell)}. To keep every digit, make it text in features."
        )
    if profile.code_cell:
        yield (
            f"{path!r} is read as numbers, so {short_repr(profile.code_cell)} is the same as "
            f"{float(profile.code_cell)}. Make it text in features if it holds codes, or else "
            f"{type_name}."
        )


def _doubts_of_classes(classes: set[str], path: str, is_declared: bool) -> Iterator[str]:
    if word := doubtful_classes.find_missing_word(classes):
        yield (
            f"{path!r} has a class named {word!r}. If that means missing, put it in na_values. "
            "If it is a class, list the classes in class_names."
        )
    if pair := doubtful_classes.find_respelled_integer(classes):
        yield (
            f"{path!r} has both {pair[0]!r} and {pair[1]!r} as classes. Give them one spelling, "
            "or list the classes in class_names if they are two."
        )
    if not is_declared and (combined := doubtful_classes.find_combined_class(classes)):
        name, separator = combined
        cutting = f", and set list_separator to {separator!r}" if separator else ""
        yield (
            f"{path!r} has classes that look like several in one, such as {short_repr(name)}. "
            f"If they are, make it list[label] or multi_hot in features{cutting}. "
            "If each is one class, make it label."
        )
