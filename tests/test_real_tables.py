"""Public tables, byte for byte as their owners published them."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shardsmith
from tests.helpers import REAL_DATA, needs_real_data, plain, rows, run

pytestmark = needs_real_data

READ_BACK = """
import json, sys
import tensorflow as tf, tensorflow_datasets as tfds

def plain(value, feature):
    values = value.to_list() if isinstance(value, tf.RaggedTensor) else value.numpy()
    names = getattr(feature, "names", None)
    return values if names is None else tf.gather(names, values).numpy()

found = {}
for name in sys.argv[2:]:
    splits, info = tfds.load(name, data_dir=sys.argv[1], with_info=True)
    for split, examples in splits.items():
        found[f"{name}/{split}"] = [
            {key: plain(value, info.features[key]) for key, value in example.items()}
            for example in examples
        ]
assert "shardsmith" not in sys.modules
print(json.dumps(found, default=lambda x: x.decode() if isinstance(x, bytes) else x.tolist()))
"""


def objects_in(*paths):
    if paths[0].suffix == ".csv":
        with paths[0].open(newline="") as stream:
            return list(csv.DictReader(stream))
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def in_one_order(objects):
    as_floats = json.loads(json.dumps(objects), parse_int=float)
    return sorted(json.dumps(each, sort_keys=True) for each in as_floats)


def test_another_program_reads_back_every_value(data_dir):
    names = ["banking77", "csabstruct", "quickdraw_raw"]
    built = {
        name: shardsmith.build(REAL_DATA / name, name=name, data_dir=data_dir) for name in names
    }
    done = run("python", "-c", READ_BACK, data_dir, *names)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    patterns = {
        "banking77/train": "train.csv",
        "banking77/test": "test.csv",
        "csabstruct/train": "train.jsonl",
        "csabstruct/validation": "dev.jsonl",
        "csabstruct/test": "test.jsonl",
        "quickdraw_raw/train": "*.ndjson",
    }
    assert found.keys() == patterns.keys()
    confidence = built["csabstruct"].info.features["confs"].np_dtype
    for key, pattern in patterns.items():
        expected = objects_in(*(REAL_DATA / key.split("/")[0]).rglob(pattern))
        for each in filter(lambda each: "confs" in each, expected):
            each["confs"] = np.array(each["confs"], confidence).tolist()
        assert in_one_order(found[key]) == in_one_order(expected)


@pytest.mark.parametrize(
    "path", sorted(REAL_DATA.glob("csv_spectrum/**/*.csv")), ids=lambda p: p.stem
)
def test_csv_spectrum(build, path):
    expected = json.loads(next(REAL_DATA.glob(f"csv_spectrum/**/{path.stem}.json")).read_text())
    assert rows(build(path, features=dict.fromkeys(expected[0], "text"))) == expected


def leaves(value, type_, prefix=""):
    """What a value should load as: records turned inside out, and fillers for what is missing."""
    if pa.types.is_map(type_):
        item = pa.struct([type_.key_field, type_.item_field])
        return leaves(
            [dict(zip(item.names, pair, strict=True)) for pair in value or []],
            pa.list_(item),
            prefix,
        )
    if pa.types.is_list(type_):
        items = [leaves(item, type_.value_type, prefix) for item in value or []]
        return {
            key: [item[key] for item in items] for key in leaves(None, type_.value_type, prefix)
        }
    if pa.types.is_struct(type_):
        fields = (leaves((value or {}).get(f.name), f.type, f"{prefix}/{f.name}") for f in type_)
        return {key: leaf for field in fields for key, leaf in field.items()}
    if pa.types.is_timestamp(type_):
        return {prefix: value.isoformat()}
    filler = "nan" if pa.types.is_floating(type_) else 0 if pa.types.is_primitive(type_) else ""
    return {prefix: filler if value is None else plain(value)}


@pytest.mark.parametrize(
    "path", sorted(REAL_DATA.glob("parquet_nested/**/*.parquet")), ids=lambda p: p.stem
)
def test_parquet_round_trips(build, path):
    table = pq.read_table(path)
    for found, row in zip(rows(build(path)), table.to_pylist(), strict=True):
        for key, expected in leaves(row, pa.struct(table.schema)).items():
            leaf = found
            for name in key.split("/")[1:]:
                leaf = leaf[name]
            assert leaf == expected, key
        for name, value in row.items():
            assert found.get(f"{name}_present", True) == (value is not None)
