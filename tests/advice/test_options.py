"""The advice about options, flags and builders' classes works when it is followed."""

import json

import pandas as pd
import pytest
import tensorflow_datasets as tfds

import shardsmith
from tests.helpers import column, picture, rows, saved

TABLE = "n,day,tags\n" + "".join(f"{n},01/02/2024,a\n" for n in range(13, 33))
DAY_FIRST = {"date_format": "%d/%m/%Y"}

# The options that fail, words of the advice, and the options that follow it.
FOR_TABLES = [
    ({"date_format": None}, "Set date_format to '%d/%m/%Y'", DAY_FIRST),
    ({"date_format": "%d/%m"}, "as in %d/%m/%Y", DAY_FIRST),
    ({"encoding": "ansi-text"}, "utf-8, utf-16 and cp1252", {"encoding": "cp1252"}),
    ({"delimiter": ", "}, "one ASCII character", {"delimiter": ","}),
    ({"bad_row": "skip"}, "Did you mean 'bad_rows'?", {"bad_rows": "skip"}),
    ({"bad_rows": "ignore"}, "'error' or 'skip'", {"bad_rows": "skip"}),
    ({"num_shards": 0}, "from 1 up", {"num_shards": 1}),
    ({"columns": "n"}, "must be a list", {"columns": ["n"]}),
    ({"columns": ["tag"]}, "Did you mean 'tags'?", {"columns": ["tags"]}),
    ({"na_values": [None]}, "text or numbers", {"na_values": ["None", 13]}),
    ({"supervised_keys": ["n"]}, "an input, a target", {"supervised_keys": ["n", "tags"]}),
    ({"splits": {"a": 80, "b": 20}}, "from 0 to 1", {"splits": {"a": 0.8, "b": 0.2}}),
    ({"splits": {"a": 0.5}}, "add up to 1", {"splits": {"a": 0.5, "b": 0.5}}),
    ({"splits": {"all": 1}}, "letters, digits, '_' and '-'", {"splits": {"all_rows-1": 1}}),
    ({"column_names": ["a"]}, "3 cells", {"column_names": ["a", "b", "c"], "header": True}),
    ({"beam_options": "DirectRunner"}, "Use processes", {"beam_options": "processes"}),
]
FOR_IMAGES = [
    ({"resize": "2 by 3"}, "as in 224x160", {"resize": "224x160"}),
    ({"resize": 2, "max_side": 2}, "resize or max_side, not both", {"max_side": 2}),
    ({"jpeg_quality": 101}, "from 1 to 100", {"jpeg_quality": 100}),
    ({"id_pattern": r"prod_\d+"}, r"as in prod_(\d+)", {"id_pattern": r"prod_(\d+)"}),
    ({"label_pattern": "[a-z]+"}, "as in ^([a-z]+)", {"label_pattern": "^([a-z]+)"}),
    ({"metadata": 1}, "a file or a table", {"metadata": pd.DataFrame({"id": [1]})}),
]
# A table, words of the note that it gets, the options that follow them, and its last row.
NOTES = [
    ("a  b\nx  1\n", "Set delimiter if", {"delimiter": ",", "header": True}, {"a  b": "x  1"}),
    (
        "Notes\n\nsmall print\nk,n\nx,3\ny,4\n",
        "Set skip_rows",
        {"skip_rows": 3},
        {"k": "y", "n": 4},
    ),
    ("label\n3\n7\n", "make it label", {"features": {"label": "label"}}, {"label": 1}),
    ("n,split\n1,test\n2,train\n", "set split_by", {"split_by": "split"}, {"n": 2}),
]


@pytest.mark.parametrize(("options", "advice", "mend"), FOR_TABLES)
def test_advice_about_options_for_tables_works(write, build, refusal, options, advice, mend):
    table = write("a.csv", TABLE)
    assert advice in refusal(table, **DAY_FIRST | options)
    assert build(table, **DAY_FIRST | mend).info.splits.total_num_examples == 20


@pytest.mark.parametrize(("options", "advice", "mend"), FOR_IMAGES)
def test_advice_about_options_for_images_works(
    write, source, build, refusal, options, advice, mend
):
    write("prod_1.png", saved(picture()))
    write("metadata.csv", "id,x\n1,a\n")
    assert advice in refusal(source, **options)
    assert build(source, **mend).info.splits.total_num_examples == 1


