"""Decides the features, and which rows become which examples of which split."""

import collections
import dataclasses

from shardsmith.builders.copies.comparison import Comparison
from shardsmith.builders.copies.settling import refuse_inseparable, settle_copies
from shardsmith.builders.inheriting import keep_class_ids, note_new_classes, renumber_lookups
from shardsmith.builders.part import Part
from shardsmith.builders.placing import cut_to_fit, place_rows
from shardsmith.builders.scanning import check_and_select_columns, scan_source
from shardsmith.core.earlier import Earlier
from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, suggestion
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.sequences.planning import plan_sequences
from shardsmith.layouts.splits import from_rows
from shardsmith.layouts.splits.assigning.planning import assign_rows
from shardsmith.layouts.splits.bands import refuse_other_rules
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT, in_usual_order
from shardsmith.layouts.splits.from_rows import Fractions
from shardsmith.layouts.splits.shares import (
    advise_on_missing_classes,
    shares_of,
    warn_of_uneven_folds,
)
from shardsmith.options import Options
from shardsmith.schema.doubts import warn_of_doubts
from shardsmith.schema.fitting import refuse_misfits
from shardsmith.schema.frozen import frozen_schema
from shardsmith.schema.labels.lookalikes import note_lookalike_classes
from shardsmith.schema.leaf_features import feature_paths
from shardsmith.schema.profile import Profile
from shardsmith.schema.scan import Scan
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import features
from shardsmith.sources.media.mask import check_mask_options
from shardsmith.storage.lookup_file import Lookups


@dataclasses.dataclass(frozen=True)
class Plan:
    """All that is known of a dataset before its examples are encoded.

    Attributes:
        schema: The features.
        row_schema: Those of single rows, which differ if several rows make an example.
        parts: The rows, in source order.
        counts: The number of examples in each split. An append counts only those that it adds.
        supervised_keys: The features that `as_supervised` returns.
        lookups: The mappings to store beside the shards.
        loads_whole_local_files: Whether every loader gives whole images or grids of one size,
            from a local disk.
        class_advice: What to do if a split lacks a class, or None if that calls for no warning.
        comparison: What makes two examples the same.
    """

    schema: Schema
    row_schema: Schema
    parts: list[Part]
    counts: dict[str, int]
    supervised_keys: tuple[str, ...]
    lookups: Lookups
    loads_whole_local_files: bool
    class_advice: str | None
    comparison: Comparison


def make_plan(source: OpenedSource, options: Options, workspace: Workspace) -> Plan:
    """Scans a source, and plans its dataset."""
    findings = workspace.findings
    check_mask_options(source.loaders, options, findings)
    _refuse_idle_grouping(source, options)
    refuse_inseparable(source, options)
    if options.resplit:
        source = _without_splits(source, findings)
    if workspace.earlier:
        return _plan_segment(source, workspace.earlier, options, workspace)
    split_key = options.split_by or source.key or options.id_column
    dividers = from_rows.choose_dividers(list(source.pieces), options, split_key)
    if source.divider is not None:
        refuse_other_rules(options)
        dividers = dict.fromkeys(dividers, source.divider)
    series_shares = {}
    if source.grouping and not (options.split_by or options.stratify or options.split_order):
        # Fractions then divide series, not rows.
        series_shares, dividers = dict.fromkeys(dividers, Fractions.of(options, None)), {}

    scanned = scan_source(source, dividers, split_key, options, workspace)
    scanned, dividers = from_rows.unite_spellings(scanned, dividers, workspace)
    fractions = next((each for each in dividers.values() if isinstance(each, Fractions)), None)
    scanned, dividers = assign_rows(scanned, dividers, source, options, workspace)
    scanned = check_and_select_columns(scanned, source, findings)
    schema = row_schema = scanned.infer_schema(findings, source.loaders)
    note_lookalike_classes(schema.table, findings)
    if source.grouping:
        from_rows.refuse_empty_splits(place_rows(scanned, dividers, None)[1], options)
        pieces, schema = plan_sequences(
            scanned, row_schema, source.grouping, dividers, series_shares, workspace
        )
        scanned, dividers = dataclasses.replace(scanned, pieces=pieces), {}
    earlier_classes = workspace.inherited.labels
    schema, lookups = keep_class_ids(schema, source.lookups, earlier_classes, options, findings)
    supervised_keys = _resolve_supervised_keys(options, schema)
    if not schema.features().keys() >= set(supervised_keys):
        findings.note("Plain TFDS takes no paths for as_supervised, so use shardsmith's loaders.")

    comparison = Comparison.of(schema, source, options)
    if options.duplicates == "keep":
        parts, counts = place_rows(scanned, dividers, options.max_examples_per_split)
    else:
        parts, counts = place_rows(scanned, dividers, None)
        from_rows.refuse_empty_splits(counts, options)
        parts, counts = settle_copies(parts, comparison, fractions, options, workspace)
    parts = cut_to_fit(parts, schema)
    from_rows.refuse_empty_splits(counts, options)
    warn_of_uneven_folds(counts, options, findings)
    from_rows.note_unused_split_column(row_schema, counts, findings)
    if len(source.pieces) == 1:
        from_rows.warn_of_overruled_split_column(row_schema, options, findings)
    _note_lone_json_object(scanned, findings)
    if options.max_examples_per_split is not None:
        findings.note(trial_note(options.max_examples_per_split))
    if options.max_examples_per_split == 0:  # As in TFDS, the dataset then has no splits.
        parts, counts = [], {}
    folds = [fold for fold in options.fold_names() if fold in counts]  # They stand for train.
    counts = {split: counts[split] for split in [*folds, *in_usual_order(counts)]}
    has_whole_splits = len(counts) > 1 and options.max_examples_per_split is None
    return Plan(
        schema,
        row_schema,
        parts,
        counts,
        supervised_keys,
        lookups,
        source.loads_whole_local_files,
        advise_on_missing_classes(options) if has_whole_splits else None,
        comparison,
    )


