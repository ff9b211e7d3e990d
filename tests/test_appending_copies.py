"""An append warns of new examples that another split has stored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import shardsmith
from tests.helpers import column, picture, saved

HALVES = {"train": 0.5, "test": 0.5}
ADVICE = "Build without append, and set duplicates to together or drop."
UNCOMPARED = "not compared with all those stored in"


@pytest.fixture
def grow(build, source):
    return lambda **options: build(source, **{"name": "grown", "append": True} | options)


@pytest.fixture
def stored(write, grow):
    """The folder of a dataset with a row in each split, whose source has gained a copy."""
    write("train/a.csv", "id,text,n,label\n1,good,1,a\n")
    write("test/a.csv", "id,text,n,label\n2,bad,2,a\n")
    folder = Path(grow().data_dir)
    write("train/b.csv", "id,n,text,label\n3,1,good,a\n4,2,bad,c\n")
    return folder


def test_a_new_row_is_named_if_another_split_has_it(stored, grow, source, warned):
    grow()
    assert warned().splitlines()[-1] == (
        "grown: train gains 1 row identical to one stored in test: "
        f"{source}/train/b.csv, line 3. {ADVICE}"
    )


def test_check_warns_as_the_append_does(stored, grow, source, data_dir, warned):
    options = {"name": "grown", "data_dir": data_dir, "append": True, "shuffle": False}
    warnings = shardsmith.check(source, **options).warnings
    grow()
    assert sorted(warned().splitlines()) == [f"grown: {each}" for each in sorted(warnings)]


@pytest.mark.parametrize(
    "sizes", [{}, {"piece_bytes": 900, "pile_bytes": 2000, "file_read_bytes": 400}]
)
def test_the_counts_are_those_of_pandas_over_all_segments(write, grow, tune, warned, sizes):
    tune(**sizes)
    random, found = np.random.default_rng(0), []
    for name in "abc":
        write(f"{name}.csv", "text\n" + "".join(f"s {n}\n" for n in random.integers(0, 500, 150)))
        built = grow(splits=HALVES)
        found.append({split: column(built, "text", split) for split in HALVES})
    sentences = warned()
    for split, other in (("train", "test"), ("test", "train")):
        count = pd.Series(found[2][split][len(found[1][split]) :]).isin(found[1][other]).sum()
        assert f"{split} gains {count} rows identical to one stored in {other}" in sentences


@pytest.mark.parametrize("options", [{}, {"tile": 8}], ids=["whole", "tiles"])
def test_a_new_image_is_named_if_another_split_has_it(write, grow, warned, options):
    write("train/a.png", saved(picture(0, 8, 8)))
    write("test/b.png", saved(picture(1, 8, 8)))
    grow(**options)
    write("test/c.png", saved(picture(0, 8, 8)))
    write("test/d.png", saved(picture(1, 8, 8)))
    grow(**options)
    assert "test gains 1 file identical to one stored in train: test/c.png." in warned()


def test_images_on_s3_get_the_digests_of_local_ones(write, grow, build, bucket, s3_server):
    for names in (["train/1.png", "test/2.png"], ["test/1.png"]):
        for name in names:
            image = write(name, saved(picture(int(Path(name).stem))))
            s3_server.write(f"{bucket}/in/{name}", image.read_bytes())
        build(f"{bucket}/in", name="grown", data_dir=f"{bucket}/data", append=True)
        local = {file.name: file.read_bytes() for file in Path(grow().data_dir).glob("*.digests")}
    remote = s3_server.files(f"{bucket}/data/grown/1.0.0")
    assert len(local) == 3
    assert {name: remote[name] for name in remote if name.endswith(".digests")} == local


def test_a_second_split_is_told_that_it_was_not_compared(write, grow, warned):
    write("train/a.csv", "text\ngood\n")
    grow()
    write("test/a.csv", "text\ngood\n")
    grow()
    assert f"{UNCOMPARED} 'train'" in warned()


def test_a_manifest_without_digests_is_appended_to_with_a_warning(stored, grow, warned):
    manifest = json.loads((stored / "manifest.json").read_text())
    del manifest["digests"]
    (stored / "manifest.json").write_text(json.dumps(manifest))
    for file in stored.glob("*.digests"):
        file.unlink()
    grow()
    assert f"{UNCOMPARED} 'test'" in warned()


def test_a_build_without_append_brings_the_comparison_back(stored, write, grow, warned):
    (stored / "test-00000.digests").write_bytes(bytes(24))
    grow()
    assert f"{UNCOMPARED} 'test'" in warned()
    grow(append=False)
    write("train/c.csv", "id,n,text,label\n5,2,bad,c\n")
    grow()
    assert "train gains 1 row" in warned()


def test_verify_checks_the_digests_that_an_append_carried_over(stored, grow, data_dir):
    grow()
    (stored / "test-00000.digests").write_bytes(bytes(24))
    with pytest.raises(shardsmith.DataError, match=r"test-00000\.digests is damaged"):
        shardsmith.verify("grown", data_dir=data_dir)


def test_the_stored_digests_never_change(build, write, source, both_kernel_modes):
    row = {"text": ["longer than a word"], "n": [7], "x": [0.5], "tags": [["a", "b"]]}
    rows = build({"train": pa.table(row), "test": pa.table(row)})
    write(
        "train/a.npy",
        b"\x93NUMPY\x01\x00\x36\x00"
        + b"{'descr':'|u1','fortran_order':False,'shape':(1,2)}  \n\1\2",
    )
    write("test/b.npy", (source / "train/a.npy").read_bytes())
    stored = [
        Path(each.data_dir, "train-00000.digests").read_bytes() for each in (rows, build(source))
    ]
    expected = ["2863104747694f4d", "2f5fff0642641dc2"]
    header = b"SHARDDIG\1\0\0\0\0\0\0\0".hex()
    assert [each.hex() for each in stored] == [f"{header}{digest}" for digest in expected]
