"""Puts a YOLO dataset's labels, classes and splits together."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from functools import partial

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, counted, list_some
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.annotation_format import (
    AnnotationFormat,
    AnnotationSearch,
    FileGroup,
)
from shardsmith.sources.tables.annotations.file_index import FileIndex, refuse_rivals
from shardsmith.sources.tables.annotations.model import Annotations
from shardsmith.sources.tables.annotations.small_files import parse_in_tasks
from shardsmith.sources.tables.annotations.yolo import finding
from shardsmith.sources.tables.annotations.yolo.label_lines import parse_labels, polygons_seem_poses
from shardsmith.sources.tables.annotations.yolo.settings import (
    YoloSettings,
    read_class_lists,
    read_yaml,
)
from shardsmith.sources.tables.annotations.yolo.splits import stated_splits


class YoloFormat(AnnotationFormat):
    """Reads the boxes, polygons and poses of Ultralytics, Roboflow, CVAT and Darknet."""

    name = "YOLO"
    has_sparse_files = True

    def find_groups(self, search: AnnotationSearch) -> list[FileGroup]:
        return finding.find_groups(search)

    def read_group(
        self, group: FileGroup, search: AnnotationSearch, options: Options, workspace: Workspace
    ) -> Sequence[Annotations]:
        findings, encoding = workspace.findings, options.encoding
        index = FileIndex(search.images)
        files = finding.YoloFiles.of(group, index)
        if not files.labels:
            raise DataError(
                f"{search.listing.root} has no label files for {group.name}. Build from the "
                "folder that holds both the images and the labels."
            )
        settings = read_yaml(files.yaml, encoding) if files.yaml else YoloSettings()
        if settings.classes is None:
            classes = read_class_lists(files.class_lists, encoding)
            settings = dataclasses.replace(settings, classes=classes)
        splits = stated_splits(files, settings, search.images, encoding, findings)
        left_out = _left_out(search.images, splits, files, findings) if settings.split_paths else ()

        pairs = [(label, index.named_like(label, label.stem)) for label in files.labels]
        pairs = [(label, image) for label, image in pairs if image not in left_out]
        labels, images = [label for label, _ in pairs], [image for _, image in pairs]
        refuse_rivals(labels, images)
        parts = parse_in_tasks(partial(parse_labels, settings, encoding), labels, workspace)
        parts = parts or [parse_labels(settings, encoding, [], [], 0)]
        objects = pa.concat_tables([part.objects for part in parts], promote_options="default")
        problems = [problem for part in parts for problem in part.problems]
        _warn_of_poses(objects, findings)

        described = set(images)
        others = [image for image in search.images if image not in described]
        _report_background([image for image in others if image not in left_out], images, findings)
        names = [image.name if image else label.name.rpartition(".")[0] for label, image in pairs]
        names += [image.name for image in others]
        faulty = {number for number, _ in problems}
        table = {
            "file": pa.array(names, arrays.TEXT),
            "origin": pa.array([file.name for file in (*labels, *others)], arrays.TEXT),
            "split": pa.array(map(splits.get, names), arrays.TEXT),
            "is_faulty": [number in faulty for number in range(len(labels))]
            + [image in left_out for image in others],
        }
        annotations = Annotations(
            pa.table(table),
            objects,
            settings.classes or _numbered_classes(settings, options, findings),
            in_pixels=False,
            keypoint_layout=settings.keypoint_layout,
            problems=[problem for _, problem in problems],
        )
        return [annotations]


def _left_out(
    images: Sequence[SourceFile],
    splits: Mapping[str, str],
    files: finding.YoloFiles,
    findings: Findings,
) -> Collection[SourceFile | None]:
    """Returns the images that the YAML file puts in no split, such as a training run's plots."""
    left_out = [image for image in images if image.name not in splits]
    if left_out and files.yaml:
        findings.warn(
            f"Left out {counted(len(left_out), 'image')} that {files.yaml.name} puts in no split: "
            f"{list_some([image.name for image in left_out], 3)}. To keep them, add them to one."
        )
    return set(left_out)


def _report_background(
    images: Sequence[SourceFile], labelled: Sequence[SourceFile | None], findings: Findings
) -> None:
    """Reports the images with no label file. A whole folder of them may just be unlabelled."""
    if not images:
        return
    findings.note(f"Kept {counted(len(images), 'image')} with no label file, as having no objects.")
    folders = {image.folder for image in images} - {image.folder for image in labelled if image}
    if folders:
        findings.warn(
            f"No image in {list_some(sorted(folder or '.' for folder in folders), 4)} has a label "
            "file, so all are stored as having no objects. If they have some, add the labels."
        )


def _warn_of_poses(objects: pa.Table, findings: Findings) -> None:
    if "shape" in objects.column_names and polygons_seem_poses(objects["shape"].combine_chunks()):
        findings.warn(
            "Read the label lines as polygons, though they would also fit poses. If they are "
            "poses, say so in data.yaml, as kpt_shape: [17, 2] does for 17 keypoints."
        )


def _numbered_classes(
    settings: YoloSettings, options: Options, findings: Findings
) -> dict[int, str] | None:
    """Returns the classes of a dataset that names none, if it says how many there are."""
    if options.class_names:
        return None
    findings.warn(
        "The classes are named by their ids, since no data.yaml or classes.txt names them. "
        "Add one, or set class_names to objects/label=A,B."
    )
    return {number: str(number) for number in range(settings.class_count or 0)} or None
