"""Runs the second pass that text formats need after they have cut their files.

A text file is cut without being read, so a piece does not know its first line's number, nor
whether it begins inside a quoted cell. Tasks survey all the pieces at once, and the surveys of a
file then settle its pieces in order.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from shardsmith.core.tasks import Task, Workspace
from shardsmith.sources.tables.table_format import OpenedTable, PieceType

Survey = TypeVar("Survey")


def align_tables(
    tables: Sequence[OpenedTable[PieceType]],
    survey: Callable[[PieceType], Survey],
    align: Callable[[Sequence[PieceType], Sequence[Survey]], Sequence[PieceType]],
    workspace: Workspace,
) -> list[OpenedTable[PieceType]]:
    """Corrects the pieces of each table that has more than one.

    Args:
        tables: The tables, as they were first cut.
        survey: Reads a piece in a task, and returns what `align` must know of it.
        align: Takes the pieces of one table and their surveys, and returns the right pieces.
        workspace: Runs the tasks.
    """
    tasks = [
        Task(partial(survey, piece), piece.size, is_io_bound=True)
        for table in tables
        if len(table.pieces) > 1
        for piece in table.pieces
    ]
    surveys = iter(list(workspace.run("Finding rows", tasks)))
    aligned = []
    for table in tables:
        pieces = table.pieces
        if len(pieces) > 1:
            pieces = align(pieces, list(itertools.islice(surveys, len(pieces))))
        aligned.append(table._replace(pieces=pieces))
    return aligned
