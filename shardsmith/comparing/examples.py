"""Reads the examples that differ once more, to say what they are and how they differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shardsmith.comparing.digests import Digester
from shardsmith.comparing.matching import OUTCOME, Change, ChangeCounts, Matcher, having
from shardsmith.comparing.stored_features import MultiHotFeature, StoredFeature
from shardsmith.core.tasks import Runner

_DESCRIBED_AT_ONCE = 4096


def compare_examples(
    matcher: Matcher, run: Runner, most: int | None
) -> tuple[dict[str, Any] | None, Iterator[dict[str, Any]]]:
    """Returns, as JSON values, a summary and the first `most` examples of each kind of change."""
    if not matcher.can_match:
        return None, iter(())
    counts, kept = ChangeCounts(), [np.empty(0, OUTCOME)]
    for outcomes in matcher.outcomes(run):
        matcher.count(outcomes, counts)
        kept.append(outcomes[outcomes["change"] != 0])
        if most is not None:
            pool = _in_order(np.concatenate(kept))
            kept = [np.unique(np.concatenate([having(pool, change)[:most] for change in Change]))]
    summary = {
        "id": matcher.id_names,
        "not_compared": matcher.incomparable,
        "unchanged": counts.unchanged,
        "changes": {_word_for(change): count for change, count in counts.changes.items()},
        "moves": [
            {"old": old, "new": new, "count": count}
            for (old, new), count in sorted(counts.moves.items())
        ],
    }
    return summary, _describe_outcomes(matcher, _in_order(np.concatenate(kept)))


def _describe_outcomes(matcher: Matcher, outcomes: np.ndarray) -> Iterator[dict[str, Any]]:
    """Yields, as JSON values, each example's changes and what it is in each dataset."""
    sides = matcher.old, matcher.new
    step = min(
        [
            _DESCRIBED_AT_ONCE,
            *(side.dataset.examples_at_once for side in sides if len(side.dataset)),
        ]
    )
    for start in range(0, len(outcomes), step):
        some = outcomes[start : start + step]
        before, after = _describe(matcher.old, some["old"]), _describe(matcher.new, some["new"])
        for (old, old_hashes), (new, new_hashes), change in zip(
            before, after, some["change"].tolist(), strict=True
        ):
            differing = [
                name for name, value in old_hashes.items() if new_hashes.get(name, value) != value
            ]
            changes = [_word_for(each) for each in Change(change)]
            yield {"changes": changes, "old": old, "new": new, "features": differing}


def _word_for(change: Change) -> str:
    return str(change.name).lower()


def _in_order(outcomes: np.ndarray) -> np.ndarray:
    return outcomes[np.lexsort((outcomes["new"], outcomes["old"]))]


def _describe(
    side: Digester, numbers: np.ndarray
) -> Iterator[tuple[dict[str, Any] | None, dict[str, int]]]:
    """Yields each example's place, id and labels, and its hashes. Number -1 has none of those."""
    present = numbers[numbers >= 0]
    described = _describe_present(side, present)
    for number in numbers.tolist():
        yield next(described) if number >= 0 else (None, {})


def _describe_present(
    side: Digester, numbers: np.ndarray
) -> Iterator[tuple[dict[str, Any], dict[str, int]]]:
    lists, hashes = side.read(numbers)
    labels = [name for name in side.label_names if _has_names(side.features[name])]
    values = {name: side.features[name].spell(lists) for name in (*side.id_names, *labels)}
    for name, rows in values.items():
        if not side.dataset.leaves[name][2] and not isinstance(
            side.features[name], MultiHotFeature
        ):
            values[name] = [row[0] if len(row) == 1 else row for row in rows]
    splits, owners = list(side.dataset.counts), side.dataset.split_numbers(numbers)
    positions = (numbers - side.dataset.bounds[owners]).tolist()
    hash_rows = np.stack(list(hashes.values()), axis=1).tolist()
    for row, owner in enumerate(owners.tolist()):
        example = {
            "split": splits[owner],
            "position": positions[row],
            "id": {name: values[name][row] for name in side.id_names},
            "labels": {name: values[name][row] for name in labels},
        }
        yield example, dict(zip(hashes, hash_rows[row], strict=True))


def _has_names(feature: StoredFeature) -> bool:
    """Tells whether a label can be written out, as a mask cannot."""
    return feature.is_spelled or isinstance(feature, MultiHotFeature)
