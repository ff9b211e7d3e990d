"""Decodes mutated records, and compares the result with what protobuf reads in them.

For a long run: `NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=DIR python -m tests.record_fuzzing CASES`.
It prints how many of the cases were decoded. The others were refused.
"""

import faulthandler
import functools
import io
import itertools
import logging
import random
import struct
import sys
import tempfile
from pathlib import Path

import google_crc32c
import numpy as np
import tensorflow_datasets as tfds
from google.protobuf.message import DecodeError
from PIL import Image
from tensorflow_datasets.proto import tf_example_pb2, tf_feature_pb2

from shardsmith.core.kernels import subroutine
from shardsmith.core.tuning import tuning
from shardsmith.loading.decoding import wire
from shardsmith.loading.decoding.decoder import Decoder
from shardsmith.loading.decoding.faults import BadRecord
from shardsmith.loading.records import buffers
from shardsmith.loading.records.parts import ShardFile, ShardPart
from shardsmith.loading.records.split import SplitRecords
from shardsmith.shards.records import Records
from shardsmith.storage import paths

SECONDS_FOR_A_SHARD = 120
CASES_IN_A_SHARD = 500
Sequence, Tensor = tfds.features.Sequence, tfds.features.Tensor
FEATURES = tfds.features.FeaturesDict(
    {
        "label": np.int64,
        "words": Sequence(np.str_),
        "boxes": Sequence(Tensor(shape=(2,), dtype=np.float32)),
        "nested": Sequence(Sequence(Sequence(np.int64))),
        "grids": Sequence(Tensor(shape=(None, None), dtype=np.int16, encoding="bytes")),
        "images": Sequence(tfds.features.Image()),
    }
)
DECODER = Decoder(FEATURES)
KINDS = {
    "label": "int64_list",
    "words": "bytes_list",
    "boxes": "float_list",
    "nested/ragged_flat_values": "int64_list",
    "nested/ragged_row_lengths_0": "int64_list",
    "nested/ragged_row_lengths_1": "int64_list",
    "grids/value": "bytes_list",
    "grids/shape": "int64_list",
    "images": "bytes_list",
}
EDGES = [0, 1, 2, 127, 128, 2**31, 2**32, 2**62, 2**63 - 1, -1, -(2**63)]
TELLING_BYTES = b"\0\1\x08\x0a\x0b\x0c\x0d\x12\x1a\x7f\x80\xff"


def as_records(strings):
    sizes = np.array([len(string) for string in strings], np.int64)
    return Records(np.frombuffer(b"".join(strings), np.uint8), np.cumsum(sizes) - sizes, sizes)


def as_lists(column):
    """Returns each example of a column as nested Python lists."""
    items = column.values.tolist()
    for offsets in reversed(column.offsets):
        items = [items[start:stop] for start, stop in itertools.pairwise(offsets)]
    return items


@functools.cache
def image_file(file_format):
    stream = io.BytesIO()
    Image.fromarray(np.arange(36, dtype=np.uint8).reshape(3, 4, 3)).save(stream, file_format)
    return stream.getvalue()


def random_lists(choices):
    """Returns the lists of a sound example, by key."""

    def some(make):
        return [make() for _ in range(choices.randrange(4))]

    outer = some(lambda: choices.randrange(3))
    inner = [choices.randrange(3) for _ in range(sum(outer))]
    shapes = some(lambda: (choices.randrange(3), choices.randrange(3)))
    formats = some(lambda: choices.choice(["png", "jpeg", "bmp"])) if choices.random() < 0.1 else []
    return {
        "label": [choices.choice(EDGES)],
        "words": some(lambda: choices.randbytes(choices.choice([0, 1, 5, 130]))),
        "boxes": [choices.randrange(99) / 4 for _ in range(2 * choices.randrange(3))],
        "nested/ragged_flat_values": choices.choices(EDGES, k=sum(inner)),
        "nested/ragged_row_lengths_0": outer,
        "nested/ragged_row_lengths_1": inner,
        "grids/value": [choices.randbytes(2 * height * width) for height, width in shapes],
        "grids/shape": [size for shape in shapes for size in shape],
        "images": [image_file(file_format) for file_format in formats],
    }


