"""The advice of each error and warning about a source's layout works when it is followed."""

import re
from typing import NamedTuple

import numpy as np
import pytest

import shardsmith
from tests.helpers import by, picture, saved
from tests.raster_files import npy
from tests.test_archives import as_zip

GRID = "1.5,2.5\n3.5,4\n"
PNG = saved(picture())
NPY = npy(np.ones((2, 2), np.float32))
HALVES = {"train": 0.5, "test": 0.5}
BOXES = "file,xmin,ymin,xmax,ymax\na.png,1,1,3,3\n"
NUMBERED = "x,kind\n" + "".join(f"{number},a\n" for number in range(20))


class Case(NamedTuple):
    """A source, the words of the advice that it gets, and the options that follow the advice."""

    images: str
    files: dict
    advice: str
    followed: dict
    options: dict = {}  # An option that `followed` sets to None is left out.


@pytest.fixture
def lay_out(write, source):
    def lay_out(case):
        for seed, name in enumerate(case.images.split()):
            write(name, saved(picture(seed)))
        for name, content in case.files.items():
            write(name, content)
        return source

    return lay_out


def followed(case):
    options = case.options | case.followed
    return {name: value for name, value in options.items() if value is not None}


ERRORS = {
    "no tables": Case("", {"a.txt": "x,y\n1,2\n"}, "Set files to a glob", {"files": "*.txt"}),
    "no images": Case(
        "a.pic", {}, "Set images to a glob", {"images": "*.pic"}, {"images": "*.png"}
    ),
    "options for files": Case(
        "a.pic", {"m.csv": "id,x\na,1\n"}, "set images or pairs", {"images": "*.pic"}, {"resize": 2}
    ),
    "nested archives": Case(
        "",
        {"a.zip": as_zip({"b.zip": as_zip({"1.png": PNG}), "a.csv": b"id,x\n1,5\n"})},
        "set files to read only its tables",
        {"files": "*.csv"},
    ),
    "no partners": Case(
        "",
        {"a_1.csv": GRID, "b_v1.csv": GRID},
        "Set pairs to patterns in which {id} stands for the same text",
        {"pairs": {"a": "a_{id}.csv", "b": "b_v{id}.csv"}},
        {"pairs": {"a": "a_{id}.csv", "b": "b_{id}.csv"}},
    ),
    "classes with no partners": Case(
        "glasses/1.png hat/1.png mask/1.png", {}, "set images to '*'", {"images": "*"}
    ),
    "no id in a pattern": Case(
        "",
        {"a_1.csv": GRID, "a_2.csv": GRID},
        "Write {id} for the part",
        {"pairs": {"a": "a_{id}.csv"}},
        {"pairs": {"a": "a_*.csv"}},
    ),
    "two features of one name": Case(
        "cat.1.png",
        {"m.csv": "file,label,x\ncat.1.png,a,1\n"},
        "set columns to leave it out",
        {"columns": ["x"]},
        {"label_pattern": "^([a-z]+)"},
    ),
    "a name with no id": Case(
        "7_a.png b.png",
        {},
        "Make it fit every name",
        {"id_pattern": r"^(\w)"},
        {"id_pattern": r"(\d)"},
    ),
    "no row": Case("a.png b.png", {"m.csv": "id,x\na,1\n"}, "to skip", {"unmatched": "skip"}),
    "no label": Case("a.png b.png", {"m.csv": "id,x\na,1\n"}, "to keep", {"unmatched": "keep"}),
    "no class": Case("a/1.png b/1.png 1.png", {}, "to keep", {"unmatched": "keep"}),
    "one row for two files": Case(
        "7_a.png 7_b.png",
        {"m.csv": "id,x\n7,1\n"},
        "set id_pattern to give them one id",
        {"id_pattern": r"^(\d+)"},
    ),
    "one row for namesakes": Case(
        "large/a.png small/a.png",
        {"m.csv": "id,x\na,1\n"},
        "set images or pairs to choose",
        {"images": "large"},
    ),
    "two rows for one file": Case(
        "a.png", {"m.csv": "id,x\na,1\na,2\n"}, "set group_as", {"group_as": "rows"}
    ),
    "no match, by id": Case(
        "ab7cd.png",
        {"m.csv": "code,x\nb7c,1\n"},
        "Set id_column and id_pattern",
        {"id_column": "code", "id_pattern": "^a(.+)d"},
    ),
    "empty table": Case("a.png", {"info.json": "{}"}, "or to ''", {"metadata": ""}),
    "no match, no table": Case(
        "a.png", {"m.csv": "id,x\nb,1\n"}, "set metadata to ''", {"metadata": ""}
    ),
    "no match, table alone": Case(
        "a.png", {"m.csv": "id,x\nb,1\n"}, "set files", {"files": "m.csv"}
    ),
    "unreadable labels": Case(
        "a.png b.png",
        {"train.txt": "a.png\n", "test.txt": "b.png\n", "labels.csv": b"id,x\na,\xe9\n"},
        "set metadata to a table that does",
        {"metadata": "t*.txt"},
    ),
    "two keys": Case(
        "1.png 2.png", {"m.csv": "id,key\n1,2\n2,1\n"}, "Set id_column", {"id_column": "key"}
    ),
    "a number and a moved path": Case(
        "1.png 2.png",
        {"m.csv": "id,path\n1,/content/2.png\n2,/content/1.png\n"},
        "Set id_column",
        {"id_column": "path"},
    ),
    "two ids": Case(
        "1_2.png 2_1.png",
        {"m.csv": "id,x\n1,a\n2,b\n"},
        "Set id_pattern to",
        {"id_pattern": r"^(\d+)"},
    ),
    "no table": Case(
        "a.png",
        {"list.txt": "id,x\na,1\n"},
        "Set metadata to it",
        {"metadata": "list.txt"},
        {"id_column": "id"},
    ),
    "tiles of boxes": Case(
        "a.png", {"m.csv": BOXES}, "box_columns empty", {"box_columns": []}, {"tile": 2}
    ),
    "corners in another order": Case(
        "a.png",
        {"m.csv": "file,x1,y1,x2,y2\na.png,2,3,1,2\n"},
        "set box_columns",
        {"box_columns": ["x2", "y2", "x1", "y1"]},
    ),
    "a lookup's column": Case(
        "a.png",
        {"m.csv": "file,shop,size\na.png,s,1\n", "shops.csv": "shop,size,town\ns,9,Rome\n"},
        "set the lookup's values",
        {"lookups": {"shop": {"table": "shops.csv", "values": ["town"]}}},
        {"lookups": {"shop": "shops.csv"}},
    ),
    "a lookup's key": Case(
        "a.png",
        {"m.csv": "file,shop\na.png,s\n", "shops.csv": "code,shop,town\ns,Sole,Rome\n"},
        "Set the lookup's key",
        {"lookups": {"shop": {"table": "shops.csv", "key": "code", "values": ["town"]}}},
        {"lookups": {"shop": "shops.csv"}},
    ),
    "groups as splits": Case(
        "", {"a.csv": NUMBERED}, "set splits", {"splits": HALVES}, {"split_by": "x"}
    ),
    "too few groups": Case(
        "",
        {"a.csv": NUMBERED},
        "set split_by to a column with more",
        {"split_by": "x"},
        {"split_by": "kind", "splits": HALVES},
    ),
    "too small a fraction": Case(
        "",
        {"a.csv": NUMBERED},
        "Give it a larger fraction",
        {"splits": HALVES},
        {"splits": {"train": 0.999, "test": 0.001}},
    ),
    "lists as groups": Case(
        "",
        {"a.jsonl": "".join(f'{{"x": {n}, "tags": [1]}}\n' for n in range(20))},
        "Set split_by to a plain column",
        {"split_by": "x"},
        {"split_by": "tags", "splits": HALVES},
    ),
}


