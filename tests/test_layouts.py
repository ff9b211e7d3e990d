"""What names and folders say about splits, classes and pairs is certain, or the build says so."""

import io
import itertools
import os

import numpy as np
import pytest

from tests.helpers import by, column, picture, rows, saved
from tests.test_archives import as_zip

MASK = saved(picture()[..., 0] % 2)

LACKS_BULLET_TRAIN = (
    "built_0: In 'label', test lacks 1 of 2 classes ('bullet_train'). Add examples, or merge rare "
    "classes, if every split should have them all."
)


@pytest.fixture
def images(write):
    """Writes a different image under each name."""
    seeds = itertools.count()
    return lambda *names: [write(name, saved(picture(next(seeds)))) for name in names]


@pytest.fixture
def folders(images):
    """Writes one image into each folder."""
    return lambda names: images(*(f"{name}/1.png" for name in names.split()))


@pytest.fixture
def grids(write):
    """Writes a different grid under each name."""
    numbers = itertools.count()
    return lambda *names: [write(name, f"{next(numbers)}.5,2.5\n3.5,4\n") for name in names]


def counts(builder):
    return {name: split.num_examples for name, split in builder.info.splits.items()}


def classes(builder):
    return builder.info.features["label"].names


def values(builder, name, split="train"):
    return {row["file_name"]: row[name] for row in rows(builder, split)}


def as_npy(shape):
    stream = io.BytesIO()
    np.save(stream, np.zeros(shape, np.float32))
    return stream.getvalue()


# Classes or splits.


@pytest.mark.parametrize(
    "names",
    [
        "bullet_train bus cat test_tube",
        "bullet_train freight_train",
        "covid_test_negative covid_test_positive",
        "bus cat train",
        "mask no_mask",
        "mask without_mask",
        "u v w x y z",
    ],
)
def test_folders_that_are_classes(folders, build, source, warned, names):
    folders(names)
    built = build(source)
    assert counts(built) == {"train": len(names.split())}
    assert classes(built) == names.split()
    assert warned() == ""


def test_further_folders_do_not_make_classes_of_pairs(folders, build, source):
    folders("lr hr bicubic lanczos nearest")
    assert list(build(source).info.features) == ["lr", "hr", "id"]


def test_a_class_with_a_subfolder_is_no_split(folders, build, source):
    folders("bullet_train/images bus/images test_tube/images")
    assert classes(build(source)) == ["bullet_train", "bus", "test_tube"]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "test"),
        ("cars_train", "cars_test"),
        ("TrainingSet", "test2017"),
        ("train", "test_public"),
        ("drug_test/train", "drug_test/test"),
        ("dev/train", "dev/test"),
    ],
)
def test_folders_that_are_splits(folders, build, source, warned, train, test):
    folders(f"{train}/bullet_train {train}/test_tube {test}/test_tube")
    built = build(source)
    assert counts(built) == {"train": 2, "test": 1}
    assert classes(built) == ["bullet_train", "test_tube"]
    assert warned() == LACKS_BULLET_TRAIN


@pytest.mark.parametrize(
    ("names", "warning"),
    [
        ("bullet_train test_tube", "Took splits from the names 'bullet_train', 'test_tube'"),
        ("eval train", "Took no splits from the names 'train'"),
        ("cat dog test", "Took no splits from the names 'test'"),
        ("train test holdout", "Put 1 example with no split in train: 'holdout/1.png'"),
        ("cat/train cat/test dog/train dog/test", "Took no labels from the folders 'cat/test'"),
        ("train_cats train_dogs test_cats", "Took no labels from the folders 'train_cats'"),
        ("a/cat a/dog b/cat b/dog", "Made separate classes of 'a/cat', 'b/cat'"),
        ("clean dirty", "Paired the files in 'dirty' with clean/{id}.png"),
    ],
)
def test_folders_that_could_mean_either_are_a_warning(
    folders, build, source, warned, names, warning
):
    folders(names)
    build(source)
    assert warning in warned()


def test_splits_in_only_some_file_names_are_a_warning(images, build, source, warned):
    images("train_1.png", "test_1.png", "logo.png")
    build(source)
    assert "Took no splits from the names 'test_1', 'train_1'" in warned()


def test_splits_in_all_file_names_are_taken(images, build, source, warned):
    images("train_a8f3.png", "train_77e1.png", "test_9bc1.png")
    assert counts(build(source)) == {"train": 2, "test": 1}
    assert warned() == ""


