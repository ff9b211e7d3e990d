"""Tests `shardsmith check`, `shardsmith init`, and recipes."""

import json
import tomllib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from shardsmith.builders import recipes
from tests.helpers import REAL_DATA, column, needs_real_data, picture, saved, shard_bytes


@pytest.fixture
def photos(write, source):
    """Returns a folder with four kinds of problem, and with one image that is in both splits."""
    write("train/1.png", saved(picture(seed=1)))
    write("train/2.png", saved(picture(seed=2)))
    write("train/4.png", "")
    write("test/3.png", saved(picture(seed=1)))
    write("test/9.png", saved(picture(seed=9)))
    write("metadata.csv", "id,x\n1,a\n2,b\n3,c\n4,d\n5,e\n6\n")
    return source


@pytest.fixture
def findings(command):
    """Runs `shardsmith check --json`, and returns what it printed."""

    def findings(source):
        _, output = command("check", source, "--json")
        return json.loads(output)

    return findings


@pytest.fixture
def init(command, tmp_path):
    """Runs `shardsmith init`, and returns the path of the recipe."""

    def init(source, *flags):
        recipe = tmp_path / "recipe.toml"
        code, output = command("init", source, "--output", recipe, *flags)
        assert code == 0, output
        return recipe

    return init


def uncomment(recipe, key):
    recipe.write_text(recipe.read_text().replace(f"# {key}", key))


def test_check_fails_if_the_build_would_stop(photos, command):
    code, output = command("check", photos, "--json")
    assert code == 1
    assert json.loads(output)["ok"] is False


def test_check_writes_nothing(photos, command, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    command("check", photos)
    assert sorted(tmp_path.rglob("*")) == before


def test_check_counts_every_kind_of_problem(photos, findings):
    assert findings(photos)["counts"] == {
        "bad row": 1,
        "bad file": 1,
        "file with no row": 1,
        "row with no file": 1,
    }


def test_check_says_what_it_would_build(photos, findings):
    result = findings(photos)
    assert result["splits"] == {"train": 2, "test": 1}
    assert result["features"]["image"] == "image[4,6,3]"


def test_check_passes_if_the_problems_are_to_be_skipped(photos, command):
    code, output = command("check", photos, "--unmatched", "skip", "--bad-rows", "skip")
    assert code == 0
    assert "4 problems" in output
    assert "It would build." in output


def test_check_warns_of_a_file_in_two_splits(photos, findings):
    assert findings(photos)["warnings"] == [
        "test has 1 file identical to one in train: test/3.png and train/1.png. "
        "Set duplicates to together or drop."
    ]


def test_check_warns_of_a_row_in_two_splits(write, source, command):
    write("train.csv", "id,text\n1,a\n2,b\n")
    write("test.csv", "id,text\n3,c\n4,b\n")
    _, output = command("check", source)
    assert f"{source}/test.csv, line 3 and {source}/train.csv, line 3" in output


def test_check_lists_every_unreadable_file(write, source, findings):
    write("train.csv", b"\xff")
    write("test.csv", "a,a\nx,y")
    assert len(findings(source)["problems"]) == 2


def test_init_writes_the_source_from_the_recipes_folder(photos, init):
    assert tomllib.loads(init(photos).read_text())["source"] == "source"


def test_init_writes_the_inferred_options(photos, init):
    content = tomllib.loads(init(photos).read_text())
    assert content["metadata"] == "metadata.csv"
    assert content["id_column"] == "id"


def test_init_does_not_overwrite_a_recipe(photos, init, command):
    _, output = command("init", photos, "--output", init(photos))
    assert "exists already" in output


def test_init_refuses_a_source_that_is_not_there(command, tmp_path):
    code, _ = command("init", tmp_path / "absent.csv", "-o", tmp_path / "a.toml")
    assert code == 1


def test_init_refuses_a_value_that_toml_cannot_hold(write, command, tmp_path):
    flags = ["--features", '{"x": null}', "-o", tmp_path / "a.toml"]
    _, output = command("init", write("a.csv", "x\n1\n"), *flags)
    assert "A recipe cannot hold features" in output


def test_recipe_with_its_hints_taken_builds_the_same_bytes(photos, init, build):
    recipe = init(photos)
    uncomment(recipe, "unmatched")
    uncomment(recipe, "bad_rows")
    direct = build(photos, unmatched="skip", bad_rows="skip")
    assert sorted(shard_bytes(build(recipe)).values()) == sorted(shard_bytes(direct).values())


def test_setting_the_inferred_types_keeps_the_class_ids(write, init, build):
    recipe = init(write("a.csv", "label,x\n1,a\n5,b\n"))
    uncomment(recipe, "features.")
    assert "features" in tomllib.loads(recipe.read_text())
    assert column(build(recipe), "label") == [1, 5]


def test_key_added_below_a_mapping_is_an_option_of_its_own(write, init):
    recipe = init(write("a.csv", "x\n1\n"), "--features", "x=text")
    content = tomllib.loads(recipe.read_text() + "shuffle = false\n")
    assert content["shuffle"] is False


TOML_VALUES = st.recursive(
    st.text() | st.booleans() | st.integers() | st.floats(allow_nan=False),
    lambda items: st.lists(items, max_size=3) | st.dictionaries(st.text(), items, max_size=3),
)


@given(key=st.text(), value=TOML_VALUES)
@example(key="a.b \x1b", value="\x00\x1b\x7f\n'\"\\")
@example(key="lookups", value=[{"a": {"b": []}}, {}])
def test_entry_is_one_line_that_reads_back(key, value):
    line = recipes.entry(key, value)
    assert "\n" not in line
    assert tomllib.loads(line) == {key: value}


def test_regular_expression_is_written_as_typed():
    assert recipes.entry("id_pattern", r"_(\d+)") == r"id_pattern = '_(\d+)'"


def test_recipe_may_have_a_byte_order_mark_and_windows_line_ends(write, build):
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
def test_bad_recipe_is_refused_by_name(write, refusal, content, expected):
    message = refusal(write("r.toml", content))
    assert "r.toml" in message
    assert expected in message


# The lines that each real set's recipe needs, on top of what `init` writes.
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
    "flags": [],
    "landlab_grids": ['features.grid = "float32[?,?]"'],
    "plotly_grids": ['pairs.grid = "{id}.csv"', 'features.grid = "float32[?,?]"'],
    "csv_spectrum": ['files = "simple.csv"'],
    "parquet_nested": ['files = "nested_lists*"'],
}


@needs_real_data
@pytest.mark.parametrize("name", EDITS)
def test_real_sets_need_at_most_three_edits(init, command, data_dir, name):
    recipe = init(REAL_DATA / name)
    recipe.write_text("\n".join([recipe.read_text(), *EDITS[name]]))
    code, output = command("build", recipe, "--data-dir", data_dir)
    assert code == 0, output
