"""Follows the advice of each error and warning about values, and sees that it works."""

import pytest

from tests.helpers import column

LEAVES = "n,labels\n1,rust\n2,scab\n3,rust scab\n"
PETS = "n,cat,dog\n1,1,1\n"
GATHERED = {"label_columns": {"pets": ["cat", "dog"]}}
HALVES = {"splits": {"train": 0.5, "test": 0.5}}
STRAY = "k,x\na,1\nb,2\nc,lost\n"
GROUPS = "n,g\n" + "".join(f"{number},g{number}\n" for number in range(20))
ONE_ID = "n,id\n" + "".join(f"{number},7\n" for number in range(20))
MIXED = '{"x": 1}\n{"x": "a"}\n'


def typed(**features):
    return {"features": features}


# The content of a file, the options that fail, words of the advice, and the options that follow it.
ERRORS = [
    (STRAY, {}, "text in features", typed(x="text")),
    (STRAY, {}, "na_values", {"na_values": ["lost"]}),
    (STRAY, {}, "bad_rows to skip", {"bad_rows": "skip"}),
    ("x\n1.5\n", typed(x="int64"), "change the type in features", typed(x="float32")),
    (LEAVES, typed(labels="list[label]"), "set list_separator", {"list_separator": " "}),
    ("k,x\na,27\n", typed(x="list[label]"), "set list_separator", {"list_separator": ","}),
    ('{"x": 27}\n', typed(x="list[label]"), "set list_separator", {"list_separator": ","}),
    (LEAVES, {"list_separator": " "}, "labels=list[label]", typed(labels="list[label]")),
    (LEAVES, typed(labels="multi_hot") | {"list_separator": ""}, "' '", {"list_separator": " "}),
    (MIXED, {}, "x=text", typed(x="text")),
    ('{"x": [1]}\n{"x": ["a"]}\n', {}, "list[text]", typed(x="list[text]")),
    ('{"x": [1, null]}\n', typed(x="int64[2]"), "a list could hold it", typed(x="list[int64]")),
    ('{"x": {}, "n": 1}\n', {}, "Set columns", {"columns": ["n"]}),
    ("x,x_present\n1,a\n,b\n", {}, "set columns", {"columns": ["x"]}),
    ("k,x\na,\n", typed(x="label"), "Set class_names", {"class_names": {"x": ["a"]}}),
    ("k,x\na,\n", typed(x="label"), "make it text", typed(x="text")),
    ('{"x": [[1]]}\n', typed(x="list[int8[?]]"), "list[list[...]]", typed(x="list[list[int8]]")),
    (PETS, GATHERED | typed(pets="label"), "multi_hot in features", typed(pets="multi_hot")),
    (PETS, GATHERED | typed(pets="float32[2]"), "list[label]", typed(pets="list[label]")),
    (PETS, {"label_columns": {"n": ["cat", "dog"]}}, "another name", GATHERED),
    (PETS, GATHERED | {"columns": ["cat"]}, "Name the label", {"columns": ["pets"]}),
    (GROUPS, {"split_by": "g"}, "set splits", HALVES),
    (ONE_ID, HALVES, "set split_by", {"split_by": "n"}),
    (
        "".join(f'{{"id": [1], "n": {number}}}\n' for number in range(20)),
        HALVES,
        "Set split_by",
        {"split_by": "n"},
    ),
    ("a,b\nx,y\n", {"supervised_keys": ["a", "bb"]}, "'b'", {"supervised_keys": ["a", "b"]}),
]
WARNINGS = [
    (LEAVES, {}, "list_separator to ' '", typed(labels="list[label]") | {"list_separator": " "}),
    (LEAVES, {}, "multi_hot", typed(labels="multi_hot") | {"list_separator": " "}),
    (LEAVES, {}, "make it label", typed(labels="label")),
    ("n,label\n1,a\n2,NA\n", {}, "na_values", {"na_values": ["NA"]}),
    ("n,label\n1,a\n2,NA\n", {}, "class_names", {"class_names": {"label": ["a", "NA"]}}),
    ("k,x\na,1\nb,1.0\n", typed(x="label"), "class_names", {"class_names": {"x": ["1", "1.0"]}}),
    ('{"x": [0, 1]}\n', typed(x="multi_hot"), "uint8[N]", typed(x="uint8[2]")),
    ("id,x\n3.10,a\n3.1,b\n", {}, "text in features", typed(id="text")),
    ("id,x\n3.10,a\n3.1,b\n", {}, "or else float32", typed(id="float32")),
    ("x\n3.14159265358979323846\n", {}, "text in features", typed(x="text")),
    ("x\n0.123456789\n", typed(x="float32"), "float64 in features", typed(x="float64")),
    ("x\n9007199254740993\n", typed(x="float64"), "int64", typed(x="int64")),
]


@pytest.fixture
def table(write):
    return lambda content: write("a.jsonl" if content.startswith("{") else "a.csv", content)


@pytest.mark.parametrize(("content", "options", "advice", "mend"), ERRORS)
def test_advice_of_an_error_works(table, build, refusal, content, options, advice, mend):
    assert advice in refusal(table(content), **options)
    assert build(table(content), **options | mend).info.splits["train"].num_examples > 0


@pytest.mark.parametrize(("content", "options", "advice", "mend"), WARNINGS)
def test_advice_of_a_warning_ends_it(table, build, warned, content, options, advice, mend):
    build(table(content), **options)
    assert advice in warned()
    build(table(content), **options | mend)
    assert warned() == ""


def test_grids_are_sent_from_na_values_to_nodata(write, source, build, refusal):
    write("input_1.csv", "1,2\n3,-9\n")
    write("label_1.csv", "1,2\n3,4\n")
    assert "set nodata" in refusal(source, na_values=[-9])
    assert "nan" in str(column(build(source, nodata=-9), "input"))


def test_splits_may_divide_train_into_new_names(write, source, build, refusal):
    write("train.csv", GROUPS)
    write("test.csv", "n,g\n99,z\n")
    assert "splits with new names" in refusal(source, **HALVES)
    assert len(build(source, splits={"train": 0.5, "validation": 0.5}).info.splits) == 3
