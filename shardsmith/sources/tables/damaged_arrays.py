"""Finds the damaged files of arrays before they are opened, so that `bad_rows` can skip them.

A file is left out whole. With a gap in its steps, windows would join times that lie far apart.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from shardsmith.core.tasks import Task, Workspace, run_bundled
from shardsmith.errors import DataError, Problem
from shardsmith.options import Options
from shardsmith.sources.arrays.files import ARRAY_SUFFIXES
from shardsmith.sources.arrays.series import SkippableDamage
from shardsmith.sources.listing import suffix_of
from shardsmith.sources.tables.array_format import ArrayFormat
from shardsmith.storage import paths


def skip_damaged(locations: Iterable[str], options: Options, workspace: Workspace) -> set[str]:
    """Returns the files of arrays that are to be left out, and lists them in the findings.

    Raises:
        DataError: If all the files are damaged.
    """
    if options.bad_rows != "skip":
        return set()
    files = list(locations)
    tried = [file for file in files if suffix_of(file) in ARRAY_SUFFIXES]
    if not tried or len(files) == 1:  # Opening a lone file says what is wrong with it.
        return set()
    tasks = [
        Task(partial(_find_damage, file, options, workspace.new_path("tried")), paths.size(file))
        for file in tried
    ]
    outcomes = zip(tried, run_bundled(workspace.run, "Trying arrays", tasks), strict=True)
    damaged = {file: problem for file, problem in outcomes if problem}
    if len(damaged) == len(files):
        raise DataError.listing(list(damaged.values()), "No file is left to build from.")
    workspace.findings.add_problems(list(damaged.values()))
    return set(damaged)


def _find_damage(location: str, options: Options, scratch: Path) -> Problem | None:
    try:
        for piece in ArrayFormat().open(location, options, scratch).pieces:
            if piece.is_costly_to_read:  # Only compressed values show that they are damaged.
                piece.read()
    except SkippableDamage as error:
        return error.problems[0]
    except DataError:
        pass  # The options may be at fault, which opening the file will say.
    return None
