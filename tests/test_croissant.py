"""Tests the Croissant description against what version 1.0 of its specification asks for."""

import json

import mlcroissant
import pytest
import tensorflow_datasets as tfds

REQUIRED = ["license", "url", "creator", "datePublished"]
FLAGS = [
    *["--license", "https://spdx.org/licenses/MIT.html"],
    *["--url", "https://example.org/a"],
    *["--creator", "Lovelace, Ada"],
    *["--creator-organization", "The Lab"],
    *["--date-published", "2024-03-22"],
]


@pytest.fixture
def show(write, build, command, data_dir):
    """Builds the dataset "a". Returns a function that runs `show` on it."""
    build(write("a.jsonl", '{"id": 1, "strokes": [[0.5], []]}'), name="a")
    return lambda *flags: command("show", "a", "--data-dir", data_dir, *flags)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.json"


@pytest.fixture
def describe(show, file):
    """Returns a function that gives the description for some flags."""

    def describe(*flags):
        code, output = show("--croissant", file, *flags)
        assert code == 0, output
        return json.loads(file.read_text())

    return describe


@pytest.fixture
def declare(show, data_dir):
    """Returns a function that adds fields to the dataset's own information."""

    def declare(**fields):
        path = data_dir / "a/1.0.0" / tfds.core.constants.DATASET_INFO_FILENAME
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    return declare


def test_flags_give_the_required_fields(describe):
    description = describe(*FLAGS)
    assert {field: description[field] for field in REQUIRED} == {
        "license": "https://spdx.org/licenses/MIT.html",
        "url": "https://example.org/a",
        "creator": [
            {"@type": "sc:Person", "name": "Lovelace, Ada"},
            {"@type": "sc:Organization", "name": "The Lab"},
        ],
        "datePublished": "2024-03-22",
    }


def test_mlcroissant_reads_the_whole_description(describe, file):
    describe(*FLAGS)
    assert mlcroissant.Dataset(file).metadata.date_published.year == 2024


def test_no_required_field_is_invented(describe):
    assert describe().keys() & REQUIRED == set()


def test_the_fields_that_are_missing_are_warned_of(show, file):
    _, output = show("--croissant", file, "--license", "MIT")
    assert "lacks url, creator, datePublished" in output


def test_a_whole_description_has_no_warning(show, file):
    _, output = show("--croissant", file, *FLAGS)
    assert output == f"Wrote {file}.\n"


def test_the_datasets_home_page_is_taken_without_a_licence(declare, describe):
    declare(location={"urls": ["https://example.org/own"]})
    assert describe()["url"] == "https://example.org/own"


def test_a_licence_brings_no_made_up_home_page(declare, describe):
    declare(redistributionInfo={"license": "MIT"})
    assert describe().keys() & REQUIRED == {"license"}


def test_a_flag_overrides_the_dataset(declare, describe):
    declare(redistributionInfo={"license": "MIT"})
    assert describe("--license", "CC0-1.0")["license"] == "CC0-1.0"


def test_lists_are_described_in_the_terms_of_version_1_0(describe):
    fields = {field["name"]: field for field in describe()["recordSet"][0]["field"]}
    terms = {"@type", "@id", "name", "description", "dataType", "source", "repeated"}
    assert fields["strokes"].keys() == terms


def test_the_header_names_version_1_0(describe):
    assert describe()["conformsTo"] == "http://mlcommons.org/croissant/1.0"


def test_a_fields_description_keeps_its_depth(describe):
    descriptions = {field["description"] for field in describe()["recordSet"][0]["field"]}
    assert descriptions == {"int64", "list[list[float32]]"}


@pytest.mark.parametrize("flag", [["--date-published", "03/04/2024"], ["--url", "example.org"]])
def test_a_malformed_flag_is_refused(command, file, flag):
    with pytest.raises(SystemExit):
        command("show", "a", "--croissant", file, *flag)


def test_the_flags_are_refused_without_croissant(command):
    _, output = command("show", "a", "--license", "MIT")
    assert "only for --croissant" in output