@pytest.mark.parametrize("name", ERRORS)
def test_the_advice_of_an_error_builds(lay_out, build, refusal, name):
    case = ERRORS[name]
    source = lay_out(case)
    assert case.advice in refusal(source, **case.options)
    assert build(source, **followed(case)).info.splits.total_num_examples


ARE_SPLITS, ARE_NO_SPLITS = {"splits_from_names": True}, {"splits_from_names": False}
WARNINGS = {
    "views as classes": Case(
        "rgb/1.png rgb/2.png depth/1.png depth/2.png",
        {},
        "If they are pairs, set pairs",
        {"pairs": {"rgb": "rgb/{id}.png", "depth": "depth/{id}.png"}},
    ),
    "sizes as classes": Case(
        "DIV2K_HR/0001.png DIV2K_LR_bicubic/0001x2.png", {}, "set images to '*'", {"images": "*"}
    ),
    "street scenes as classes": Case(
        "leftImg8bit/ulm_00_19_leftImg8bit.png gtFine/ulm_00_19_gtFine_color.png",
        {},
        "set images to '*'",
        {"images": "*"},
    ),
    "classes as pairs": Case(
        "",
        {"walk/walk1.npy": NPY, "run/run1.npy": NPY},
        "set pairs to 'grid={id}.npy' and label_pattern to '([^/]+)/[^/]+$'",
        {"pairs": {"grid": "{id}.npy"}, "label_pattern": "([^/]+)/[^/]+$"},
    ),
    "classes": Case("bullet_train/1.png test_tube/1.png", {}, "to false if they do", ARE_NO_SPLITS),
    "splits": Case("big_train/1.png my_test/1.png", {}, "true if they are splits", ARE_SPLITS),
    "no splits": Case("bus/1.png train/1.png", {}, "set it to false", ARE_NO_SPLITS),
    "trains": Case("bus/img/1.png train/img/1.png", {}, "If train is a class", ARE_NO_SPLITS),
    "tables": Case(
        "", {"blood_test.csv": "x\n1\n", "urine.csv": "x\n2\n"}, "to false", ARE_NO_SPLITS
    ),
    "crossed": Case(
        "train/1.png test/2.png",
        {"m.csv": "id,split\n1,train\n2,train\n"},
        "splits_from_names to false",
        ARE_NO_SPLITS,
    ),
    "classes above splits": Case(
        "cat/train/1.png cat/test/1.png dog/train/1.png dog/test/1.png",
        {},
        "set label_pattern",
        {"label_pattern": "^([^/]+)/"},
    ),
    "classes that end alike": Case(
        "a/cat/1.png a/dog/1.png b/cat/1.png",
        {},
        "set label_pattern to '([^/]+)/[^/]+$'",
        {"label_pattern": "([^/]+)/[^/]+$"},
    ),
    "classes like pairs": Case("clean/1.png dirty/1.png", {}, "set images to '*'", {"images": "*"}),
    "pairs like classes": Case(
        "clean/1.png dirty/1.png",
        {},
        "set pairs to 'image={id}.png,clean=clean/{id}.png'",
        {"pairs": {"image": "{id}.png", "clean": "clean/{id}.png"}},
    ),
    "no labels": Case("1.png", {"1.xml": "<a/>"}, "or to '' if none does", {"metadata": ""}),
    "other images": Case("1.png", {"2.heic": "?"}, "set images", {"images": "*.png"}),
    "other tables": Case(
        "",
        {"train.csv": "x\n1\n", "classes.csv": "name,n\na,1\n"},
        "Set files to a glob",
        {"files": "train.csv"},
    ),
    "packed tables": Case(
        "",
        {"train.csv": "x\n1\n", "more.zip": as_zip({"test.csv": b"x\n2\n"})},
        "or set files to a glob",
        {"files": "train.csv"},
    ),
    "a column that is no split": Case(
        "",
        {"a.csv": "x,split\n1,train\n2,test\n3,train\n"},
        "leave it out of columns",
        {"columns": ["x"]},
        {"splits": HALVES},
    ),
    "other masks": Case(
        "images/1.png masks/1.png depth/1.png",
        {},
        "set images or pairs",
        {"pairs": {"image": "images/{id}.png", "depth": "depth/{id}.png"}},
    ),
    "a table beside the labels": Case(
        "1.png",
        {"labels.csv": "id,kind\n1,a\n", "old/labels.csv": "id,kind\n1,b\n"},
        "Set metadata to the table",
        {"metadata": "old/labels.csv"},
    ),
    "a list of classes": Case(
        "cat/1.png dog/1.png",
        {"classes.txt": "dog\ncat\n"},
        "set class_names to label=FILE",
        {"class_names": {"label": "classes.txt"}},
    ),
    "copies": Case(
        "", {"a.csv": "x\n1\n", "a.jsonl": '{"x": 1}'}, "a glob of one copy", {"files": "*.csv"}
    ),
    "listed names": Case(
        "a.png b.png",
        {"train.txt": "a.png\n", "test.txt": "b.png\nc.png\n"},
        "set unmatched to skip",
        {"unmatched": "skip"},
    ),
    "a column of splits": Case(
        "",
        {"a.csv": "x,split\n1,train\n2,test\n3,train\n"},
        "set split_by to it and leave splits out",
        {"split_by": "split", "splits": None},
        {"splits": HALVES},
    ),
}


