"""Reads the labels of an example in one form, whatever the dataset calls its features."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shardsmith.builders.copies.comparison import ID_NAMES, LABEL_NAMES
from shardsmith.core.structure import name_of
from shardsmith.inspecting.reading import is_image, is_multi_hot_vector
from shardsmith.schema import presence, types
from shardsmith.schema.keypoints import KeypointLayout, declared_keypoints
from shardsmith.schema.labels.stored_classes import class_names
from shardsmith.schema.leaf_features import leaf_features
from shardsmith.schema.types import Feature, features

Example: TypeAlias = Mapping[str, Any]  # Values by flat names, such as "objects/bbox".

_NAME_FEATURES = ("file_name", "image/filename", "filename", "id", "image_id")
_CROWD_FIELDS = ("is_crowd", "iscrowd", "is_group_of")


@dataclasses.dataclass(frozen=True)
class ObjectSet:
    """Holds the objects of one example, with a row for each.

    Attributes:
        corners: Top, left, bottom and right, from 0 to 1.
        class_ids: Their classes, or -1.
        is_crowd: Whether a box is around many objects.
        masks: A mask for each object that has one, by its row.
        keypoints: For each keypoint, y and x from 0 to 1, and its visibility.
        layout: The names of the keypoints, and the lines between them.
    """

    corners: np.ndarray
    class_ids: np.ndarray
    is_crowd: np.ndarray
    masks: dict[int, np.ndarray]
    keypoints: np.ndarray
    layout: KeypointLayout | None

    def sides(self, image_size: tuple[int, ...]) -> np.ndarray:
        """Returns the height and the width of each box, in pixels."""
        return (self.corners[:, 2:] - self.corners[:, :2]) * image_size


class ExampleLabels(NamedTuple):
    """Holds an example's images and labels by feature. What is missing is left out."""

    name: str | None
    size: tuple[int, ...]  # The height and the width of its first image.
    photos: dict[str, np.ndarray]
    classes: dict[str, np.ndarray]
    masks: dict[str, np.ndarray]
    objects: dict[str, ObjectSet]


class ObjectFields(NamedTuple):
    """Names the features that describe the same objects. A name is empty if there is none."""

    box: str
    mask: str
    keypoints: str
    label: str
    crowd: str


