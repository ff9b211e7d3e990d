"""`shardsmith check`, `shardsmith init`, and recipes."""

import json
import tomllib

import pytest

from tests.helpers import REAL_DATA, column, needs_real_data, picture, saved, shard_bytes


@pytest.fixture
def photos(write, source):
    for name, seed in [
        ("train/1.png", 1),
        ("train/2.png", 2),
        ("test/3.png", 1),
        ("test/9.png", 9),
    ]:
        write(name, saved(picture(seed)))
    write("train/4.png", "")
    write("metadata.csv", "id,x\n1,a\n2,b\n3,c\n4,d\n5,e\n6\n")
    return source


def test_check_lists_everything_and_writes_nothing(photos, command, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    code, output = command("check", photos, "--json")
    found = json.loads(output)
    assert (code, found["ok"], sorted(tmp_path.rglob("*"))) == (1, False, before)
    assert found["counts"] == {
        "bad row": 1,
        "bad file": 1,
        "file with no row": 1,
        "row with no file": 1,
    }
    assert (found["splits"], found["features"]["image"]) == (
        {"train": 2, "test": 1},
        "image[4,6,3]",
    )
    assert found["warnings"] == [
        "test has 1 file identical to one in train: test/3.png and train/1.png"
    ]
    code, output = command("check", photos, "--unmatched", "skip", "--bad-rows", "skip")
    assert (code, "4 problems" in output, "It would build." in output) == (0, True, True)


def test_check_finds_rows_in_two_splits_and_all_unreadable_files(write, source, command):
    write("train.csv", "id,text\n1,a\n2,b\n")
    write("test.csv", "id,text\n3,c\n4,b\n")
    assert (
        f"{source}/test.csv, line 3 and {source}/train.csv, line 3" in command("check", source)[1]
    )
    write("train.csv", b"\xff")
    write("test.csv", "a,a\nx,y")
    assert len(json.loads(command("check", source, "--json")[1])["problems"]) == 2


def test_init_then_build_from_another_folder(photos, command, build, tmp_path):
    recipe = tmp_path / "photos.toml"
    assert command("init", photos, "--output", recipe)[0] == 0
    written = tomllib.loads(recipe.read_text())
    assert (written["source"], written["metadata"], written["id_column"]) == (
        "source",
        "metadata.csv",
        "id",
    )
    assert "exists already" in command("init", photos, "--output", recipe)[1]
    recipe.write_text(
        recipe.read_text().replace("# unmatched", "unmatched").replace("# bad_rows", "bad_rows")
    )
    direct = build(photos, unmatched="skip", bad_rows="skip")
    assert sorted(shard_bytes(build(recipe)).values()) == sorted(shard_bytes(direct).values())


def test_recipe_as_windows_saves_it(write, build):
    write("a.csv", "x\n1\n")
    recipe = write("r.toml", '\ufeffsource = "a.csv"\r\nfeatures.x = "text"\r\n')
    assert column(build(recipe), "x") == ["1"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('source = "a.csv"\nid-colum = "x"', "Did you mean 'id_column'?"),
        ("source = \u201ca.csv\u201d", "line 1, column 10"),
        ('source = "a.csv"\nshuffle = "no"', "shuffle must be true or false"),
        ('format_version = 2\nsource = "a.csv"', "later shardsmith"),
        ("shuffle = false", "needs a source"),
        (b'\nsource = "\xe9"', "line 2: this is not utf-8"),
    ],
)
def test_bad_recipes(write, refusal, content, expected):
    message = refusal(write("r.toml", content))
    assert "r.toml" in message
    assert expected in message


EDITS = {
    "banking77": [],
    "csabstruct": [],
    "quickdraw_raw": [],
    "country_codes": [],
    "bccd": ['unmatched = "skip"'],
    "grocery": [
        'unmatched = "skip"',
        'lookups.column_2 = "classes.csv"',
    ],
    "flags": [f'metadata = "{REAL_DATA}/country_codes/country-codes.csv"', 'unmatched = "skip"'],
    "landlab_grids": ['features.grid = "float32[?,?]"'],
    "plotly_grids": ['pairs.grid = "{id}.csv"', 'features.grid = "float32[?,?]"'],
    "csv_spectrum": ['files = "simple.csv"'],
    "parquet_nested": ['files = "nested_lists*"'],
}


@needs_real_data
@pytest.mark.parametrize("name", EDITS)
def test_real_sets_need_at_most_three_edits(command, tmp_path, data_dir, name):
    recipe = tmp_path / "recipe.toml"
    assert command("init", REAL_DATA / name, "--output", recipe)[0] == 0
    recipe.write_text("\n".join([recipe.read_text(), *EDITS[name]]))
    code, output = command("build", recipe, "--data-dir", data_dir)
    assert code == 0, output


def test_setting_the_found_types_changes_nothing(write, command, build, tmp_path):
    path, recipe = write("a.csv", "label,x\n1,a\n5,b\n"), tmp_path / "a.toml"
    command("init", path, "-o", recipe)
    recipe.write_text(recipe.read_text().replace("# features.", "features."))
    assert "features" in tomllib.loads(recipe.read_text())
    assert column(build(recipe), "label") == [1, 5]
    assert command("init", tmp_path / "absent.csv", "-o", tmp_path / "b.toml")[0] == 1
