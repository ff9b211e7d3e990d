"""Makes random columns of every Arrow type, each with the values that it should load as."""

import datetime
import decimal
import itertools
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NULL_SHARE = 0.2
EPOCH = datetime.datetime(1970, 1, 1)
DIGITS_OF_UNIT = {"s": 0, "ms": 3, "us": 6, "ns": 9}


class Sample(NamedTuple):
    """An array, what each of its values loads as, and what a missing one loads as."""

    array: pa.Array
    loaded: list
    blank: Any


def scalars(type_, draw, blank, load=lambda value: value):
    """Returns a maker of samples, given a function that draws one value."""

    def make(random, count):
        values = [None if random.random() < NULL_SHARE else draw(random) for _ in range(count)]
        loaded = [blank if value is None else load(value) for value in values]
        return Sample(pa.array(values, type_), loaded, blank)

    return make


def encoded(make, encode):
    """Returns a maker of the same values in another Arrow type."""

    def make_encoded(random, count):
        sample = make(random, count)
        return sample._replace(array=encode(sample.array))

    return make_encoded


def integers(dtype):
    lowest, highest = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)

    def draw(random):
        return random.choice([lowest, highest, random.randint(lowest, highest)])

    return scalars(pa.from_numpy_dtype(dtype), draw, 0)


def floats(dtype):
    limits = np.finfo(dtype)

    def draw(random):
        return dtype(random.choice([limits.max, limits.tiny, -np.inf, random.gauss(0, 100)]))

    return scalars(pa.from_numpy_dtype(dtype), draw, "nan", float)


def texts(type_):
    words = ["", " a ", "NA", "007", "1.50", "é\n字", "longer than a view's twelve bytes"]
    return scalars(type_, lambda random: random.choice(words), "")


def as_loaded(content):
    return content.decode(errors="surrogateescape")


def binaries(type_, size=None):
    def draw(random):
        return random.randbytes(size or random.randrange(20))

    return scalars(type_, draw, "", as_loaded)


def decimals(type_, blank, load, digits=None):
    def draw(random):
        limit = 10 ** (digits or type_.precision)
        return decimal.Decimal(f"{random.randrange(limit // 10, limit)}e{-type_.scale}")

    return scalars(type_, draw, blank, load)


def timestamps(unit, zone):
    digits = DIGITS_OF_UNIT[unit]
    seconds = (-(10**9), 9 * 10**9) if unit == "ns" else (-6 * 10**10, 25 * 10**10)

    def load(count):
        whole, fraction = divmod(count, 10**digits)
        text = (EPOCH + datetime.timedelta(seconds=whole)).isoformat()
        decimals = f".{fraction:0{digits}}".rstrip("0") if fraction else ""
        return text + decimals + ("Z" if zone else "")

    def draw(random):
        return random.randrange(*(edge * 10**digits for edge in seconds))

    return scalars(pa.timestamp(unit, zone), draw, "", load)


def times(type_):
    digits = DIGITS_OF_UNIT[type_.unit]

    def load(count):
        whole, fraction = divmod(count, 10**digits)
        text = (EPOCH + datetime.timedelta(seconds=whole)).time().isoformat()
        return f"{text}.{fraction:0{digits}}" if digits else text

    return scalars(type_, lambda random: random.randrange(86_400 * 10**digits), "", load)


def dates(type_):
    def draw(random):
        return datetime.date.fromordinal(random.randint(1, datetime.date.max.toordinal()))

    return scalars(type_, draw, "", datetime.date.isoformat)


def extension(type_):
    return lambda storage: pa.ExtensionArray.from_storage(type_, storage)


truths = scalars(pa.bool_(), lambda random: random.random() < 0.5, False)