def test_the_folders_of_given_splits_are_no_part_of_a_class(folders, build, source, warned):
    folders("a/bullet_train a/cat b/cat")
    built = build({"train": source / "a", "test": source / "b"})
    assert classes(built) == ["bullet_train", "cat"]
    assert column(built, "label", "test") == [1]
    assert warned() == LACKS_BULLET_TRAIN


def test_the_archives_of_given_splits_are_no_part_of_a_class(write, build):
    first = as_zip({"cat/1.png": saved(picture(1)), "dog/1.png": saved(picture(2))})
    second = as_zip({"dog/1.png": saved(picture(3))})
    built = build({"train": write("a.zip", first), "test": write("b.zip", second)})
    assert classes(built) == ["cat", "dog"]


def test_the_folders_of_given_splits_are_no_classes(folders, build, source):
    folders("a b")
    assert "label" not in build({"train": source / "a", "test": source / "b"}).info.features


# Tables as rows.


@pytest.fixture
def tables(write):
    """Writes a different table of one row under each name."""
    numbers = itertools.count()
    return lambda names: [write(name, f"x,y\n{next(numbers)},1\n") for name in names.split()]


@pytest.mark.parametrize(
    ("names", "warning"),
    [
        ("bus.csv cat.csv train.csv", "2 files that may hold rows or labels: 'bus.csv', 'cat.csv'"),
        ("blood_test.csv urine.csv", "Took splits from the names 'blood_test'"),
        ("train.csv labels.txt", "may hold rows or labels: 'labels.txt'"),
        ("part-1.csv part-2.csv.bz2", "may hold rows or labels: 'part-2.csv.bz2'"),
        ("a.csv a.tsv", "Read each of 'a.csv', 'a.tsv'"),
    ],
)
def test_a_doubtful_choice_of_tables_is_a_warning(tables, build, source, warned, names, warning):
    tables(names)
    build(source, delimiter=",")
    assert warning in warned()


@pytest.mark.parametrize(
    "names",
    [
        "train.csv test.csv sample_submission.csv README.txt dataset_infos.json",
        "data.csv test.csv",
        "dev/train.csv dev/test.csv",
    ],
)
def test_usual_tables_give_two_splits_and_no_warning(tables, build, source, warned, names):
    tables(names)
    assert counts(build(source)) == {"train": 1, "test": 1}
    assert warned() == ""


def test_a_chosen_table_with_no_split_is_a_warning(tables, build, source, warned):
    tables("train.csv test.csv all.csv")
    build(source, files="*.csv")
    assert "Put 1 table with no split in train: 'all.csv'" in warned()


def test_a_packed_table_beside_loose_ones_is_a_warning(tables, write, build, source, warned):
    tables("train.csv")
    write("more.zip", as_zip({"train.csv": b"x,y\n0,1\n", "test.csv": b"x,y\n5,1\n"}))
    build(source)
    assert "Left out the packed tables 'more.zip/test.csv'" in warned()


# Files that are left out.


@pytest.mark.parametrize(
    "name", ["1.xml", "labels/1.txt", "annotations/all.xml", "train_list.txt", "imagelabels.mat"]
)
def test_a_file_that_looks_like_labels_is_a_warning(images, write, build, source, warned, name):
    images("1.png")
    write(name, "7 3")  # No format reads this, so it can only be left out.
    build(source)
    assert f"may hold labels or splits: {name!r}" in warned()


@pytest.mark.parametrize("name", ["2.heic", "more.zip", "depth.npy"])
def test_a_file_that_looks_like_an_example_is_a_warning(images, write, build, source, warned, name):
    images("1.png")
    write(name, "?")
    build(source)
    assert f"may hold examples or their masks: {name!r}" in warned()


@pytest.mark.parametrize("name", ["README.txt", "LICENSE", "train.py", "photos.tar.gz"])
def test_other_files_are_no_warning(images, write, build, source, warned, name):
    images("photos/1.png")
    write(name, "?")
    build(source)
    assert warned() == ""


def test_a_second_table_of_labels_is_a_warning(images, write, build, source, warned):
    images("1.png")
    write("labels.csv", "id,kind\n1,a\n")
    write("old/labels.csv", "id,kind\n1,b\n")
    assert column(build(source), "kind") == ["a"]
    assert "may hold labels or splits: 'old/labels.csv'" in warned()


