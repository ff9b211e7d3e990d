"""Gives examples the label or the group that their file's name or folder shows."""

import collections
import itertools
import re
from collections.abc import Iterable, Mapping

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Column
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, Problem, ProblemKind, list_some
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.splits.from_names import other_words
from shardsmith.layouts.splits.of_files import PathSplits
from shardsmith.layouts.splits.shared_groups import warn_of_shared_groups
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.conform import conform
from shardsmith.schema.declared import declared_features
from shardsmith.schema.labels.from_folders import Folder, classes_of_folders
from shardsmith.schema.list_cells import cut_cells
from shardsmith.schema.missing import blank_column, markers_by_column
from shardsmith.sources.listing import parts_of_names

GROUP_FEATURE = "group"
NO_CLASS_IN_NAME = "label_pattern finds no class in its name."
BESIDE_CLASS_FOLDERS = "it lies beside the class folders. Move it into one."

# Words for one view of a scene, as in `DIV2K_train_HR`, `gtFine` and `depth`.
_VIEW_WORD = re.compile(
    r"(?<![A-Za-z])(?i:[hl]r|gt|rgb|depth|disparity|thermal|sharp|noisy)(?![a-z])"
)
_NUMBER_IN_NAME = re.compile(r"\d+(?:[_.-]\d+)*")


def add_labels_from_names(
    examples: FileExamples, pattern: str, options: Options, findings: Findings
) -> FileExamples:
    """Adds the feature `label`, from the pattern's first group in each file's name."""
    labels = parts_of_names(list(examples.files), pattern)
    if options.unmatched != "keep":
        unlabelled = [index for index, label in enumerate(labels) if label is None]
        examples = examples.reject(unlabelled, NO_CLASS_IN_NAME, ProblemKind.NO_CLASS, findings)
    return _add_labels(examples, labels, options, findings)


def add_labels_from_folders(
    examples: FileExamples, splits: PathSplits, noun: str, options: Options, findings: Findings
) -> FileExamples:
    """Adds the feature `label`, if the files lie in class folders.

    Args:
        examples: The examples to label.
        splits: The splits that their paths show, whatever a list of names may say.
        noun: What the note calls a file, such as "image".
        options: The build's options.
        findings: Where the note and the problems go.
    """
    folders = splits.folders()
    classes = classes_of_folders(splits.names_below_splits())
    if not classes:
        warn_of_unused_folders(folders, findings)
        return examples
    warn_of_classes_that_end_alike(classes.values(), findings)
    if options.unmatched != "keep":
        strays = find_strays(folders, classes)
        examples = examples.reject(strays, BESIDE_CLASS_FOLDERS, ProblemKind.NO_CLASS, findings)
    findings.note(f"Took each {noun}'s label from its folder.")
    labels = [classes.get(folder) for folder in folders]
    if not options.images and not options.pairs:
        _warn_of_classes_that_may_be_pairs(examples, labels, findings)
    return _add_labels(examples, labels, options, findings)


def find_strays(folders: Iterable[Folder], classes: Mapping[Folder, str]) -> list[int]:
    """Returns the positions of the folders that have no class, where others of their split do."""
    # A whole split may lack labels, as the test split of a contest does.
    labelled_splits = {None, *(folder.split for folder in classes)}
    return [
        index
        for index, folder in enumerate(folders)
        if folder not in classes and folder.split in labelled_splits
    ]


def add_labels_beside_objects(
    examples: FileExamples, splits: PathSplits, options: Options, findings: Findings
) -> FileExamples:
    """Adds the feature `label`, if every annotated image lies in a class folder."""
    folders = splits.folders()
    kept = dict.fromkeys(itertools.compress(folders, examples.is_kept))
    names = splits.names_below_splits()
    classes = classes_of_folders({folder: names[folder] for folder in kept})
    found = set(classes.values())
    # Classes that are listed for `label` may be those of the objects.
    listed = getattr(declared_features(options).get("label"), "names", None) or found
    if len(found) < 2 or len(classes) < len(kept) or not found.issubset(listed):
        warn_of_unused_folders(kept, findings)
        return examples
    findings.note("Took each image's label from its folder.")
    return _add_labels(examples, [classes.get(folder) for folder in folders], options, findings)


