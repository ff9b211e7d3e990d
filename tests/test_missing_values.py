"""Checks that `na_values` makes values missing, in every format and on every route."""

import io
import json

import pandas as pd
import pyarrow as pa
import pytest

from tests.helpers import column, picture, rows, saved

PEOPLE = pd.DataFrame({"sex": ["male", "NA", "female"], "age": [30, -999, 41]})
FORMATS = ["csv", "tsv", "xlsx", "jsonl", "json", "parquet", "frame"]


def as_source(frame, file_format, write):
    """Returns a frame as a file of some format, which pandas writes."""
    if file_format == "frame":
        return frame
    stream = io.BytesIO()
    writers = {
        "csv": lambda: frame.to_csv(stream, index=False),
        "tsv": lambda: frame.to_csv(stream, index=False, sep="\t"),
        "xlsx": lambda: frame.to_excel(stream, index=False),
        "jsonl": lambda: frame.to_json(stream, orient="records", lines=True),
        "json": lambda: frame.to_json(stream, orient="records"),
        "parquet": lambda: frame.to_parquet(stream),
    }
    writers[file_format]()
    return write(f"table.{file_format}", stream.getvalue())


@pytest.mark.parametrize("file_format", FORMATS)
def test_markers_are_missing_in_labels_and_numbers(write, build, file_format):
    source = as_source(PEOPLE, file_format, write)
    assert rows(build(source, features={"sex": "label"}, na_values=["NA", -999])) == [
        {"sex": 1, "sex_present": True, "age": 30, "age_present": True},
        {"sex": -1, "sex_present": False, "age": 0, "age_present": False},
        {"sex": 0, "sex_present": True, "age": 41, "age_present": True},
    ]


def test_marker_is_no_class(write, build):
    built = build(write("a.csv", "n,label\n1,male\n2,NA\n3,female\n"), na_values="NA")
    assert built.info.features["label"].names == ["female", "male"]


def test_marker_is_missing_in_text(write, build):
    built = build(write("a.csv", "n,note\n1,fine\n2,unknown \n3,Unknown\n"), na_values=["unknown"])
    assert column(built, "note_present") == [True, False, True]


def test_markers_of_one_column_leave_the_others_alone(write, build):
    built = build(write("a.csv", "Sex,country\nm,DE\nNA,NA\n"), na_values={"sex": ["NA"]})
    assert rows(built)[1] == {"Sex": "", "Sex_present": False, "country": "NA"}


def test_number_marker_matches_every_spelling(write, build):
    built = build(write("a.csv", "x\n1.5\n-999.0\n-9.99e2\n-999.5\n"), na_values=[-999])
    assert column(built, "x") == [1.5, "nan", "nan", -999.5]


def test_large_marker_leaves_its_neighbour(write, build):
    built = build(write("a.csv", f"x\n{2**63 - 1}\n{2**63 - 2}\n"), na_values=[2**63 - 1])
    assert column(built, "x_present") == [False, True]


def test_marker_matches_float32(build):
    frame = pd.DataFrame({"x": pd.array([0.5, -9999.9], "float32")})
    assert column(build(frame, na_values=[-9999.9]), "x") == [0.5, "nan"]


@pytest.mark.parametrize(
    ("cells", "marker", "expected"),
    [
        (["1,5", "fehlt", "fehlt", "2,25"], "fehlt", [1.5, "nan", "nan", 2.25]),
        (["1,5", "-99,0", "2,25"], "-99", [1.5, "nan", 2.25]),
        (["22/03/2024", "00/00/0000", "00/00/0000"], "00/00/0000", ["2024-03-22", "", ""]),
    ],
)
def test_markers_do_not_hide_a_spelling(write, build, cells, marker, expected):
    path = write("a.csv", "k;x\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert column(build(path, na_values=[marker]), "x") == expected


@pytest.mark.parametrize("piece_bytes", [1, 1 << 20])
def test_text_marker_among_json_numbers(write, build, tune, piece_bytes):
    tune(piece_bytes=piece_bytes)
    path = write("a.jsonl", '{"x": 1}\n{"x": "NA"}\n{"x": -9}\n{"x": 2}\n')
    assert column(build(path, na_values=["NA", -9]), "x_present") == [True, False, False, True]


def test_markers_apply_within_json_lists_and_records(write, build):
    path = write("a.jsonl", json.dumps({"x": [1, -9], "r": {"k": "NA"}}))
    assert rows(build(path, na_values=["NA", -9])) == [
        {"x": [1, 0], "x_item_present": [True, False], "r": {"k": "", "k_present": False}}
    ]


@pytest.mark.parametrize(("cell", "separator"), [("[1 -9]", None), ("1|-9", "|")])
def test_markers_apply_within_the_list_of_a_cell(write, build, cell, separator):
    path = write("a.csv", f"k,x\na,{cell}\n")
    built = build(path, features={"x": "list[int64]"}, na_values=[-9], list_separator=separator)
    assert column(built, "x_item_present") == [[True, False]]


def test_markers_apply_to_a_joined_table_and_its_lookup(write, build, source):
    for name in "ab":
        write(f"{name}.png", saved(picture()))
    write("metadata.csv", "file,age,shop\na.png,-9,s1\nb.png,7,s2\n")
    write("shops.csv", "shop,town\ns1,Ulm\ns2,void\n")
    built = build(source, na_values=[-9, "void"], lookups={"shop": "shops.csv"})
    flags = [(row["age_present"], row["town_present"]) for row in rows(built)]
    assert flags == [(False, True), (True, False)]


def test_marker_applies_to_a_class_folder(write, build, source):
    for name in ("cat", "dog", "unsure"):
        write(f"{name}/1.png", saved(picture()))
    assert column(build(source, na_values=["unsure"]), "label") == [0, 1, -1]


def test_marker_among_categories_is_no_class(build):
    frame = pd.DataFrame({"label": pd.Categorical(["m", "NA", "f"], ["f", "NA", "m"])})
    assert build(frame, na_values=["NA"]).info.features["label"].names == ["f", "m"]


def test_markers_apply_within_lists_of_one_length(build):
    lists = pa.array([[1.5, -9], None, [-9, 2]], pa.list_(pa.float32(), 2))
    assert column(build(pa.table({"x": lists})[1:], na_values=[-9]), "x")[1] == ["nan", 2]


def test_misspelled_column_is_refused(write, refusal):
    assert "Did you mean 'sex'?" in refusal(write("a.csv", "sex\nm\n"), na_values={"sexx": ["NA"]})


@pytest.mark.parametrize("flag", ["NA,-999", "sex=NA,age=-999,-1", '["NA", -999]'])
def test_flag_takes_a_list_or_columns(write, command, data_dir, flag):
    path = as_source(PEOPLE, "csv", write)
    command("build", path, "--name", "people", "--data-dir", data_dir, "--na-values", flag)
    stored = (data_dir / "people/1.0.0/features.json").read_text()
    assert [name for name in ("sex_present", "age_present") if name not in stored] == []


def test_class_that_looks_missing_is_a_warning(write, build, warned):
    build(write("a.csv", "n,sex\n1,male\n2,NA\n3,female\n"), features={"sex": "label"})
    assert "na_values" in warned()
