"""Measures what the default warning of copies in several splits costs a build."""

from functools import partial
from pathlib import Path

from benchmarks.building import build_with_shardsmith
from benchmarks.harness import Contender, Work, compare
from benchmarks.inputs import SMALL_FILES, SMALL_ROWS, Inputs


def compare_costs(inputs: Inputs) -> None:
    """Builds a table and a folder of images in two splits, without the warning and with it."""
    cases = [
        ("text CSV", "Rows", inputs.text(6_000_000), inputs.text(SMALL_ROWS)),
        ("JPEG files", "Images", inputs.images(30_000), inputs.images(SMALL_FILES)),
    ]
    for kind, unit, whole, small in cases:
        compare(
            f"Build: {kind} in two splits, and the warning of copies",
            unit,
            Contender("Without it", partial(_build, False), whole, small, warm_up=whole),
            Contender("With it", partial(_build, True), whole, small, warm_up=whole),
        )


def _build(warns: bool, source: Path, data_dir: Path) -> Work:
    from shardsmith.core.tuning import tuning

    tuning.warns_of_leaks = warns
    return build_with_shardsmith(source, data_dir, splits={"train": 0.8, "test": 0.2})
