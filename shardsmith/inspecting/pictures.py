"""Draws an example's pictures. Masks go into the pixels, and the page draws shapes on top."""

import base64
import colorsys
import dataclasses
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageFilter

from shardsmith.errors import list_some
from shardsmith.inspecting.review.labels import ExampleLabels, LabelScheme, ObjectSet
from shardsmith.inspecting.review.suspects import View
from shardsmith.schema.types import Feature
from shardsmith.sources.media import registry
from shardsmith.sources.media.medium import Preview

_COLOURS = ("#e6553a", "#2f7ed8", "#2ba05a", "#f0b400", "#9353c9", "#14b8b8", "#e0529c", "#8c6d31")
_BACKGROUND_COLOUR = "#20242c"
_FOCUS_COLOUR = "#ffffff"
_GOLDEN_TURN = 0.381966  # Hues that are this far apart never repeat.
_MASK_OPACITY = 130  # Of 255.
_CLOSE_UP_MARGIN = 1.3
_LEAST_CLOSE_UP = 24  # In the image's pixels.
_LEAST_PHOTO_SIDE = 128  # A smaller image is shown without loss.
_SPECK_SHARE = 0.01  # Of a picture. Less than this is thickened, so that it can be seen.
_WHOLE = np.array([0.0, 0.0, 1.0, 1.0])


class Outline(NamedTuple):
    """Describes one object to the page, in the picture's pixels, with x before y."""

    name: str
    colour: str
    box: list[float]  # Left, top, width and height.
    is_crowd: bool
    is_in_focus: bool
    points: list[tuple[list[float], str, bool]]  # Each with its name, and whether it is visible.
    bones: list[list[float]]


@dataclasses.dataclass
class Drawing:
    """Holds a picture as a data URL, with what lies on top and the colour of each class."""

    url: str
    size: tuple[int, int]
    outlines: list[Outline] = dataclasses.field(default_factory=list)
    legend: dict[str, str] = dataclasses.field(default_factory=dict)


def preview_of(feature: Feature, value: Any, value_range: tuple[float, float]) -> Preview | None:
    """Returns the preview of the first medium that can draw a value."""
    for medium in registry.MEDIA:
        if preview := medium.preview(feature, value, value_range):
            return preview
    return None


def plain_drawing(picture: Image.Image, side: int) -> Drawing:
    """Returns a picture with nothing on top."""
    fitted = _fit(picture, _WHOLE, side)
    return Drawing(_data_url(fitted, "png"), fitted.size)


def class_colour(rank: int) -> str:
    """Returns a colour that no other rank nearby has."""
    if rank < len(_COLOURS):
        return _COLOURS[rank]
    channels = colorsys.hls_to_rgb(rank * _GOLDEN_TURN % 1, (0.38, 0.52, 0.68)[rank % 3], 0.75)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


