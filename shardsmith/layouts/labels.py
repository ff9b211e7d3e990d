"""Takes the classes of images from their folders or their names."""

import collections
import os

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Column
from shardsmith.errors import Problem, ProblemKind
from shardsmith.layouts.examples import Examples
from shardsmith.layouts.splits.from_names import split_named_by
from shardsmith.schema import types
from shardsmith.schema.conform import conform
from shardsmith.sources.listing import SourceFile, parts_of_names

Place = tuple[str, str | None]  # A folder, and its split.


def label_by_name(examples: Examples, files: list[SourceFile], pattern: str) -> None:
    labels = parts_of_names(files, pattern)
    stray = [at for at, label in enumerate(labels) if label is None]
    _add(examples, files, labels, stray, "label_pattern finds no class in its name.")


def label_by_folder(examples: Examples, files: list[SourceFile], splits: list[str | None]) -> None:
    folders = (file.name.rpartition("/")[0] for file in files)
    places = [*zip(folders, splits, strict=True)]
    if not (classes := _classes(set(places))):
        return
    labels = [*map(classes.get, places)]
    labelled = {None, *(split for _, split in classes)}
    stray = [at for at, label in enumerate(labels) if label is None and splits[at] in labelled]
    _add(examples, files, labels, stray, "it lies beside the class folders. Move it into one.")
    examples.contents.notes.append("Took each image's label from its folder.")


def _classes(places: set[Place]) -> dict[Place, str]:
    """A class is a folder, less the split and what all the folders share."""
    parts = {place: _below_split(place, places) for place in places}
    in_splits = {names[-1]: names for (_, split), names in parts.items() if split and names}
    if len(in_splits) > 1:  # Then a folder outside the splits brings no class of its own.
        outside = {place: names for place, names in parts.items() if names and not place[1]}
        parts |= {place: in_splits.get(names[-1], ()) for place, names in outside.items()}
    if len(nested := [*{*parts.values()} - {()}]) < 2:
        return {}
    start = len(os.path.commonprefix(nested))
    end = len(os.path.commonprefix([names[::-1] for names in nested]))
    parts = {place: names[start : len(names) - end] for place, names in parts.items()}
    leaves = collections.Counter(names[-1] for names in {*parts.values()} if names)
    depth = -1 if max(leaves.values(), default=1) == 1 else 0
    classes = {place: "/".join(names[depth:]).strip() for place, names in parts.items()}
    return {place: name for place, name in classes.items() if name}


def _below_split(place: Place, places: set[Place]) -> tuple[str, ...]:
    folder, split = place
    names = tuple(folder.split("/")) if folder else ()
    at = next((at for at, name in enumerate(names) if split and split_named_by(name) == split), -1)
    if at >= 0 and names[at + 1 : at + 2] == (names[at],):
        # Unpacking often doubles a folder. Beside others, train/train is the class of trains.
        doubled = "/".join(names[: at + 2])
        at += all(other.startswith(doubled) for other, its in places if its == split)
    return names[at + 1 :]


def _add(
    examples: Examples,
    files: list[SourceFile],
    labels: list[str | None],
    stray: list[int],
    reason: str,
) -> None:
    if examples.options.unmatched != "keep":
        problems = [Problem(files[at].name, reason, kind=ProblemKind.NO_CLASS) for at in stray]
        examples.strike(stray, problems)
    feature = types.declared_features(examples.options).get("label", types.features.ClassLabel())
    values, misfits = conform(Column(pa.array(labels, arrays.TEXT)), feature, loose=True)
    problems = [
        Problem(files[at].name, why, kind=ProblemKind.BAD_FILE) for at, why in misfits.items()
    ]
    examples.strike(misfits, problems)
    examples.add("label", values, feature)
