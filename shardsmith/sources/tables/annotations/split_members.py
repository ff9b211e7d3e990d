"""Gives each file its split, from the folders and lists that annotations name."""

from collections.abc import Iterable, Mapping

from shardsmith.core.findings import Findings
from shardsmith.errors import counted, list_some
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.file_index import FileIndex
from shardsmith.sources.tables.annotations.small_files import text_of


def listed_files(
    list_file: SourceFile, index: FileIndex, noun: str, encoding: str, findings: Findings
) -> list[SourceFile]:
    """Returns the files that a list names, one to a line, and warns of those that are absent."""
    lines = filter(None, map(str.strip, text_of(list_file, encoding).splitlines()))
    files = {line: index.at(line, list_file) for line in lines}
    if absent := [line for line, file in files.items() if file is None]:
        findings.warn(
            f"{list_file.name} lists {counted(len(absent), 'name')} for which there is no {noun}: "
            f"{list_some(absent, 3)}. Add the files, or write their paths in full."
        )
    return list(filter(None, files.values()))


def splits_by_name(
    members: Mapping[str, Iterable[SourceFile]], findings: Findings
) -> dict[str, str]:
    """Returns each file's split. One that is in several stays in the first, so it cannot leak."""
    splits: dict[str, str] = {}
    for split, files in members.items():
        taken = [file.name for file in files if splits.setdefault(file.name, split) != split]
        if taken:
            findings.warn(
                f"Kept {counted(len(taken), 'image')} out of {split}, for being in "
                f"{splits[taken[0]]} too: {list_some(taken, 3)}. Give each image one split."
            )
    return splits
