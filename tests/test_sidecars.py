"""A caption or JSON file beside each image becomes features."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.layouts.sidecars.reading import gather
from shardsmith.sources.listing import SourceFile
from tests.helpers import column, picture, saved

LABELME = json.dumps({"shapes": [{"label": "cat", "points": [[1, 2], [3, 4]]}]})
KITTI = "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12\n"


@pytest.fixture
def beside(write, source):
    """Writes `0.png`, `1.png` and so on, each with a sidecar unless its content is None."""

    def beside(suffix, *contents):
        for number, content in enumerate(contents):
            write(f"{number}.png", saved(picture(number)))
            if content is not None:
                write(f"{number}{suffix}", content)
        return source

    return beside


@pytest.mark.parametrize("suffix", [".txt", ".caption", ".png.TXT"])
def test_text_is_the_caption(beside, build, suffix):
    source = beside(suffix, "\ufeffa café\r\nat night\r\n", "007", "N/A")
    assert column(build(source), "caption") == ["a café\nat night", "007", "N/A"]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_any_caption_is_kept(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "caption.txt.gz"
    path.write_bytes(gzip.compress(text.encode()))
    file, lines = SourceFile(path.name, str(path)), path.with_name("captions.jsonl")
    gather({0: [file]}, {file.location: path.stat().st_size}, {".txt": "text"}, [], "utf-8", lines)
    assert json.loads(lines.read_text()) == {"text": text.strip()}


def test_keys_of_json_are_features(beside, build):
    texts = [json.dumps({"tags": tags}, indent=2) for tags in (["a", "b"], [])]
    assert column(build(beside(".json", *texts)), "tags") == [["a", "b"], []]


def test_key_whose_name_is_taken_gets_a_prefix(beside, build):
    beside(".txt", "a cat", "a dog")
    built = build(beside(".json", '{"caption": "x"}', '{"caption": "y"}'))
    assert set(built.info.features) == {"image", "file_name", "caption", "json_caption"}


def test_options_apply_beside_a_table(beside, write, build):
    write("labels.csv", "file,age\n0.png,3\n1.png,4\n")
    source = beside(".json", '{"kind": "a", "n": 1}', '{"kind": "b", "n": 2}')
    built = build(source, class_names={"kind": ["b", "a"]}, columns=["kind", "age"])
    assert column(built, "kind") == [1, 0]


def test_pairs_have_captions(write, source, build):
    for name in "ab":
        write(f"images/{name}.png", saved(picture()))
        write(f"masks/{name}.png", saved(picture()[..., 0]))
        write(f"images/{name}.txt", f"scene {name}")
    assert column(build(source), "caption") == ["scene a", "scene b"]


def test_missing_caption_is_flagged(beside, build):
    assert column(build(beside(".txt", "a", None, "c")), "caption_present") == [True, False, True]


def test_missing_caption_is_warned_of(beside, build, warned):
    build(beside(".txt", "a", None, "c"))
    assert "missing: '1.png'" in warned()


def test_split_with_no_captions_is_no_warning(write, source, build, warned):
    write("train/a.png", saved(picture(0)))
    write("train/a.txt", "a cat")
    write("test/b.png", saved(picture(1)))
    build(source)
    assert not warned()


def test_sidecars_do_not_hide_missed_pairs(beside, refusal):
    beside(".json", '{"a": 1}', '{"a": 2}')
    assert "set pairs to" in refusal(beside(".bmp", *[saved(picture(), "bmp")] * 2))


def test_image_with_no_caption_can_be_skipped(beside, build):
    assert column(build(beside(".txt", "a", None, "c"), unmatched="skip"), "caption") == ["a", "c"]


@pytest.mark.parametrize(("suffix", "text"), [(".json", LABELME), (".txt", KITTI)])
def test_geometry_is_left_out_with_a_warning(beside, build, warned, suffix, text):
    build(beside(suffix, text, text))
    assert f"set sidecars to {suffix!r}" in warned()


def test_geometry_is_stored_if_asked_for(beside, build):
    assert "shapes" in build(beside(".json", LABELME, LABELME), sidecars=".json").info.features


@pytest.mark.parametrize("options", [{"sidecars": ""}, {"metadata": ""}])
def test_sidecars_can_be_declined(beside, build, options):
    built = build(beside(".json", '{"a": 1}', '{"a": 2}'), **options)
    assert set(built.info.features) == {"image", "file_name"}


@pytest.mark.parametrize("text", ['{"a": 1', '{"a": 1, "a": 2}', '{"a": "x"}', b"\xe9"])
def test_fault_names_its_sidecar(beside, refusal, text):
    assert "\n  1.json" in refusal(beside(".json", '{"a": 1}', text), features={"a": "int64"})


def test_skipping_a_bad_sidecar_keeps_the_others_in_place(beside, build):
    source = beside(".json", "{", '{"a": "x"}', '{"a": 2}')
    built = build(source, features={"a": "int64"}, bad_rows="skip")
    assert column(built, "file_name") == ["2.png"]


def test_changed_caption_is_built_again(beside, build):
    build(beside(".txt", "a", "b"), name="same")
    assert column(build(beside(".txt", "a", "cc"), name="same"), "caption") == ["a", "cc"]
