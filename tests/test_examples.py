"""The scripts in examples/, on tiny data."""

import re
import runpy
import sys

import keras
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests.helpers import REPOSITORY


@pytest.fixture
def script(monkeypatch, data_dir, capsys):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(data_dir))
    monkeypatch.syspath_prepend(REPOSITORY / "examples")

    def script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(REPOSITORY / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return script


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("train_text.py", "text_table"),
        ("train_sequences.py", "nested_sequences"),
        ("train_image_metadata.py", "image_metadata"),
        ("train_products.py", "product_images"),
        ("train_grids.py", "grid_pairs"),
    ],
)
def test_training_lowers_the_loss(script, samples, data_dir, name, job):
    keras.utils.set_random_seed(0)
    losses = [*map(float, re.findall(r"loss: (\S+)", script(name, samples[job])))]
    assert losses[-1] < losses[0]
    assert tfds.builder(job, data_dir=data_dir).is_prepared()


def test_gallery(script, tmp_path):
    script("gallery.py", tmp_path / "gallery.png")
    assert (
        Image.open(tmp_path / "gallery.png").size
        == Image.open(REPOSITORY / "docs/gallery.png").size
    )


def test_demo(script, tmp_path):
    assert script("demo.py", tmp_path).count("Two examples, from tfds.load") == 5
    assert "grid_pairs" in (tmp_path / "report.html").read_text()
