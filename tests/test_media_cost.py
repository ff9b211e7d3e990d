"""Images and grids are loaded a few at a time, by what they decode to and not by their files."""

import collections
import io
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tensorflow_datasets as tfds
from numpy.testing import assert_array_equal

import shardsmith
from shardsmith.builders import external_sort
from shardsmith.builders.part import Part
from shardsmith.core import arrays
from shardsmith.core.tuning import KB, MB
from shardsmith.options import Options
from shardsmith.sources.media.grid_files.npy import read_npy
from shardsmith.sources.media.grid_files.reading import read_grid
from shardsmith.sources.media.raster import RasterMedia
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, dataset, picture, saved, shard_bytes
from tests.raster_files import npy, tiff
from tests.typed_inputs import IMAGE, hugging_face, image_cells

PIECE_BYTES = 32 * KB
FLAT_16_BITS = saved(np.full((64, 64), 1000, np.uint16))  # A quarter of a piece, once decoded.
FLAT_PALETTE = saved(np.zeros((64, 64), np.uint8), "gif")


@pytest.fixture(autouse=True)
def small_pieces(tune):
    tune(file_piece_bytes=PIECE_BYTES)


@pytest.fixture
def batch_lengths(monkeypatch):
    """The number of examples in each batch that builds have loaded."""
    lengths, batches = [], Part.batches

    def counting(part):
        for split, rows, batch in batches(part):
            lengths.append(batch.length)
            yield split, rows, batch

    monkeypatch.setattr(Part, "batches", counting)
    return lengths


@pytest.fixture
def decoded_files(monkeypatch):
    """How often builds have decoded each file, after inspecting it."""
    counts, read = collections.Counter(), RasterMedia._read_inspected

    def counting(media, reference):
        counts[Path(reference["location"]).name] += 1
        return read(media, reference)

    monkeypatch.setattr(RasterMedia, "_read_inspected", counting)
    return counts


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("png", FLAT_16_BITS, {}),
        ("tif", tiff(np.zeros((64, 32), np.float32), compression="zlib"), {}),
        ("gif", FLAT_PALETTE, {"resize": (128, 64), "channels": 1}),
        ("npy", npy(np.zeros((32, 32), np.uint8)), {"features": {"grid": "uint8"}}),
        ("npy", npy(np.zeros((2, 2), np.float32)), {"tile": (64, 32)}),
    ],
    ids=["16 bits", "bands", "enlarged", "integers", "padded tile"],
)
def test_small_files_are_loaded_by_decoded_size(
    write, build, source, batch_lengths, name, content, options
):
    for index in range(12):
        write(f"{index}.{name}", content)
    pairs = {"pairs": {"grid": "{id}.npy"}} if name == "npy" else {}
    build(source, **options, **pairs)
    assert batch_lengths == [4, 4, 4]


def test_a_last_axis_of_channels_needs_no_offsets():
    values = [np.zeros((64, 64, 1), np.uint16), np.zeros((32, 64, 1), np.uint16)]
    assert arrays.nested_lists(values, fixes_sizes=True).nbytes < 2 * 96 * 64 + 100


# Grids of one size, which are loaded as their shards are written.


@pytest.fixture
def grids_beside_images(write, source):
    for index in range(12):
        values = np.random.default_rng(index).integers(1, 400, (40, 30)) / 4
        write(f"a_{index}.csv", "\n".join(",".join(map(str, row)) for row in values))
        write(f"b_{index}.npy", npy(values.reshape(10, 40, 3)))
        write(f"c_{index}.png", saved(picture(index)))
    return {"a": "a_{id}.csv", "b": "b_{id}.npy", "c": "c_{id}.png"}


def test_grids_of_one_size_need_no_runs(build, source, grids_beside_images, monkeypatch):
    monkeypatch.delattr(external_sort, "sort_through_runs")
    assert len(column(build(source, pairs=grids_beside_images), "id")) == 12


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_grids_that_skip_the_runs_match_the_writer_of_tfds(
    source, grids_beside_images, tune, dtype
):
    tune(file_read_bytes=PIECE_BYTES)
    options = {"pairs": grids_beside_images, "features": {"a": dtype}}
    options["download_config"] = tfds.download.DownloadConfig(num_shards=2)
    assert_matches_reference(shardsmith.PairBuilder, source, **options)


# Images within tables.


def images_in_a_table(**columns):
    cells = {name: image_cells(*contents) for name, contents in columns.items()}
    numbers = {"number": pa.array(range(12))}
    return hugging_face(cells | numbers, **dict.fromkeys(columns, IMAGE))


def test_images_in_a_table_are_loaded_by_decoded_size(build, batch_lengths):
    build(images_in_a_table(image=[FLAT_16_BITS] * 12))
    assert batch_lengths == [4, 4, 4]


def test_two_columns_of_images_share_a_piece(build, batch_lengths):
    build(images_in_a_table(left=[FLAT_16_BITS] * 12, right=[FLAT_16_BITS] * 12))
    assert batch_lengths == [2] * 6


