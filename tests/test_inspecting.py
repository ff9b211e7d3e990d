"""Statistics against NumPy, `shardsmith show`, the report and Croissant."""

import html.parser
import json

import mlcroissant
import numpy as np
import pyarrow as pa
import pytest

import shardsmith
from tests.helpers import picture, saved


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record", "parquet"])
def test_statistics(build, file_format, tune):
    tune(statistics_batch_rows=7)
    x = np.random.default_rng(0).normal(1e9, 1, 100) * np.linspace(1, 2, 100)
    table = {
        "x": np.where(np.arange(100) < 10, np.nan, x),
        "n": [None, *range(1, 100)],
        "label": ["a"] * 70 + ["b"] * 29 + [None],
        "items": [[1] * (n % 4) for n in range(99)] + [[None, 5]],
        "text": ["é", "abc"] * 50,
    }
    found = shardsmith.statistics(build(pa.table(table), file_format=file_format))
    assert found.keys() == table.keys()
    numbers, kept = found["x"], x[10:]
    assert (numbers.count, numbers.missing, numbers.minimum, numbers.maximum) == (
        90,
        10,
        kept.min(),
        kept.max(),
    )
    assert (numbers.mean, numbers.deviation) == pytest.approx((kept.mean(), kept.std()))
    assert [*numbers.histogram.values()] == np.histogram(kept, [*numbers.histogram, np.inf])[
        0
    ].tolist()
    assert (found["n"].missing, found["n"].minimum, found["n"].mean) == (1, 1, pytest.approx(50))
    assert (found["label"].classes, found["label"].missing) == ({"a": 70, "b": 29}, 1)
    assert (found["items"].lengths, found["items"].missing) == ({0: 25, 1: 25, 2: 26, 3: 24}, 1)
    assert (found["items"].buckets(2), found["text"].lengths) == ([1], {2: 50, 3: 50})


def test_images_have_figures_for_each_channel(write, build, source):
    images = [picture(0), picture(1, height=9)]
    for number, image in enumerate(images):
        write(f"images/{number}.png", saved(image))
        write(f"masks/{number}.png", saved(np.full(image.shape[:2], number * 7, np.uint8)))
    found = shardsmith.statistics(build(source))
    np.testing.assert_allclose(found["image"].deviation, np.vstack(images).std((0, 1)))
    assert found["mask"].classes == {"0": 24, "7": 54}


def test_show(write, build, command, data_dir):
    build(write("a.jsonl", '{"label": "cat", "x": [[0.1], []], "t": "a\\u001b[2J"}'), name="a")
    output = command("show", "a", "--data-dir", data_dir)[1]
    assert all(
        each in output for each in ["1 example in 1 shard", "list[list[float32]]", "a\\x1b[2J"]
    )
    found = json.loads(command("show", "a", "--json", "--data-dir", data_dir)[1])
    assert found["examples"] == [{"label": "cat", "x": [[0.1], []], "t": "a\x1b[2J"}]
    assert "Did you mean 'a'" in command("show", "aa", "--data-dir", data_dir)[1]


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def test_users_text_stays_text_in_the_report(write, build, command, source, data_dir, tmp_path):
    script = "<script>alert(1)</script>"
    write("<img src=x>.png", saved(picture()))
    write(
        "m.csv",
        "file,label,<script>,xmin,ymin,xmax,ymax\n<img "
        f"src=x>.png,{script},1,0,0,2,2\n{script}.png,a,1,0,0,1,1\n",
    )
    build(source, name="a", unmatched="skip")
    assert command("show", "a", "--html", tmp_path / "a.html", "--data-dir", data_dir)[0] == 0
    page = Page(tmp_path / "a.html")
    assert script in page.text
    assert "1 row with no file" in page.text
    assert "script" not in dict(page.tags)
    assert [each["src"][:15] for tag, each in page.tags if tag == "img"] == ["data:image/png;"]


@pytest.mark.parametrize("job", ["text_table", "nested_sequences", "product_images", "grid_pairs"])
def test_croissant_validates(samples, build, command, data_dir, tmp_path, job):
    built = build(samples[job], name="a")
    assert command("show", "a", "--croissant", tmp_path / "a.json", "--data-dir", data_dir)[0] == 0
    (records,) = mlcroissant.Dataset(tmp_path / "a.json").metadata.record_sets
    assert {field.name for field in records.fields} == {*built.info.features}
