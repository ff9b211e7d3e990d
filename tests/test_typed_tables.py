"""Parquet files, Arrow tables and DataFrames give what they declare."""

import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import shardsmith
from shardsmith.shards.manifest import Manifest
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, picture, rows, saved
from tests.typed_inputs import IMAGE, classes, hugging_face, image_cells, parquet


@pytest.fixture(params=["frame", "parquet", "table"])
def from_pandas(request, write):
    """Gives a DataFrame as a source, by each of the routes that it can take."""

    def from_pandas(frame, name="a"):
        if request.param == "parquet":
            return write(f"{name}.parquet", frame.to_parquet())
        return frame if request.param == "frame" else pa.Table.from_pandas(frame)

    return from_pandas


def transformed(hook, source, data_dir, **options):
    class Hooked(shardsmith.TableBuilder, skip_registration=True):
        def transform(self, frame):
            return hook(frame)

    builder = Hooked(source, data_dir=data_dir, shuffle=False, **options)
    builder.download_and_prepare()
    return builder


def names(builder, feature="label"):
    return builder.info.features[feature].names


# Parquet.


def int96(**columns):
    return parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)


FAR = datetime.datetime(9999, 12, 31)
WITH_NANOSECONDS = pa.array([1_000_000_001], pa.timestamp("ns"))


def test_int96_keeps_far_dates(write, build):
    path = write("a.parquet", int96(at=[FAR, None, datetime.datetime(1, 1, 1)]))
    assert column(build(path), "at") == ["9999-12-31T00:00:00", "", "0001-01-01T00:00:00"]


def test_int96_keeps_far_dates_within_lists(write, build):
    path = write("a.parquet", int96(at=[[FAR]]))
    assert column(build(path), "at") == [["9999-12-31T00:00:00"]]


def test_int96_keeps_nanoseconds(write, build):
    path = write("a.parquet", int96(at=WITH_NANOSECONDS))
    assert column(build(path), "at") == ["1970-01-01T00:00:01.000000001"]


def test_int96_warns_if_it_cannot_keep_both(write, build, warned):
    build(write("a.parquet", int96(until=[FAR], at=WITH_NANOSECONDS)))
    assert "column 'at': the times were cut to microseconds" in warned()


def test_page_checksums_are_verified(write, refusal):
    content = parquet({"x": ["sound"]}, compression=None, write_page_checksum=True)
    assert "checksum" in refusal(write("a.parquet", content.replace(b"sound", b"found", 1)))


def prices(*texts, type_=None):
    return parquet({"price": pa.array(map(Decimal, texts), type_ or pa.decimal128(10, 2))})


def test_decimal_is_a_number(write, build):
    assert column(build(write("a.parquet", prices("1.50", "0.10"))), "price") == [1.5, 0.1]


def test_decimal_declared_as_text_keeps_its_digits(write, build):
    built = build(write("a.parquet", prices("1.50")), features={"price": "text"})
    assert column(built, "price") == ["1.50"]


def test_decimal_key_picks_the_splits_that_its_text_does(write, build):
    texts = [f"{number}.50" for number in range(20)]
    options = {"splits": {"train": 0.5, "test": 0.5}, "split_by": "price"}
    expected = column(build(pa.table({"price": texts}), **options), "price")
    assert column(build(write("a.parquet", prices(*texts)), **options), "price") == expected


def test_one_long_decimal_keeps_all_the_files_as_text(write, source, build):
    write("a.parquet", prices("1", type_=pa.decimal128(38, 0)))
    write("b.parquet", prices("1" * 30, type_=pa.decimal128(38, 0)))
    assert column(build(source), "price") == ["1", "1" * 30]


def test_decimals_beside_a_csv_file_are_noted_as_text(write, source, build):
    write("a.parquet", prices("1.50"))
    write("b.csv", "price\n2.5\n")
    assert "the tables differ in its type" in Manifest.read(build(source).data_path).notes[0]


def test_hook_sees_decimals_as_numbers(write, data_dir):
    built = transformed(lambda frame: frame * 2, write("a.parquet", prices("1.50")), data_dir)
    assert column(built, "price") == [3]


def test_hook_keeps_every_bit_of_a_float64(data_dir):
    built = transformed(lambda frame: frame.add_prefix("a_"), pa.table({"x": [0.1]}), data_dir)
    assert column(built, "a_x") == [0.1]


# The index and the cells of a DataFrame.


