"""Defines `shardsmith.batches`, which goes from a dataset's name to batches of NumPy arrays."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from shardsmith.core.resource_limits import available_cores
from shardsmith.errors import DataError, short_repr
from shardsmith.loading.batching.iterable import Batches
from shardsmith.loading.batching.maker_setup import prepare_maker
from shardsmith.loading.batching.options import BatchOptions
from shardsmith.loading.batching.read_plan import NameOrBuilder, open_sources, plan_reads
from shardsmith.loading.batching.transformer import Transform
from shardsmith.loading.features.leaves import describe_features
from shardsmith.loading.features.selection import select
from shardsmith.loading.option_checks import is_whole_number, parse_padding
from shardsmith.loading.order.arguments import Where, check_host
from shardsmith.storage import paths

if TYPE_CHECKING:
    from shardsmith.augment import Compose

_MOST_DEFAULT_WORKERS = 8  # A machine with more cores usually runs a process for each GPU.
_ADVICE_FOR_OPTIONS_OF_OTHERS = {
    "drop_remainder": "Set last='drop'.",
    "drop_last": "Set last='drop'.",
    "input_context": "Set host=(rank, hosts).",
    "shuffle_buffer": "Leave it out: shuffle=True needs no buffer.",
    "ragged": "Set lengths=True or masks=True to tell data from padding.",
}


def batches(
    name: NameOrBuilder | Mapping[Any, float],
    split: Any = "train",
    *,
    batch_size: int,
    data_dir: paths.Location | None = None,
    columns: Sequence[str] | None = None,
    as_supervised: bool | Sequence[Any] = False,
    shuffle: bool | Literal["full", "blocks"] = False,
    seed: int = 0,
    epochs: int | None = 1,
    where: Where | None = None,
    balance: str | None = None,
    host: tuple[int, int] = (0, 1),
    start: int = 0,
    last: Literal["short", "drop", "pad"] = "short",
    augment: "Compose | None" = None,
    transform: Transform | None = None,
    buckets: Sequence[int] | None = None,
    bucket_by: str | None = None,
    pack: int | None = None,
    workers: int | None = None,
    box_format: str | None = None,
    **padding: Any,
) -> Batches:
    """Reads any TFDS dataset that is stored as TFRecord, as batches of NumPy arrays.

    Args:
        name: The dataset's name or its builder. A dict of those and their weights mixes datasets.
        split: The split to read, in TFDS's syntax, such as "train[:90%]+test".
        batch_size: The number of examples in this host's batch.
        data_dir: The folder where TFDS keeps datasets.
        columns: The features to read. By default, all are read.
        as_supervised: Gives tuples in place of dicts, as for `load`.
        shuffle: Gives each epoch a new order. "full" and "blocks" also choose the kind of shuffle.
        seed: Decides the order and all random draws. Every host needs the same.
        epochs: How many times to go through the data, or None for no end.
        where: Takes a DataFrame of the scalar features, and returns a mask of the rows to keep.
        balance: A label whose classes are to come equally often.
        host: This host's rank, and the number of hosts that share each global batch.
        start: The number of examples that all hosts have taken before, as `position` gives it.
        last: Whether a batch that is not full stays "short", is left out with "drop", or is
            filled with "pad", which adds `example_mask` to every batch.
        augment: The augmentation to apply. It imports TensorFlow.
        transform: Takes an example and a NumPy Generator, and returns the example to batch. It
            runs after `augment` and before padding, in several threads.
        buckets: Rising lengths. A batch has only examples from between two of them.
        bucket_by: The feature whose length picks the bucket, if several vary.
        pack: Packs sequences into rows of this length, and adds `segment_ids` and `positions`.
            `batch_size`, `start` and `transform` then take a row for an example.
        workers: The number of threads that make batches ahead. By default there is one for each
            core, up to 8. With 0, batches are made in the thread that asks for them.
        box_format: The form to give boxes and keypoints, such as "xyxy" for corners in pixels or
            "rel_cxcywh" for centres and sizes from 0 to 1. `padded_batch` lists them all.
        **padding: `shapes`, `multiples`, `values`, `truncate`, `left`, `masks`, `lengths`,
            `boxes`, `keypoints` and `object_masks`, as for `padded_batch`. Labels are padded
            with -1.

    Returns:
        An iterable of batches, with `len`, `position` and `as_dataset`.

    Raises:
        DataError: If the dataset is not there or is damaged, or an option does not fit it.
    """
    options = BatchOptions(
        batch_size=batch_size,
        as_supervised=as_supervised,
        shuffle=shuffle,
        seed=seed,
        epochs=epochs,
        where=where,
        balance=balance,
        host=check_host(host),
        start=start,
        last=last,
        augment=augment,
        transform=transform,
        buckets=buckets,
        bucket_by=bucket_by,
        pack=pack,
        workers=_count_workers(workers),
        padding=parse_padding(
            padding | {"box_format": box_format}, batches, _ADVICE_FOR_OPTIONS_OF_OTHERS
        ),
    )
    info, sources = open_sources(name, split, data_dir)
    # With a transform, as_supervised names what that returns, and so cannot say what to read.
    keys_to_read = as_supervised if transform is None else False
    selection = select(info, columns, keys_to_read, reads_all=augment is not None)
    try:
        reads = plan_reads(sources, describe_features(selection.features), options)
        return Batches(info, reads, prepare_maker(info, selection, reads, options), options)
    finally:
        for source in sources:  # Planning may have read them, and no file is to stay open.
            source.records.close()


def _count_workers(workers: Any) -> int:
    if workers is None:
        return min(available_cores(), _MOST_DEFAULT_WORKERS)
    if not is_whole_number(workers) or workers < 0:
        raise DataError(f"workers must be a number of threads, or 0, not {short_repr(workers)}.")
    return int(workers)
