"""Makes one host's batches for some steps: it decodes, augments, transforms and pads them."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.findings import log_warning
from shardsmith.core.structure import Place, leaves, name_of
from shardsmith.errors import list_some
from shardsmith.loading.anchors import declared_anchors
from shardsmith.loading.columns import Columns
from shardsmith.loading.example_reader import ExampleReader
from shardsmith.loading.hosts import Host
from shardsmith.loading.order.plan import Plan, Steps
from shardsmith.loading.packing import MARKS, Packer
from shardsmith.loading.padding import Padder
from shardsmith.loading.padding_rules import Padding, describe_features
from shardsmith.loading.prefetching import Chunk
from shardsmith.loading.roles import Role, declared_roles
from shardsmith.loading.selection import Selection, select_from_leaves
from shardsmith.loading.transforming import Transform, Transformer

if TYPE_CHECKING:
    from shardsmith.augment import Compose
    from shardsmith.loading.augmenting import Augmenter

_OBJECT_BYTES = 128  # About what Python adds to an array, or to a short text.
_SAMPLED_TEXTS = 16
_TRIAL_EXAMPLES = 16


@dataclasses.dataclass(frozen=True)
class BatchMaker:
    """Holds the stages between records and batches. It can be pickled, and shared by threads."""

    host: Host
    augmenter: "Augmenter | None"
    transformer: Transformer | None
    padder: Padder
    selection: Selection

    def make(self, reader: ExampleReader, steps: Steps) -> Chunk:
        """Returns this host's batch for each of the steps."""
        rows, bounds = self.host.share(steps.bounds)
        decoded, columns = _read_and_augment(reader, steps, self.host, self.augmenter)
        if self.transformer is not None:
            positions = steps.positions[rows]
            columns = self.transformer(columns, positions, lambda i: reader.locate(steps, rows[i]))
        least_sizes = self._global_sizes(reader, steps, decoded)
        batches = self.padder.pad_each(columns, bounds, least_sizes, self.host.filled_size)

        size = sum(_memory_of(column.values) for column in decoded.values())
        size += len(batches) * sum(map(_memory_of, leaves(batches[-1]).values()))
        if self.selection.keys is not None:
            batches = [self.selection.arrange(batch) for batch in batches]
        ends = steps.positions[steps.bounds[1:] - 1] + 1
        return Chunk(batches, ends.tolist(), size)

    def _global_sizes(
        self, reader: ExampleReader, steps: Steps, decoded: Columns
    ) -> dict[Place, np.ndarray] | None:
        """Returns the sizes that all hosts pad each batch to, unless its own examples tell them."""
        # What a transform makes of another host's example cannot be known without running it.
        if not self.padder.free_places or self.transformer is not None:
            return None
        if self.augmenter is None and self.host.hosts == 1:
            return None
        if self.augmenter is not None and self.host.hosts == 1 and not self.augmenter.partners:
            sizes = self.augmenter.sizes_of(decoded)  # This saves reading the records again.
        else:
            sizes = reader.measure(steps)
        if self.augmenter is not None:
            sizes = self.augmenter.measure(sizes, steps.positions)
        return {
            place: np.maximum.reduceat(sizes[place], steps.bounds[:-1])
            for place in self.padder.free_places
        }


def prepare_maker(
    info: tfds.core.DatasetInfo,
    selection: Selection,
    host: Host,
    padding: Padding,
    *,
    seed: int,
    augment: "Compose | None",
    transform: Transform | None,
    packer: Packer | None,
    as_supervised: bool | Sequence[Any],
    reader: ExampleReader,
    plan: Plan,
) -> BatchMaker:
    """Fits each stage to the features that the one before it gives.

    `as_supervised`, `reader` and `plan` serve only a transform, which is tried on a few examples.

    Raises:
        DataError: If an option does not fit the features.
    """
    features = describe_features(selection.features)
    roles = declared_roles(selection.returned)
    anchors = declared_anchors(info.features)
    augmenter = transformer = None
    if packer is not None:
        features, selection = packer.leaves, selection.with_inputs(MARKS)
    if augment is not None:
        from shardsmith.loading.augmenting import Augmenter  # It imports TensorFlow.

        augmenter = Augmenter(augment, info.features, features, seed, roles, padding)
        features, anchors = augmenter.leaves, augmenter.anchors
    if transform is not None:
        transformer = Transformer(transform, features, seed)
        if plan.step_count != 0:
            trial = _trial_step(plan)
            _, columns = _read_and_augment(reader, trial, Host(0, 1, None), augmenter)
            locate = functools.partial(reader.locate, trial)
            transformer.learn_leaves(columns, trial.positions, locate, padding)
            selection = select_from_leaves(info, transformer.leaves, as_supervised)
        features = transformer.leaves
        roles = {place: roles.get(place, Role.OTHER) for place in features}
    if packer is not None:
        padding = packer.padding_for(features, padding)

    padder = Padder(features, padding, roles, anchors, spare_labels=True)
    padder.check_names(has_example_mask=host.filled_size is not None)
    if transform is not None and host.hosts > 1 and padder.free_places:
        log_warning(
            f"With transform, each host pads {list_some(map(name_of, padder.free_places))} to the "
            "longest of its own examples. If those differ and hosts need equal shapes, set shapes."
        )
    return BatchMaker(host, augmenter, transformer, padder, selection)


def _trial_step(plan: Plan) -> Steps:
    """Returns the start of the first global batch, which all hosts agree on."""
    bounds, *rows = plan.steps(0, 1)
    return Steps(np.minimum(bounds, _TRIAL_EXAMPLES), *(each[:_TRIAL_EXAMPLES] for each in rows))


def _read_and_augment(
    reader: ExampleReader, steps: Steps, host: Host, augmenter: "Augmenter | None"
) -> tuple[Columns, Columns]:
    """Returns the examples that a host reads for some steps, and its own once augmented."""
    rows, bounds = host.share(steps.bounds, augmenter.partners if augmenter else 0)
    decoded = reader.decode(steps, rows)
    if augmenter is None:
        return decoded, decoded
    return decoded, augmenter(decoded, steps.positions[rows], bounds)


def _memory_of(array: Any) -> int:
    """Estimates the bytes that an array takes, with the texts that it points to."""
    if not array.dtype.hasobject or not array.size:
        return array.nbytes + _OBJECT_BYTES
    sample = array.ravel()[:: max(array.size // _SAMPLED_TEXTS, 1)]
    return array.size * (sum(map(len, sample)) // len(sample) + _OBJECT_BYTES // 2)
