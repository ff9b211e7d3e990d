"""One example for each image, labelled by a table or by its folder."""

from functools import partial

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts import labels
from shardsmith.layouts.examples import Examples
from shardsmith.layouts.join.joining import Join
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.splits.from_names import splits_of_examples
from shardsmith.options import Options
from shardsmith.schema.types import features
from shardsmith.sources.listing import Listing, SourceFile, refuse_links_out
from shardsmith.sources.media.image_files.decoding import IMAGE_SUFFIXES
from shardsmith.sources.media.members import Member
from shardsmith.sources.tables.opening import table_suffixes


def find(listing: Listing, options: Options, hook: Hook | None) -> Layout:
    files = listing.with_suffix(IMAGE_SUFFIXES)
    if options.images:
        named = [
            file for file in listing.matching(options.images) if file.suffix not in table_suffixes()
        ]
        files = [file for file in named if file.suffix in IMAGE_SUFFIXES] or named
    if not files:
        wanted = f"file that matches {options.images!r}" if options.images else "images"
        raise DataError(f"{listing.root} has no {wanted}. Set images to a glob of the files.")
    if not options.follow_links:
        refuse_links_out(files)
    join = Join(listing, files, options, hook)
    opener = partial(_open, listing, files, join, options)
    return Layout(join.inputs, opener, [file.location for file in files])


def _open(
    listing: Listing, files: list[SourceFile], join: Join, options: Options, workspace: Workspace
) -> OpenedSource:
    examples = Examples(listing.root, splits_of_examples(files), options)
    folder_splits = [*examples.splits]
    has_table = join.match(examples, files, [], workspace)
    if options.label_pattern:
        labels.label_by_name(examples, files, options.label_pattern)
    elif not has_table:
        labels.label_by_folder(examples, files, folder_splits)
    facts = examples.inspect(Member("image", "image", options), files, workspace)
    if has_table:
        shapes = np.array([each.shape if each else (1, 1) for each in facts])
        key = join.add_columns(shapes, reserved=["image", "file_name"])
    else:
        key = examples.add_groups(files)
    names = [file.name.encode(errors="replace") for file in files]
    examples.add("file_name", pa.array(names, arrays.TEXT), features.Text())
    if not options.images:
        examples.contents.notes += listing.left_out(files, "with no part here", join.read)
    return examples.finish(key or "file_name")