SCALARS = {
    "null": scalars(pa.null(), lambda _: None, ""),
    "bool": truths,
    **{f"{u}int{bits}": integers(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)},
    **{dtype.__name__: floats(dtype) for dtype in (np.float16, np.float32, np.float64)},
    **{str(t): texts(t) for t in (pa.string(), pa.large_string(), pa.string_view())},
    **{str(t): binaries(t) for t in (pa.binary(), pa.large_binary(), pa.binary_view())},
    "fixed_size_binary": binaries(pa.binary(3), 3),
    "decimal32": decimals(pa.decimal32(7, 2), "nan", float),
    "decimal64": decimals(pa.decimal64(18, 0), 0, int),
    "decimal128": decimals(pa.decimal128(38, 18), "nan", float, digits=12),
    "decimal256": decimals(pa.decimal256(60, 10), "", str),
    **{
        f"timestamp_{unit}_{'zoned' if zone else 'naive'}": timestamps(unit, zone)
        for unit in DIGITS_OF_UNIT
        for zone in (None, "Asia/Kolkata")
    },
    "date32": dates(pa.date32()),
    "date64": dates(pa.date64()),
    **{f"time_{t.unit}": times(t) for t in (pa.time32("ms"), pa.time64("us"), pa.time64("ns"))},
    "dictionary_of_text": encoded(texts(pa.string()), pc.dictionary_encode),
    "dictionary_of_numbers": encoded(integers("int16"), pc.dictionary_encode),
    "uuid": encoded(binaries(pa.binary(16), 16), extension(pa.uuid())),
    "json": encoded(scalars(pa.string(), lambda _: '{"a": 1}', ""), extension(pa.json_())),
    "bool8": encoded(truths, lambda array: extension(pa.bool8())(array.cast(pa.int8()))),
    "opaque": encoded(integers("int32"), extension(pa.opaque(pa.int32(), "a", "b"))),
}
# Parquet cannot hold these as they are.
SCALARS_IN_MEMORY = {
    "time_s": times(pa.time32("s")),
    "run_ends": encoded(integers("int64"), pc.run_end_encode),
    "decimal_of_hundreds": decimals(pa.decimal128(5, -2), "", str),
}


def turned_inside_out(items, blank):
    """Returns a list as TFDS loads it: a list of records is a record of lists."""
    if isinstance(blank, dict):
        return {
            name: turned_inside_out([item[name] for item in items], blank[name]) for name in blank
        }
    return items


def grouped(items, lengths):
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [turned_inside_out(items.loaded[start:stop], items.blank) for start, stop in bounds]


def lists(make_items, assemble=pa.ListArray.from_arrays):
    def make(random, count):
        is_null = [random.random() < NULL_SHARE for _ in range(count)]
        lengths = [0 if missing else random.randint(0, 3) for missing in is_null]
        items = make_items(random, sum(lengths))
        offsets = np.cumsum([0, *lengths])
        array = assemble(offsets, items.array, mask=pa.array(is_null, pa.bool_()))
        return Sample(array, grouped(items, lengths), turned_inside_out([], items.blank))

    return make


def large_lists(make_items):
    return lists(make_items, pa.LargeListArray.from_arrays)


def list_views(make_items):
    def assemble(offsets, items, mask):
        return pa.ListViewArray.from_arrays(offsets[:-1], np.diff(offsets), items, mask=mask)

    return lists(make_items, assemble)


def fixed_size_lists(make_items):
    def make(random, count):
        items = make_items(random, 2 * count)
        array = pa.FixedSizeListArray.from_arrays(items.array, 2)
        blank = turned_inside_out([items.blank] * 2, items.blank)
        return Sample(array, grouped(items, [2] * count), blank)

    return make


def records(make_field):
    def make(random, count):
        field = make_field(random, count)
        array = pa.StructArray.from_arrays([field.array, pa.repeat("k", count)], ["value", "key"])
        loaded = [{"value": value, "key": "k"} for value in field.loaded]
        return Sample(array, loaded, {"value": field.blank, "key": ""})

    return make


def maps(make_values):
    def assemble(offsets, entries, mask):
        keys, values = entries.field("key"), entries.field("value")
        return pa.MapArray.from_arrays(offsets, keys, values, mask=mask)

    return lists(records(make_values), assemble)


CONTAINERS = [lists, large_lists, fixed_size_lists, records, maps]
