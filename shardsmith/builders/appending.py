"""Finds the dataset that an append adds to, and refuses what an append cannot do."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from shardsmith.builders import definitions, staleness, trials
from shardsmith.builders.moved_sources import follow_move
from shardsmith.builders.request import BuildRequest, recorded_options
from shardsmith.builders.segments import Base
from shardsmith.builders.versions import versions_before
from shardsmith.core.earlier import Earlier
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Runner
from shardsmith.errors import DataError, counted, list_some
from shardsmith.layouts.ledger.unused_files import unused_files
from shardsmith.shards.manifest import FILE_NAME, Manifest, read_manifest
from shardsmith.shards.ownership import is_ours
from shardsmith.shards.publish import is_published
from shardsmith.sources.fingerprints import fingerprint_present
from shardsmith.storage import paths
from shardsmith.storage.checksums import checksum
from shardsmith.storage.data_dir import read_info
from shardsmith.storage.tfds_files import INFO_FILE

# The options with which new rows could change old examples, and how.
_UNAPPENDABLE = {
    "group_by": "new rows may belong to the groups that are stored",
    "order_by": "new rows may belong between those that are stored",
    "stratify": "new examples change the proportions, which moves old ones between splits",
    "split_order": "new examples shift the cuts, which moves old ones between splits",
    "duplicates": "it moves or drops copies, which may be among the stored examples",
}
# These leave the stored examples as they are, whatever values they had.
_FREE_OPTIONS = ("files", "bad_rows", "num_shards", "max_shard_size_mb")
_NAME_WIDTH = 200


def find_base(target: Path, request: BuildRequest) -> Base | None:
    """Returns the dataset to append to: this version if it is built, or else the last that is.

    There is none for a plain build, a trial or a first build.
    """
    options = request.options
    if not options.append or options.max_examples_per_split is not None:
        return None
    for name, why in _UNAPPENDABLE.items():
        if options.given().get(name, "keep") != "keep":
            raise Earlier.refusal(f"append does not go with {name}: {why}.")
    folder = next(filter(None, map(_full_dataset, [target, *versions_before(target)])), None)
    if folder is None:
        return None
    manifest = Manifest.read(folder)
    _refuse_lost_files(folder, manifest)
    return follow_move(Base(folder, manifest, read_info(str(folder)), {}), request)


def compare(base: Base, request: BuildRequest, sources: list[Fingerprint], run: Runner) -> Earlier:
    """Returns what the stages need to know of a dataset.

    Raises:
        DataError: If it was built from other options or sources.
    """
    folder, manifest, info, former_names = base
    _refuse_other_settings(manifest, request)
    files = {source.name: source for source in manifest.sources if source.stamp is not None}
    mended = _mended_or_removed(base, files, sources, request)
    in_use = {name: file for name, file in files.items() if name not in mended}
    changed = _changed_files(in_use, sources, request)
    referenced = fingerprint_present([file.name for file in manifest.referenced], run)
    _changed_files({file.name: file for file in manifest.referenced}, referenced, request)
    # Rows from Python are new, unless these very rows were given before.
    given_before = {source for source in manifest.sources if source.stamp is None}
    frames = {source.name: source for source in sources if source in given_before}
    return Earlier(
        folder,
        checksum(folder / FILE_NAME),
        files | frames,
        changed,
        info.features,
        {split: sum(each.examples for each in own) for split, own in manifest.splits.items()},
        manifest.mask_colours,
        manifest.memos,
        paths.absolute,
        former_names,
    )


def is_complete(base: Base, target: Path, sources: list[Fingerprint], run: Runner) -> bool:
    """Tells whether `target` has all of the sources. If so, it must also be undamaged."""
    # Several tables from Python may have one name.
    stored = {(source.name, source.digest) for source in base.manifest.sources}
    files = {source.name for source in base.manifest.sources if source.stamp is not None}
    if (
        any((source.name, source.digest) not in stored for source in sources)
        or files.difference(source.name for source in sources)  # A skipped one was removed.
        or base.folder != target
    ):
        return False
    if damage := base.manifest.damage(target, run):
        raise Earlier.refusal(" ".join(damage))
    return True


def _full_dataset(folder: Path) -> Path | None:
    """Returns a version's full dataset. To pass over a damaged one would lose its examples."""
    if not is_published(folder) and is_ours(folder):
        raise _lost_files(folder, [INFO_FILE])
    if is_published(folder) and read_manifest(folder) is None:
        raise Earlier.refusal(f"{folder} has no {FILE_NAME} that this shardsmith can read.")
    return trials.full_dataset(folder)


