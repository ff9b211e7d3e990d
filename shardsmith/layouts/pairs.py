"""One example for each id that several files share: grids, or images with masks."""

import dataclasses
import re
from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.layouts import labels, pair_patterns
from shardsmith.layouts.examples import Examples
from shardsmith.layouts.join import key_matching
from shardsmith.layouts.join.joining import Join
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.sources.listing import Listing, SourceFile, refuse_links_out
from shardsmith.sources.media.image_files.decoding import IMAGE_SUFFIXES
from shardsmith.sources.media.members import Member

_MASK_NAMES = re.compile(r"mask|seg|annotation|trimap", re.IGNORECASE)
_LABEL_NAMES = re.compile(r"label|^gt$", re.IGNORECASE)


def find(listing: Listing, options: Options, hook: Hook | None) -> Layout:
    chosen = options.pairs or pair_patterns.recognise(listing.files)
    if not chosen:
        raise DataError(
            f"The names in {listing.root} show no pairs. Set pairs to a pattern for each feature, "
            "as in input=input_{id}.csv,label=label_{id}.csv."
        )
    files = pair_patterns.files_of(listing, chosen)
    used = [file for each in files.values() for file in each]
    if not options.follow_links:
        refuse_links_out(used)
    members = [_member(name, files[name], options) for name in files]
    of_columns = {
        name: spec for name, spec in (options.features or {}).items() if name not in files
    }
    join = Join(listing, used, dataclasses.replace(options, features=of_columns), hook)
    opener = partial(_open, listing, chosen, files, members, join, options)
    return Layout(join.inputs, opener, [file.location for file in used])


def _open(
    listing: Listing,
    chosen: Mapping[str, str],
    files: dict[str, list[SourceFile]],
    members: list[Member],
    join: Join,
    options: Options,
    workspace: Workspace,
) -> OpenedSource:
    groups = pair_patterns.group(files, chosen)
    if not groups.ids:
        raise DataError.listing(groups.problems, "No example is left to build from.")
    examples = Examples(listing.root, groups.splits, options)
    examples.strike([], groups.problems)
    if not options.pairs:
        examples.contents.chosen["pairs"] = chosen
        examples.contents.notes.append(f"Paired {' with '.join(chosen.values())}.")
    lead = next((name for name in chosen if "{id}" in chosen[name]), None)
    views = [
        key_matching.View(None),
        *([key_matching.View(pair_patterns.id_regex(chosen[lead]))] if lead else []),
    ]
    leading = groups.files[lead or members[0].name]
    has_table = join.match(examples, leading, views, workspace)
    found = [examples.inspect(member, groups.files[member.name], workspace) for member in members]
    shapes = [
        np.array([(*each.shape, 1)[:2] if each else (1, 1) for each in facts]) for facts in found
    ]
    _check_masks(examples, members, shapes)
    key = join.add_columns(shapes[0], list(chosen)) if has_table else examples.add_groups(leading)
    if options.label_pattern:
        labels.label_by_name(examples, leading, options.label_pattern)
    if key != "id":
        examples.add("id", pa.array(groups.ids, arrays.TEXT), types.features.Text())
    used = [file for each in files.values() for file in each]
    examples.contents.notes += listing.left_out(used, "with no part here", join.read)
    return examples.finish(key if key and options.id_pattern else "id")


def _member(name: str, files: list[SourceFile], options: Options) -> Member:
    spec = (options.features or {}).get(name)
    if isinstance(spec, str) and spec in ("image", "mask"):
        return Member(name, "mask" if spec == "mask" else "image", options)
    if spec is not None:
        feature = types.declared_features(Options(features={name: spec}))[name]
        if not types.is_tensor(feature) or np.dtype(feature.np_dtype).kind not in "biuf":
            raise DataError(f"{name!r} is a file. Make it an image, a mask or a type of number.")
        return Member(name, "grid", options, np.dtype(feature.np_dtype), feature.shape)
    if files[0].suffix not in IMAGE_SUFFIXES:
        return Member(name, "grid", options)
    is_lossless = not files[0].suffix.startswith(".j")
    is_mask = _MASK_NAMES.search(name) or (_LABEL_NAMES.search(name) and is_lossless)
    return Member(name, "mask" if is_mask else "image", options)


def _check_masks(examples: Examples, members: list[Member], shapes: list[np.ndarray]) -> None:
    """A mask may be coarser than its image, but other proportions mean another picture."""
    kinds = [member.kind for member in members]
    if "image" not in kinds or "mask" not in kinds:
        return
    images, masks = shapes[kinds.index("image")], shapes[kinds.index("mask")]
    scaled = images * (masks.max(axis=1) / images.max(axis=1))[:, None]
    for at in np.flatnonzero((abs(scaled - masks) > 1).any(axis=1) & examples.is_kept):
        name = examples.inspected[kinds.index("mask")].files[at].name
        reason = "it is {}x{}, and its image is {}x{}.".format(*masks[at], *images[at])
        examples.strike([int(at)], [Problem(name, reason, kind=ProblemKind.WRONG_SHAPE)])
