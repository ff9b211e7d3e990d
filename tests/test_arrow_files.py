"""Arrow's files and streams read as the tables that were written to them."""

import io

import pandas as pd
import pyarrow as pa
import pytest

from tests.helpers import stored_rows

ROWS = [{"n": n, "words": ["a"] * n} for n in range(5)]


def written(new_writer=pa.ipc.new_file):
    table, stream = pa.Table.from_pylist(ROWS), io.BytesIO()
    with new_writer(stream, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    return stream.getvalue()


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_files_and_streams_give_their_rows(write, build, tune, new_writer):
    tune(piece_bytes=60)
    assert stored_rows(build(write("a.arrow", written(new_writer)))) == ROWS


def test_feather_keeps_the_index_and_the_categories(source, build):
    frame = pd.DataFrame({"label": pd.Categorical(["a", "b"], ["b", "a"])})
    frame.rename_axis("id").to_feather(source / "a.feather")
    assert stored_rows(build(source)) == [{"id": 0, "label": 1}, {"id": 1, "label": 0}]


def test_a_saved_hugging_face_folder_gives_only_its_rows(write, build, source):
    write("dataset_dict.json", '{"splits": ["test"]}')
    write("test/state.json", '{\n "_data_files": [{"filename": "data-00000-of-00001.arrow"}]\n}')
    write("test/cache-1f.arrow", written(pa.ipc.new_stream))
    write("test/data-00000-of-00001.arrow", written(pa.ipc.new_stream))
    assert stored_rows(build(source), "test") == ROWS


def test_feather_beside_another_table_is_left_out_with_a_warning(write, build, source, warned):
    write("a.csv", "n\n7\n")
    write("b.feather", written())
    assert stored_rows(build(source)) == [{"n": 7}]
    assert "b.feather" in warned()


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_a_cut_file_is_named(write, refusal, new_writer):
    path = write("a.arrow", written(new_writer)[:-30])
    assert "a.arrow: this cannot be read as Arrow" in refusal(path)
