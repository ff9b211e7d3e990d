"""Points out classes that may be one class, spelled in two ways."""

from shardsmith.core.findings import Findings
from shardsmith.core.names import lookalikes
from shardsmith.errors import list_some
from shardsmith.schema.inference import InferredFeature
from shardsmith.schema.types import is_label


def note_lookalike_classes(node: InferredFeature, findings: Findings, path: str = "") -> None:
    """Adds a note for each label within `node` that has classes such as `Cat` and `cat`."""
    if node.items is not None:
        note_lookalike_classes(node.items, findings, path)
    for name, field in node.fields.items():
        note_lookalike_classes(field, findings, f"{path}/{name}" if path else name)
    if is_label(node.feature) and (groups := lookalikes(node.feature.names)):
        findings.note(
            f"{path!r} has classes that differ only by case, spaces or Unicode form: "
            f"{list_some(groups, 5)}. Mend them if they are one class."
        )
