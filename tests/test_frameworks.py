"""Reads one TFRecord dataset in the ways that PyTorch, Grain and Keras are used to."""

import itertools
import json

import grain
import keras
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import shardsmith
from tests.helpers import plain

ROWS = [
    {
        "id": number,
        "sign": number % 2,
        "x": number % 2 - 0.5,
        "tokens": list(range(1, number % 5 + 2)),
    }
    for number in range(40)
]


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameworks")
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    return shardsmith.build(folder / "rows.jsonl", data_dir=folder / "data", shuffle=False)


@pytest.fixture
def examples(builder):
    return shardsmith.data_source(builder, split="train")


def padded(rows):
    """Returns the batch of some rows, as lists."""
    batch = {name: [row[name] for row in rows] for name in rows[0]}
    width = max(map(len, batch["tokens"]))
    batch["tokens"] = [tokens + [0] * (width - len(tokens)) for tokens in batch["tokens"]]
    return batch


BATCHES = [padded(ROWS[start : start + 8]) for start in range(0, len(ROWS), 8)]


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_data_loader_workers_give_the_rows_in_batches(examples, start_method):
    examples[0]  # The workers get a source that has opened its files.
    loader = DataLoader(
        examples,
        batch_size=8,
        collate_fn=shardsmith.collate(examples),
        num_workers=2,
        multiprocessing_context=start_method,
        timeout=120,
    )
    assert plain(list(loader)) == BATCHES


def test_data_loader_reads_a_batch_in_one_call(examples, monkeypatch):
    sizes = []
    read = type(examples).__getitems__

    def read_and_count(self, indices):
        sizes.append(len(indices))
        return read(self, indices)

    monkeypatch.setattr(type(examples), "__getitems__", read_and_count)
    list(DataLoader(examples, batch_size=16, collate_fn=list))
    assert sizes == [16, 16, 8]


def test_data_loader_needs_no_collate_function_for_fixed_shapes(builder):
    examples = shardsmith.data_source(builder, split="train", as_supervised=("x", "id"))
    _, ids = next(iter(DataLoader(examples, batch_size=4, sampler=[7, 3, 39, 0])))
    assert ids.tolist() == [7, 3, 39, 0]


def test_grain_gives_the_rows_in_batches(examples):
    batches = grain.MapDataset.source(examples).batch(8, batch_fn=shardsmith.collate(examples))
    assert plain(list(batches.to_iter_dataset())) == BATCHES


def grain_dataset(examples):
    return grain.MapDataset.source(examples).shuffle(seed=0).to_iter_dataset()


def grain_data_loader(examples):
    """Returns Grain's older loader, whose checkpoint also holds the `repr` of its source."""
    sampler = grain.samplers.IndexSampler(len(examples), shuffle=True, num_epochs=1, seed=0)
    return grain.DataLoader(data_source=examples, sampler=sampler)


@pytest.mark.parametrize("make_loader", [grain_dataset, grain_data_loader])
def test_grain_resumes_from_a_checkpoint_with_a_new_source(builder, make_loader):
    first = iter(make_loader(shardsmith.data_source(builder, split="train")))
    seen = list(itertools.islice(first, 15))
    second = iter(make_loader(shardsmith.data_source(builder, split="train")))
    second.set_state(first.get_state())
    assert sorted(plain([*seen, *second]), key=lambda row: row["id"]) == ROWS


@pytest.mark.filterwarnings("error:The given NumPy array is not writable")
@pytest.mark.parametrize("name", ["id", "x", "tokens"])
def test_torch_takes_a_batch_without_a_copy(builder, name):
    _, batch, *_ = shardsmith.batches(builder, batch_size=8)
    tensor = torch.from_numpy(batch[name]).contiguous()
    assert tensor.data_ptr() == batch[name].ctypes.data


def test_changing_a_tensor_in_place_changes_no_other_batch(builder):
    batches = shardsmith.batches(builder, batch_size=8, epochs=2)
    seen = []
    for batch in batches:
        seen.append(plain(batch))
        for array in batch.values():
            torch.from_numpy(array).fill_(-7)
    assert seen == 2 * BATCHES


def test_keras_fits_for_several_epochs(builder):
    batches = shardsmith.batches(builder, batch_size=8, shuffle=True, as_supervised=("x", "sign"))
    line = keras.layers.Dense(1, kernel_initializer="zeros")
    model = keras.Sequential([keras.Input(()), keras.layers.Reshape([1]), line])
    model.compile(optimizer=keras.optimizers.SGD(learning_rate=0.5), loss="mse")
    model.fit(batches.as_dataset(), epochs=6, shuffle=False, verbose=0)
    np.testing.assert_allclose(line.kernel.numpy(), [[1]], atol=0.01)  # A sign is x + 0.5.
