"""The registered datasets: on dummy data, by folder, and on the real files, served on loopback."""

import functools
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

THREE = {"train": 1, "validation": 1, "test": 1}
DUMMY_SPLITS = {
    "banking77": {"train": 2, "test": 1},
    "country_flags": {"train": 2},
    "csabstruct": THREE,
    "grid_pairs": {"train": 2},
    "grocery_store": THREE,
    "image_metadata": {"train": 2},
    "landslide_grids": {"train": 2},
    "nested_sequences": {"train": 2},
    "product_images": {"train": 2},
    "quickdraw_strokes": {"train": 2},
    "text_table": {"train": 3},
}


def dummy_data(name):
    return Path(CATALOG[name].code_path).with_name("dummy_data")


for _name, _cls in CATALOG.items():
    _files = {path.name: path.name for path in dummy_data(_name).iterdir()}
    _settings = {"DATASET_CLASS": _cls, "SPLITS": DUMMY_SPLITS[_name], "DL_DOWNLOAD_RESULT": _files}
    globals()[f"Test_{_name}"] = type(
        f"Test_{_name}", (tfds.testing.DatasetBuilderTestCase,), _settings
    )


@pytest.mark.parametrize("name", CATALOG)
def test_reference_path(name):
    assert_matches_reference(CATALOG[name], dummy_data(name))


# The `tfds` command, once for each folder, with downloads answered by dummy data.
BUILD_FOLDERS = """
import pathlib, sys
import tensorflow_datasets as tfds
from tensorflow_datasets.scripts.cli import main
for folder in sys.argv[2:]:
    dummy = pathlib.Path(folder, "dummy_data")
    files = {path.name: path for path in dummy.iterdir()}
    tfds.download.DownloadManager.download = lambda *_: files
    flags = ["--manual_dir", str(dummy), "--data_dir", sys.argv[1]]
    main.main(main._parse_flags(["tfds", "build", folder, *flags]))
"""


def test_tfds_build_by_folder(data_dir):
    done = run(
        "python", "-c", BUILD_FOLDERS, data_dir, *(dummy_data(name).parent for name in CATALOG)
    )
    assert done.returncode == 0, done.stderr
    built = {path.relative_to(data_dir).parts[0] for path in data_dir.rglob("manifest.json")}
    assert built == CATALOG.keys()


def test_collection_and_list(command, write, build, data_dir):
    public = {*tfds.dataset_collection("shardsmith_public").collection.get_collection()}
    assert public == {
        name for name in CATALOG if (dummy_data(name).parent / "CITATIONS.bib").exists()
    }
    assert len(public) == 6
    build(write("a.csv", "x\n1\n"), name="mine")
    output = command("list", "--data-dir", data_dir)[1]
    assert all(name in output for name in [*CATALOG, "mine  train 1"])


@pytest.fixture
def served(monkeypatch):
    """Sends TFDS's downloader to a server on loopback. Returns its files, by name."""
    files = {path.name: path for path in REAL_DATA.rglob("*")}

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return str(files[Path(super().translate_path(path)).name])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=functools.partial(server.serve_forever, 0.01), daemon=True).start()
        original, host = downloader._open_url, f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(
            downloader,
            "_open_url",
            lambda url, **settings: original(f"{host}/{url.rpartition('/')[2]}", **settings),
        )
        yield files
        server.shutdown()


@needs_real_data
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("banking77", {"train": 10_003, "test": 3_080}),
        ("csabstruct", {"train": 1_668, "validation": 295, "test": 226}),
        ("quickdraw_strokes", {"train": 292}),
        ("country_flags", {"train": 249}),
        ("landslide_grids", {"train": 40}),
    ],
)
def test_real_downloads(served, data_dir, name, expected):
    served["test.csv"] = REAL_DATA / "banking77/test.csv"
    info = shardsmith.build(name, data_dir=data_dir).info
    assert {split: each.num_examples for split, each in info.splits.items()} == expected
    assert (info.redistribution_info.license, "@" in info.citation) == (CATALOG[name].LICENSE, True)
    inputs, _ = next(iter(tfds.load(name, split="train", data_dir=data_dir, as_supervised=True)))
    assert inputs.dtype == info.features[info.supervised_keys[0]].tf_dtype


@needs_real_data
def test_a_wrong_checksum_is_refused(served, data_dir):
    served["dev.jsonl"] = served["test.jsonl"]
    with pytest.raises(shardsmith.DataError, match="not the file that was pinned"):
        shardsmith.build("csabstruct", data_dir=data_dir)


@needs_real_data
def test_manual_download(command, data_dir):
    assert "Clone https://" in command("build", "grocery_store", "--data-dir", data_dir)[1]
    output = command(
        "build", "grocery_store", "--manual-dir", REAL_DATA / "grocery", "--data-dir", data_dir
    )[1]
    assert all(each in output for each in ["211 examples", "81 classes", "43 classes"])
    assert (
        tfds.builder("grocery_store", data_dir=data_dir).info.features["label"].names[1]
        == "Granny-Smith"
    )
