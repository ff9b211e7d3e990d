"""Runs the scripts in examples/ on tiny data."""

import re
import runpy
import sys

import keras
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests.helpers import REPOSITORY


@pytest.fixture
def run_script(monkeypatch, data_dir, capsys):
    """Runs a script of examples/ in this process, and returns what it printed."""
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(data_dir))
    monkeypatch.syspath_prepend(REPOSITORY / "examples")

    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(REPOSITORY / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run_script


@pytest.mark.parametrize(
    ("script", "sample"),
    [
        ("train_text.py", "text_table"),
        ("train_sequences.py", "nested_sequences"),
        ("train_image_metadata.py", "image_metadata"),
        ("train_products.py", "product_images"),
        ("train_grids.py", "grid_pairs"),
    ],
)
def test_training_lowers_the_loss(run_script, samples, data_dir, script, sample):
    keras.utils.set_random_seed(0)
    output = run_script(script, samples[sample])
    losses = [float(loss) for loss in re.findall(r"loss: (\S+)", output)]
    assert losses[-1] < losses[0]
    assert tfds.builder(sample, data_dir=data_dir).is_prepared()


def test_gallery_has_the_size_of_the_manuals_picture(run_script, tmp_path):
    run_script("gallery.py", tmp_path / "gallery.png")
    gallery = Image.open(tmp_path / "gallery.png")
    assert gallery.size == Image.open(REPOSITORY / "docs/gallery.png").size


def test_demo_loads_five_datasets_and_writes_a_report(run_script, tmp_path):
    output = run_script("demo.py", tmp_path)
    assert output.count("Two examples, from tfds.load") == 5
    assert "grid_pairs" in (tmp_path / "report.html").read_text()