def warn_of_unused_folders(folders: Iterable[Folder], findings: Findings) -> None:
    """Warns if unlabelled examples of one split lie in folders that may be their classes."""
    by_split: dict[str | None, dict[tuple[str, ...], str]] = collections.defaultdict(dict)
    for folder in dict.fromkeys(folders):
        if words := other_words(folder.path):
            by_split[folder.split][words] = folder.path
    differing = [path for paths in by_split.values() if len(paths) > 1 for path in paths.values()]
    if differing:
        findings.warn(
            f"Took no labels from the folders {list_some(differing, 4)}. If they name classes, "
            "set label_pattern to a regular expression that finds the class in a file's path."
        )


def warn_of_classes_that_end_alike(classes: Iterable[str], findings: Findings) -> None:
    """Warns of classes such as `a/cat` and `b/cat`, which may be meant as one."""
    by_last_name = collections.defaultdict(list)
    for name in sorted(set(classes)):
        by_last_name[name.rpartition("/")[2]].append(name)
    alike = [name for names in by_last_name.values() if len(names) > 1 for name in names]
    if alike:
        findings.warn(
            f"Made separate classes of {list_some(alike, 4)}. To name a class by its last "
            "folder alone, set label_pattern to '([^/]+)/[^/]+$'."
        )


def _warn_of_classes_that_may_be_pairs(
    examples: FileExamples, labels: list[str | None], findings: Findings
) -> None:
    """Warns if most files of a class such as `depth` share their number with another class."""
    views = sorted(label for label in set(labels) if label and _VIEW_WORD.search(label))
    if not views:
        return
    numbers = collections.defaultdict(set)
    for file, label in zip(examples.files, labels, strict=True):
        number = _NUMBER_IN_NAME.search(file.stem)
        numbers[label].add(number[0] if number else file.stem)
    own = numbers.pop(views[0])
    for label, others in numbers.items():
        if label and 2 * len(own & others) > len(own):
            findings.warn(
                f"Made classes of {views[0]!r} and {label!r}, whose files have the same ids. If "
                "they are pairs, set pairs, as in 'input=a/{id}.png,target=b/{id}.png'. If they "
                "are classes, set images to '*'."
            )
            return


def add_groups(examples: FileExamples, id_pattern: str, findings: Findings) -> FileExamples:
    """Adds what `id_pattern` finds in each name as a feature, for lack of a table to join."""
    groups = parts_of_names(list(examples.files), id_pattern)
    lacking = [file.name for file, group in zip(examples.files, groups, strict=True) if not group]
    if lacking:
        raise DataError(f"id_pattern finds no id in {list_some(lacking)}. Make it fit every name.")
    warn_of_shared_groups(
        itertools.compress(groups, examples.is_kept),
        itertools.compress(examples.splits, examples.is_kept),
        findings,
    )
    return examples.with_column(GROUP_FEATURE, pa.array(groups, arrays.TEXT), types.features.Text())


def _add_labels(
    examples: FileExamples, labels: list[str | None], options: Options, findings: Findings
) -> FileExamples:
    feature = declared_features(options).get("label", types.features.ClassLabel())
    column = Column(pa.array(labels, arrays.TEXT))
    if options.list_separator and types.is_flat_list(feature):
        column = Column(cut_cells(column, feature, options.list_separator).values)
    if markers := markers_by_column(options.na_values, ["label"]).get("label"):
        column = blank_column(column, markers)
    values, misfits = conform(column, feature, loose=True)
    findings.add_problems(
        [
            Problem(examples.files[index].name, reason, kind=ProblemKind.BAD_FILE)
            for index, reason in misfits.items()
        ]
    )
    return examples.without(misfits).with_column("label", values, feature)
