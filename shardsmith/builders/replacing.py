"""Warns of what a user would not expect a rebuild to change: whose data it is, and class ids."""

import re
from pathlib import Path

from shardsmith.builders import trials
from shardsmith.builders.definitions import declared_connectors
from shardsmith.builders.request import BuildRequest, recorded_source
from shardsmith.builders.versions import versions_before
from shardsmith.core.findings import Findings
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.errors import counted, list_some
from shardsmith.layouts.repeated_rows import STARTS_MEMO
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.shards.manifest import Manifest, read_manifest
from shardsmith.shards.publish import link_destination
from shardsmith.storage import paths
from shardsmith.storage.tfds_files import LABELS_SUFFIX

_MOVES_SHOWN = 8
_CLASSES_SHOWN = 20
_NAME_WIDTH = 1000  # A name that is cut could not be copied from the advice.


def warn_of_changes(
    target: Path,
    draft: Path,
    request: BuildRequest,
    sources: list[Fingerprint],
    findings: Findings,
    appends: bool,
) -> None:
    """Compares a draft with the dataset that it replaces, and adds warnings to the findings."""
    trials.warn_of_hidden_dataset(target, request.trial_size, findings)
    if destination := link_destination(target):
        findings.warn(
            f"This build replaced the link {target} with a folder, and left {destination} as it "
            "was. To build on another disk, link the folder above, or set data_dir."
        )
    folder = trials.full_dataset(target) or target
    earlier = read_manifest(folder)
    if earlier is None:
        return
    if not appends and request.has_default_name and _is_other_source(earlier, request, sources):
        findings.warn(
            f"The dataset of {recorded_source(request.source)} replaced that of {earlier.source}, "
            "since they have the same default name. To keep both, set name."
        )
        return
    drops_segments = not appends and request.trial_size is None and len(earlier.segments) > 1
    if drops_segments and STARTS_MEMO in earlier.memos:
        _warn_of_lost_rows(earlier, sources, findings)
    for name in earlier.metadata:
        is_shared_list = name.endswith(LABELS_SUFFIX) and paths.exists(draft / name)
        if is_shared_list and earlier.is_as_written(folder, name):
            label = name.removesuffix(LABELS_SUFFIX)
            old, new = _read_classes(folder / name), _read_classes(draft / name)
            if (moves := _moves(old, new)) and not _are_listed(label, new, request.options):
                classes = _spell_classes(list(dict.fromkeys(old + new)), label, draft, target)
                _warn_of_moves(label, moves, f"class_names to {classes}", findings)
    if not request.options.mask_colors:
        for mask, new in findings.mask_colours.items():
            old = earlier.mask_colours.get(mask, [])
            if moves := _moves(old, new):
                colours = ",".join(dict.fromkeys(old + new))
                _warn_of_moves(mask, moves, f"mask_colors to {colours}", findings)


def dataset_before(
    target: Path, request: BuildRequest, sources: list[Fingerprint]
) -> tuple[Path, Manifest] | None:
    """Returns the full dataset that a build replaces, or else the version before, if it is ours."""
    folder = next(filter(None, map(trials.full_dataset, [target, *versions_before(target)])), None)
    manifest = read_manifest(folder) if folder else None
    if folder is None or manifest is None:
        return None
    is_replaced = folder.name == target.name
    if is_replaced and request.has_default_name and _is_other_source(manifest, request, sources):
        return None
    return folder, manifest


def _warn_of_lost_rows(earlier: Manifest, sources: list[Fingerprint], findings: Findings) -> None:
    """Warns if appends had gathered rows from Python, which a plain build cannot read again."""
    if lost := {source for source in earlier.sources if source.stamp is None} - set(sources):
        findings.warn(
            f"This build replaced a dataset with {counted(len(lost), 'table')} that earlier calls "
            "gave from Python, and has only the rows given to it. To add to a dataset, set append."
        )


def _is_other_source(earlier: Manifest, request: BuildRequest, sources: list[Fingerprint]) -> bool:
    """Tells whether the source is another, and not the same one moved or spelled another way."""
    if earlier.source == recorded_source(request.source):
        return False
    if {source.name for source in earlier.sources} <= {source.name for source in sources}:
        return False
    return not {source.digest for source in earlier.sources} <= {each.digest for each in sources}


def _read_classes(file: Path) -> list[str]:
    return [name for name in paths.read_bytes(file).decode(errors="replace").split("\n") if name]


def _are_listed(label: str, classes: list[str], options: Options) -> bool:
    """Tells whether the user gave a label these ids. TFDS joins nested names with a hyphen."""
    for column in options.class_names or {}:
        part = re.escape(column.strip().replace("/", "."))
        if re.search(f"(^|-){part}($|-)", label, re.IGNORECASE):
            return True
    labels = filter(types.is_label, declared_connectors(options))
    return any(label.num_classes and label.names == classes for label in labels)


def _moves(old: list[str], new: list[str]) -> list[str]:
    """Describes each class whose id differs between two lists."""
    new_ids = {name: class_id for class_id, name in enumerate(new)}
    return [
        f"{name!r} from {old_id} to {new_ids[name]}"
        for old_id, name in enumerate(old)
        if new_ids.get(name, old_id) != old_id
    ]


def _spell_classes(classes: list[str], label: str, draft: Path, target: Path) -> str:
    """Lists classes for a message. Many go to a file, since the earlier list is about to go."""
    if len(classes) <= _CLASSES_SHOWN:
        listed = list_some(classes, _CLASSES_SHOWN, _NAME_WIDTH)
        return f"the earlier classes and then the new ones: {listed}"
    file_name = f"{label}.earlier_order.txt"
    paths.write_bytes(draft / file_name, "".join(f"{name}\n" for name in classes).encode())
    return f"a copy, in another folder, of {target / file_name}"


def _warn_of_moves(label: str, moves: list[str], setting: str, findings: Findings) -> None:
    shown = moves if len(moves) <= _MOVES_SHOWN else [*moves[:_MOVES_SHOWN], "..."]
    findings.warn(
        f"The rebuild moved {counted(len(moves), 'class id')} of {label!r}: {', '.join(shown)}. "
        "A model that was trained on the earlier ids will misread these. To keep them, set "
        f"{setting}."
    )