def test_three_whole_names_stand_for_the_files_left_out(images, write, build, source, warned):
    images("1.png")
    names = [f"labels/{number}_{'long' * 20}.xml" for number in range(4)]
    for name in names:
        write(name, "<a/>")
    build(source)
    assert f": {names[0]!r}, {names[1]!r}, {names[2]!r} and 1 more." in warned()


def test_a_file_of_class_names_is_not_left_out(folders, write, build, source, warned):
    folders("cat dog")
    write("classes.txt", "dog\ncat\n")
    build(source, class_names={"label": "classes.txt"})
    assert warned() == ""


def test_a_mask_that_fits_no_guessed_pattern_is_a_warning(images, write, build, source, warned):
    images("images/1.png", "depth/1.png")
    write("masks/1.png", MASK)
    build(source)
    assert "may hold examples or their masks: 'depth/1.png'" in warned()


NOT_UTF8 = "file,kind\na.png,café\nb.png,thé\n".encode("cp1252")


def test_the_error_of_labels_beside_lists_is_raised(images, write, refusal, source):
    images("a.png", "b.png")
    write("train.txt", "a.png\n")
    write("test.txt", "b.png\n")
    write("labels.csv", NOT_UTF8)
    assert "labels.csv, line 2: byte 0xe9 is not utf-8" in refusal(source)


def test_the_error_of_labels_comes_before_that_of_another_table(images, write, refusal, source):
    images("a.png", "b.png")
    write("costs.csv", "item,cost\nlens,5\n")
    write("labels.csv", NOT_UTF8)
    assert "labels.csv, line 2" in refusal(source)


def test_a_second_table_that_cannot_be_read_is_a_warning(images, write, build, source, warned):
    images("a.png", "b.png")
    write("sizes.csv", "file,size\na.png,1\nb.png,2\n")
    write("labels.csv", NOT_UTF8)
    build(source)
    assert "may hold labels or splits: 'labels.csv'" in warned()


def test_a_lookup_that_cannot_be_metadata_is_no_warning(images, write, build, source, warned):
    images("a.png")
    write("m.csv", "a.png,7\n")
    write("categories.csv", "kind,name,size\n7,cat,small\n")
    build(source, column_names=["file", "kind"], lookups={"kind": "categories.csv"})
    assert warned() == ""


# Paths in tables.


@pytest.mark.parametrize(
    "start", ["/content/data/", "C:\\Users\\me\\", "gs://bucket/", "project/data/", "../input/"]
)
def test_a_path_from_another_machine_matches(images, write, build, source, warned, start):
    images("img/a.png", "img/b.png", "a.png")
    write("m.csv", f"path,x\n{start}img/b.png,2\n{start}img/a.png,1\n{start}a.png,3\n")
    assert values(build(source), "x") == {"a.png": 3, "img/a.png": 1, "img/b.png": 2}
    assert warned() == ""


def test_such_a_path_may_start_at_the_table(images, write, build, source):
    images("set/img/a.png")
    write("set/m.csv", "path,x\n/content/img/a.png,1\n")
    assert column(build(source), "x") == [1]


@pytest.mark.parametrize(
    "other_row", ["/two/img/a.png,2\n", ""], ids=["another row", "another file"]
)
def test_such_a_path_needs_to_be_the_only_match(images, write, refusal, source, other_row):
    images(*(["img/a.png"] if other_row else ["p/img/a.png", "q/img/a.png"]))
    write("m.csv", f"path,x\n/one/img/a.png,1\n{other_row}")
    assert "No file matches a row" in refusal(source, group_as="all")


def test_a_missing_file_does_not_take_its_namesake(images, write, refusal, source):
    images("cat/a.png", "a.png")
    write("m.csv", "path,x\ncat/a.png,1\ndog/a.png,2\n")
    assert "no file has the id 'dog/a.png'" in refusal(source)


def test_such_paths_are_not_overruled_by_row_numbers(images, write, refusal, source):
    images("1.png", "2.png")
    write("m.csv", "id,path,x\n1,/content/2.png,20\n2,/content/1.png,10\n")
    assert "Columns 'id' and 'path' both match" in refusal(source)


@pytest.mark.parametrize("start", ["{source}", ".."])
def test_the_path_of_another_file_on_this_machine_is_refused(images, write, refusal, source, start):
    images("set/a.png", "other/a.png")
    write("set/m.csv", f"path,x\n{start.format(source=source)}/other/a.png,1\n")
    assert "leaves the source folder" in refusal(source / "set")


