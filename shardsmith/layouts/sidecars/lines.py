"""Reads all the sidecars as one table, by way of scratch files of JSON lines."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from functools import partial

from shardsmith.core.tasks import Task, Workspace, group_small
from shardsmith.errors import DataError, Problem
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.layouts.media_columns import size_of
from shardsmith.layouts.sidecars.reading import gather
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.opening import Table

_WAY_OUT = "To build without the files beside the examples, set sidecars to ''."


@dataclasses.dataclass(frozen=True)
class GatheredLines:
    """Scratch files of JSON lines, which hold the sidecars.

    Attributes:
        examples: The example of each line, by file and line number.
        sidecars: The sidecars of each example.
        keys: The keys of all the lines.
    """

    examples: dict[tuple[str, int], int]
    sidecars: Mapping[int, Sequence[SourceFile]]
    keys: list[str]

    def read(self, options: Options, workspace: Workspace) -> WholeTable:
        """Reads the lines as one table. What it reports names the sidecars, and not the lines."""
        tables = [Table(path) for path in dict.fromkeys(path for path, _ in self.examples)]
        try:
            table = WholeTable.read(tables, options, None, workspace)
        except DataError as error:
            problems = list(map(self._moved, error.problems))
            raise DataError(f"{self._reworded(str(error))}\n{_WAY_OUT}", problems) from None
        findings = dataclasses.replace(
            table.findings,
            notes=list(map(self._reworded, table.findings.notes)),
            warnings=list(map(self._reworded, table.findings.warnings)),
            problems=list(map(self._moved, table.findings.problems)),
        )
        workspace.findings.merge(findings)
        return table

    def _name_at(self, path: str, line: int | None) -> str:
        index = self.examples.get((path, line or 1))
        return path if index is None else " or ".join(file.name for file in self.sidecars[index])

    def _moved(self, problem: Problem) -> Problem:
        file, reason = self._name_at(problem.file, problem.line), self._reworded(problem.reason)
        return dataclasses.replace(problem, file=file, reason=reason, line=None)

    def _reworded(self, text: str) -> str:
        start = re.escape(next(iter(self.examples))[0].rpartition("-")[0])
        place = rf"({start}-\d+\.jsonl)(?:, line (\d+))?"
        return re.sub(place, lambda match: self._name_at(match[1], int(match[2] or 1)), text)


def gather_all(
    files_of_examples: dict[int, list[SourceFile]],
    text_names: dict[str, str],
    taken: set[str],
    encoding: str,
    workspace: Workspace,
) -> GatheredLines:
    """Reads the sidecars in tasks, and reports those that cannot be read."""
    items = list(files_of_examples.items())
    sizes = {file.location: size_of(file, workspace) for _, files in items for file in files}
    tasks, outputs = [], []
    for group, size in group_small(
        [sum(sizes[file.location] for file in files) for _, files in items]
    ):
        part = dict(items[group])
        own_sizes = {
            file.location: sizes[file.location] for files in part.values() for file in files
        }
        outputs.append(f"{workspace.new_path('sidecars')}.jsonl")
        call = partial(gather, part, own_sizes, text_names, sorted(taken), encoding, outputs[-1])
        tasks.append(Task(call, size))

    examples: dict[tuple[str, int], int] = {}
    keys: dict[str, None] = {}
    for path, gathered in zip(outputs, workspace.run("Reading sidecars", tasks), strict=True):
        examples |= {(path, line): index for line, index in enumerate(gathered.written, 1)}
        keys |= dict.fromkeys(gathered.keys)
        workspace.findings.add_problems(list(gathered.faults.values()))
    return GatheredLines(examples, files_of_examples, list(keys))