@pytest.mark.parametrize(("content", "advice", "mend", "last_row"), NOTES)
def test_advice_of_a_note_works(write, build, content, advice, mend, last_row):
    table = write("a.csv", content)
    assert advice in " ".join(shardsmith.check(table).notes)
    assert rows(build(table, **mend))[-1].items() >= last_row.items()


def test_label_keeps_the_order_of_categories(build):
    frame = pd.DataFrame({"size": pd.Categorical(["small"], categories=["small", "large"])})
    assert "make it label in features" in " ".join(shardsmith.check(frame).notes)
    assert build(frame, features={"size": "label"}).info.features["size"].names == [
        "small",
        "large",
    ]


@pytest.mark.parametrize(
    ("flags", "advice", "mended_flags"),
    [
        (["--header", "yes"], "true or false", ["--header", "true"]),
        (["--features", "text"], "NAME=VALUE", ["--features", "n=text"]),
        (["--features", "{n: text}"], "not JSON", ["--features", '{"n": "text"}']),
        (["--splits", "a=90%"], "like train=0.9,test=0.1", ["--splits", "train=0.9,test=0.1"]),
    ],
)
def test_advice_about_flags_works(write, command, capsys, data_dir, flags, advice, mended_flags):
    table = write("a.csv", "n\n" + "".join(f"{n}\n" for n in range(50)))
    arguments = ["build", table, "--data-dir", data_dir]
    with pytest.raises(SystemExit):
        command(*arguments, *flags)
    assert advice in capsys.readouterr().err
    assert command(*arguments, *mended_flags)[0] == 0


def test_output_writes_a_second_recipe(write, source, command, data_dir, monkeypatch):
    monkeypatch.chdir(source)
    write("a.csv", "x\n1\n")
    command("init", "a.csv")
    assert "set --output" in command("init", "a.csv")[1]
    command("init", "a.csv", "--output", "b.toml")
    assert command("build", "b.toml", "--data-dir", data_dir)[0] == 0


def test_a_recipe_takes_a_source_as_advised(write, build, refusal):
    write("data.csv", "x\n1\n")
    assert 'as in source = "data.csv"' in refusal(write("a.toml", "shuffle = false"))
    assert column(build(write("a.toml", 'source = "data.csv"')), "x") == [1]


def test_croissant_takes_the_flags_that_are_for_it(write, build, command, data_dir, tmp_path):
    build(write("a.csv", "x\n1\n"), name="a")
    arguments = ["show", "a", "--data-dir", data_dir, "--url", "https://example.org/a"]
    assert "Add --croissant FILE" in command(*arguments)[1]
    command(*arguments, "--croissant", tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["url"] == "https://example.org/a"


@pytest.mark.parametrize(
    ("in_info", "advice", "options"),
    [
        ({"disable_shuffling": True}, "Set shuffle to False", {"shuffle": False}),
        (
            {"features": tfds.features.FeaturesDict({"x": tfds.features.Text()})},
            "Set features in OPTIONS",
            {"features": {"x": tfds.features.Text()}},
        ),
    ],
)
def test_options_take_what_info_cannot(write, tmp_path, warned, in_info, advice, options):
    class Told(shardsmith.TableBuilder, skip_registration=True):
        def _info(self):
            return tfds.core.DatasetInfo(builder=self, **in_info)

    class Mended(Told, skip_registration=True):
        OPTIONS = options

    Told(write("a.csv", "x\n1\n"), data_dir=tmp_path).download_and_prepare()
    assert advice in warned()
    Mended(write("a.csv", "x\n1\n"), data_dir=tmp_path).download_and_prepare()
    assert warned() == ""


@pytest.mark.parametrize("options", [{"num_shards": 2}, {"max_shard_size_mb": 1}])
def test_options_set_the_shards_in_place_of_min_shard_size(write, build, options):
    table = write("a.csv", "text\n" + f"{'a' * 400_000}\n" * 4)
    assert build(table, **options).info.splits["train"].num_shards == 2