def test_index_of_consecutive_ids_is_kept(from_pandas, build, tune):
    tune(piece_bytes=16)
    frame = pd.DataFrame({"x": range(5)}, index=pd.RangeIndex(10, 20, 2, name="user_id"))
    assert column(build(from_pandas(frame)), "user_id") == [10, 12, 14, 16, 18]


def test_index_that_numbers_rows_is_dropped(from_pandas, build):
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=[5, 9, 2])
    assert list(build(from_pandas(frame)).info.features) == ["x"]


def test_index_saved_for_other_rows_is_warned_of(build, warned):
    frame = pd.DataFrame({"x": [1, 2]}, index=pd.RangeIndex(2, name="user_id"))
    build(pa.Table.from_pandas(frame).slice(1))
    assert "the index 'user_id' is lost" in warned()


def test_unnamed_levels_of_labels_are_kept(build):
    frame = pd.DataFrame({"x": [1]}, index=[["a"], ["b"]])
    assert rows(build(frame)) == [{"level_0": "a", "level_1": "b", "x": 1}]


def test_level_that_repeats_a_column_is_kept_once(build):
    frame = pd.DataFrame({"a": [1], "b": [2]}).set_index(["a", "b"]).assign(b=[2])
    assert rows(build(frame)) == [{"a": 1, "b": 2}]


def test_index_that_only_shares_a_columns_name_is_kept(build):
    frame = pd.DataFrame({"a": [1]}, index=pd.Index([7], name="a"))
    assert rows(build(frame)) == [{"a_index": 7, "a": 1}]


NOON = datetime.datetime(2024, 1, 1, 12)
CHANGED_BY_ARROW = {
    "a date and a time": [NOON.date(), NOON],
    "a zone and none": [NOON, NOON.replace(tzinfo=datetime.UTC)],
    "a time and a number": [NOON, 5],
    "within lists": [[{"at": NOON.date()}], [{"at": NOON}]],
    "nanoseconds": [pd.Timestamp(1)],
    "a time of day with a zone": [datetime.time(12, tzinfo=datetime.UTC)],
}


@pytest.mark.parametrize("case", CHANGED_BY_ARROW)
def test_objects_that_arrow_would_change_are_refused(refusal, case):
    frame = pd.DataFrame({"odd": pd.Series(CHANGED_BY_ARROW[case], dtype=object)})
    assert "column 'odd'" in refusal(frame)


def test_cells_may_be_matrices(build):
    frame = pd.DataFrame({"x": [np.eye(2, dtype=int), np.ones((1, 2), int)]})
    assert column(build(frame), "x") == [[[1, 0], [0, 1]], [[1, 1]]]


def test_sparse_column_gives_its_values(build):
    frame = pd.DataFrame({"x": pd.arrays.SparseArray([0, 3])})
    assert column(build(frame), "x") == [0, 3]


# Categories.

SIZES = ["small", "medium", "large"]


def sizes(name="label", categories=SIZES):
    return pd.DataFrame({name: pd.Categorical(["large", "small"], categories)})


def test_categories_are_the_classes_in_order(from_pandas, build):
    assert names(build(from_pandas(sizes()))) == SIZES


def test_categories_keep_their_codes(from_pandas, build):
    assert column(build(from_pandas(sizes())), "label") == sizes().label.cat.codes.tolist()


def test_declared_label_takes_its_categories(build):
    assert names(build(sizes("size"), features={"SIZE": "label"}), "size") == SIZES


def test_category_that_means_missing_is_no_class(build):
    assert names(build(sizes(), na_values=["large"])) == ["small", "medium"]


def test_categories_of_text_are_noted(build):
    assert "make it label" in Manifest.read(build(sizes("size")).data_path).notes[0]


def test_dictionary_in_order_of_appearance_declares_nothing(build):
    table = pa.table({"label": pa.array(["b", "a"]).dictionary_encode()})
    assert names(build(table)) == ["a", "b"]


def test_default_categories_of_two_splits_are_merged(build):
    train, test = (pd.DataFrame({"label": list(x)}, dtype="category") for x in ("ac", "bc"))
    assert names(build({"train": train, "test": test})) == ["a", "b", "c"]


def test_categories_that_a_split_lacks_are_warned_of(build, warned):
    build({"train": sizes(), "test": pd.DataFrame({"label": ["huge"]})})
    assert "Only some of the tables declare the classes of 'label'" in warned()


def test_hook_keeps_the_order_of_categories(data_dir):
    assert names(transformed(lambda frame: frame.tail(1), sizes(), data_dir)) == SIZES