@pytest.mark.parametrize("name", WARNINGS)
def test_the_advice_of_a_warning_settles_it(lay_out, build, warned, name):
    case = WARNINGS[name]
    source = lay_out(case)
    build(source, **case.options)
    assert case.advice in warned()
    build(source, **followed(case))
    assert warned() == ""


def test_pairs_with_no_usual_names(write, source, data_dir):
    write("a_1.csv", GRID)
    write("b_1.csv", GRID)

    class UnusualPairs(shardsmith.PairBuilder):
        SOURCE = source

    with pytest.raises(shardsmith.DataError, match="Set pairs to a pattern for each feature"):
        UnusualPairs(data_dir=data_dir).download_and_prepare()
    UnusualPairs.OPTIONS = {"pairs": {"a": "a_{id}.csv", "b": "b_{id}.csv"}}
    UnusualPairs(data_dir=data_dir).download_and_prepare()


@pytest.mark.parametrize(
    "path", ["{role}/{kind}/1.csv", "train/{kind}/{role}/1.csv", "{role}/{kind}/{kind}_1.csv"]
)
def test_the_pairs_that_a_question_offers(write, build, refusal, source, warned, path):
    for role in ("LR", "HR"):
        for kind, value in [("Hs", 1.5), ("Dir", 270.5)]:
            write(path.format(role=role, kind=kind), f"{value},2.5\n3.5,4\n")
    separate, alike = (
        dict(entry.split("=") for entry in offer.split(","))
        for offer in re.findall(r"to '(\w+=[^']+)'", refusal(source))
    )
    example = by("id", build(source, pairs=separate))["1"]
    assert (example["lr_hs"][0, 0], example["hr_dir"][0, 0]) == (1.5, 270.5)
    assert len(by("id", build(source, pairs=alike))) == 2
    assert warned() == ""
