"""Public images and grids, against Pillow, NumPy and pandas."""

import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests.helpers import REAL_DATA, by, needs_real_data

pytestmark = needs_real_data


def undecoded(builder, split):
    """Returns examples by file name, with JPEGs as bytes, since decoders round differently."""
    dataset = builder.as_dataset(split=split, decoders={"image": tfds.decode.SkipDecoding()})
    return {example["file_name"].decode(): example for example in dataset.as_numpy_iterator()}


def test_flags_with_country_codes(build):
    path, folder = REAL_DATA / "country_codes/country-codes.csv", REAL_DATA / "flags/png100px"
    examples = by("ISO3166-1-Alpha-2", build(folder, metadata=path, unmatched="skip"))
    table = pd.read_csv(path, dtype=str, keep_default_na=False).set_index("ISO3166-1-Alpha-2")
    assert len(examples) == 249
    assert examples["NA"]["official_name_en"] == b"Namibia"
    for code, example in examples.items():
        flag = Image.open(folder / f"{code.lower()}.png").convert("RGBA")
        seen = Image.alpha_composite(Image.new("RGBA", flag.size, "white"), flag).convert("RGB")
        np.testing.assert_array_equal(example["image"], seen)
        for name, cell in table.loc[code].items():
            value = example[name]
            assert value == (cell.encode() if isinstance(value, bytes) else int(cell or 0))


def test_grocery_with_class_names(build):
    folder = REAL_DATA / "grocery"
    built = build(
        folder,
        column_names=["path", "class_id", "coarse_id"],
        lookups={"class_id": "classes.csv"},
        unmatched="skip",
    )
    classes = pd.read_csv(folder / "classes.csv", index_col=1)["Class Name (str)"]
    listed = pd.read_csv(folder / "val.txt", header=None, index_col=0)[1]
    examples = undecoded(built, "validation")
    assert len(examples) == 211
    for name, example in examples.items():
        label = built.info.features["Class Name (str)"].int2str(example["Class Name (str)"])
        assert label == classes[listed[name]]
        assert example["image"] == (folder / name).read_bytes()


def test_bccd_with_boxes(build):
    folder = REAL_DATA / "bccd"
    built = build(folder, unmatched="skip")
    table = pd.read_csv(folder / "test.csv").groupby("filename")
    examples = undecoded(built, "all")
    assert len(examples) == 250
    assert sum(len(example["objects"]["bbox"]) for example in examples.values()) == 3354
    names = np.array(built.info.features["objects"]["cell_type"].names)
    for name, example in examples.items():
        rows = table.get_group(example["filename"].decode())
        boxes = rows[["ymin", "xmin", "ymax", "xmax"]] / [480, 640, 480, 640]
        np.testing.assert_array_equal(example["objects"]["bbox"], boxes.to_numpy(np.float32))
        assert names[example["objects"]["cell_type"]].tolist() == rows.cell_type.tolist()
        assert example["image"] == (folder / name).read_bytes()


@pytest.mark.parametrize(
    ("folder", "pairs"),
    [
        ("mass_wasting_runout", {"dem": "pre_runout_DEM.asc", "depth": "landslide_depth.asc"}),
        ("overland_flow", {"input": "{id}.asc", "label": "{id}_filled.asc"}),
    ],
)
def test_landlab_pairs(build, folder, pairs):
    folder = REAL_DATA / "landlab_grids" / folder
    ((id_, example),) = by("id", build(folder, pairs=pairs)).items()
    for name, pattern in pairs.items():
        lines = (folder / pattern.format(id=id_)).read_text().splitlines()
        grid = np.loadtxt([line for line in lines if not line[:1].isalpha()], np.float32)
        np.testing.assert_array_equal(example[name], np.where(grid == -9999, np.nan, grid))


def test_plotly_grids(build):
    folder = REAL_DATA / "plotly_grids"
    pairs = {"volcano": "volcano.csv", "bruno": "mt_bruno_elevation.csv"}
    (example,) = by("id", build(folder, pairs=pairs)).values()
    assert example["volcano"].shape == (87, 61)
    assert example["bruno"].shape == (25, 24)
    for name, index in [("volcano", None), ("bruno", 0)]:
        expected = pd.read_csv(folder / pairs[name], index_col=index).to_numpy(np.float32)
        np.testing.assert_array_equal(example[name], expected)
