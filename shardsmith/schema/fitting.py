"""Finds the rows of an append that the frozen features would lose or misread."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Column, Notation, Piece
from shardsmith.core.earlier import WAY_OUT, Earlier
from shardsmith.core.tasks import Task, Workspace
from shardsmith.errors import DataError, Problem, list_some
from shardsmith.schema import cells, rounding, types
from shardsmith.schema.conform import conform
from shardsmith.schema.inference import InferredFeature
from shardsmith.schema.misfits import Misfits, misfits_at, misfits_of_lists
from shardsmith.schema.profile import Profile
from shardsmith.schema.scan import Scan
from shardsmith.schema.schema import Schema

_LISTED_PER_COLUMN = 100  # Of each piece.
_NO_FLAG = "a value is missing, and the dataset has no flag for that, as none was missing before."


def refuse_misfits(scanned: Scan, schema: Schema, workspace: Workspace) -> None:
    """Reads the rows, and raises an error that lists those which do not fit the schema."""
    # As in any build, a decimal that not even float64 holds is only warned of.
    rounded = {name for name, field in scanned.profile.fields.items() if field.rounded_cell}
    tasks = [
        Task(partial(_find_misfits, piece.piece, schema, rounded), piece.size)
        for pieces in scanned.pieces.values()
        for piece in pieces
    ]
    if problems := [each for result in workspace.run("Fitting", tasks) for each in result]:
        advice = f"These rows do not fit the dataset's features. Mend them.\n{WAY_OUT}"
        raise DataError.listing(problems, advice)
    if narrow := list(_too_narrow(schema.table, scanned.profile, "")):
        raise Earlier.refusal(
            f"The new numbers of {list_some(narrow)} have more bits than the dataset's floats."
        )


def _too_narrow(node: InferredFeature, profile: Profile, path: str) -> Iterator[str]:
    """Yields the floats that would keep the digits of a typed table's numbers, but not all bits."""
    if node.items is not None and profile.items is not None:
        yield from _too_narrow(node.items, profile.items, path)
    for name in sorted(node.fields.keys() & profile.fields.keys()):
        inner = f"{path}/{name}" if path else name
        yield from _too_narrow(node.fields[name], profile.fields[name], inner)
    if profile.needs_float64 and types.describe(node.feature) in ("float16", "float32"):
        yield path


def _find_misfits(piece: Piece, schema: Schema, rounded: set[str]) -> list[Problem]:
    batch = piece.read()
    problems = []
    for name, node in schema.table.fields.items():
        column = batch.columns.get(name) or Column(pa.nulls(batch.length))
        if name in schema.loaders:
            misfits = _unflagged_gaps(column.values, node)
        else:
            may_round = name in rounded and types.describe(node.feature) == "float64"
            misfits = _column_misfits(column, node, may_round)
        if rows := sorted(misfits)[:_LISTED_PER_COLUMN]:
            problems += batch.origin.problems(np.array(rows), [misfits[row] for row in rows], name)
    return problems


def _column_misfits(column: Column, node: InferredFeature, may_round: bool) -> Misfits:
    """Gives one reason for each bad value. That it does not convert goes before any other."""
    feature, written = node.feature, column.values
    values, misfits = conform(column, feature, loose=False)
    if column.notation is Notation.CELL and types.is_number(feature):
        reason = f"has digits that {types.describe(feature)} would not give back"
        misfits = misfits_at(cells.classify(written) == cells.Cell.CODE, written, reason) | misfits
    if (
        not misfits
        and not may_round
        and (loss := rounding.first_rounding(written, values, feature))
    ):
        misfits = {loss[0]: "the dataset's type of float would round a number here."}
    return _unflagged_gaps(values, node) | misfits


def _unflagged_gaps(values: pa.Array, node: InferredFeature) -> Misfits:
    misfits: Misfits = {}
    if node.items is not None and not types.is_multi_hot(node.feature):
        offsets, items = arrays.unnest(values)
        misfits = misfits_of_lists(_unflagged_gaps(items, node.items), offsets)
    elif node.fields:
        for name, field in arrays.fields_of(values).items():
            within = _unflagged_gaps(field, node.fields[name])
            misfits |= {row: f"field {name!r}: {reason}" for row, reason in within.items()}
    if values.null_count and not node.has_gaps:
        rows = np.flatnonzero(arrays.to_numpy(values.is_null()))[:_LISTED_PER_COLUMN]
        misfits |= dict.fromkeys(rows.tolist(), _NO_FLAG)
    return misfits
