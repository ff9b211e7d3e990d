"""Works out the splits that `splits` and `folds` ask for, and the share of each."""

from collections.abc import Mapping

from shardsmith.core.findings import Findings
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT, in_usual_order
from shardsmith.options import Options

_TOLERANCE = 0.25  # Of a split's own share.


def shares_of(options: Options) -> dict[str, float]:
    """Returns the fraction of each split, with train or its folds first. There may be none."""
    splits = options.splits or ({DEFAULT_SPLIT: 1.0} if options.folds else {})
    shares = {name: splits[name] for name in in_usual_order(splits)}
    if not options.folds:
        return shares
    each = shares.pop(DEFAULT_SPLIT) / options.folds
    return dict.fromkeys(options.fold_names(), each) | shares


def warn_of_missed_shares(
    counts: Mapping[str, int], shares: Mapping[str, float], cause: str, findings: Findings
) -> None:
    """Warns if a split is much larger or smaller than was asked for, by more than rounding."""
    total = sum(counts.values())
    for split, share in shares.items():
        if abs(counts[split] - share * total) > max(1, _TOLERANCE * share * total):
            findings.warn(
                f"Split {split!r} has {counts[split] / total:.1%} of the data in place of "
                f"{share:.1%}, {cause}"
            )
            return


def warn_of_uneven_folds(counts: Mapping[str, int], options: Options, findings: Findings) -> None:
    """Warns if a few large groups, which fall by chance, made folds of very different sizes."""
    is_drawn = not (options.stratify or options.split_order)
    if options.folds and options.split_by and is_drawn and options.max_examples_per_split is None:
        shares = shares_of(options)
        cause = (
            f"because each group of {options.split_by!r} falls whole to a split by chance. To "
            "even them out, set stratify to a label. For another draw, set split_seed."
        )
        drawn = {split: counts.get(split, 0) for split in shares}
        warn_of_missed_shares(drawn, shares, cause, findings)


def advise_on_missing_classes(options: Options) -> str:
    """Returns the mend for a split that lacks a class."""
    if options.stratify:
        return (
            f"To be in every split, a class of {options.stratify!r} needs an example or a group "
            "for each. Add examples, or merge rare classes."
        )
    if shares_of(options) and not options.split_order and not options.append:
        return "To give each split that you make its share of every class, set stratify."
    return "Add examples, or merge rare classes, if every split should have them all."
