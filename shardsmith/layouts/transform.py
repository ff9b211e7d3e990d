"""Runs a user's pandas hook over each batch of a table."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Notation, Piece
from shardsmith.core.field_paths import column_of
from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name, with_resolved_keys
from shardsmith.core.tasks import Task, Workspace, run_bundled
from shardsmith.errors import DataError
from shardsmith.layouts.declared_types import TableRows, agreed_features
from shardsmith.layouts.hook_arrays import series_of_arrays, with_arrow_tensors
from shardsmith.layouts.layout import Hook
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.declared_fields import with_declared_fields
from shardsmith.schema.field_rules import FieldRules, FieldsPiece
from shardsmith.schema.json_text import paths_with_json
from shardsmith.schema.scan import scan
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import Feature
from shardsmith.sources.tables import arrow_types
from shardsmith.sources.tables.arrow_types import FieldPath
from shardsmith.sources.tables.declarations import Declarations, holds_images
from shardsmith.sources.tables.frames import table_from_frame
from shardsmith.storage.stored_piece import StoredPiece

_TEXT_TYPES = (pa.string(), pa.large_string())


def apply_hook(
    tables: Sequence[TableRows],
    hook: Hook,
    declared: dict[str, Feature],
    options: Options,
    workspace: Workspace,
) -> list[TableRows]:
    """Returns the rows as the hook leaves them, with what still holds of their declarations.

    The hook sees the same dtypes in every batch, which takes a scan of its own. Declared types
    describe what the hook returns, so only text, which keeps a cell as written, applies before.
    It runs once a batch and its results are stored, so it need not be deterministic.
    """
    declared_text = {
        name: feature
        for name, feature in declared.items()
        if types.describe(feature) in ("text", "json")
    }
    own = agreed_features([table.declarations for table in tables], {})
    known = with_declared_fields(own | with_resolved_keys(declared_text, own), Options())
    rules = FieldRules(known)
    scanned = scan(
        {
            str(number): [FieldsPiece(piece, rules) for piece in table.pieces]
            for number, table in enumerate(tables)
        },
        known,
        workspace,
        skip_bad_rows=options.bad_rows == "skip",
    )
    is_numpy = all(table.declarations and table.declarations.is_numpy for table in tables)
    tensors = [name for name, feature in known.items() if is_numpy and _has_axes(feature)]
    transform = _Transform(
        hook, scanned.infer_exact_schema(), options.columns, paths_with_json(options), tensors
    )
    tasks, splits = [], []
    for number, pieces in scanned.pieces.items():
        split, _, declarations = tables[int(number)]
        for piece in pieces:
            if piece.rows:
                call = partial(transform.run, piece.piece, declarations, workspace.new_path("rows"))
                tasks.append(Task(call, piece.size))
                splits.append(split)
    results = run_bundled(workspace.run, "Transforming", tasks)

    for name in dict.fromkeys(name for result in results for name in result.lost_classes):
        if resolve_name(name, declared) not in declared:
            workspace.findings.warn(
                f"{name!r} lost the names of its classes, since transform may have changed its "
                "ids. Set class_names, or have transform keep the column and the index as they are."
            )
    if is_numpy:
        _warn_of_nested_arrays(tables, results, [*tensors, *declared], options, workspace.findings)
    return [
        TableRows(split, [result.piece], result.declarations)
        for split, result in zip(splits, results, strict=True)
    ]


def _has_axes(feature: Feature) -> bool:
    return types.is_tensor(feature) and bool(feature.shape)


class _Result(NamedTuple):
    """The rows that the hook made of one piece, and the columns whose ids it may have changed."""

    piece: Piece
    declarations: Declarations
    lost_classes: list[str]


def _warn_of_nested_arrays(
    tables: Sequence[TableRows],
    results: Sequence[_Result],
    typed: Collection[str],
    options: Options,
    findings: Findings,
) -> None:
    """Warns of the arrays that came back as lists, except in what is `typed` anyway."""
    before = _columns_with_arrays(table.declarations for table in tables)
    after = _columns_with_arrays(result.declarations for result in results)
    returned = {name for result in results for name in result.declarations.types}
    kept = {column_of(name, returned) for name in options.columns or returned}
    for name in sorted((before & kept) - after - {column_of(path, before) for path in typed}):
        findings.warn(
            f"{name!r} has arrays within lists or dicts, which transform gets as lists, so they "
            "lost their dtype and shape. Give the arrays a column of their own."
        )


def _columns_with_arrays(tables: Iterable[Declarations | None]) -> set[str]:
    return {path[0] for each in filter(None, tables) for path in each.shapes if each.shapes[path]}


@dataclasses.dataclass(frozen=True)
class _Transform:
    """Passes rows through the hook, in the types that `schema` gives them."""

    hook: Hook
    schema: Schema
    wanted: Sequence[str] | None
    json_paths: Sequence[str]
    tensors: Collection[str]

    def run(self, piece: Piece, own: Declarations | None, path: Path) -> _Result:
        """Transforms a piece whose table declares `own`, and stores the result at `path`."""
        batch = piece.read()
        file, numbers = batch.origin.file, batch.origin.numbers()
        inputs = self.schema.cast_columns(batch)
        result = self.hook(_to_frame(inputs, self.schema, self.tensors).set_axis(pd.Index(numbers)))
        if not isinstance(result, pd.DataFrame):
            raise DataError(f"transform must return a DataFrame, not {type(result).__name__}.")
        shapes: dict[FieldPath, types.Shape] = {}
        if own is not None and own.is_numpy:
            result, shapes = with_arrow_tensors(result, file)
        table = pa.table({})
        if len(result):
            table = table_from_frame(result, file, self.wanted, self.json_paths)
        table = arrow_types.without_unstorable_extras(table, self.wanted)
        outputs = {
            name: column.values for name, column in arrow_types.plain_columns(table, file).items()
        }

        result_numbers = _trace_rows(result, numbers)
        declarations = Declarations.of(table, file)
        declarations.shapes |= shapes
        lost_classes = []
        if own is not None:
            traced = _traced_inputs(inputs, numbers, result_numbers, own)
            lost_classes = _inherit(declarations, own, traced, outputs)
            declarations.labels = {
                path for path in own.labels if declarations.type_at(path) in _TEXT_TYPES
            }
        # Every bit of a typed table's float64 is meant. Any other may become float32.
        is_precise = own is not None and any(map(_has_float64, inputs.values()))
        notation = Notation.BINARY if is_precise else Notation.DECIMAL
        columns = {name: Column(values, notation) for name, values in outputs.items()}
        origin = dataclasses.replace(batch.origin, numbers=lambda: result_numbers)
        stored = StoredPiece.store(Batch(columns, len(result), origin), path)
        return _Result(stored, declarations, lost_classes)


def _trace_rows(result: pd.DataFrame, numbers: np.ndarray) -> np.ndarray:
    """Returns the line or row that each row came from, or zeros if the hook lost the index."""
    if result.index.dtype.kind == "i" and result.index.isin(numbers).all():
        return result.index.to_numpy()
    return np.zeros(len(result), np.int64)


def _to_frame(
    inputs: dict[str, pa.Array], schema: Schema, tensors: Collection[str]
) -> pd.DataFrame:
    columns = {}
    for name, values in inputs.items():
        if name in tensors:
            columns[name] = series_of_arrays(values)
        elif pa.types.is_nested(values.type):  # NumPy would make floats of integers beside nulls.
            columns[name] = pd.Series(values.to_pylist(), dtype=object)
        elif schema.table.fields[name].has_gaps and not pa.types.is_floating(values.type):
            exact = values.to_pandas(types_mapper=pd.ArrowDtype)
            columns[name] = exact.convert_dtypes(dtype_backend="numpy_nullable")
        else:
            columns[name] = values.to_pandas()
    return pd.DataFrame(columns)


def _has_float64(values: pa.Array) -> bool:
    return any(leaf.type == pa.float64() for _, leaf in arrow_types.leaves(values, ()))


def _traced_inputs(
    inputs: dict[str, pa.Array], numbers: np.ndarray, result_numbers: np.ndarray, own: Declarations
) -> dict[str, pa.Array]:
    """Returns the columns of class ids, in the order of the hook's rows if known."""
    names = {path[0] for path in own.class_names}
    if not result_numbers.all():
        return {name: inputs[name] for name in names}
    positions = np.searchsorted(numbers, result_numbers)
    return {name: inputs[name].take(positions) for name in names}