class LabelScheme:
    """Knows which features of a dataset are images, and which are labels of what kind."""

    def __init__(self, outermost: Feature) -> None:
        leaves = list(leaf_features(outermost))
        self.features = {name_of(place): feature for place, feature, _ in leaves}
        self._listed = {name_of(place) for place, _, is_listed in leaves if is_listed}
        images = [name for name, feature in self.features.items() if is_image(feature)]
        masks = [name for name in images if types.is_mask(self.features[name])]
        labels = [name for name, feature in self.features.items() if types.is_label(feature)]
        self._layouts = {name: declared_keypoints(each) for name, each in self.features.items()}

        self.photos = [name for name in images if name not in {*masks, *self._listed}]
        self.masks = [name for name in masks if name not in self._listed]
        self.objects = self._find_objects(masks, labels) if self.photos else {}
        of_objects = {_record_of(name) for name in self.objects} - {""}
        of_objects |= {each.label for each in self.objects.values() if each.label in self._listed}
        self.labels = [name for name in labels if not {name, _record_of(name)} & of_objects]
        self._vectors = [name for name, each in self.features.items() if is_multi_hot_vector(each)]
        self.labels += [name for name in self._vectors if name not in self._listed]

        # What makes two examples the same, if they have no images.
        asides = {*_NAME_FEATURES, *ID_NAMES, *LABEL_NAMES, *map(str.lower, labels + self._vectors)}
        asides |= set(map(_flag_of, asides))
        self.contents = [name for name in self.features if name.lower() not in asides]
        self.texts = [
            name for name in self.contents if isinstance(self.features[name], features.Text)
        ]

        self._names = {name: class_names(feature) for name, feature in self.features.items()}
        for name, fields in self.objects.items():
            self._names[name] = self._names.get(fields.label, [])

    def names_of(self, feature: str) -> list[str]:
        """Returns the class names of a label, a mask or a set of objects, if it declares any."""
        return self._names[feature]

    def class_name(self, feature: str, class_id: int) -> str:
        """Returns the name of a class, or else its id as text."""
        names = self._names[feature]
        if class_id < 0:
            return "no class" if names else "object"
        return names[class_id] if class_id < len(names) else str(class_id)

    def read(self, example: Example) -> ExampleLabels:
        """Returns what an example holds."""

        def present(names: Iterable[str]) -> list[str]:
            return [name for name in names if _is_present(example, name)]

        photos = {name: example[name] for name in present(self.photos)}
        masks = {name: example[name][..., 0] for name in present(self.masks)}
        classes = {
            name: (np.flatnonzero if name in self._vectors else np.unique)(example[name])
            for name in present(self.labels)
        }
        size = next((each.shape[:2] for each in [*photos.values(), *masks.values()]), (1, 1))
        return ExampleLabels(
            name=_name_of(example),
            size=size,
            photos=photos,
            classes={name: ids for name, ids in classes.items() if (ids >= 0).all()},
            masks=masks,
            objects={
                name: self._read_objects(example, self.objects[name], size)
                for name in present(self.objects if photos else ())
            },
        )

    def _find_objects(self, masks: list[str], labels: list[str]) -> dict[str, ObjectFields]:
        """Returns each set of objects, by the name of its boxes, or else its masks or keypoints."""
        boxes = [n for n, each in self.features.items() if isinstance(each, features.BBoxFeature)]
        object_masks = [name for name in masks if name in self._listed]
        keypoints = [name for name, layout in self._layouts.items() if layout]
        crowds = [name for name in self.features if name.rpartition("/")[2] in _CROWD_FIELDS]
        labels = sorted(labels, key=lambda name: name.rpartition("/")[2] != "label")

        sets: dict[str, ObjectFields] = {}
        for name in [*boxes, *object_masks, *keypoints]:
            if not any(name in fields for fields in sets.values()):
                others = [self._beside(name, each) for each in (object_masks, keypoints)]
                others += [self._beside(name, each) for each in (labels, crowds)]
                sets[name] = ObjectFields(name if name in boxes else "", *others)
        return sets

    def _beside(self, name: str, candidates: list[str]) -> str:
        """Returns the first candidate that has a value for each of a feature's values."""
        for other in [name] if name in candidates else candidates:
            is_as_deep = (other in self._listed) == (name in self._listed)
            if is_as_deep and _record_of(other) == _record_of(name):
                return other
        return ""

    def _read_objects(
        self, example: Example, fields: ObjectFields, size: tuple[int, ...]
    ) -> ObjectSet:
        masks = example[fields.mask][..., 0] if _is_present(example, fields.mask) else ()
        points = np.zeros((0, 0, 3))
        if _is_present(example, fields.keypoints):
            points = example[fields.keypoints].reshape(-1, *self.features[fields.keypoints].shape)
        if fields.box:
            corners = _as_corners(example[fields.box], self.features[fields.box], size)
        else:
            extents = map(mask_extent, masks) if fields.mask else map(_keypoint_extent, points)
            corners = np.reshape(list(extents), (-1, 4))

        count = len(corners)
        kept = np.flatnonzero(_column(example, _flag_of(fields.box), count, True))
        has_mask = _column(example, _flag_of(fields.mask), count, True) & (len(masks) == count)
        return ObjectSet(
            corners=corners[kept],
            class_ids=_column(example, fields.label, count, -1)[kept],
            is_crowd=_column(example, fields.crowd, count, False)[kept] > 0,
            masks={row: masks[item] for row, item in enumerate(kept) if has_mask[item]},
            keypoints=points[kept] if len(points) == count else np.zeros((len(kept), 0, 3)),
            layout=self._layouts[fields.keypoints] if fields.keypoints else None,
        )


def mask_extent(mask: np.ndarray) -> np.ndarray:
    """Returns the corners of the box around a mask's pixels, or zeros if it has none."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return np.zeros(4)
    return np.array([rows[0], columns[0], rows[-1] + 1, columns[-1] + 1]) / (mask.shape * 2)


def _keypoint_extent(points: np.ndarray) -> np.ndarray:
    labelled = points[points[:, 2] > 0, :2]
    return np.r_[labelled.min(axis=0), labelled.max(axis=0)] if len(labelled) else np.zeros(4)


def _as_corners(boxes: np.ndarray, feature: Feature, size: tuple[int, ...]) -> np.ndarray:
    """Converts boxes from any of TFDS's formats. Datasets that state none have its usual one."""
    box_format = feature.bbox_format.name if feature.bbox_format else "REL_YXYX"
    corners = np.nan_to_num(boxes.reshape(-1, 4)).astype(float)
    if box_format.endswith("WH"):
        corners[:, 2:] += corners[:, :2]
    if not box_format.endswith("YXYX"):
        corners = corners[:, [1, 0, 3, 2]]
    return corners if box_format.startswith("REL") else corners / (size * 2)


def _column(example: Example, name: str, count: int, default: Any) -> np.ndarray:
    """Returns a feature's value for each object, or the default if it has not one for each."""
    value = example.get(name)
    if value is None or isinstance(value, list) or np.size(value) != count:
        return np.full(count, default)
    return np.ravel(value)


def _is_present(example: Example, name: str) -> bool:
    """Tells whether a feature has a value, and not filler. Lists of lists are not read."""
    if name not in example or isinstance(example[name], list):
        return False
    flags = [example.get(_flag_of(each), True) for each in (name, _record_of(name))]
    return all(np.ndim(flag) or flag for flag in flags)


def _flag_of(name: str) -> str:
    return presence.flag_name(name, 0) if name else ""


def _record_of(name: str) -> str:
    return name.rpartition("/")[0]


def _name_of(example: Example) -> str | None:
    for feature in _NAME_FEATURES:
        value = example.get(feature)
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        if isinstance(value, np.integer):
            return f"{feature} {value}"
    return None
