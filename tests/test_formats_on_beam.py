"""Every kind of source gives the same bytes on Beam as on threads."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pytest

from tests.array_files import write_weather
from tests.helpers import shard_bytes
from tests.sounds import noise, sound_file

# Each function takes the `write` fixture, and returns a tiny source and its options. A stage goes
# to Beam only if it has several tasks, so a source needs two files, or over 500 bytes.
SOURCES = []


def on_beam(make_source):
    SOURCES.append(pytest.param(make_source, id=make_source.__name__))
    return make_source


@on_beam
def json_and_feather(write):
    rows = [{"n": n, "turns": [{"role": "ab"[n % 2]}], "extra": [n, "x"]} for n in range(12)]
    feather = write("more.feather", b"")
    pyarrow.feather.write_feather(pa.table({"n": [1, 2]}), feather)
    keyed = write("a.json", json.dumps({"train": rows, "test": rows[:2]}))
    other = write("b.json", json.dumps({"data": rows[:2]}))
    return [keyed, other, feather], {"features": {"turns/role": "label", "extra": "json"}}


@on_beam
def python_generator(write):
    return ({"n": n, "tags": ["a"] * (n % 3)} for n in range(30)), {}


@on_beam
def netcdf_files(write):
    for number, kind in enumerate(["NETCDF3_CLASSIC", "NETCDF4"]):
        write_weather(write(f"{number}.nc", ""), kind, first_day=10 * number)
    return write("notes.md", "").parent, {}


@on_beam
def npz_arrays(write):
    path = write("digits.npz", "")
    np.savez_compressed(path, x=np.arange(240.0).reshape(20, 3, 4), y=np.arange(20))
    return path, {}


@on_beam
def audio_clips(write):
    write("a/1.wav", sound_file(noise(900), 8000))
    path = write("b/2.flac", sound_file(noise(900), 16_000, "FLAC"))
    return path.parents[1], {"sample_rate": 8000, "window": 200}


@on_beam
def paired_steps(write):
    for name, side in {"coarse": 2, "fine": 4}.items():
        stream = io.BytesIO()
        np.savez(stream, height=np.arange(3.0 * side * side).reshape(3, side, side))
        path = write(f"{name}.npz", stream.getvalue())
    pairs = {"coarse": "coarse.npz", "fine": "fine.npz"}
    return path.parent, {"pairs": pairs, "along": 0, "tile": 1, "empty_tiles": "skip"}


@on_beam
def prose(write):
    write("long/a.txt", "".join(f"Line {n},\nand more.\n\n" for n in range(60)))
    return write("short/b.txt", "One line.").parents[1], {"text_unit": "paragraph"}


@on_beam
def conll(write):
    return write("a.conll", "".join(f"w{n}\tB-x\n#\tO\n\n" for n in range(60))), {}


@on_beam
def windows_of_groups(write):
    text = "key,time\n" + "".join(f"{n % 3},{-n}\n" for n in range(120))
    return write("steps.csv", text), {"group_by": "key", "order_by": "time", "window": 8}


@pytest.mark.parametrize("make_source", SOURCES)
def test_beam_gives_the_bytes_of_threads(make_source, write, build, tune, tmp_path):
    tune(piece_bytes=500, beam_stage_bytes=1, beam_io_stage_bytes=1)

    def shards(folder, **running):
        source, options = make_source(write)  # Anew each time, since an iterator is used up.
        options = {"name": "tiny", "shuffle": True, "data_dir": tmp_path / folder} | options
        return shard_bytes(build(source, **options, **running))

    from_threads = shards("threads")
    assert from_threads
    # This runner stays in the process, but tasks and their results are pickled as on any other.
    assert shards("beam", beam_options="runner=FnApiRunner", workers=1) == from_threads
