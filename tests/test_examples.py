"""Runs the scripts in examples/ on tiny data, and those for banking77 on the real files too."""

import json
import re
import runpy
import sys

import keras
import numpy as np
import pytest
import tensorflow_datasets as tfds
import torch
from PIL import Image

import shardsmith
from shardsmith.datasets import CATALOG
from tests.helpers import REAL_DATA, REPOSITORY, needs_real_data, run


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


def test_wave_runs_are_learnt(run_script, samples):
    keras.utils.set_random_seed(0)
    output = run_script("train_wave_runs.py", samples["wave_runs"])
    assert float(re.findall(r"val_loss: (\S+)", output)[-1]) < 0.15  # Heights vary by about 0.3.


def test_the_detector_finds_objects_that_it_has_not_seen(run_script, samples):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # More would spin while other tests hold the cores.
    try:
        output = run_script("train_detector.py", samples["detection"], 48, 150)
    finally:
        torch.set_num_threads(threads)
    assert int(re.search(r"were found: (\d+)%", output)[1]) >= 60


def test_gallery_has_the_size_of_the_manuals_picture(run_script, tmp_path):
    run_script("gallery.py", tmp_path / "gallery.png")
    gallery = Image.open(tmp_path / "gallery.png")
    assert gallery.size == Image.open(REPOSITORY / "docs/gallery.png").size


def test_demo_loads_every_sample_and_writes_a_report(run_script, samples, tmp_path):
    output = run_script("demo.py", tmp_path)
    assert output.count("Two examples, from tfds.load") == len(samples)
    assert "grid_pairs" in (tmp_path / "report.html").read_text()


def write_questions(folder):
    """Writes files like banking77's. One word of a question tells which of ten intents it has."""
    random = np.random.default_rng(0)
    intents = [f"topic{number}" for number in range(10)]
    (folder / "categories.json").write_text(json.dumps(intents))
    for split, count in {"train": 1_000, "test": 100}.items():
        lines = [
            f"{random.choice(['Why', 'Where'])} is my {intent}?,{intent}\n"
            for intent in random.choice(intents, count)
        ]
        (folder / f"{split}.csv").write_text("text,category\n" + "".join(lines))
    return folder


@pytest.fixture(scope="module", params=["made up", pytest.param("real", marks=needs_real_data)])
def banking77_dir(request, tmp_path_factory):
    """A data dir with the one build of banking77 that all three frameworks read."""
    source = REAL_DATA / "banking77"
    if request.param == "made up":
        source = write_questions(tmp_path_factory.mktemp("questions"))
    data_dir = tmp_path_factory.mktemp("data")
    shardsmith.build(source, name="banking77", data_dir=data_dir, **CATALOG["banking77"].OPTIONS)
    return data_dir


def accuracy_in(output):
    return float(re.search(r"Test accuracy: (\S+)%", output)[1])


def test_keras_learns_banking77(run_script, banking77_dir, monkeypatch):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(banking77_dir))
    keras.utils.set_random_seed(0)
    assert accuracy_in(run_script("banking77_keras.py")) > 75


@pytest.mark.parametrize("script", ["banking77_torch.py", "banking77_jax.py"])
def test_other_frameworks_learn_banking77_without_tensorflow(banking77_dir, script):
    process = run(
        "python",
        "-X",
        "importtime",
        REPOSITORY / "examples" / script,
        TFDS_DATA_DIR=str(banking77_dir),
        OMP_NUM_THREADS="1",  # PyTorch's threads spin while other tests hold the cores.
    )
    imported = re.findall(r"^import time:.*\| +(\S+)$", process.stderr, re.MULTILINE)
    assert process.returncode == 0, process.stderr[-2000:]
    assert accuracy_in(process.stdout) > 75
    assert "shardsmith" in imported
    assert "tensorflow" not in imported
