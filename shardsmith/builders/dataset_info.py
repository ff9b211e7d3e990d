"""Tells TFDS's `DatasetInfo` what a plan has decided."""

import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.builders.plan import Plan, trial_note
from shardsmith.options import Options


def fill_info(info: tfds.core.DatasetInfo, plan: Plan, options: Options) -> None:
    """Sets the features, the shuffling and the supervised keys, and marks a trial as one."""
    upstream.set_features(info, plan.schema.features())
    info.as_proto.disable_shuffling = not options.shuffle
    if plan.supervised_keys:
        upstream.set_supervised_keys(info, plan.supervised_keys)
    if options.max_examples_per_split is not None:
        note = trial_note(options.max_examples_per_split)
        info.as_proto.description = f"{note}\n\n{info.description}".strip()