class Painter:
    """Draws labels, and gives a class one colour throughout the page."""

    def __init__(self, scheme: LabelScheme, class_ids: Mapping[str, Sequence[int]]) -> None:
        """Takes the classes that occur in each mask and set of objects, the commonest first."""
        self._scheme = scheme
        self.colours: dict[str, dict[int, str]] = {}
        for feature, ids in class_ids.items():
            fixed = {0: _BACKGROUND_COLOUR} if feature in scheme.masks else {}
            ranked = enumerate(class_id for class_id in ids if class_id not in fixed)
            self.colours[feature] = fixed | {each: class_colour(rank) for rank, each in ranked}

    def mask(self, labels: ExampleLabels, view: View, side: int) -> Drawing:
        """Draws a mask by itself. The values in focus are white, and thick enough to be seen."""
        mask = labels.masks[view.feature]
        picture = self._class_map(view.feature, _fit_ids(mask, _WHOLE, side))
        values, counts = np.unique(mask, return_counts=True)
        largest_first = values[np.argsort(-counts, kind="stable")].tolist()
        legend = self._legend(view.feature, [i for i in largest_first if i not in view.focus])
        if view.focus:
            picture.paste(_FOCUS_COLOUR, mask=_spotlight(np.isin(mask, view.focus), side))
            legend = {list_some(view.focus, most=4): _FOCUS_COLOUR} | legend
        return Drawing(_data_url(picture, "png"), picture.size, legend=legend)

    def photo(
        self, labels: ExampleLabels, name: str, view: View, side: int, is_close_up: bool = False
    ) -> Drawing:
        """Draws an image with its labels, or only with those of the view's feature."""
        preview = preview_of(self._scheme.features[name], labels.photos[name], (0, 0))
        assert preview
        sets = {key: each for key, each in labels.objects.items() if view.feature in ("", key)}
        window = _WHOLE
        if is_close_up and view.focus and sets:
            window = _window_around(sets[view.feature].corners[view.focus[0]], labels.size)
        picture = _fit(preview.picture, window, side)

        outlines = []
        legend: dict[str, str] = {}
        if masks := [key for key in labels.masks if view.feature in ("", key)]:
            feature = masks[0]
            ids = _resized(_fit_ids(labels.masks[feature], window, side), picture.size)
            is_tinted = np.isin(ids, view.focus) if view.focus else ids != 0
            _tint(picture, self._class_map(feature, ids), is_tinted)
        for feature, objects in sets.items():
            rows = view.focus if is_close_up and view.focus else range(len(objects.corners))
            for row in rows:
                outline = self._outline(feature, objects, row, window, picture.size)
                outlines.append(outline._replace(is_in_focus=row in view.focus))
                if row in objects.masks and (row in view.focus or not view.focus):
                    ids = _resized(_fit_ids(objects.masks[row], window, side), picture.size)
                    _tint(picture, outline.colour, ids != 0)
                    picture.paste(_FOCUS_COLOUR, mask=_edges(ids != 0))
            legend |= self._legend(feature, np.unique(objects.class_ids))
        file_format = "jpeg" if max(labels.size) >= _LEAST_PHOTO_SIDE else "png"
        return Drawing(_data_url(picture, file_format), picture.size, outlines, legend)

    def _class_map(self, feature: str, ids: np.ndarray) -> Image.Image:
        values, indices = np.unique(ids, return_inverse=True)
        colours = [ImageColor.getrgb(self.colours[feature][each]) for each in values.tolist()]
        return Image.fromarray(np.array(colours, np.uint8)[indices.reshape(ids.shape)])

    def _legend(self, feature: str, class_ids: Any) -> dict[str, str]:
        colours = self.colours[feature]
        return {self._scheme.class_name(feature, i): colours[i] for i in map(int, class_ids)}

    def _outline(
        self, feature: str, objects: ObjectSet, row: int, window: np.ndarray, size: tuple[int, int]
    ) -> Outline:
        def placed(points: np.ndarray) -> np.ndarray:
            return (((points - window[:2]) / (window[2:] - window[:2]))[:, ::-1] * size).round(1)

        start, end = np.sort(placed(objects.corners[row].reshape(2, 2)), axis=0)
        keypoints = objects.keypoints[row]
        points, visibility = placed(keypoints[:, :2]).tolist(), keypoints[:, 2]
        layout = objects.layout if len(keypoints) else None
        names, skeleton = (layout.names, layout.skeleton) if layout else ((), ())
        labelled = np.flatnonzero(visibility).tolist()
        class_id = int(objects.class_ids[row])
        return Outline(
            name=self._scheme.class_name(feature, class_id),
            colour=self.colours[feature][class_id],
            box=np.r_[start, (end - start).clip(1)].round(1).tolist(),
            is_crowd=objects.is_crowd[row],
            is_in_focus=False,
            points=[(points[i], names[i], visibility[i] > 1) for i in labelled],
            bones=[points[a] + points[b] for a, b in skeleton if visibility[a] and visibility[b]],
        )


def _window_around(corners: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Returns a part of the image that holds a box, and is square if there is room."""
    side = max(_LEAST_CLOSE_UP, _CLOSE_UP_MARGIN * ((corners[2:] - corners[:2]) * size).max())
    sides = np.minimum(side / np.array(size), 1)
    start = ((corners[:2] + corners[2:] - sides) / 2).clip(0, 1 - sides)
    return np.r_[start, start + sides].clip(0, 1)


def _fit(
    picture: Image.Image, window: np.ndarray, side: int, is_exact: bool = False
) -> Image.Image:
    """Returns a part of a picture, with `side` as its longer side."""
    left, top, right, bottom = window[[1, 0, 3, 2]] * (picture.size * 2)
    scale = side / max(right - left, bottom - top)
    size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
    method = Image.Resampling.NEAREST if is_exact or scale >= 1 else Image.Resampling.BOX
    return picture.resize(size, method, box=(left, top, right, bottom))


def _fit_ids(ids: np.ndarray, window: np.ndarray, side: int) -> np.ndarray:
    return np.asarray(_fit(Image.fromarray(ids.astype(np.int32)), window, side, is_exact=True))


def _resized(ids: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(Image.fromarray(ids).resize(size, Image.Resampling.NEAREST))


def _spotlight(is_chosen: np.ndarray, side: int) -> Image.Image:
    """Returns where some pixels lie in a fitted picture. Shrinking loses none of them."""
    shares = _fit(Image.fromarray(is_chosen.astype(np.float32)), _WHOLE, side)
    spots = Image.fromarray((np.asarray(shares) > 0).astype(np.uint8) * 255)
    return spots.filter(ImageFilter.MaxFilter(5)) if is_chosen.mean() < _SPECK_SHARE else spots


def _edges(is_inside: np.ndarray) -> Image.Image:
    """Returns the rim of a shape, which shows it even on a ground of its own colour."""
    return Image.fromarray(is_inside.astype(np.uint8) * 255).filter(ImageFilter.FIND_EDGES)


def _tint(picture: Image.Image, colours: Image.Image | str, is_tinted: np.ndarray) -> None:
    picture.paste(colours, mask=Image.fromarray(is_tinted.astype(np.uint8) * _MASK_OPACITY))


def _data_url(picture: Image.Image, file_format: str) -> str:
    stream = io.BytesIO()
    picture.save(stream, file_format, quality=80)
    return f"data:image/{file_format};base64,{base64.b64encode(stream.getvalue()).decode()}"
