"""Appends on Beam and on S3, which must give the bytes that threads give on a local disk."""

from pathlib import Path

import pytest

from shardsmith.storage import paths
from tests.helpers import picture, saved, shard_bytes

OPTIONS = {"name": "grown", "append": True, "shuffle": True, "splits": {"train": 0.5, "test": 0.5}}


# Each function returns the files of a source that has some number of examples, by their names.
def table(count):
    return {f"{n}.csv": b"x\n%d\n%d\n%d\n%d\n" % (n, -n, 2 * n, 3 * n) for n in range(0, count, 4)}


def images(count):
    rows = "".join(f"{n}.png,{n / 2}\n" for n in range(count))
    files = {f"{n}.png": saved(picture(n)) for n in range(count)}
    return files | {"metadata.csv": f"file_name,weight\n{rows}".encode()}


def pairs(count):
    masks = {f"masks/{n}.png": saved(picture(n)[..., 0] % 3) for n in range(count)}
    return masks | {f"images/{n}.png": saved(picture(n)) for n in range(count)}


@pytest.fixture
def grow(build):
    def grow(files_of, source, write, **options):
        """Builds eight examples, and appends four."""
        old, whole = files_of(8), files_of(12)
        for files in (old, dict(whole.items() - old.items())):
            for name, content in files.items():
                write(name, content)
            builder = build(source, **OPTIONS, **options)
        return builder

    return grow


@pytest.fixture
def grow_here(grow, tmp_path):
    def grow_here(files_of, folder, **options):
        def write(name, content):
            path = tmp_path / folder / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

        data_dir = tmp_path / folder / "data"
        return grow(files_of, tmp_path / folder / "in", write, data_dir=data_dir, **options)

    return grow_here


@pytest.fixture
def grow_on_s3(grow, bucket, s3_server):
    def write(name, content):
        s3_server.write(f"{bucket}/in/{name}", content)

    return lambda files_of: grow(files_of, f"{bucket}/in", write, data_dir=f"{bucket}/data")


@pytest.mark.parametrize("files_of", [table, images, pairs])
def test_beam_appends_the_bytes_of_threads(files_of, grow_here, tune):
    tune(beam_stage_bytes=1, beam_io_stage_bytes=1)
    on_beam = grow_here(files_of, "beam", beam_options="runner=FnApiRunner", workers=1)
    assert shard_bytes(on_beam) == shard_bytes(grow_here(files_of, "threads"))


@pytest.mark.parametrize("files_of", [table, images])
def test_s3_gets_the_bytes_of_a_local_append(files_of, grow_here, grow_on_s3, bucket, s3_server):
    grow_on_s3(files_of)
    stored = s3_server.files(f"{bucket}/data/grown/1.0.0")
    shards = {name: content for name, content in stored.items() if "-of-" in name}
    assert shards == shard_bytes(grow_here(files_of, "local"))


def test_an_append_on_s3_fetches_no_old_image_or_shard(build, bucket, s3_server, monkeypatch):
    def add(*names):
        for name in names:
            s3_server.write(f"{bucket}/in/{name}", saved(picture(int(Path(name).stem))))
        build(f"{bucket}/in", name="grown", data_dir=f"{bucket}/data", append=True)

    add("train/1.png", "test/2.png")
    storage, fetched = type(paths.storage_for(bucket)), set()

    def spying(read):
        return lambda self, path: fetched.add(Path(path).name) or read(self, path)

    for method in ("open", "read_bytes"):
        monkeypatch.setattr(storage, method, spying(getattr(storage, method)))
    add("train/3.png")
    assert {name for name in fetched if name.endswith(".png") or "-of-" in name} == {"3.png"}