def test_a_path_upward_starts_at_the_table(images, write, build, source):
    images("set/img/a.png", "img/a.png")
    write("set/tables/m.csv", "path,x\n../img/a.png,1\n")
    assert values(build(source, unmatched="skip"), "x") == {"set/img/a.png": 1}


def test_each_folder_may_have_its_own_table(images, write, build, source, warned):
    images("p/a.png", "q/a.png")
    write("p/metadata.csv", "file_name,x\na.png,1\n")
    write("q/metadata.csv", "file_name,x\na.png,2\n")
    assert values(build(source), "x") == {"p/a.png": 1, "q/a.png": 2}
    assert warned() == ""


def test_each_folder_of_an_archive_may_have_its_own_table(write, build):
    members = {}
    for x, folder in enumerate(["bullet_train", "bus", "test_tube"]):
        members[f"{folder}/img/7.png"] = saved(picture(x))
        members[f"{folder}/m.jsonl"] = f'{{"id": 7, "x": {x}}}'.encode()
    assert column(build(write("a.zip", as_zip(members))), "x") == [0, 1, 2]


def test_the_table_of_one_folder_labels_no_file_of_another(images, write, refusal, source):
    images("train/a.png", "test/b.png", "test/c.png")
    write("train/metadata.csv", "file_name,x\na.png,1\nc.png,3\n")
    write("test/metadata.csv", "file_name,x\nb.png,2\n")
    assert "test/c.png: no row" in refusal(source)


# Splits in tables.


def test_a_blank_cell_does_not_undo_a_column_of_splits(images, write, build, source, warned):
    images("a.png", "b.png", "c.png")
    write("m.csv", "file,split\na.png,train\nb.png,test\nc.png,\n")
    assert counts(build(source)) == {"train": 2, "test": 1}
    assert "Put 1 example with no split in train: 'c.png'" in warned()


def test_an_unknown_split_in_a_column_is_a_warning(images, write, build, source, warned):
    images("a.png", "b.png")
    write("m.csv", "file,split\na.png,train\nb.png,holdout\n")
    build(source)
    assert "which also holds 'holdout'" in warned()


def test_a_blank_cell_of_split_by_is_called_blank(write, refusal):
    table = write("a.csv", "x,split\n1,train\n2,\n")
    assert "line 3, column 'split': the cell is blank" in refusal(table, split_by="split")


def test_a_listed_name_with_no_file_is_a_warning(images, write, build, source, warned):
    images("a.png", "b.png")
    write("train.txt", "a.png\n")
    write("test.txt", "b.png\nc.png\n")
    build(source)
    assert "lists 1 name with no file: 'c.png'" in warned()


# Leaks.


def test_a_file_in_two_splits_is_a_warning(write, build, source, warned):
    write("train/1.png", saved(picture()))
    write("test/2.png", saved(picture()))
    build(source)
    assert "test has 1 file identical to one in train" in warned()


def test_a_file_in_two_splits_of_an_archive_is_a_warning(write, build, warned):
    build(write("a.zip", as_zip(dict.fromkeys(["train/1.png", "test/2.png"], saved(picture())))))
    assert "in train: test/2.png and train/1.png." in warned()


def test_a_table_given_to_two_splits_is_a_warning(tables, build, source, warned):
    tables("a.csv b.csv")
    build({"train": source, "test": source / "b.csv"})
    assert "identical to one in train" in warned()


def test_empty_parts_in_two_splits_are_no_leak(tables, write, build, source, warned):
    tables("train/part-00001.csv test/part-00001.csv")
    write("train/part-00000.csv", "x,y\n")
    write("test/part-00000.csv", "x,y\n")
    build(source)
    assert warned() == ""


@pytest.mark.parametrize("table", ["", "id,x\n17,1\n18,2\n"], ids=["alone", "joined"])
def test_a_group_in_two_splits_is_a_warning(images, write, build, source, warned, table):
    images("train/17_front.png", "train/18_front.png", "test/17_back.png")
    if table:
        write("m.csv", table)
    build(source, id_pattern=r"^(\d+)_")
    assert "share 1 id of id_pattern: '17'" in warned()


