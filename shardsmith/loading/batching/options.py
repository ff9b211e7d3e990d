"""Carries the arguments of `batches` to the parts that use them."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from shardsmith.loading.padding.rules import Padding


@dataclasses.dataclass(frozen=True, kw_only=True)
class BatchOptions:
    """Holds the arguments of `batches`, which describes each. The part that uses one checks it."""

    batch_size: int
    as_supervised: bool | Sequence[Any]
    shuffle: bool | str
    seed: int
    epochs: int | None
    where: Callable[..., Any] | None
    balance: str | None
    host: tuple[int, int]
    start: int
    last: str
    augment: Any
    transform: Callable[..., Any] | None
    buckets: Sequence[int] | None
    bucket_by: str | None
    pack: int | None
    workers: int
    padding: Padding
