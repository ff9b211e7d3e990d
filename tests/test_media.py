"""A new kind of file is one class and one registration."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import shardsmith
from shardsmith.errors import UnreadableFile
from shardsmith.sources.media import grid, registry
from shardsmith.sources.media.medium import FileFacts, Media, Preview
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, picture, rows, saved


class BeepMedia(Media):
    """A toy sound format: the bytes BEEP, and then one byte a sample."""

    kind = "beep"
    suffixes = frozenset({".beep"})
    feature = tfds.features.Tensor(shape=(None,), dtype=np.int64)

    def inspect_file(self, location):
        content = Path(location).read_bytes()
        if not content.startswith(b"BEEP"):
            raise UnreadableFile("it does not beep. Record it again.")
        return FileFacts(shape=(len(content) - 4,))

    def load(self, references):
        locations = references.field("location").to_pylist()
        return pa.array([list(Path(location).read_bytes()[4:]) for location in locations])

    @classmethod
    def preview(cls, feature, value, value_range):
        if np.ndim(value) != 1:
            return None
        return Preview(Image.fromarray(value[None].astype(np.uint8)).convert("RGB"))


@pytest.fixture(autouse=True)
def registration(monkeypatch):
    monkeypatch.setattr(registry, "MEDIA", (*registry.MEDIA, BeepMedia))


@pytest.fixture
def class_folders(write, source):
    write("high/1.beep", b"BEEP\x07\x08\x09")
    write("low/2.beep", b"BEEP\x01")
    return source


def test_class_folders_of_a_new_medium_build(build, class_folders):
    assert rows(build(class_folders)) == [
        {"beep": [7, 8, 9], "file_name": "high/1.beep", "label": 0},
        {"beep": [1], "file_name": "low/2.beep", "label": 1},
    ]


def test_a_new_medium_matches_the_writer_of_tfds(class_folders):
    assert_matches_reference(shardsmith.ImageBuilder, class_folders)


def test_a_new_medium_loads_in_padded_batches(build, class_folders):
    (batch,) = shardsmith.load(build(class_folders), split="train", batch_size=2)
    assert batch["beep"].numpy().tolist() == [[7, 8, 9], [1, 0, 0]]


def test_a_new_medium_is_drawn_in_the_report(build, command, class_folders, data_dir, tmp_path):
    build(class_folders, name="beeps")
    command("show", "beeps", "--html", tmp_path / "report.html", "--data-dir", data_dir)
    assert (tmp_path / "report.html").read_text().count('alt="beep"') == 2


def test_a_new_medium_joins_a_table(write, build, class_folders):
    write("metadata.csv", "id,pitch\n2,110\n1,880\n")
    assert column(build(class_folders), "pitch") == [880, 110]


def test_a_new_medium_pairs_with_images(write, build, source):
    write("input_1.png", saved(picture()))
    write("target_1.beep", b"BEEP\x05")
    assert column(build(source), "target") == [[5]]


def test_a_new_medium_can_be_declared(write, build, source):
    write("1.raw", b"BEEP\x05")
    built = build(source, pairs={"sound": "{id}.raw"}, features={"sound": "beep"})
    assert column(built, "sound") == [[5]]


def test_a_bad_file_of_a_new_medium_is_named(write, refusal, class_folders):
    write("low/3.beep", b"BOOP")
    assert "low/3.beep: it does not beep" in refusal(class_folders)


def test_a_medium_with_no_tiles_refuses_them(refusal, class_folders):
    assert "'beep' cannot be cut into tiles" in refusal(class_folders, tile=2)


def test_a_text_grid_is_parsed_once(write, build, source, monkeypatch):
    parsed, read_grid = [], grid.read_grid

    def recording(location, *arguments):
        parsed.append(Path(location).name)
        return read_grid(location, *arguments)

    monkeypatch.setattr(grid, "read_grid", recording)
    write("input_1.csv", "1.5,2\n3,4\n")
    write("label_1.csv", "5.5,6\n7,8\n")
    assert column(build(source), "label") == [[[5.5, 6], [7, 8]]]
    assert parsed == ["input_1.csv", "label_1.csv"]