@pytest.mark.parametrize(
    ("name", "table"),
    [("m.csv", "id,split\n1,train\n2,train\n"), ("train.csv", "id,x\n1,5\n2,6\n")],
)
def test_a_test_file_with_a_training_row_is_a_warning(
    images, write, build, source, warned, name, table
):
    images("train/1.png", "test/2.png")
    write(name, table)
    build(source)
    assert "has rows of another split for 1 file: 'test/2.png'" in warned()


def test_validation_may_be_taken_from_the_training_folder(images, write, build, source, warned):
    images("train/1.png", "train/2.png", "test/3.png")
    write("m.csv", "id,split\n1,train\n2,val\n3,test\n")
    build(source)
    assert warned() == ""


def test_fractions_over_a_column_of_splits_are_a_warning(write, build, warned):
    table = write("a.csv", "x,split\n1,train\n2,test\n3,train\n")
    build(table, splits={"train": 0.5, "validation": 0.5})
    assert "without regard to column 'split'" in warned()


# Grids.


@pytest.mark.parametrize(
    "path", ["{role}/{kind}/1.csv", "{kind}/{role}/1.csv", "{role}/{kind}/{kind}_1.csv"]
)
def test_folders_of_different_quantities_are_a_question(grids, refusal, source, path):
    for role, kind in itertools.product(["LR", "HR"], ["Hs", "Dir", "Tm"]):
        grids(path.format(role=role, kind=kind))
    assert "may hold different quantities. To make a feature of each, set pairs" in refusal(source)


def test_names_of_different_quantities_are_a_warning(grids, build, source, warned):
    grids("LR/Hs_1.csv", "LR/Dir_1.csv", "HR/Hs_1.csv", "HR/Dir_1.csv")
    build(source)
    assert "may hold different quantities" in warned()


@pytest.mark.parametrize("places", [("run1/1", "run2/1"), ("train/1", "test/1"), ("a/1", "b/2")])
def test_folders_of_like_examples_are_no_question(grids, build, source, warned, places):
    grids(*(f"{role}/{place}.csv" for role in ("LR", "HR") for place in places))
    assert sum(counts(build(source)).values()) == 2
    assert warned() == ""


def test_lone_grids_in_named_folders_are_a_warning(write, build, source, warned):
    write("calm/1.npy", as_npy((2, 2)))
    write("storm/2.npy", as_npy((2, 2)))
    build(source)
    assert "Took no labels from the folders 'calm', 'storm'" in warned()


def test_tiles_take_the_scale_of_most_examples(write, build, source):
    for id_, side in [(1, 6), (2, 4), (3, 4)]:
        write(f"lr_{id_}.npy", as_npy((2, 2)))
        write(f"hr_{id_}.npy", as_npy((side, side)))
    built = build(source, tile=2, unmatched="skip", features={"hr": "float32[?,?]"})
    assert list(by("id", built)) == ["2", "3"]


# Links and names.


@pytest.mark.parametrize(
    ("name", "content", "has_images", "options"),
    [
        ("a.csv", b"id,x\n1,5\n", False, {}),
        ("a.csv", b"id,x\n1,5\n", False, {"files": "*.csv"}),
        ("a.csv", b"id,x\n1,5\n", True, {}),
        ("a.csv", b"id,x\n1,5\n", True, {"metadata": "*.csv"}),
        ("a.zip", as_zip({"a.csv": b"id,x\n1,5\n"}), False, {}),
    ],
    ids=["rows", "files", "metadata", "glob of metadata", "archive"],
)
def test_a_linked_table_outside_the_source_needs_follow_links(
    images, write, build, refusal, source, name, content, has_images, options
):
    write("set/README", "")
    if has_images:
        images("set/1.png")
    (source / "set" / name).symlink_to(write(name, content))
    assert f"Links lead out of the source folder for 1 file: {name!r}" in refusal(
        source / "set", **options
    )
    assert column(build(source / "set", follow_links=True, **options), "x") == [5]


def test_a_linked_table_that_the_user_names_is_read(images, write, build, source):
    images("set/1.png")
    (source / "set/a.csv").symlink_to(write("a.csv", "id,x\n1,5\n"))
    assert column(build(source / "set", metadata="a.csv"), "x") == [5]


def test_a_name_that_is_not_utf8_is_refused(images, refusal, source):
    images(os.fsdecode(b"caf\xe9/1.png"), "tea/1.png")
    assert "not UTF-8: b'caf\\xe9/1.png'" in refusal(source)