def test_hook_may_declare_categories(data_dir):
    def hook(frame):
        return frame.assign(label=pd.cut(frame.x, [0, 1, 2, 3], labels=SIZES))

    assert names(transformed(hook, pa.table({"x": [3]}), data_dir)) == SIZES


def test_joined_table_keeps_the_order_of_categories(write, source, build):
    write("a.png", saved(picture()))
    write("b.png", saved(picture()))
    assert names(build(source, metadata=sizes().assign(file=["a.png", "b.png"]))) == SIZES


# Hugging Face.


def reviews(ids=(1, 0, -1), order=("pos", "neg")):
    return hugging_face({"label": list(ids)}, label=classes(*order))


def photos(*contents, name="image"):
    contents = contents or [saved(picture(0)), saved(picture(1))]
    columns = {name: image_cells(*contents), "label": [1] * len(contents)}
    return hugging_face(columns, **{name: IMAGE}, label=classes("pos", "neg"))


def test_class_names_are_kept_in_order(write, build):
    assert names(build(write("a.parquet", parquet(photos())))) == ["pos", "neg"]


def test_class_ids_are_kept(build):
    assert column(build(reviews()), "label") == [1, 0, -1]


def test_classes_named_by_digits_keep_their_ids(build):
    assert column(build(reviews(order=("1", "0"))), "label") == [1, 0, -1]


def test_class_names_reorder_the_same_classes(build):
    assert column(build(reviews(), class_names={"label": ["neg", "pos"]}), "label") == [0, 1, -1]


@pytest.mark.parametrize("own", [("pos", "neg"), ("up", "neg"), ("up", "up")])
def test_class_names_rename_the_ids(build, own):
    built = build(reviews(order=own), class_names={"label": ["up", "down"]})
    assert column(built, "label") == [1, 0, -1]


def test_files_with_other_orders_agree_on_each_class(build):
    built = build({"train": reviews(), "test": reviews([0], ("neg", "pos"))})
    assert column(built, "label", "test") == [1]


def test_files_with_other_orders_are_warned_of(build, warned):
    build({"train": reviews(), "test": reviews([0], ("neg", "pos"))})
    assert "declare different classes for 'label'" in warned()


def test_names_that_tfds_cannot_store_are_warned_of(build, warned):
    build(reviews(order=("crane", "crane")))
    assert "lost the names of its classes" in warned()


@pytest.mark.parametrize(
    "spec",
    [{"feature": classes("O", "B"), "_type": kind} for kind in ("List", "Sequence")]
    + [[classes("O", "B")]],
)
def test_lists_of_classes_keep_their_names(build, spec):
    assert names(build(hugging_face({"tags": [[1, 0], []]}, tags=spec)), "tags") == ["O", "B"]


def test_lists_of_classes_keep_their_places_in_a_multi_hot_label(build):
    table = hugging_face({"tags": [[0], [0, 2]]}, tags=[classes("c", "b", "a")])
    assert column(build(table, features={"tags": "multi_hot"}), "tags") == [[1, 0, 0], [1, 0, 1]]


def test_columns_of_classes_may_be_gathered_into_one_label(build):
    table = hugging_face({"a": [0, 1], "b": [1, 1]}, a=classes("no", "is"), b=classes("no", "is"))
    assert column(build(table, label_columns={"tags": ["a", "b"]}), "tags") == [[0, 1], [1, 1]]


def test_classes_within_records_keep_their_names(build):
    spec = {"feature": {"kind": classes("dog", "cat")}, "_type": "Sequence"}
    table = hugging_face({"objects": [{"kind": [1], "area": [2.5]}]}, objects=spec)
    assert build(table).info.features["objects"]["kind"].names == ["dog", "cat"]


def test_array_keeps_its_shape(build):
    table = hugging_face({"x": [[[1, 2]]]}, x={"shape": [1, 2], "_type": "Array2D"})
    assert build(table).info.features.shape["x"] == (1, 2)


def test_features_of_columns_that_have_changed_are_ignored(build):
    table = hugging_face({"label": ["b", "a"]}, label=classes("pos", "neg"), image=IMAGE)
    assert names(build(table)) == ["a", "b"]


def test_renamed_classes_of_an_arrow_table_are_rebuilt(build):
    build(reviews(), name="again")
    assert names(build(reviews(order=("up", "down")), name="again")) == ["up", "down"]


def test_hook_that_keeps_the_ids_keeps_their_names(data_dir):
    built = transformed(lambda frame: frame[frame.label == 0], reviews(), data_dir)
    assert names(built) == ["pos", "neg"]