@pytest.fixture
def table_with_a_bad_image():
    contents = [saved(np.full((64, 64), 1000 + row, np.uint16)) for row in range(12)]
    return images_in_a_table(image=[*contents[:6], b"no image", *contents[7:]])


def test_a_table_that_is_cut_keeps_each_image_with_its_row(build, table_with_a_bad_image):
    built = build(table_with_a_bad_image, bad_rows="skip")
    found = [(int(row["number"]), int(row["image"][0, 0, 0])) for row in dataset(built)]
    assert found == [(row, 1000 + row) for row in range(12) if row != 6]


def test_a_bad_image_in_a_table_that_is_cut_is_named_once(table_with_a_bad_image):
    assert [problem.row for problem in shardsmith.check(table_with_a_bad_image).problems] == [7]


def test_files_that_a_connector_opens_are_loaded_by_their_size(write, build, batch_lengths):
    content = saved(picture()).ljust(8 * KB, b"\0")
    table = pa.table({"image": [str(write(f"{index}.png", content)) for index in range(12)]})
    build(table, features={"image": tfds.features.Image()})
    assert batch_lengths[1:] == [4, 4, 4]  # The first batch only finds the files.


# Large files that are cut into tiles.

GRID = np.random.default_rng(0).integers(0, 200, (150, 130))
LARGE_FILES = {
    "npy": npy(GRID.astype(np.float32)),
    "fortran.npy": npy(np.asfortranarray(GRID, np.float64)),
    "csv": "\n".join(",".join(map(str, row)) for row in GRID),
    "png": saved(GRID.astype(np.uint8)),
    "wide.png": saved(GRID.astype(np.uint16)),
    "tif": tiff(GRID.astype(np.float32)),
}


@pytest.fixture
def tiled(write, build, source):
    """Builds two pairs of large files, in 20 tiles each."""

    def tiled(suffix, **options):
        for name in ("input_1", "input_2", "label_1", "label_2"):
            write(f"{name}.{suffix}", LARGE_FILES[suffix])
        pairs = {name: f"{name}_{{id}}.{suffix}" for name in ("input", "label")}
        return build(source, pairs=pairs, tile=(32, 40), **options)

    return tiled


@pytest.mark.parametrize("suffix", LARGE_FILES)
def test_tiles_that_were_cut_ahead_make_up_their_file(tiled, suffix):
    tiles = np.reshape(column(tiled(suffix), "label"), (2, 5, 4, 32, 40))
    whole = tiles[1].transpose(0, 2, 1, 3).reshape(160, 160)
    assert_array_equal(whole[:150, :130].astype(float), GRID)


def test_the_tiles_of_a_large_file_are_loaded_a_few_at_a_time(tiled, batch_lengths):
    tiled("npy")
    assert max(batch_lengths) * 2 * 32 * 40 * 4 < 2 * PIECE_BYTES


@pytest.mark.parametrize("suffix", ["npy", "png"])
def test_a_large_file_is_decoded_once_for_all_its_tiles(tiled, decoded_files, suffix):
    tiled(suffix)
    assert list(decoded_files.values()) == [1] * 4


def test_a_trial_decodes_only_the_files_that_it_needs(tiled, decoded_files):
    tiled("npy", max_examples_per_split=2)
    assert decoded_files == {"input_1.npy": 1, "label_1.npy": 1}


@pytest.mark.parametrize("suffix", ["npy", "png"])
def test_cutting_ahead_changes_no_byte(tiled, tune, suffix):
    options = {"shuffle": True, "splits": {"train": 0.5, "test": 0.5}, "split_by": "tile_column"}
    cut_ahead = shard_bytes(tiled(suffix, **options))
    tune(file_piece_bytes=16 * MB)
    assert sorted(cut_ahead.values()) == sorted(shard_bytes(tiled(suffix, **options)).values())


@pytest.mark.parametrize(("stored", "copies"), [(np.float32, 1.1), (np.float64, 1.8)])
def test_reading_a_grid_makes_no_spare_copies(write, tune, stored, copies):
    tune(stripe_bytes=64 * KB)
    path = write("a.npy", npy(np.random.default_rng(0).random((1000, 1000)).astype(stored)))
    tracemalloc.start()
    try:
        read_grid(str(path), np.dtype(np.float32), Options())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < copies * path.stat().st_size


def test_an_npy_file_is_read_from_a_stream_that_has_no_descriptor():
    stream = io.BufferedReader(io.BytesIO(npy(GRID)))  # As an object store gives.
    assert_array_equal(read_npy(stream).values, GRID)


def test_rounded_integers_in_a_later_stripe_outweigh_rounded_fractions(write, tune):
    tune(stripe_bytes=8)
    path = write("a.npy", npy(np.array([[0.1], [16_777_217]])))
    (caution,) = read_grid(str(path), np.dtype(np.float32), Options()).cautions
    assert caution.startswith("large integers were rounded")