def _inherit(
    result: Declarations,
    own: Declarations,
    traced: dict[str, pa.Array],
    outputs: dict[str, pa.Array],
) -> list[str]:
    """Adds what still holds of a table's declarations. Returns the columns that lost classes."""
    lost = []
    for path, names in own.class_names.items():
        type_ = result.type_at(path)
        if type_ is None or not pa.types.is_integer(type_):
            continue
        if _is_unchanged(path, traced, outputs):
            result.class_names[path] = names
        else:
            lost.append(path[0])
    for path, categories in own.categories.items():
        values = outputs.get(path[0])
        is_text = values is not None and arrays.is_text(values.type)
        if is_text and not pc.is_in(pc.drop_null(values), categories).false_count:
            result.categories.setdefault(path, categories)
    for path, shape in own.shapes.items():
        if not shape and result.types.get(path[0]) == own.types[path[0]]:
            result.shapes.setdefault(path, shape)  # An array file's single numbers keep their type.
    for name, has_bytes in own.images.items():
        if holds_images(result.types.get(name)):
            result.images[name] = has_bytes
    result.sample_rates |= own.sample_rates
    return lost


def _is_unchanged(
    path: FieldPath, traced: dict[str, pa.Array], outputs: dict[str, pa.Array]
) -> bool:
    before, after = (
        dict(arrow_types.leaves(columns[path[0]], path[:1]))[path] for columns in (traced, outputs)
    )
    return before.cast(pa.int64()).equals(after.cast(pa.int64()))
