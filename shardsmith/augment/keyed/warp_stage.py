"""Runs geometric steps that are matrices. Kernels move the rasters, whatever their sizes."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.augment.compose import Compose
from shardsmith.augment.draws import Draw
from shardsmith.augment.keyed import sources
from shardsmith.augment.keyed.arrays import Arrays
from shardsmith.augment.keyed.averaging import average_bytes, average_floats
from shardsmith.augment.keyed.resampling import (
    MOST_BYTE_CHANNELS,
    blend_bytes,
    blend_floats,
    copy_cells,
)
from shardsmith.augment.keyed.runtime import Graph, trace
from shardsmith.augment.keyed.splitting import single_steps
from shardsmith.augment.keyed.stage import Plan, Specs, Stage
from shardsmith.augment.kinds import COORDINATES, MASKS
from shardsmith.augment.steps.crops_and_resizes import Pad
from shardsmith.augment.steps.geometric import Geometric
from shardsmith.augment.tensors import Size
from shardsmith.augment.warping.antialiasing import cell_spans
from shardsmith.augment.warping.boxes import warp_boxes
from shardsmith.augment.warping.keypoints import warp_keypoints
from shardsmith.augment.warping.warp import Matrix, Warp, Window
from shardsmith.core.arrays import new_bytes, offsets_of, read_only

_BLENDED_TYPES = (tf.uint8, tf.uint16, tf.float32, tf.float64)
_BORDERS = {"fill": sources.FILL, "reflect": sources.REFLECT, "edge": sources.CLIP}


def suits_kernels(steps: Compose, specs: Specs, kinds: Mapping[str, str]) -> bool:
    """Tells whether the steps are all matrices, and the kernels can resample every raster."""
    if not all(isinstance(step, Geometric | Pad) for step in single_steps(steps)):
        return False
    for name, kind in kinds.items():
        if kind in ("vector", "direction") or specs[name].dtype.is_complex:
            return False
        if kind in ("image", "grid") and specs[name].dtype not in _BLENDED_TYPES:
            return False
    return True


class WarpStage(Stage):
    """Moves the targets by the matrices that the plan has drawn for each example."""

    def __init__(
        self, steps: Compose, specs: Specs, kinds: Mapping[str, str], fills: Mapping[str, Any]
    ) -> None:
        super().__init__(steps, specs, kinds, fills)
        self._warp = Warp(steps.border)  # Only its form is of use: the plan has its matrices.
        sizes = dict.fromkeys(self.rasters, Size(*[tf.TensorSpec([], tf.int32)] * 2))
        trace(self._find_form, tf.TensorSpec([1], tf.uint64), sizes)
        self._operations = _operations(self._warp)
        self._entry_shapes = {
            name: specs[name].shape[1:] for name, kind in kinds.items() if kind in COORDINATES
        }
        self._move_coordinates = Graph(
            self._warp_coordinates,
            {name: tf.TensorSpec([None, None, *each]) for name, each in self._entry_shapes.items()},
            tf.TensorSpec([None, None, 3, 3]),
        )

    def plan(self, draw: Draw, sizes: dict[str, Size]) -> tuple[dict[str, Any], dict[str, Size]]:
        scene, _ = self.rehearse(draw, sizes)
        matrices = [link.values for link in scene.warp.links if isinstance(link, Matrix)]
        new_sizes = tf.stack([tf.stack(scene.sizes[name]) for name in self.rasters])
        spans = tf.ones_like(new_sizes, tf.float32)
        if scene.warp.may_antialias:
            each = [cell_spans(scene.warp, sizes[name], scene.sizes[name]) for name in self.rasters]
            spans = tf.concat(each, axis=0)
        plan = {"matrices": tf.concat(matrices, axis=0), "sizes": new_sizes, "spans": spans}
        return plan, scene.sizes

    def run(
        self, targets: dict[str, Arrays], keys: np.ndarray, plan: Plan, rows: np.ndarray
    ) -> dict[str, Arrays]:
        results = {name: self._resample(name, targets[name], plan) for name in self.rasters}
        if self._entry_shapes:
            padded = {name: targets[name].padded(each) for name, each in self._entry_shapes.items()}
            coordinates = {name: values for name, (values, _) in padded.items()}
            moved = self._move_coordinates(coordinates, plan["matrices"])
            for name, (_, is_real) in padded.items():
                results[name] = Arrays(moved[name][is_real].ravel(), targets[name].shapes)
        return results

    def _find_form(self, keys: tf.Tensor, sizes: dict[str, Size]) -> None:
        self._warp = self.rehearse(Draw(keys), sizes)[0].warp

    def _resample(self, name: str, old: Arrays, plan: Plan) -> Arrays:
        """Returns a raster at its new sizes, by the kernels that suit its kind and its type."""
        index = self.rasters.index(name)
        shapes = np.column_stack([plan["sizes"][:, index], old.shapes[:, 2]])
        starts = offsets_of(shapes.prod(axis=1))
        from_output = plan["matrices"][:, ::-1]
        dtype, is_grid = old.values.dtype, self.kinds[name] == "grid"
        values, fill = old.values, np.array(self.fills[name], dtype)
        copies = self._warp.is_exact or self.kinds[name] in MASKS
        channels = self.specs[name].shape[-1]
        has_byte_cells = dtype == np.uint8 and 0 < (channels or 0) <= MOST_BYTE_CHANNELS
        if copies:  # One compiled kernel serves all the types of a size.
            values, fill = values.view(f"u{dtype.itemsize}"), fill.view(f"u{dtype.itemsize}")
        elif dtype.kind != "f" and not has_byte_cells:
            values, fill = values.astype(np.float32), fill.astype(np.float32)
        new = new_bytes(starts[-1] * values.itemsize).view(values.dtype)

        def run(kernel: Any, rows: np.ndarray, *options: Any) -> None:
            if len(rows):
                source = (read_only(values), old.offsets[rows], old.shapes[rows])
                target = (new, starts[rows], shapes[rows])
                matrices = np.ascontiguousarray(from_output[rows])
                kernel(source, target, matrices, self._operations, fill[()], *options)

        if copies:
            run(copy_cells, np.arange(len(shapes)), self._warp.is_exact)
            return Arrays(new.view(dtype), shapes)
        spans = plan["spans"][:, index]
        is_averaged = (spans > 1).any(axis=1)
        if has_byte_cells:
            run(average_bytes, np.flatnonzero(is_averaged), spans[is_averaged])
            run(blend_bytes, np.flatnonzero(~is_averaged))
        else:
            run(average_floats, np.flatnonzero(is_averaged), spans[is_averaged], is_grid)
            run(blend_floats, np.flatnonzero(~is_averaged), is_grid)
        return Arrays(new if new.dtype == dtype else (new + 0.5).astype(dtype), shapes)

    def _warp_coordinates(
        self, coordinates: dict[str, tf.Tensor], matrices: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Moves a whole batch. Matrices need only arithmetic, which rounds alike everywhere."""
        links = list(self._warp.links)
        places = [place for place, link in enumerate(links) if isinstance(link, Matrix)]
        for index, place in enumerate(places):
            links[place] = dataclasses.replace(links[place], values=matrices[:, index])  # type: ignore[type-var]
        warp = dataclasses.replace(self._warp, links=tuple(links))
        moved = {}
        for name, values in coordinates.items():
            if self.kinds[name] == "keypoints":
                moved[name] = warp_keypoints(values, warp, self.steps.flipped.get(name, ()))
            else:
                boxes, visibility = warp_boxes(values[..., :4], warp)
                moved[name] = tf.concat([boxes, values[..., 4:] * visibility[..., None]], axis=2)
        return moved


def _operations(warp: Warp) -> np.ndarray:
    """Lists what the kernels do to a cell's centre to find its source, as `warp_raster` does."""
    operations = []
    for link in warp.links_from_output():
        if isinstance(link, Matrix):
            operations.append(sources.PROJECT if link.is_projective else sources.MULTIPLY)
        elif isinstance(link, Window):
            may_be_outside = bool(operations) and (link.border == "fill" or not warp.is_exact)
            if may_be_outside and operations[-1] != _BORDERS[link.border]:
                operations.append(_BORDERS[link.border])
    return np.array(operations)
