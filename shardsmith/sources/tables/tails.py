"""Opens the rows that were added at the end of tables which a dataset has."""

from collections.abc import Sequence
from functools import partial

from shardsmith.core.earlier import Earlier
from shardsmith.core.tasks import Task, Workspace
from shardsmith.options import Options
from shardsmith.sources import growth
from shardsmith.sources.archives import shown_name
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables import formats
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.sources.tables.text_format import TextFormat


def open_tails(
    locations: Sequence[str], options: Options, earlier: Earlier, workspace: Workspace
) -> dict[str, OpenedTable]:
    """Returns the new rows of each changed file. It may have none, if it was only saved again.

    Raises:
        DataError: If a file has changed in any other way.
    """
    if not locations:
        return {}
    text_formats: dict[str, TextFormat] = {}
    faults = []
    for location in locations:
        table_format = formats.format_reading(SourceFile(location, location), options)
        if isinstance(table_format, TextFormat):
            text_formats[location] = table_format
        else:
            why = "its format does not keep old rows as they were written"
            faults.append(str(growth.cannot_grow(shown_name(location), why)))
    if faults:
        raise earlier.refusal("\n".join(faults))

    readers = {name: partial(each.read_text, name, options) for name, each in text_formats.items()}
    texts = growth.find_growth(readers, earlier, workspace)
    tasks = [
        Task(
            partial(table_format.open_tail, text, options, workspace.new_path("tail")),
            len(text.whole) - text.old_size,
        )
        for table_format, text in zip(text_formats.values(), texts, strict=True)
    ]
    return dict(zip(text_formats, growth.run_or_refuse(tasks, workspace), strict=True))