def sources_to_read(
    base: Base, request: BuildRequest, sources: list[Fingerprint]
) -> list[Fingerprint]:
    """Leaves out the files whose examples are stored. A later build will see if they change."""
    if base.manifest.skipped_count:  # An old file may have become usable.
        return sources
    layout, stored = request.layout, set(base.manifest.sources)
    media = set(layout.other_files).difference(layout.growing_files)
    done = set(map(paths.absolute, media))
    return [source for source in sources if source.name not in done or source not in stored]


def _refuse_lost_files(folder: Path, manifest: Manifest) -> None:
    """Looks for damage that shows without reading a shard. Their checksums are carried over."""
    spoiled = [name for name in manifest.metadata if not manifest.is_as_written(folder, name)]
    if lost := dict.fromkeys(manifest.lost_files(folder) + spoiled):
        raise _lost_files(folder, lost)


def _lost_files(folder: Path, names: Iterable[str]) -> DataError:
    return Earlier.refusal(f"Files of {folder} are missing or damaged: {list_some(names)}.")


def refuse_replaced_base(earlier: Earlier) -> None:
    """Refuses shards that were linked from a rebuilt version, which the append holds no lock on."""
    manifest = earlier.folder / FILE_NAME
    if not paths.exists(manifest) or checksum(manifest) != earlier.checksum:
        raise DataError(f"{earlier.folder} was built again during the append. Append again.")


def _refuse_other_settings(manifest: Manifest, request: BuildRequest) -> None:
    old, new = manifest.options, recorded_options(request.options)
    free = set(_FREE_OPTIONS)
    if "keep" not in (old.get("unmatched"), new.get("unmatched")):
        free.add("unmatched")
    if _only_adds_classes(old.get("class_names"), new.get("class_names")):
        free.add("class_names")
    changes = staleness.option_changes(
        {name: old[name] for name in old if name not in free},
        {name: new[name] for name in new if name not in free},
    )
    current = request.take_definitions()
    changes += [
        f"{definitions.SUBJECTS[name]} changed."
        for name in ("transform", "features")
        if definitions.has_changed(name, manifest.definitions, current)
    ]
    if changes:
        raise Earlier.refusal(f"An append needs the options of its dataset. {' '.join(changes)}")


def _only_adds_classes(old: Any, new: Any) -> bool:
    """Tells whether each list in one value of `class_names` begins with that in another."""
    if not isinstance(old, Mapping) or not isinstance(new, Mapping) or old.keys() != new.keys():
        return False
    return all(isinstance(old[key], list) and new[key][: len(old[key])] == old[key] for key in old)


def _mended_or_removed(
    base: Base, old: Mapping[str, Fingerprint], sources: list[Fingerprint], request: BuildRequest
) -> set[str]:
    """Returns the files that a dataset skipped, and that have since changed or gone."""
    if not base.manifest.skipped_count:
        return set()
    digests = {source.name: source.digest for source in sources}
    differing = {name for name in old if digests.get(name) != old[name].digest}
    differing.difference_update(map(paths.absolute, request.layout.growing_files))
    skipped = {problem.file for problem in base.manifest.skipped}
    return differing and differing & unused_files(base.folder, old, skipped)


def _changed_files(
    old: Mapping[str, Fingerprint], sources: list[Fingerprint], request: BuildRequest
) -> frozenset[str]:
    """Returns the changed files that the layout will compare. Any other change is refused."""
    digests = {source.name: source.digest for source in sources}
    changed = [name for name in old if name in digests and digests[name] != old[name].digest]
    may_grow = set(map(paths.absolute, request.layout.growing_files))
    names_by_fault = {
        "changed": [name for name in changed if name not in may_grow],
        "removed or left out": [name for name in old if name not in digests],
    }
    faults = [
        f"{counted(len(names), 'earlier source')} {fault}: {list_some(names, width=_NAME_WIDTH)}."
        for fault, names in names_by_fault.items()
        if names
    ]
    if faults:
        raise Earlier.refusal(" ".join([*faults, "An append needs each back as it was."]))
    return frozenset(changed)
