"""Tests statistics against NumPy, and `shardsmith show` with its report and Croissant."""

import html.parser
import json

import mlcroissant
import numpy as np
import pyarrow as pa
import pytest

import shardsmith
from tests.helpers import picture, saved, tuned

# They are large, and their range grows from batch to batch.
NUMBERS = np.random.default_rng(0).normal(1e9, 1, 100) * np.linspace(1, 2, 100)
PRESENT_NUMBERS = NUMBERS[10:]
TABLE = {
    "floats": np.concatenate([np.full(10, np.nan), PRESENT_NUMBERS]),
    "integers": [None, *range(1, 100)],
    "label": ["a"] * 70 + ["b"] * 29 + [None],
    "items": [[1] * (row % 4) for row in range(99)] + [[None, 5]],
    "text": ["é", "abc"] * 50,
}


@pytest.fixture(scope="module", params=["tfrecord", "array_record", "parquet"])
def statistics(request, tmp_path_factory):
    """Returns the statistics of `TABLE`, read in many batches from each file format."""
    builder = shardsmith.build(
        pa.table(TABLE),
        name="table",
        data_dir=tmp_path_factory.mktemp("data"),
        shuffle=False,
        file_format=request.param,
    )
    with tuned(statistics_batch_rows=7):
        return shardsmith.statistics(builder)


def test_present_flags_have_no_statistics_of_their_own(statistics):
    assert statistics.keys() == TABLE.keys()


@pytest.mark.parametrize(
    ("name", "missing"), [("floats", 10), ("integers", 1), ("label", 1), ("items", 1)]
)
def test_missing_values_are_counted(statistics, name, missing):
    assert statistics[name].missing == missing


def test_figures_of_floats_leave_out_nan(statistics):
    floats = statistics["floats"]
    assert floats.count == len(PRESENT_NUMBERS)
    assert floats.minimum == PRESENT_NUMBERS.min()
    assert floats.maximum == PRESENT_NUMBERS.max()
    assert floats.mean == pytest.approx(PRESENT_NUMBERS.mean())
    assert floats.deviation == pytest.approx(PRESENT_NUMBERS.std())


def test_figures_of_integers_leave_out_missing_ones(statistics):
    assert statistics["integers"].minimum == 1
    assert statistics["integers"].mean == pytest.approx(50)


def test_histogram_stays_exact_as_its_range_grows(statistics):
    histogram = statistics["floats"].histogram
    expected, _ = np.histogram(PRESENT_NUMBERS, bins=[*histogram, np.inf])
    assert list(histogram.values()) == expected.tolist()
    assert sum(histogram.values()) == len(PRESENT_NUMBERS)


def test_classes_are_counted_by_name(statistics):
    assert statistics["label"].classes == {"a": 70, "b": 29}


def test_lengths_of_lists_are_in_items(statistics):
    assert statistics["items"].lengths == {0: 25, 1: 25, 2: 26, 3: 24}


def test_lengths_of_text_are_in_bytes(statistics):
    assert statistics["text"].lengths == {2: 50, 3: 50}


def test_buckets_part_examples_evenly(statistics):
    assert statistics["items"].buckets(2) == [1]


IMAGES = [picture(0), picture(1, height=9)]


@pytest.fixture
def image_statistics(write, build, source):
    """Returns the statistics of `IMAGES`, of which one has a mask of 0 and one a mask of 7."""
    for number, image in enumerate(IMAGES):
        write(f"images/{number}.png", saved(image))
        write(f"masks/{number}.png", saved(np.full(image.shape[:2], number * 7, np.uint8)))
    return shardsmith.statistics(build(source))


def test_images_have_figures_for_each_channel(image_statistics):
    expected = np.vstack(IMAGES).std(axis=(0, 1))
    np.testing.assert_allclose(image_statistics["image"].deviation, expected)


def test_images_have_a_histogram_of_their_values(image_statistics):
    histogram = image_statistics["image"].histogram
    expected, _ = np.histogram(np.vstack(IMAGES), bins=[*histogram, np.inf])
    assert list(histogram.values()) == expected.tolist()


def test_masks_count_the_pixels_of_each_id(image_statistics):
    assert image_statistics["mask"].classes == {"0": 24, "7": 54}


EXAMPLE = {"label": "cat", "x": [[0.1], []], "text": "a\x1b[2J"}  # That would clear a terminal.


@pytest.fixture
def show(write, build, command, data_dir):
    """Builds `EXAMPLE` as the dataset "a". Returns a function that gives what `show` prints."""
    build(write("a.jsonl", json.dumps(EXAMPLE)), name="a")

    def show(*arguments):
        _, output = command("show", *arguments, "--data-dir", data_dir)
        return output

    return show


def test_show_prints_sizes_and_types(show):
    output = show("a")
    assert "1 example in 1 shard" in output
    assert "list[list[float32]]" in output


def test_show_escapes_control_characters(show):
    assert "a\\x1b[2J" in show("a")


def test_show_gives_examples_as_json(show):
    assert json.loads(show("a", "--json"))["examples"] == [EXAMPLE]


def test_show_suggests_a_similar_name(show):
    assert "Did you mean 'a'" in show("aa")


class Page(html.parser.HTMLParser):
    """Collects the tags, the text and the sources of the images of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.text = []
        self.image_sources = []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "img":
            self.image_sources.append(dict(attributes)["src"])

    def handle_data(self, data):
        self.text.append(data)


SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def report(write, build, command, source, data_dir, tmp_path):
    """Returns the report on a dataset with HTML in a file name, a column name and a class."""
    write("<img src=x>.png", saved(picture()))
    write(
        "metadata.csv",
        "file,label,<script>,xmin,ymin,xmax,ymax\n"
        f"<img src=x>.png,{SCRIPT},1,0,0,2,2\n"
        f"{SCRIPT}.png,a,1,0,0,1,1\n",
    )
    build(source, name="a", unmatched="skip")
    code, output = command("show", "a", "--html", tmp_path / "a.html", "--data-dir", data_dir)
    assert code == 0, output
    return Page(tmp_path / "a.html")


def test_users_text_stays_text_in_the_report(report):
    assert SCRIPT in report.text
    assert "script" not in report.tags


def test_the_reports_only_images_are_embedded(report):
    assert {source.partition(",")[0] for source in report.image_sources} == {
        "data:image/png;base64"
    }


def test_the_report_lists_what_was_skipped(report):
    assert "1 row with no file" in report.text


@pytest.mark.parametrize("job", ["text_table", "nested_sequences", "product_images", "grid_pairs"])
def test_croissant_is_valid_and_lists_features(samples, build, command, data_dir, tmp_path, job):
    builder = build(samples[job], name="a")
    code, output = command("show", "a", "--croissant", tmp_path / "a.json", "--data-dir", data_dir)
    assert code == 0, output
    (record_set,) = mlcroissant.Dataset(tmp_path / "a.json").metadata.record_sets
    assert {field.name for field in record_set.fields} == set(builder.info.features)
