"""Pascal VOC's XML files, and the lists in ImageSets."""

import csv
from xml.sax.saxutils import escape

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.voc.xml_files import parse_xml
from tests.helpers import REAL_DATA, needs_real_data, picture, saved
from tests.stored_objects import boxes_and_labels, examples


def element(name="cat", box=(4, 1, 12, 3), more="", tag="object"):
    tags = ("xmin", "ymin", "xmax", "ymax")
    corners = "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, box, strict=True))
    return f"<{tag}>{more}<name>{escape(name)}</name><bndbox>{corners}</bndbox></{tag}>"


def document(*objects, filename="", width=16):
    size = f"<size><width>{width}</width><height>8</height></size>"
    return f"<annotation><filename>{filename}</filename>{size}{''.join(objects)}</annotation>"


@pytest.fixture
def annotated(write, source):
    """Writes an image of 8 by 16 pixels and an XML file for each stem."""

    def annotated(**documents):
        for seed, (stem, text) in enumerate(documents.items()):
            write(f"JPEGImages/{stem}.png", saved(picture(seed, 8, 16)))
            write(f"Annotations/{stem}.xml", text)
        return source

    return annotated


def test_corners_are_divided_by_the_size(annotated, build):
    [example] = examples(build(annotated(a=document(element()))))
    assert example["objects"]["bbox"].tolist() == [[0.125, 0.25, 0.375, 0.75]]


def test_an_image_with_no_objects_stays(annotated, build):
    builder = build(annotated(a=document(element()), b=document()))
    assert [len(each["objects"]["label"]) for each in examples(builder)] == [1, 0]


def test_flags_and_poses_are_kept(annotated, build):
    hard = element(more="<difficult>1</difficult><pose>Left</pose>")
    builder = build(annotated(a=document(hard, element())))
    objects, pose = examples(builder)[0]["objects"], builder.info.features["objects"]["pose"]
    assert set(objects) == {"bbox", "label", "difficult", "pose"}
    assert objects["difficult"].tolist() == [True, False]
    assert [pose.names[each] for each in objects["pose"]] == ["Left", "Unspecified"]


def test_a_part_is_left_out_with_a_warning(annotated, build, warned):
    person = element("person", more=element("head", (5, 1, 6, 2), tag="part"))
    builder = build(annotated(a=document(person)))
    assert builder.info.features["objects"]["label"].names == ["person"]
    assert "1 <part>" in warned()


def test_image_sets_give_the_splits(annotated, write, build):
    source = annotated(**dict.fromkeys("abc", document(element())))
    for name, ids in {"trainval": "a\r\nb", "val": "b", "test": "c\n", "cat_val": "a 1"}.items():
        write(f"ImageSets/Main/{name}.txt", ids)
    builder = build(source)
    assert {split: list(boxes_and_labels(builder, split)) for split in builder.info.splits} == {
        "train": ["JPEGImages/a.png"],
        "validation": ["JPEGImages/b.png"],
        "test": ["JPEGImages/c.png"],
    }


def test_masks_of_the_segmentation_task_are_no_examples(annotated, write, build):
    source = annotated(a=document(element()), b=document())
    write("SegmentationClass/a.png", saved(np.zeros((8, 16), np.uint8)))
    names = set(boxes_and_labels(build(source, metadata="Annotations")))
    assert names == {"JPEGImages/a.png", "JPEGImages/b.png"}


def test_a_stale_filename_gives_way_to_the_files_own_name(annotated, build, warned):
    builder = build(annotated(a=document(element(), filename="b.png"), b=document()))
    assert boxes_and_labels(builder)["JPEGImages/a.png"][1] == [0]
    assert "Ignored the <filename> of 1 file" in warned()


def test_filename_finds_an_image_of_another_name(write, source, build):
    write("photo.png", saved(picture(0, 8, 16)))
    write("1.xml", document(element(), filename="C:\\pets\\photo.png"))
    assert list(boxes_and_labels(build(source))) == ["photo.png"]


def test_a_size_of_zero_is_not_stated(annotated, build):
    assert len(boxes_and_labels(build(annotated(a=document(element(), width=0))))) == 1


@pytest.mark.parametrize(
    ("encoding", "options"), [("utf-16", {}), ("iso-8859-1", {}), ("gbk", {"encoding": "gbk"})]
)
def test_other_encodings_are_read(annotated, build, encoding, options):
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + document(element("café"))
    builder = build(annotated(a=text.encode(encoding)), **options)
    assert builder.info.features["objects"]["label"].names == ["café"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_are_not_expanded(annotated, refusal, encoding):
    text = '<!DOCTYPE annotation [<!ENTITY pet "cat">]>' + document(element())
    source = annotated(a=text.replace(">cat<", ">&pet;<").encode(encoding))
    assert "a.xml: it declares entities" in refusal(source)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (document(element())[:-5], "line 1: this is not sound XML"),
        (document(element(), element(box=(1, "nan", 2, 3))), "object 2 has 'nan' for <ymin>"),
        (document("<object><name>cat</name></object>"), "object 1 has no <bndbox>"),
        (document(element(more="<difficult>2</difficult>")), "'2' for <difficult>"),
        (document(element(), width=32), "32"),
    ],
    ids=["cut short", "corner", "no box", "flag", "size"],
)
def test_a_bad_file_is_named_with_its_cause(annotated, refusal, text, cause):
    assert cause in refusal(annotated(a=document(element()), b=text)).partition("b.xml")[2]


def test_skipping_a_bad_file_skips_its_image(annotated, build):
    source = annotated(a=document(element()), b=document(element(), element(name="")))
    assert list(boxes_and_labels(build(source, bad_rows="skip"))) == ["JPEGImages/a.png"]


OBJECTS = st.tuples(st.text("a<&é猫", min_size=1), st.tuples(*[st.floats(0, 1e4)] * 4))


@given(st.lists(st.lists(OBJECTS, max_size=3), max_size=3))
def test_any_objects_parse_back(files):
    contents = [document(*(element(*each) for each in objects)).encode() for objects in files]
    parsed = parse_xml("utf-8", [SourceFile("a.xml", "a.xml")] * len(files), contents, 7)
    assert parsed.objects.select(["image", "label", "box"]).to_pylist() == [
        {"image": number, "label": name, "box": list(box)}
        for number, objects in enumerate(files, 7)
        for name, box in objects
    ]


@needs_real_data
def test_real_files_give_the_boxes_of_their_table(build):
    builder = build(REAL_DATA / "bccd", metadata=REAL_DATA / "bccd_voc")
    names = builder.info.features["objects"]["label"].names
    found = [
        (file.rpartition("/")[2], names[label], *np.rint(box * [480, 640, 480, 640]))
        for split in builder.info.splits
        for file, (boxes, labels) in boxes_and_labels(builder, split).items()
        for box, label in zip(boxes, labels, strict=True)
    ]
    with (REAL_DATA / "bccd/test.csv").open() as table:
        expected = [
            (file, name, int(top), int(left), int(bottom), int(right))
            for file, name, left, right, top, bottom in list(csv.reader(table))[1:]
            if (REAL_DATA / "bccd/JPEGImages" / file).exists()
        ]
    assert sorted(found) == sorted(expected)
