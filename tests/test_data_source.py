"""Tests `data_source` against TFDS's own, and the selection of features that it shares."""

import multiprocessing
import pickle
import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith import DataError
from tests.helpers import picture, plain

features = tfds.features

FEATURES = {
    "id": np.int64,
    "score": np.float32,
    "flag": np.bool_,
    "text": features.Text(),
    "label": features.ClassLabel(num_classes=3),
    "words": features.Sequence(features.Text()),
    "lists": features.Sequence(features.Sequence(np.int32)),
    "matrix": features.Tensor(shape=(2, 2), dtype=np.float32),
    "grid": features.Tensor(shape=(None, None), dtype=np.float32, encoding="bytes"),
    "image": features.Image(encoding_format="png"),
    "objects": features.Sequence({"bbox": features.BBoxFeature(), "area": np.int32}),
}
COUNT = 40


def example(n):
    return {
        "id": n,
        "score": n / 4,
        "flag": n % 2 == 0,
        "text": "é" * (n % 3),
        "label": n % 3,
        "words": ["a", "bc"][: n % 3],
        "lists": [list(range(size)) for size in range(n % 4)],
        "matrix": np.full((2, 2), n, np.float32),
        "grid": np.full((1 + n % 2, 1 + n % 3), n, np.float32),
        "image": picture(n, 2 + n % 3, 3),
        "objects": [{"bbox": features.BBox(0.0, 0.0, 1.0, 1.0), "area": n}] * (n % 3),
    }


def store(folder, file_format):
    return tfds.dataset_builders.store_as_tfds_dataset(
        name="stock",
        version="1.0.0",
        data_dir=folder,
        features=features.FeaturesDict(FEATURES),
        split_datasets={"train": [(n, example(n)) for n in range(COUNT)]},
        disable_shuffling=True,
        file_format=file_format,
    )


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    return store(tmp_path_factory.mktemp("data"), "tfrecord")


@pytest.fixture(scope="module")
def examples(stock):
    return shardsmith.data_source(stock)


def typed(value):
    """Returns a value as plain Python that also shows its types and shapes."""
    if isinstance(value, dict):
        return {name: typed(part) for name, part in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tolist()
    return type(value), value


@pytest.fixture(scope="module")
def examples_of_tfds(tmp_path_factory):
    return list(store(tmp_path_factory.mktemp("data"), "array_record").as_data_source("train"))


def test_examples_have_the_values_of_tfds(examples, examples_of_tfds):
    assert plain(list(examples)) == plain(examples_of_tfds)


@pytest.mark.parametrize("name", ["id", "score", "flag", "text", "lists", "grid", "image"])
def test_feature_has_the_type_of_tfds(examples, examples_of_tfds, name):
    assert typed(examples[3][name]) == typed(examples_of_tfds[3][name])


def test_slice_has_its_own_length(stock):
    assert len(shardsmith.data_source(stock, "train[25%:]")) == 30


@pytest.mark.parametrize(("index", "expected"), [(-1, 39), (-40, 0), (np.uint8(7), 7)])
def test_index_may_be_negative_or_of_numpy(examples, index, expected):
    assert examples[index]["id"] == expected


@pytest.mark.parametrize("index", [COUNT, -COUNT - 1, 2**70])
def test_index_out_of_range_is_an_index_error(examples, index):
    with pytest.raises(IndexError, match=f"no example {index} in a split of 40"):
        examples[index]


@pytest.mark.parametrize("indices", [[], [3, -1, 3], np.array([9, 0])])
def test_examples_read_together_are_those_read_singly(examples, indices):
    assert typed(examples.__getitems__(indices)) == typed([examples[index] for index in indices])


def test_small_record_read_alone_is_as_in_a_batch(stock):
    flat = ["id", "score", "flag", "text", "label", "words", "matrix", "objects"]
    source = shardsmith.data_source(stock, columns=flat)
    assert typed([source[n] for n in range(COUNT)]) == typed(source.__getitems__(range(COUNT)))


def test_repr_is_the_same_for_a_copy_elsewhere(stock, examples, tmp_path):
    shutil.copytree(stock.data_dir, tmp_path / "stock" / "1.0.0")
    assert repr(shardsmith.data_source("stock", data_dir=tmp_path)) == repr(examples)


def test_repr_tells_slices_apart(stock):
    first, second = (shardsmith.data_source(stock, each) for each in ("train[:5]", "train[-5:]"))
    assert repr(first) != repr(second)


def test_source_that_was_read_can_be_pickled(examples):
    expected = typed(examples[5])
    assert typed(pickle.loads(pickle.dumps(examples))[5]) == expected


def test_pickled_source_still_has_its_info(examples):
    assert pickle.loads(pickle.dumps(examples)).dataset_info.splits["train"].num_examples == COUNT


@pytest.mark.filterwarnings("ignore:.*fork")
def test_source_that_was_read_works_after_a_fork(examples):
    expected = typed(examples[5])
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(examples[5]), daemon=True)
    child.start()
    sender.close()
    assert typed(receiver.recv()) == expected


def test_columns_may_be_paths(stock):
    source = shardsmith.data_source(stock, columns=["id", "objects/area"])
    assert plain(source[2]) == {"id": 2, "objects": {"area": [2, 2]}}


def test_load_takes_paths_too(stock):
    batches = shardsmith.load(stock, batch_size=3, as_supervised=("id", "objects/area"))
    assert plain(next(iter(batches))) == [[0, 1, 2], [[0, 0], [1, 0], [2, 2]]]


def test_unknown_path_gets_a_suggestion(stock):
    with pytest.raises(DataError, match="Did you mean 'objects/area'"):
        shardsmith.data_source(stock, columns=["objects/aera"])


def test_no_columns_at_all_are_refused(stock):
    with pytest.raises(DataError, match="columns is empty"):
        shardsmith.data_source(stock, columns=[])


def test_a_mix_is_refused(stock):
    with pytest.raises(shardsmith.DataError, match="takes one dataset"):
        shardsmith.data_source({stock: 1})


def test_keys_give_tuples(stock):
    source = shardsmith.data_source(stock, as_supervised=(["id", "text"], "objects/area"))
    assert plain(source[1]) == [{"id": 1, "text": "é"}, [1]]


@pytest.mark.parametrize(
    "selection",
    [
        {},
        {"columns": ["image", "objects/bbox"]},
        {"as_supervised": ("words", "label")},
        {"as_supervised": (["image", "lists"], "objects")},
        {"as_supervised": ({"a": "grid"}, ("id", "objects/area"))},
    ],
)
def test_collate_gives_the_batch_of_load(stock, selection):
    source = shardsmith.data_source(stock, **selection)
    collate = pickle.loads(pickle.dumps(shardsmith.collate(source, masks=True)))
    (expected,) = shardsmith.load(stock, "train[:4]", batch_size=4, masks=True, **selection)
    assert plain(collate(source.__getitems__(range(4)))) == plain(expected)


def test_record_that_does_not_fit_its_features_is_named(stock, tmp_path):
    folder = shutil.copytree(stock.data_dir, tmp_path / "stock" / "1.0.0")
    wider = FEATURES | {"matrix": features.Tensor(shape=(3, 2), dtype=np.float32)}
    features.FeaturesDict(wider).save_config(folder)
    with pytest.raises(DataError, match=r"record \d+ of .*stock-train.*'matrix'"):
        shardsmith.data_source("stock", data_dir=tmp_path, columns=["matrix"])[7]
