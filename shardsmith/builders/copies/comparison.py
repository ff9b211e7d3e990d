"""Decides which features make two examples the same, and which are their labels."""

import dataclasses
from collections.abc import Collection, Iterable
from typing import Self

from shardsmith.core.names import resolve_name
from shardsmith.layouts.layout import OpenedSource
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.leaf_features import leaf_features
from shardsmith.schema.schema import Schema
from shardsmith.sources.media.medium import Likeness, Media

ID_NAMES = ("id", "idx", "index", "uuid", "guid", "unnamed: 0", "file_name", "split")
LABEL_NAMES = ("label", "labels", "class", "target", "mask")


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Sorts a dataset's features by the part that they play. Ids play none.

    Attributes:
        content: What copies share: an example's first medium, or else its row.
        context: The other inputs beside a medium, such as a question about an image. A copy
            that has others is still a leak, but is not dropped.
        labels: What copies should agree in.
        masks: The labels that are media. Only identical examples should agree in those.
        has_files: Whether examples are files, whose digests then stand for their content.
        likeness: How near copies of the medium are found, if they can be.
        may_leak: Whether `duplicates` can leave copies in several splits.
        leak_advice: What to do about such copies.
    """

    content: Schema
    context: Schema
    labels: Schema
    masks: Schema
    has_files: bool
    likeness: Likeness | None
    may_leak: bool
    leak_advice: str

    @classmethod
    def of(cls, schema: Schema, source: OpenedSource, options: Options) -> Self:
        """Returns the comparison for the examples that a source gives."""
        fields = schema.table.fields
        ids = _named(schema, [source.key, options.id_column, *(options.group_by or ())])
        ids |= {name for name in fields if name.lower() in ID_NAMES}
        texts = {name for name in fields if name not in ids and _is_text(schema, name)}
        grouping = _named(schema, [options.split_by, options.split_order])
        others = [name for name in fields if name not in {*ids, *grouping, *schema.loaders}]
        inputs = set(others) - _labels_among(others, schema, texts, options)
        # Beside any number, a user or a date is part of what a row says. Two days may well have
        # the same town and the same sales.
        if (inputs and inputs <= texts) or not (options.splits or options.folds):
            ids |= grouping
        names = [name for name in fields if name not in ids]
        labels = _labels_among(names, schema, texts, options)

        media = [name for name in fields if name in schema.loaders]
        if not media:
            content = [name for name in names if name not in labels]
            if not content:  # Rows that have only labels are told apart by all that they have.
                content, labels = list(fields), set()
            return cls(
                only_columns(schema, content),
                only_columns(schema, ()),
                only_columns(schema, labels),
                only_columns(schema, ()),
                has_files=False,
                likeness=None,
                may_leak=options.duplicates == "keep",
                leak_advice=_leak_advice(source, options),
            )

        first = next((name for name in media if name not in labels), media[0])
        compared = set(media) if source.has_files else {*media, *(texts - ids)}
        context = compared - labels - {first}
        medium = schema.loaders[first]
        # Bands keep a file's overlapping tiles apart, so none may follow one that looks like it.
        likeness = medium.likeness if isinstance(medium, Media) and not source.divider else None
        return cls(
            only_columns(schema, [first]),
            only_columns(schema, context),
            only_columns(schema, labels - set(media)),
            only_columns(schema, labels & set(media) - {first}),
            source.has_files,
            likeness,
            options.duplicates == "keep" or (options.duplicates == "drop" and bool(context)),
            _leak_advice(source, options),
        )


def obstacle_to_moving(source: OpenedSource, options: Options) -> str | None:
    """Returns the option whose promise `together` would break, if there is one."""
    if options.split_order:
        return "split_order"
    if source.grouping is None:
        return None
    return "window" if options.window else "split_by" if options.split_by else None


def _leak_advice(source: OpenedSource, options: Options) -> str:
    """Advises only the values of `duplicates` that are allowed, and not set already."""
    values = [] if obstacle_to_moving(source, options) else ["together"]
    values += [] if options.duplicates == "drop" else ["drop"]
    verb = "Build without append, and set" if options.append else "Set"
    return f"{verb} duplicates to {' or '.join(values)}." if values else "Remove the later ones."


def _labels_among(names: list[str], schema: Schema, texts: set[str], options: Options) -> set[str]:
    """Returns the labels. Beside numbers, a column of classes may as well be an input."""
    labels = _named(schema, [*(options.supervised_keys or ())[1:], options.stratify])
    labels |= {name for name in names if name.lower() in LABEL_NAMES}
    classes = {name for name in names if any(map(types.is_label, _leaves(schema, name)))}
    if schema.loaders:
        return labels | classes
    # Tagged tokens and chats hold their classes beside their text.
    classes = {name for name in classes if all(map(types.is_label, _leaves(schema, name)))}
    others = set(names) - labels - classes
    return labels | classes if others and others <= texts else labels


def _leaves(schema: Schema, name: str) -> list[types.Feature]:
    return [leaf for _, leaf, _ in leaf_features(schema.table.fields[name].feature)]


def _is_text(schema: Schema, name: str) -> bool:
    return any(type(leaf) is types.features.Text for leaf in _leaves(schema, name))


def _named(schema: Schema, names: Iterable[str | None]) -> set[str]:
    """Returns the columns that some options name."""
    columns = schema.table.fields.keys()
    return {resolve_name(name, columns) for name in names if name} & columns


def only_columns(schema: Schema, names: Collection[str]) -> Schema:
    """Returns the schema of some of the columns."""
    fields = {name: field for name, field in schema.table.fields.items() if name in names}
    return dataclasses.replace(schema, table=dataclasses.replace(schema.table, fields=fields))
