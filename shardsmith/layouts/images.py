"""One example for each image, labelled by a table or by its folder."""

import collections
import os
from functools import partial

import numpy as np
import pyarrow as pa

from shardsmith import arrays
from shardsmith.batch import Column
from shardsmith.errors import DataError, Fault, Problem
from shardsmith.layouts.contents import Contents, Hook, Layout
from shardsmith.layouts.examples import Examples
from shardsmith.layouts.joining import Join
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.conform import conform
from shardsmith.schema.types import features
from shardsmith.sources.discovery import File, Listing, refuse_links_out
from shardsmith.sources.images import IMAGE_SUFFIXES
from shardsmith.sources.members import Member
from shardsmith.sources.split_names import split_named_by, splits_of_examples
from shardsmith.sources.tables import TABLE_SUFFIXES, Table
from shardsmith.tasks import Workspace


def find(listing: Listing, options: Options, hook: Hook | None) -> Layout:
    files = listing.with_suffix(IMAGE_SUFFIXES)
    if options.images:
        named = [
            file for file in listing.matching(options.images) if file.suffix not in TABLE_SUFFIXES
        ]
        files = [file for file in named if file.suffix in IMAGE_SUFFIXES] or named
    if not files:
        wanted = f"file that matches {options.images!r}" if options.images else "images"
        raise DataError(f"{listing.root} has no {wanted}. Set images to a glob of the files.")
    if not options.follow_links:
        refuse_links_out(files)
    join = Join(listing, files, options, hook)
    inputs = [Table(file.location) for file in files] + join.inputs
    return Layout(inputs, partial(_open, listing, files, join, options))


def _open(
    listing: Listing, files: list[File], join: Join, options: Options, workspace: Workspace
) -> Contents:
    examples = Examples(listing.root, splits_of_examples(files), options)
    folder_splits = [*examples.splits]
    has_table = join.match(examples, files, [], workspace)
    if not has_table:
        _label_by_folder(examples, files, folder_splits)
    facts = examples.inspect(Member("image", "image", options), files, workspace)
    key = None
    if has_table:
        shapes = np.array([each.shape if each else (1, 1) for each in facts])
        key = join.add_columns(shapes, reserved=["image", "file_name"])
    names = [file.name.encode(errors="replace") for file in files]
    examples.add("file_name", pa.array(names, arrays.TEXT), features.Text())
    if not options.images:
        examples.contents.notes += listing.left_out(files, "with no part here", join.read)
    return examples.finish(key or "file_name")


def _label_by_folder(examples: Examples, files: list[File], splits: list[str | None]) -> None:
    """An image's class is its folder, less the split and what all the folders share."""
    places = [
        (file.name.rpartition("/")[0], split) for file, split in zip(files, splits, strict=True)
    ]
    parts = {}
    for folder, split in dict.fromkeys(places):
        names = folder.split("/") if folder else []
        after = next(
            (at + 1 for at, name in enumerate(names) if split and split_named_by(name) == split), 0
        )
        parts[folder, split] = names[after:]
    nested = {tuple(names) for names in parts.values() if names}
    if len(nested) < 2:
        return
    start = len(os.path.commonprefix([*nested]))
    end = len(os.path.commonprefix([names[::-1] for names in nested]))
    classes = {place: names[start : len(names) - end] for place, names in parts.items()}
    leaves = collections.Counter(names[-1] for names in {*map(tuple, classes.values())} if names)
    depth = -1 if max(leaves.values(), default=1) == 1 else 0
    labels = ["/".join(classes[place][depth:]).strip() or None for place in places]
    labelled = {split for (_, split), names in classes.items() if names}
    stray = [at for at, label in enumerate(labels) if label is None and splits[at] in labelled]
    if examples.options.unmatched != "keep":
        reason = "it lies beside the class folders. Move it into one."
        examples.strike(
            stray, [Problem(files[at].name, reason, kind=Fault.NO_CLASS) for at in stray]
        )
    feature = types.declared_features(examples.options).get("label", features.ClassLabel())
    values, misfits = conform(Column(pa.array(labels, arrays.TEXT)), feature, loose=True)
    examples.strike(
        misfits, [Problem(files[at].name, why, kind=Fault.BAD_FILE) for at, why in misfits.items()]
    )
    examples.add("label", values, feature)
    examples.contents.notes.append("Took each image's label from its folder.")
