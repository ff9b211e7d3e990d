"""Writes the pages that come from the code.

python docs/generate.py
"""

import itertools
import typing
from pathlib import Path

from shardsmith.datasets import CATALOG
from shardsmith.options import FIELDS, value_type

_GENERATED = "<!-- Written by docs/generate.py. -->"

_OPTIONS = """
# Options

An option has one name: as a keyword of `shardsmith.build`, a key of a recipe, an entry in a
builder's `OPTIONS`, and a field of `tfds build --config`. As a flag, `id_column` is `--id-column`,
and `shuffle` has `--no-shuffle`. A flag that takes a list or a mapping also takes JSON.

Beside the options, `build` takes `name` and `data_dir`. The default folder is `$TFDS_DATA_DIR`, or
else `~/tensorflow_datasets`.
"""

_CATALOG = """
# Catalog

`shardsmith build NAME` builds one of these, and so does `tfds.load(NAME)` after
`import shardsmith`. `tfds.dataset_collection("shardsmith_public")` lists the public ones.

Downloads go through TFDS's download manager, and one that differs from its pinned checksum is
refused. The builders are tested on copies of the real files, served locally. **The public URLs
themselves are untested.** If one fails, put the file in a folder and pass `--manual-dir`.
"""


def options() -> str:
    parts = [_OPTIONS]
    for group, fields in itertools.groupby(FIELDS.values(), lambda each: each.metadata["group"]):
        rows = [f"| `{each.name}` | {_values(each)} | {_meaning(each)} |" for each in fields]
        head = [f"## {group.title()}", "", "| Option | Value | Meaning |", "| --- | --- | --- |"]
        parts.append("\n".join(head + rows))
    return _page(parts)


def _values(field) -> str:
    kind = value_type(field.type)
    choices = ("true", "false") if kind is bool else None
    choices = typing.get_args(kind) if typing.get_origin(kind) is typing.Literal else choices
    return " or ".join(f"`{each}`" for each in choices or [field.metadata["metavar"]])


def _meaning(field) -> str:
    text = field.metadata["help"]
    if field.default is not None and "(default" not in text:
        text += f" (default: {str(field.default).lower()})"
    return text[0].upper() + text[1:]


def catalog() -> str:
    parts = [_CATALOG, "## Public datasets"]
    for name, cls in CATALOG.items():
        if cls.LICENSE:
            folder = f"../shardsmith/datasets/{name}"
            parts += [f"### `{name}`", Path(cls.code_path).with_name("README.md").read_text()]
            parts += [] if cls.URLS else [cls.MANUAL_DOWNLOAD_INSTRUCTIONS]
            links = f"[Homepage]({cls.HOMEPAGE}), [citation]({folder}/CITATIONS.bib)"
            parts.append(f"Licence: {cls.LICENSE}. {links}.")
    own = [
        f"| [`{name}`]({name}.md) | {cls.__doc__} |"
        for name, cls in CATALOG.items()
        if not cls.LICENSE
    ]
    table = "\n".join(["| Dataset | Has |", "| --- | --- |", *own])
    return _page([*parts, "## For your own files", table])


def _page(parts: list[str]) -> str:
    return "\n\n".join(part.strip() for part in [_GENERATED, *parts]) + "\n"


PAGES = {"options.md": options, "catalog.md": catalog}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
