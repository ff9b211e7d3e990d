"""A dry run: everything that a build would find, with nothing kept."""

import dataclasses
import itertools
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shardsmith.builders.plan import Part, Plan, make_plan
from shardsmith.core import arrays
from shardsmith.core.tasks import Runner, Task, Workspace
from shardsmith.errors import DataError, Problem, counted
from shardsmith.layouts.detection import Source, find_layout
from shardsmith.layouts.splits.from_rows import hashed
from shardsmith.options import Options
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import Feature, describe, features, is_label
from shardsmith.shards.encode import encoder
from shardsmith.shards.runners.threads import ThreadRunner


@dataclasses.dataclass
class CheckResult:
    error: str | None = None  # What ended the check early.
    problems: list[Problem] = dataclasses.field(default_factory=list)
    problem_count: int = 0
    stopping: list[str] = dataclasses.field(default_factory=list)  # Options that would excuse them.
    warnings: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    splits: dict[str, int] = dataclasses.field(default_factory=dict)
    features: dict[str, str] = dataclasses.field(default_factory=dict)
    columns: dict[str, str] = dataclasses.field(default_factory=dict)  # With types to set.
    inferred_options: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def would_build(self) -> bool:
        return self.error is None and not self.stopping


def check(source: Source, options: Options, finds_leaks: bool = True) -> CheckResult:
    unmatched: Any = "keep" if options.unmatched == "keep" else "skip"
    lenient = dataclasses.replace(options, bad_rows="skip", unmatched=unmatched)
    with tempfile.TemporaryDirectory(prefix="shardsmith-") as scratch:
        workspace = Workspace(ThreadRunner(options.workers), Path(scratch), checks_everything=True)
        try:
            contents = find_layout(source, lenient, None, "any").open(workspace)
            plan = make_plan(contents, lenient, workspace)
            leaks = _leaks(plan, workspace.run) if finds_leaks and len(plan.counts) > 1 else []
            found = plan.schema.features()
        except DataError as error:
            return CheckResult(str(error), [*error.problems], len(error.problems))
    excuses = {problem.kind.option for problem in workspace.findings.problems}
    columns = plan.schema.table.fields
    return CheckResult(
        problems=workspace.findings.problems,
        problem_count=workspace.findings.problem_count,
        stopping=sorted(name for name in excuses if getattr(options, name) == "error"),
        warnings=leaks,
        notes=workspace.findings.notes,
        splits=plan.counts,
        features={name: describe(feature) for name, feature in found.items()},
        columns={
            name: describe(columns[name].feature)
            for name in columns
            if name not in plan.schema.loaders and not _has_class_ids(columns[name].feature)
        },
        inferred_options=workspace.findings.inferred_options,
    )


def _has_class_ids(feature: Feature) -> bool:
    """Declaring such a label would number its classes anew."""
    return is_label(feature) and feature.names == [*map(str, range(feature.num_classes))]


def _leaks(plan: Plan, run: Runner) -> list[str]:
    """Examples that two splits share: by their first file, or else by all but their id."""
    fields = plan.schema.features()
    without_id = [name for name in fields if name.lower() != "id"]
    names = [*plan.schema.loaders][:1] or without_id or [*fields]
    tasks = [Task(partial(_digests, part, plan.schema, names), part.size) for part in plan.parts]
    by_part = [*run("Comparing splits", tasks)]
    by_split = {
        split: np.concatenate([each[split] for each in by_part if split in each])
        for split in plan.counts
    }

    def place(split: str, digest: int) -> str:
        part, digests = next(
            pair
            for pair in zip(plan.parts, by_part, strict=True)
            if digest in pair[1].get(split, ())
        )
        examples, origin = next(each[1:] for each in part.examples(plan.schema) if each[0] == split)
        row = int(np.argmax(digests[split] == digest))
        if plan.schema.loaders:
            return str(examples.field("file_name" if "file_name" in fields else "id")[row])
        return f"{origin.file}, {origin.unit} {origin.numbers()[row]}"

    noun, warnings = "file" if plan.schema.loaders else "row", []
    for one, other in itertools.combinations(by_split, 2):
        if len(shared := by_split[other][np.isin(by_split[other], by_split[one])]):
            warnings.append(
                f"{other} has {counted(len(shared), noun)} identical to one in {one}: "
                f"{place(other, shared[0])} and "
                f"{place(one, shared[0])}{', ...' * (len(shared) > 1)}"
            )
    return warnings


def _digests(part: Part, schema: Schema, names: list[str]) -> dict[str, np.ndarray]:
    chosen = features.FeaturesDict({name: schema.features()[name] for name in names})
    digests = {}
    for split, examples, _ in part.examples(schema):
        compared = arrays.struct_array({name: examples.field(name) for name in names})
        records = encoder.encode(compared, chosen).serialise()
        offsets = arrays.offsets_of(records.sizes)
        digests[split] = hashed(arrays.read_only(offsets), arrays.read_only(records.data))
    return digests