def test_hook_that_changes_the_ids_is_warned_of(data_dir, warned):
    transformed(lambda frame: 1 - frame, reviews([0, 1]), data_dir)
    assert "'label' lost the names of its classes" in warned()


def test_image_column_is_an_image(write, build):
    built = build(write("a.parquet", parquet(photos())))
    assert column(built, "image") == [picture(0).tolist(), picture(1).tolist()]


def test_hugging_face_file_has_no_warning(write, build, warned):
    build(write("a.parquet", parquet(photos())))
    assert warned() == ""


def test_images_follow_the_options_for_images(build):
    assert build(photos(), resize=(2, 3), channels=1).info.features["image"].shape == (2, 3, 1)


def test_mask_column_keeps_its_class_ids(build):
    mask = Image.fromarray(np.array([[0, 1]], np.uint8))
    mask.putpalette([9, 9, 9, 200, 0, 0])
    assert column(build(photos(saved(mask), name="annotation")), "annotation") == [[[[0], [1]]]]


@pytest.mark.parametrize("content", [b"text", None])
def test_unusable_image_is_a_bad_row(refusal, content):
    assert "row 2, column 'image'" in refusal(photos(saved(picture()), content))


def test_images_that_are_only_paths_are_warned_of(build, warned):
    build(photos(None))
    assert "holds only the paths" in warned()


def test_images_pass_through_a_hook(data_dir):
    built = transformed(lambda frame: frame.head(1), photos(), data_dir)
    assert isinstance(built.info.features["image"], tfds.features.Image)


def test_check_names_the_rows_of_an_image_in_two_splits(write, source, command):
    write("train.parquet", parquet(photos()))
    write("test.parquet", parquet(photos()))
    assert "test.parquet, row 1" in command("check", source)[1]


def test_images_and_classes_match_the_reference(tune):
    tune(piece_bytes=100)
    assert_matches_reference(shardsmith.TableBuilder, photos())


# The folders of Spark and its kin.

PARTS = {
    "parquet": (parquet({"x": [1, 2]}), parquet({"x": pa.array([], pa.int64())})),
    "csv": ("x\n1\n2\n", "x\n"),
    "json": ('{"x": 1}\n{"x": 2}\n', ""),
}


@pytest.mark.parametrize("suffix", PARTS)
@pytest.mark.parametrize("pattern", ["", "**/part*"])
def test_spark_folder_gives_its_rows_once(write, source, build, suffix, pattern):
    filled, empty = PARTS[suffix]
    write(f"part-00000-c000.{suffix}", empty)
    write(f"part-00001-c000.{suffix}", filled)
    write(f"_temporary/0/task_1/part-00001-c000.{suffix}", filled)
    write("_SUCCESS", "")
    assert column(build(source / pattern), "x") == [1, 2]


def test_parquet_part_with_no_bytes_is_warned_of(write, source, build, warned):
    write("part-0.parquet", "")
    write("part-1.parquet", PARTS["parquet"][0])
    build(source)
    assert "part-0.parquet has no bytes" in warned()


def test_split_of_only_empty_parts_is_refused(write, source, refusal):
    write("train/part-0.parquet", PARTS["parquet"][0])
    write("test/part-0.parquet", PARTS["parquet"][1])
    assert "no rows" in refusal(source)


def delta_table(write, *actions):
    write("part-0.parquet", PARTS["parquet"][0])
    for version, action in enumerate(actions):
        write(f"_delta_log/{version:020}.json", json.dumps({action: {"path": "part-0.parquet"}}))


def test_delta_table_that_only_grew_is_read(write, source, build):
    delta_table(write, "add")
    assert column(build(source), "x") == [1, 2]


def test_delta_table_with_removed_files_is_refused(write, source, refusal):
    delta_table(write, "add", "remove")
    assert "deleted rows" in refusal(source, files="*.parquet")


def test_iceberg_table_is_refused(write, source, refusal):
    write("data/a.parquet", PARTS["parquet"][0])
    write("metadata/v1.metadata.json", "{}")
    assert "deleted rows" in refusal(source, files="*.parquet")


def test_partition_left_out_beside_one_named_train_is_warned_of(source, build, warned):
    table = pa.table({"x": [1, 2], "vehicle": ["bus", "train"]})
    pq.write_to_dataset(table, source, partition_cols=["vehicle"])
    build(source)
    assert "vehicle=bus" in warned()


def test_name_of_a_partition_column_is_unescaped(write, source, build):
    write("a%3Ab=1/part-0.csv", "x\n1\n")
    assert rows(build(source)) == [{"x": 1, "a:b": 1}]