class Writer:
    """Serialises an example in any of the ways that protobuf allows, and may damage any field."""

    def __init__(self, choices, damage=0.0):
        self.choices, self.damage = choices, damage

    def example(self, lists):
        entries = [self.entry(key, KINDS[key], values) for key, values in lists.items()]
        entries.append(self.entry("nested/ragged_row_lengths_2", "float_list", [0.5]))
        self.choices.shuffle(entries)
        if self.rarely():
            entries.insert(0, self.entry(self.choices.choice(list(KINDS)), "int64_list", [7, 7]))
        return self.message(self.field(1, self.message(run)) for run in self.runs(entries))

    def entry(self, key, kind, values):
        parts = [self.field(2, self.feature(kind, run)) for run in self.runs(values)]
        parts.insert(self.choices.randint(0, len(parts)), self.field(1, key.encode()))
        earlier_key = self.field(1, b"label") if self.rarely() else b""
        return self.field(1, earlier_key + b"".join(parts))

    def feature(self, kind, values):
        number = tf_feature_pb2.Feature.DESCRIPTOR.fields_by_name[kind].number
        lists = [self.message(self.values(kind, run)) for run in self.runs(values)]
        return self.message(self.field(number, each) for each in lists)

    def values(self, kind, values):
        if kind == "bytes_list":
            return [self.field(1, value) for value in values]
        is_float = kind == "float_list"
        fields = []
        for run in self.runs(values):
            numbers = [struct.pack("<f", each) if is_float else self.varint(each) for each in run]
            if self.rarely():
                fields += [(b"\x0d" if is_float else b"\x08") + number for number in numbers]
            else:
                fields.append(self.field(1, b"".join(numbers)))
        return fields

    def message(self, fields):
        unknown = [b"\x20\x81\1", b"\x29" + bytes(8), b"\x32\2\x0a\x7f", b"\x3d" + bytes(4)]
        return b"".join(each + self.choices.choice(unknown) * self.rarely() for each in fields)

    def field(self, number, content):
        if self.choices.random() < self.damage:  # The sizes around it stay right.
            content = mutate(content, self.choices)
        return self.varint(number << 3 | 2) + self.varint(len(content)) + content

    def varint(self, value):
        value %= 2**64
        size = max(1, -(-value.bit_length() // 7))
        size = min(10, size + 2 * self.rarely())
        return bytes(value >> 7 * at & 127 | 128 * (at < size - 1) for at in range(size))

    def runs(self, items):
        cut = self.choices.randint(0, len(items))
        return [items[:cut], items[cut:]] if self.rarely() else [items]

    def rarely(self):
        return self.choices.random() < 0.1


def mutate(data, choices):
    start = choices.randint(0, len(data))
    byte = bytes([choices.choice([*TELLING_BYTES, *choices.randbytes(12)])])
    return choices.choice(
        [
            data[:start] + byte + data[start + 1 :],
            data[:start] + byte * choices.choice([1, 1, 4, 9, 11]) + data[start:],
            data[:start] + data[start + choices.randint(1, 4) :],
            data[:start] + data[choices.randint(0, len(data)) :],
            data[:start],
        ]
    )


def mutated_record(seed):
    """Returns a record with wrong numbers, damaged fields, or damaged bytes."""
    choices = random.Random(seed)
    lists = random_lists(choices)
    if seed % 3 == 0:
        key = choices.choice([key for key, kind in KINDS.items() if kind == "int64_list"])
        for _ in range(choices.randint(1, 3)):
            at = choices.randint(0, len(lists[key]))
            lists[key][at : at + choices.randrange(2)] = choices.choices(EDGES, k=seed % 2)
    record = Writer(choices, damage=0.02 if seed % 3 == 1 else 0).example(lists)
    return mutate(record, choices) if seed % 3 == 2 else record


def protobuf_features(record):
    """Returns what protobuf reads under the wanted keys, even if others are malformed."""
    try:
        return tf_example_pb2.Example.FromString(record).features.feature
    except DecodeError:
        pass

    # Each of these messages is a repeated first field, so it can be read as a list of strings.
    opaque = tf_feature_pb2.BytesList
    wanted = {}
    for features in opaque.FromString(record).value:
        for entry in map(opaque.FromString, opaque.FromString(features).value):
            del entry.value[:-1]  # Only the last key counts.
            if (key := b"".join(entry.value).decode(errors="replace")) in KINDS:
                wanted[key] = entry.SerializeToString()
    message = opaque(value=wanted.values()).SerializeToString()
    return tf_feature_pb2.Features.FromString(message).feature


def cut(items, lengths):
    assert min(lengths, default=0) >= 0
    assert sum(lengths) == len(items)
    bounds = itertools.accumulate(lengths, initial=0)
    return [items[start:stop] for start, stop in itertools.pairwise(bounds)]


def assert_agrees_with_protobuf(record, columns):
    stored = protobuf_features(record)
    for key, kind in KINDS.items():
        assert stored[key].WhichOneof("kind") in (kind, None)
    lists = {key: list(getattr(stored[key], kind).value) for key, kind in KINDS.items()}
    shapes = cut(lists["grids/shape"], [2] * len(lists["grids/value"]))
    grids = [
        cut(np.frombuffer(raw, "<i2").tolist(), [width] * height)
        for raw, (height, width) in zip(lists["grids/value"], shapes, strict=True)
    ]
    rows = cut(lists["nested/ragged_flat_values"], lists["nested/ragged_row_lengths_1"])
    found = {name: as_lists(column)[0] for (name,), column in columns.items()}
    assert [found["label"]] == lists["label"]
    assert found["words"] == lists["words"]
    np.testing.assert_array_equal(np.ravel(found["boxes"]), lists["boxes"])
    assert found["nested"] == cut(rows, lists["nested/ragged_row_lengths_0"])
    assert found["grids"] == grids
    assert len(found["images"]) == len(lists["images"])


def decode_case(record, records):
    """Tells whether a record was decoded, and checks it if so."""
    try:
        columns = DECODER.decode(records)
    except BadRecord:
        return False
    assert_agrees_with_protobuf(record, columns)
    assert DECODER.measure(records)["words",].tolist() == [[len(columns["words",].values)]]
    return True


def decode_cases(seeds, folder=None):
    """Returns how many cases were decoded. Given a folder, they go through a shard in it."""
    strings = [mutated_record(seed) for seed in seeds]
    through_shard = read_back(strings, folder) if folder else None
    decoded_count = 0
    for row, (seed, record) in enumerate(zip(seeds, strings, strict=True)):
        try:
            # Alone in its buffer, a record has no neighbour that could be read unnoticed.
            records = through_shard[row : row + 1] if folder else as_records([record])
            decoded_count += decode_case(record, records)
        except Exception as error:
            error.add_note(f"Seed {seed}: {record!r}")
            raise
    return decoded_count


def read_back(strings, folder):
    """Writes records to a shard, with the right checksums, and reads them from it."""

    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    path = folder / "fuzzed-train.tfrecord-00000-of-00001"
    path.write_bytes(b"".join(checked(struct.pack("<Q", len(s))) + checked(s) for s in strings))
    stamp = paths.stamp(str(path))
    shard = ShardFile(str(path), len(strings), stamp.size, stamp.date, None, None)
    split = SplitRecords([ShardPart(shard, 0, len(strings))])
    try:
        return split.read(np.arange(len(strings)))
    finally:
        split.close()


# Numba's checks do not reach into the intrinsics, so these take their place, and index each byte.


@subroutine
def checked_copy_bytes(out, offset, data, start, size):
    assert size >= 0
    for at in range(size):
        out[np.uint64(offset + at)] = data[np.uint64(start + at)]


@subroutine
def checked_load_word(data, offset):
    word = 0
    for at in range(8):
        word |= np.int64(data[np.uint64(offset + at)]) << 8 * at
    return word


def main(case_count, first_seed=0):
    logging.disable()
    tuning.uncompiled_steps = 0
    wire.copy_bytes, wire.load_word = checked_copy_bytes, checked_load_word
    buffers.copy_bytes = checked_copy_bytes
    decoded_count = 0
    seeds = range(first_seed, first_seed + case_count)
    for number, start in enumerate(range(0, case_count, CASES_IN_A_SHARD)):
        faulthandler.dump_traceback_later(SECONDS_FOR_A_SHARD, exit=True)
        with tempfile.TemporaryDirectory() as folder:
            shard_folder = Path(folder) if number % 10 == 9 else None
            decoded_count += decode_cases(seeds[start : start + CASES_IN_A_SHARD], shard_folder)
    print(decoded_count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
