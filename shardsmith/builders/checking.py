"""`shardsmith.check`: a dry run, which finds all that a build would find and keeps nothing."""

import collections
import dataclasses
from functools import partial
from typing import Any

from shardsmith.builders import appending, builder_files, tfds_rules
from shardsmith.builders.base import ColumnarBuilder
from shardsmith.builders.build import as_recipe, builder_for
from shardsmith.builders.copies.review import review_copies
from shardsmith.builders.generators.building import try_generated
from shardsmith.builders.memory_faults import explaining_lack_of_memory
from shardsmith.builders.missing_classes import check_classes
from shardsmith.builders.pipeline import fingerprint_sources
from shardsmith.builders.plan import make_plan
from shardsmith.builders.request import BuildRequest
from shardsmith.builders.scratch import temporary_scratch
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, counted
from shardsmith.layouts.detection import Source, find_layout
from shardsmith.layouts.kinds import LayoutKind
from shardsmith.layouts.layout import Hook, Layout
from shardsmith.options import Options, check_hook, make_options
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import Feature, describe, is_label
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.storage import paths, remembered


@dataclasses.dataclass
class CheckResult:
    """Holds what a dry run found. It is true if the source would build.

    Attributes:
        error: The message of the error that ended the check early, if one did.
        problems: The rows and files that are at fault.
        problem_count: How many there are, which may be more than are listed.
        stopping: The options that must be set to "skip" for a build to get past the problems.
        warnings: Sentences about what would be lost or may be misread, and about examples that
            two splits share.
        notes: Sentences about what was decided.
        splits: The number of examples in each split.
        features: The type of each feature, as text.
        columns: The type, as text, of each column that the `features` option may safely declare.
        inferred_options: Values that were found for options which the user did not set.
    """

    error: str | None = None
    problems: list[Problem] = dataclasses.field(default_factory=list)
    problem_count: int = 0
    stopping: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    splits: dict[str, int] = dataclasses.field(default_factory=dict)
    features: dict[str, str] = dataclasses.field(default_factory=dict)
    columns: dict[str, str] = dataclasses.field(default_factory=dict)
    inferred_options: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether the source would build."""
        return self.error is None and not self.stopping

    def __bool__(self) -> bool:
        return self.ok


def check(
    source: Source,
    *,
    name: str | None = None,
    data_dir: paths.Location | None = None,
    transform: Hook | None = None,
    **options: Any,
) -> CheckResult:
    """Reads all of a source, and returns what a build would find. It writes no dataset.

    Args:
        source: The files, frames, recipe or builder's file, as `build` takes them.
        name: With `append`, the dataset to append to. Of a builder's file, the builder to check.
        data_dir: With `append`, where that dataset is kept.
        transform: The build's hook.
        **options: The build's options. See docs/options.md.

    Returns:
        The findings. Faults in the source are reported there, and raise nothing.

    Raises:
        DataError: If an option or the recipe is not valid.
    """
    check_hook(transform)
    hook = {} if transform is None else {"transform": transform}
    if builder_files.is_builder_file(source):
        return check_builder_file(source, options | hook, name, data_dir=data_dir)
    recipe = as_recipe(source, None, options)
    settings = make_options(recipe.options)
    if (name or data_dir) and not settings.append:
        raise DataError(
            "name and data_dir are for checking a builder or an append. Leave them out."
        )
    builder = builder_for(source, name, data_dir, options | hook) if settings.append else None
    return dry_run(recipe.source, settings, hook=transform, builder=builder)


def check_builder_file(
    file: Source,
    options: dict[str, Any],
    name: str | None,
    manual_dir: str | None = None,
    data_dir: paths.Location | None = None,
) -> CheckResult:
    """Checks the builder that a Python file defines. It downloads what a build would."""
    builder = builder_files.builder_in_file(file, name, data_dir, options)
    settings = builder._options() if isinstance(builder, ColumnarBuilder) else make_options(options)
    config = builder_files.download_config(settings, manual_dir)
    try:
        if isinstance(builder, ColumnarBuilder):
            source = builder.source(tfds_rules.download_manager(builder, None, config))
            return dry_run(
                source, settings, hook=builder._hook, kind=builder._LAYOUT_KIND, builder=builder
            )
        findings = try_generated(builder, config, settings)
    except DataError as error:
        return CheckResult(str(error))
    return CheckResult(
        warnings=findings.warnings,
        notes=findings.notes,
        splits={str(name): split.num_examples for name, split in builder.info.splits.items()},
        features={name: describe(feature) for name, feature in builder.info.features.items()},
    )


def dry_run(
    source: Source,
    options: Options,
    finds_copies: bool = True,
    hook: Hook | None = None,
    kind: LayoutKind = "any",
    builder: ColumnarBuilder | None = None,
) -> CheckResult:
    """Plans a build without stopping at bad rows or files, and returns what it found.

    Args:
        source: What a build would read.
        options: The options that it would have.
        finds_copies: Whether to look for copies among the examples, which reads them all.
        hook: The build's `transform`.
        kind: The layouts that the source may have.
        builder: The builder whose dataset an append would add to.
    """
    lenient = _skipping_problems(options)
    with explaining_lack_of_memory(), temporary_scratch(options) as scratch, remembered.listings():
        workspace = Workspace(ThreadRunner(options.workers), scratch, is_dry_run=True)
        try:
            layout = find_layout(source, lenient, hook, kind)
            if builder is not None:
                workspace = _with_earlier(workspace, builder, source, layout, options)
            plan = make_plan(layout.open(workspace), lenient, workspace)
            if finds_copies:
                review_copies(plan, workspace)
            check_classes(plan, workspace)
            features = plan.schema.features()
        except DataError as error:
            return CheckResult(str(error), list(error.problems), len(error.problems))
    findings, counts = workspace.findings, plan.counts
    if earlier := workspace.earlier:
        added = counted(sum(counts.values()), "example")
        findings.note(f"It would append {added} to those of {earlier.folder}.")
        counts = dict(collections.Counter(earlier.counts) + collections.Counter(counts))
    return CheckResult(
        problems=findings.problems,
        problem_count=findings.problem_count,
        stopping=_stopping_options(findings.problems, options),
        warnings=findings.warnings,
        notes=findings.notes,
        splits=counts,
        features={name: describe(feature) for name, feature in features.items()},
        columns=_declarable_columns(plan.row_schema),
        inferred_options=findings.inferred_options,
    )


def _with_earlier(
    workspace: Workspace, builder: ColumnarBuilder, source: Source, layout: Layout, options: Options
) -> Workspace:
    """Tells a workspace of the dataset that the builder would append to, if there is one."""
    take_definitions = partial(builder._digest_definitions, options)
    request = BuildRequest(source, layout, options, take_definitions, builder._hook is not None)
    base = appending.find_base(builder._published_folder, request)
    if base is None:
        return workspace
    sources = fingerprint_sources(layout, base, workspace.run, workspace.new_path("spilled"))
    earlier = appending.compare(base, request, sources, workspace.run)
    return dataclasses.replace(workspace, earlier=earlier)


def _skipping_problems(options: Options) -> Options:
    """Returns the options, changed so that problems are listed and stop nothing."""
    if options.unmatched == "keep":
        return dataclasses.replace(options, bad_rows="skip")
    return dataclasses.replace(options, bad_rows="skip", unmatched="skip")


def _stopping_options(problems: list[Problem], options: Options) -> list[str]:
    """Returns the options whose values would make a build stop at one of these problems."""
    values = {"bad_rows": options.bad_rows, "unmatched": options.unmatched}
    concerned = {problem.kind.option for problem in problems}
    return sorted(name for name in concerned if values[name] == "error")


def _declarable_columns(schema: Schema) -> dict[str, str]:
    """Describes the columns whose types can be declared with no change to the dataset."""
    return {
        name: describe(field.feature)
        for name, field in schema.table.fields.items()
        if name not in schema.loaders and not _has_class_ids(field.feature)
    }


def _has_class_ids(feature: Feature) -> bool:
    """Tells whether a label's classes are 0, 1, 2 and so on. Declaring it would renumber them."""
    return is_label(feature) and feature.names == [str(n) for n in range(feature.num_classes)]
