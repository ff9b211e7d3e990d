"""Writes the manual's pages that come from the code. Run it as `python docs/generate.py`."""

import dataclasses
import itertools
import typing
from pathlib import Path

from shardsmith.builders.base import ColumnarBuilder
from shardsmith.datasets import CATALOG
from shardsmith.option_values import value_type
from shardsmith.options import FIELDS

_NOTICE = "<!-- Written by docs/generate.py. -->"

_OPTIONS_INTRODUCTION = """
# Options

An option has the same name everywhere: as a keyword of `shardsmith.build`, a key of a recipe, an
entry in a builder's `OPTIONS`, and a field of `tfds build --config`.

On the command line, the option `id_column` is the flag `--id-column`. An option that is true or
false also has a flag that turns it off, such as `--no-shuffle`. A flag that takes a list or a
mapping also takes JSON.

Besides these options, `build` takes the dataset's `name`, and the `data_dir` to build it in. The
default folder is `$TFDS_DATA_DIR` if that is set, and `~/tensorflow_datasets` otherwise.
"""

_CATALOG_INTRODUCTION = """
# Catalog

The catalog holds the datasets that come with shardsmith. `shardsmith build NAME` builds one of
them, and so does `tfds.load(NAME)` after `import shardsmith`.
`tfds.dataset_collection("shardsmith_public")` lists the public ones.

Downloads go through TFDS's download manager, which refuses a file that differs from its pinned
checksum. The builders are tested on copies of the real files, served locally. **The public URLs
themselves are untested.** If one fails, put the file in a folder and pass `--manual-dir`.
"""


def options_page() -> str:
    """Returns the page that has a table for each group of options."""
    blocks = [_OPTIONS_INTRODUCTION]
    for group, fields in itertools.groupby(FIELDS.values(), lambda field: field.metadata["group"]):
        rows = [[f"`{field.name}`", _values(field), field.metadata["help"]] for field in fields]
        blocks += [f"## {group.title()}", _table(["Option", "Value", "Meaning"], rows)]
    return _page(blocks)


def _values(field: dataclasses.Field) -> str:
    """Returns an option's choices, or the placeholder for its value."""
    kind = value_type(field.type)
    if kind is bool:
        values = ("true", "false")
    elif typing.get_origin(kind) is typing.Literal:
        values = typing.get_args(kind)
    else:
        values = (field.metadata["metavar"],)
    return " or ".join(f"`{value}`" for value in values)


def catalog_page() -> str:
    """Returns the page that describes the public datasets, and lists the other builders."""
    blocks = [_CATALOG_INTRODUCTION, "## Public datasets"]
    rows = []
    for name, builder_class in CATALOG.items():
        if builder_class.LICENSE:
            blocks += _describe_public_dataset(name, builder_class)
        else:
            rows.append([f"[`{name}`]({name}.md)", builder_class.__doc__])
    blocks += ["## For your own files", _table(["Dataset", "Description"], rows)]
    return _page(blocks)


def _describe_public_dataset(name: str, builder_class: type[ColumnarBuilder]) -> list[str]:
    readme = Path(builder_class.code_path).with_name("README.md")
    blocks = [f"### `{name}`", readme.read_text()]
    if not builder_class.URLS:
        blocks.append(builder_class.MANUAL_DOWNLOAD_INSTRUCTIONS)
    homepage = f"[Homepage]({builder_class.HOMEPAGE})"
    citation = f"[citation](../shardsmith/datasets/{name}/CITATIONS.bib)"
    blocks.append(f"Licence: {builder_class.LICENSE}. {homepage}, {citation}.")
    return blocks


def _table(headings: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] * len(headings)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, rule, *rows])


def _page(blocks: list[str]) -> str:
    return "\n\n".join(block.strip() for block in [_NOTICE, *blocks]) + "\n"


PAGES = {"options.md": options_page, "catalog.md": catalog_page}

if __name__ == "__main__":
    for file_name, make_page in PAGES.items():
        Path(__file__).with_name(file_name).write_text(make_page(), encoding="utf-8")
