"""The registered datasets: on dummy data, by folder, and on the real files, served on loopback."""

import http.server
import threading
from pathlib import Path

import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader

import shardsmith
from shardsmith.datasets import CATALOG
from shardsmith.testing import assert_matches_reference
from tests.helpers import REAL_DATA, needs_real_data, run

ONE_IN_EACH_SPLIT = {"train": 1, "validation": 1, "test": 1}
DUMMY_SPLITS = {
    "banking77": {"train": 2, "test": 1},
    "blood_cell_boxes": {"validation": 1, "test": 1},
    "climate_grids": {"train": 2},
    "country_flags": {"train": 2},
    "csabstruct": ONE_IN_EACH_SPLIT,
    "grid_pairs": {"train": 2},
    "grocery_store": ONE_IN_EACH_SPLIT,
    "image_metadata": {"train": 2},
    "landslide_grids": {"train": 2},
    "nested_sequences": {"train": 2},
    "product_images": {"train": 2},
    "quickdraw_strokes": {"train": 2},
    "spoken_digits": {"train": 2},
    "text_table": {"train": 3},
    "wnut17": {"train": 2, "validation": 1},
    "weather": {"train": 61, "test": 1},
}


def dummy_data(name):
    return Path(CATALOG[name].code_path).with_name("dummy_data")


def dummy_names(name):
    files = [path for path in dummy_data(name).rglob("*") if path.is_file()]
    return [path.relative_to(dummy_data(name)).as_posix() for path in files]


def tfds_test_case(name):
    """Returns the class of tests that TFDS asks of every builder."""
    settings = {
        "DATASET_CLASS": CATALOG[name],
        "SPLITS": DUMMY_SPLITS[name],
        "DL_DOWNLOAD_RESULT": {file: file for file in dummy_names(name)},
    }
    return type(f"Test_{name}", (tfds.testing.DatasetBuilderTestCase,), settings)


# pytest collects the classes that it finds among a module's names.
globals().update({f"Test_{name}": tfds_test_case(name) for name in CATALOG})


@pytest.mark.parametrize("name", CATALOG)
def test_dummy_data_matches_the_reference(name):
    assert_matches_reference(CATALOG[name], dummy_data(name))


# The `tfds` command, once for each folder, with downloads answered by dummy data.
BUILD_FOLDERS = """
import pathlib, sys
import tensorflow_datasets as tfds
from tensorflow_datasets.scripts.cli import main
for folder in sys.argv[2:]:
    dummy = pathlib.Path(folder, "dummy_data")
    files = {str(path.relative_to(dummy)): path for path in dummy.rglob("*.*")}
    tfds.download.DownloadManager.download = lambda *_: files
    flags = ["--manual_dir", str(dummy), "--data_dir", sys.argv[1]]
    main.main(main._parse_flags(["tfds", "build", folder, *flags]))
"""


def test_the_tfds_command_builds_each_folder(data_dir):
    folders = [dummy_data(name).parent for name in CATALOG]
    done = run("python", "-c", BUILD_FOLDERS, data_dir, *folders)
    assert done.returncode == 0, done.stderr
    built = {path.relative_to(data_dir).parts[0] for path in data_dir.rglob("manifest.json")}
    assert built == set(CATALOG)


def test_the_collection_has_the_datasets_that_cite_a_source():
    public = set(tfds.dataset_collection("shardsmith_public").collection.get_collection())
    cited = {name for name in CATALOG if dummy_data(name).with_name("CITATIONS.bib").exists()}
    assert public == cited
    assert len(public) == 11


def test_list_shows_the_catalog(command, data_dir):
    _, output = command("list", "--data-dir", data_dir)
    assert [name for name in CATALOG if name not in output] == []


def test_list_shows_what_is_built(command, write, build, data_dir):
    build(write("a.csv", "x\n1\n"), name="mine")
    _, output = command("list", "--data-dir", data_dir)
    assert "mine  train 1" in output


@pytest.fixture
def served(monkeypatch):
    """Sends TFDS's downloader to a server on loopback. Returns its files, by name."""
    files = {path.name: path for path in REAL_DATA.rglob("*")}
    open_url = downloader._open_url

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            folder, name = Path(super().translate_path(path)).parts[-2:]
            return str(files.get(f"{folder}/{name}") or files[name])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:

        def open_on_loopback(url, **settings):
            file_name = "/".join(url.split("/")[-2:])
            return open_url(f"http://127.0.0.1:{server.server_port}/{file_name}", **settings)

        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloader, "_open_url", open_on_loopback)
        quick_to_stop = {"poll_interval": 0.01}
        threading.Thread(target=server.serve_forever, kwargs=quick_to_stop, daemon=True).start()
        yield files
        server.shutdown()


@needs_real_data
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("banking77", {"train": 10_003, "test": 3_080}),
        ("csabstruct", {"train": 1_668, "validation": 295, "test": 226}),
        ("quickdraw_strokes", {"train": 292}),
        ("country_flags", {"train": 249}),
        ("weather", {"train": 2_134, "test": 672}),
        ("landslide_grids", {"train": 40}),
        ("climate_grids", {"train": 12}),
        ("spoken_digits", {"train": 60}),
        ("wnut17", {"train": 3_394, "validation": 1_009}),
    ],
)
def test_real_downloads_build_and_load(served, data_dir, name, counts):
    served["test.csv"] = REAL_DATA / "banking77/test.csv"  # Other sets have a file of this name.
    info = shardsmith.build(name, data_dir=data_dir).info
    assert {split.name: split.num_examples for split in info.splits.values()} == counts
    assert info.redistribution_info.license == CATALOG[name].LICENSE
    assert "@" in info.citation
    inputs, _ = next(iter(tfds.load(name, split="train", data_dir=data_dir, as_supervised=True)))
    assert inputs.dtype == info.features[info.supervised_keys[0]].tf_dtype


@needs_real_data
def test_the_detection_set_downloads_with_all_its_boxes(served, data_dir):
    cells = REAL_DATA / "coco_cells"
    served |= {path.relative_to(cells).as_posix(): path for path in cells.glob("*/*")}
    builder = shardsmith.build("blood_cell_boxes", data_dir=data_dir)
    counts = {
        split: sum(len(objects["label"]) for _, objects in examples)
        for split, examples in builder.as_dataset(as_supervised=True).items()
    }
    assert counts == {"validation": 470, "test": 221}


@needs_real_data
def test_a_wrong_checksum_is_refused(served, data_dir):
    served["dev.jsonl"] = served["test.jsonl"]
    with pytest.raises(shardsmith.DataError, match="not the file that was pinned"):
        shardsmith.build("csabstruct", data_dir=data_dir)


def test_a_manual_download_that_is_absent_gets_instructions(command, data_dir):
    _, output = command("build", "grocery_store", "--data-dir", data_dir)
    assert "Clone https://" in output


@needs_real_data
def test_a_manual_download_builds(command, data_dir):
    flags = ["--manual-dir", REAL_DATA / "grocery", "--data-dir", data_dir]
    _, output = command("build", "grocery_store", *flags)
    assert "211 examples" in output
    assert "81 classes" in output
    assert "43 classes" in output
    label = tfds.builder("grocery_store", data_dir=data_dir).info.features["label"]
    assert label.names[1] == "Granny-Smith"
