"""Builds public tables, byte for byte as their owners published them."""

import csv
import functools
import json
import operator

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

loaded = {}
for name in sys.argv[2:]:
    splits, info = tfds.load(name, data_dir=sys.argv[1], with_info=True)
    for split, examples in splits.items():
        loaded[f"{name}/{split}"] = [
            {key: plain(value, info.features[key]) for key, value in example.items()}
            for example in examples
        ]
assert "shardsmith" not in sys.modules
print(json.dumps(loaded, default=lambda x: x.decode() if isinstance(x, bytes) else x.tolist()))
"""
# The files of each split of each dataset.
PATTERNS = {
    "banking77/train": "train.csv",
    "banking77/test": "test.csv",
    "csabstruct/train": "train.jsonl",
    "csabstruct/validation": "dev.jsonl",
    "csabstruct/test": "test.jsonl",
    "quickdraw_raw/train": "*.ndjson",
}
CSV_FILES = sorted(REAL_DATA.glob("csv_spectrum/**/*.csv"))
PARQUET_FILES = sorted(REAL_DATA.glob("parquet_nested/**/*.parquet"))


def read_with_python(path):
    """Reads a CSV or a JSON lines file with the standard library."""
    if path.suffix == ".csv":
        with path.open(newline="") as stream:
            return list(csv.DictReader(stream))
    return [json.loads(line) for line in path.read_text().splitlines()]


def canonical(records):
    """Returns records in a form that ignores their order, and whether a number is an integer."""
    as_floats = json.loads(json.dumps(records), parse_int=float)
    return sorted(json.dumps(record, sort_keys=True) for record in as_floats)


def test_another_program_reads_back_every_value(data_dir):
    names = ["banking77", "csabstruct", "quickdraw_raw"]
    built = {
        name: shardsmith.build(REAL_DATA / name, name=name, data_dir=data_dir) for name in names
    }
    process = run("python", "-c", READ_BACK, data_dir, *names)
    assert process.returncode == 0, process.stderr
    loaded = json.loads(process.stdout)
    assert loaded.keys() == PATTERNS.keys()

    confidence_dtype = built["csabstruct"].info.features["confs"].np_dtype
    for key, pattern in PATTERNS.items():
        name, _ = key.split("/")
        expected = []
        for path in (REAL_DATA / name).rglob(pattern):
            expected += read_with_python(path)
        for record in expected:
            if "confs" in record:
                record["confs"] = np.array(record["confs"], confidence_dtype).tolist()
        assert canonical(loaded[key]) == canonical(expected)


@pytest.mark.parametrize("path", CSV_FILES, ids=lambda path: path.stem)
def test_csv_spectrum_gives_its_published_answers(build, path):
    answer = next(REAL_DATA.glob(f"csv_spectrum/**/{path.stem}.json"))
    expected = json.loads(answer.read_text())
    assert rows(build(path, features=dict.fromkeys(expected[0], "text"))) == expected


def leaves(value, type_, keys=()):
    """Returns what a value should load as, by the keys that lead to each leaf.

    A list of records is turned inside out, and what is missing gets a filler.
    """
    if pa.types.is_map(type_):
        entry_type = pa.struct([type_.key_field, type_.item_field])
        entries = [dict(zip(entry_type.names, pair, strict=True)) for pair in value or []]
        return leaves(entries, pa.list_(entry_type), keys)
    if pa.types.is_list(type_):
        items = [leaves(item, type_.value_type, keys) for item in value or []]
        lists = {}
        for leaf_keys in leaves(None, type_.value_type, keys):
            lists[leaf_keys] = [item[leaf_keys] for item in items]
        return lists
    if pa.types.is_struct(type_):
        record = value or {}
        fields = {}
        for field in type_:
            fields |= leaves(record.get(field.name), field.type, (*keys, field.name))
        return fields
    if pa.types.is_timestamp(type_):
        return {keys: value.isoformat()}
    return {keys: filler(type_) if value is None else plain(value)}


def filler(type_):
    """Returns what a missing value of some type loads as."""
    if pa.types.is_floating(type_):
        return "nan"
    return 0 if pa.types.is_primitive(type_) else ""


@pytest.mark.parametrize("path", PARQUET_FILES, ids=lambda path: path.stem)
def test_parquet_round_trips(build, path):
    table = pq.read_table(path)
    for example, row in zip(rows(build(path)), table.to_pylist(), strict=True):
        for keys, expected in leaves(row, pa.struct(table.schema)).items():
            assert functools.reduce(operator.getitem, keys, example) == expected, keys
        for name, value in row.items():
            assert example.get(f"{name}_present", True) == (value is not None)
