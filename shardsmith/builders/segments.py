"""Joins the segment that an append wrote to those of the earlier dataset."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import tensorflow_datasets as tfds

from shardsmith.builders.writing import shard_template
from shardsmith.core.findings import Findings
from shardsmith.layouts.splits.from_names import in_usual_order
from shardsmith.shards.manifest import Manifest, Segment, Shard
from shardsmith.storage import paths

SKIPPED = "Skipped "  # The warning that counts all skipped rows and files starts with this.
_WHOLE_MEMO = "findings of the whole source"


class Base(NamedTuple):
    """Holds the dataset that a build appends to, and the earlier path of each source that moved."""

    folder: Path
    manifest: Manifest
    info: tfds.core.DatasetInfo
    former_names: dict[str, str]


def mark_as_whole(findings: Findings) -> None:
    """Records that the findings so far are of the whole source, so an append finds them anew."""
    findings.memos[_WHOLE_MEMO] = findings.notes + findings.warnings


def carry_findings(base: Manifest, findings: Findings) -> None:
    """Puts what the earlier builds found in front of what an append has found."""
    if _WHOLE_MEMO not in findings.memos:
        known = set(base.skipped)  # Those of a lookup's table are found again.
        problems = [problem for problem in findings.problems if problem not in known]
        findings.problem_count += base.skipped_count + len(problems) - len(findings.problems)
        findings.problems = base.skipped + problems
    outdated = base.memos.get(_WHOLE_MEMO, ())
    warnings = [sentence for sentence in base.warnings if not sentence.startswith(SKIPPED)]
    warnings = [sentence for sentence in warnings if sentence not in outdated]
    notes = [sentence for sentence in base.notes if sentence not in outdated]
    findings.warnings = list(dict.fromkeys(warnings + findings.warnings))
    findings.notes = list(dict.fromkeys(notes + findings.notes))
    findings.mask_colours = base.mask_colours | findings.mask_colours
    findings.memos = base.memos | findings.memos


def link_earlier_shards(
    base: Base, added: dict[str, list[Shard]], info: tfds.core.DatasetInfo, draft: Path
) -> dict[str, list[Shard]]:
    """Puts the earlier shards into a draft, tells `info` of them, and returns all the shards."""
    splits, split_infos = {}, []
    for split in in_usual_order(base.manifest.splits | added):
        old, new = base.manifest.splits.get(split, []), added.get(split, [])
        template = shard_template(info, split)
        splits[split] = _link(old, base.folder, draft, template, len(old) + len(new)) + new
        size = sum(
            each.splits[split].num_bytes for each in (base.info, info) if split in each.splits
        )
        lengths = [shard.examples for shard in splits[split]]
        split_infos.append(tfds.core.SplitInfo(split, lengths, size))
    info.set_splits(tfds.core.SplitDict(split_infos))
    return splits


def _link(
    shards: list[Shard],
    folder: Path,
    draft: Path,
    template: tfds.core.ShardedFileTemplate,
    total: int,
) -> list[Shard]:
    """Links a split's first shards and their indexes. TFDS wants the total in every name."""
    renamed, sources = [], {}
    for number, shard in enumerate(shards):
        name = template.sharded_filepath(shard_index=number, num_shards=total).name
        sources[draft / name] = folder / shard.name
        index = shard.index
        if index is not None and paths.exists(folder / index.name):
            sources[draft / index.name] = folder / index.name
        else:  # A dataset loads without its indexes.
            index = None
        renamed.append(dataclasses.replace(shard, name=name, index=index))
    paths.link_files(sources)
    return renamed


def with_history(manifest: Manifest, base: Manifest, added: dict[str, list[Shard]]) -> Manifest:
    """Adds the earlier segments to a manifest, and the sources that only they read."""
    frames = [source for source in base.sources if source.stamp is None]
    referenced = {file.name: file for file in base.referenced + manifest.referenced}
    return dataclasses.replace(
        manifest,
        sources=list(dict.fromkeys(frames + manifest.sources)),
        referenced=list(referenced.values()),
        segments=[*base.segments, Segment.of(added)] if added else base.segments,
    )