def _plan_segment(
    source: OpenedSource, earlier: Earlier, options: Options, workspace: Workspace
) -> Plan:
    """Plans what an append adds: rows that follow the dataset's own, and have its features."""
    if not source.is_only_new or source.grouping:
        raise earlier.refusal("append cannot tell which examples of such a source are new.")
    findings, loaders = workspace.findings, dict(source.loaders)
    scanned, dividers = Scan({}, source.declared, Profile(), {}, set()), {}
    if any(source.pieces.values()):
        split_key = options.split_by or source.key or options.id_column
        chosen = from_rows.choose_dividers(list(source.pieces), options, split_key)
        dividers = {name: source.divider or chosen[name] for name in chosen if source.pieces[name]}
        scanned = scan_source(source, dividers, split_key, options, workspace)
        scanned, dividers = from_rows.unite_spellings(scanned, dividers, workspace)
        scanned = check_and_select_columns(scanned, source, findings)
    schema = frozen_schema(earlier.features, scanned, loaders)
    refuse_misfits(scanned, schema, workspace)
    warn_of_doubts(schema.table, scanned.profile, scanned.declared.keys() | loaders, findings)
    note_lookalike_classes(schema.table, findings)
    note_new_classes(earlier.features, schema.features(), findings)

    rows_divided = sum(earlier.counts.get(split, 0) for split in shares_of(options))
    parts, totals = place_rows(scanned, dividers, None, earlier.counts, rows_divided)
    added = collections.Counter(totals) - collections.Counter(earlier.counts)
    return Plan(
        schema,
        schema,
        cut_to_fit(parts, schema),
        {split: added[split] for split in in_usual_order(added)},
        _resolve_supervised_keys(options, schema),
        renumber_lookups(source.lookups, features.FeaturesDict(source.declared), schema),
        source.loads_whole_local_files,
        class_advice=advise_on_missing_classes(options),
        comparison=Comparison.of(schema, source, options),
    )


def _without_splits(source: OpenedSource, findings: Findings) -> OpenedSource:
    """Returns the source with all its examples in one split, to be divided afresh."""
    if len(source.pieces) < 2:
        findings.warn("resplit had no effect, since the source has no splits. Leave it out.")
    pieces = [piece for split in in_usual_order(source.pieces) for piece in source.pieces[split]]
    return dataclasses.replace(source, pieces={DEFAULT_SPLIT: pieces})


def _refuse_idle_grouping(source: OpenedSource, options: Options) -> None:
    if source.grouping is None and (options.group_by or options.order_by):
        raise DataError(
            "group_by and order_by are for the rows of tables, and this source was not read as "
            "one. Leave them out. To collect a table's rows for each file, set group_as."
        )


def trial_note(limit: int) -> str:
    """Returns the sentence that marks a dataset as a trial."""
    return f"A trial: at most {limit:,} examples of each split."


def _resolve_supervised_keys(options: Options, schema: Schema) -> tuple[str, ...]:
    names = list(feature_paths(schema.features()))
    keys = tuple(resolve_name(key, names) for key in options.supervised_keys or ())
    for key in keys:
        if key not in names:
            hint = suggestion(key, names)
            raise DataError(f"supervised_keys: there is no feature {key!r}. {hint}")
    return keys


def _note_lone_json_object(scanned: Scan, findings: Findings) -> None:
    file = next(iter(scanned.columns_of_file))
    if scanned.profile.present == 1 and file.lower().endswith(".json"):
        findings.note(f"{file} is one object, so one example. For rows within it, set records.")
