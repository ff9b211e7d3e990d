"""Decides which of the classes that typed tables declare are kept, and in what order."""

import dataclasses
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, WrappedPiece
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, Problem, list_some
from shardsmith.schema import cells, types
from shardsmith.schema.cells import Cell
from shardsmith.schema.labels.classes import is_storable_name
from shardsmith.schema.labels.from_columns import LABEL_COLUMNS, MAX_INFERRED_CLASSES
from shardsmith.schema.labels.ids import MISSING_ID
from shardsmith.schema.types import Feature
from shardsmith.sources.tables.arrow_types import FieldPath, with_items
from shardsmith.sources.tables.declarations import Declarations

_Tables = Sequence[Declarations | None]  # None stands for a table whose format has no types.


def paths_of_classes(tables: _Tables) -> list[FieldPath]:
    """Returns the places for which some table declares classes or categories."""
    typed = filter(None, tables)
    return list(
        dict.fromkeys(path for each in typed for path in each.class_names | each.categories)
    )


def agreed_classes(
    tables: _Tables, given: Mapping[FieldPath, Feature], findings: Findings
) -> dict[FieldPath, list[str]]:
    """Returns the classes of each label whose values are to be read by their declared names.

    Args:
        tables: What each table declares.
        given: The features that the options set, at those places.
        findings: Where notes and warnings go.
    """
    agreed = {}
    for path in paths_of_classes(tables):
        feature = given.get(path)
        if feature is not None and not types.is_label(feature):
            continue
        if names := _classes_at(path, tables, feature, findings):
            agreed[path] = names
    return agreed


def _classes_at(
    path: FieldPath, tables: _Tables, label: Feature | None, findings: Findings
) -> list[str] | None:
    shown = repr("/".join(path))
    holders = [table for table in tables if _may_have_values(table, path)]
    has_ids = any(table and path in table.class_names for table in holders)
    if not has_ids and label is None and not _categories_make_label(path, holders, findings):
        return None
    lists = [_declared_list(table, path) for table in holders]
    distinct = [list(names) for names in dict.fromkeys(tuple(names) for names in lists if names)]
    names = list(dict.fromkeys(name for each in distinct for name in each))

    if label is not None and label.num_classes is not None:
        return None if all(gives_new_names(label.names, each) for each in distinct) else names
    is_alphabetical = not has_ids and all(each == sorted(each) for each in distinct)
    if not all(map(is_storable_name, names)) or any(
        len(set(each)) < len(each) for each in distinct
    ):
        if has_ids:
            findings.warn(
                f"{shown} lost the names of its classes, since TFDS cannot store a name that is "
                "empty, comes twice or has outer spaces. Set class_names to others."
            )
        return None
    if None in lists:
        if not is_alphabetical:
            findings.warn(
                f"Only some of the tables declare the classes of {shown}, so they were not kept: "
                f"{list_some(names)}. Set class_names to keep them."
            )
        return None
    if is_alphabetical:  # This is pandas's default, which would put 10 before 2.
        return None if _are_numbers(names) else sorted(names)
    if len(distinct) > 1:
        findings.warn(
            f"The tables declare different classes for {shown}, so some ids differ from theirs. "
            f"The order is now {list_some(names)}. Set class_names to choose it."
        )
    return names


def gives_new_names(given: list[str], declared: list[str]) -> bool:
    """Tells whether the user's classes give new names to the ids, and not a new order to names."""
    if len(set(declared)) < len(declared):
        return True
    if set(declared) <= set(given):
        return False
    id_of = {name: class_id for class_id, name in enumerate(given)}
    return all(id_of.get(name, class_id) == class_id for class_id, name in enumerate(declared))


def _may_have_values(table: Declarations | None, path: FieldPath) -> bool:
    return table is None or table.type_at(path) not in (None, pa.null())


def _declared_list(table: Declarations | None, path: FieldPath) -> list[str] | None:
    if table is None:
        return None
    if path in table.categories:
        return [name for name in table.categories[path].to_pylist() if name]  # "" is no class.
    return table.class_names.get(path)


def _categories_make_label(path: FieldPath, tables: _Tables, findings: Findings) -> bool:
    """Tells whether a categorical is a label, by the rule for any text. If not, it may say so."""
    lists = [table.categories[path] for table in tables if table and path in table.categories]
    if any(len(categories) > MAX_INFERRED_CLASSES for categories in lists):
        return False
    if path[-1].lower() in LABEL_COLUMNS:
        return True
    if any(not categories.equals(categories.sort()) for categories in lists):
        findings.note(
            f"{path[-1]!r} is text. To keep the order of its categories, make it label in features."
        )
    return False


def _are_numbers(names: list[str]) -> bool:
    kinds = cells.classify(pa.array(names, arrays.TEXT))
    return bool(cells.among(kinds, Cell.INTEGER, Cell.DECIMAL).all())


@dataclasses.dataclass(frozen=True)
class NamedClassesPiece(WrappedPiece):
    """Reads class ids as the names that their own table gives them, since tables may differ."""

    names: dict[FieldPath, pa.Array]

    def read(self) -> Batch:
        batch = self.piece.read()
        columns = dict(batch.columns)
        for (column, *fields), names in self.names.items():
            try:
                columns[column] = Column(_with_names(columns[column].values, fields, names))
            except pa.ArrowIndexError:
                reason = (
                    f"the table declares {len(names):,} classes, and has an id that is none of "
                    "them. Mend the table, or give the column a type of numbers in features."
                )
                raise DataError(Problem(batch.origin.file, reason, column=column)) from None
        return dataclasses.replace(batch, columns=columns)


def _with_names(values: pa.Array, fields: list[str], names: pa.Array) -> pa.Array:
    """Puts names in place of the ids that some fields lead to, within any lists."""
    if arrays.is_list(values.type):
        return with_items(values, _with_names(values.flatten(), fields, names))
    if fields:
        children = arrays.fields_of(values)
        children[fields[0]] = _with_names(children[fields[0]], fields[1:], names)
        return arrays.struct_array(children, arrays.null_mask(values))
    ids = values.cast(pa.int64(), safe=False)
    return names.take(pc.if_else(pc.equal(ids, MISSING_ID), None, ids))
