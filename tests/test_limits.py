"""Input past a limit is refused at once, by a process that has little memory and time."""

import gzip
import json
import struct
import zipfile
import zlib

import pytest

from tests.helpers import picture, run, saved

CAPPED = """
import json, resource, sys
import shardsmith
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
messages = {}
for source in sys.argv[2:]:
    try:
        shardsmith.build(source, name="a", data_dir=sys.argv[1], workers=1)
    except shardsmith.DataError as error:
        messages[source.rpartition("/")[2]] = str(error)
print(json.dumps(messages))
"""
EXPECTED = {
    "row.csv": "limit of 256 MB",
    "columns.csv": "limit of 20,000 columns",
    "keys.jsonl": "limit of 20,000 columns",
    "deep.jsonl": "limit of 32",
    "deeper.json": "limit of 32",
    "pixels.png": "limit of 170,000,000 pixels",
    "packed.zip": "over 200 times",
    "packed.csv.gz": "over 200 times",
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with (folder / "row.csv").open("wb") as stream:
        stream.write(b"a,b\n" + b"x,y\n" * (1 << 20))
        stream.truncate(300 << 20)
    (folder / "columns.csv").write_text((",".join(f"c{n}" for n in range(30_000)) + "\n") * 2)
    (folder / "keys.jsonl").write_text(
        "".join(f'{{"a": {{"id{n}": 1}}}}\n' for n in range(200_000))
    )
    (folder / "deep.jsonl").write_text('{"a": ' + "[" * 40 + "]" * 40 + "}")
    (folder / "deeper.json").write_text('[{"a": ' + "[" * 10**6 + "]" * 10**6 + "}]")
    image = bytearray(saved(picture()))
    image[16:24] = struct.pack(">II", 60_000, 60_000)
    image[29:33] = struct.pack(">I", zlib.crc32(image[12:29]))
    (folder / "pixels.png").write_bytes(image)
    with zipfile.ZipFile(folder / "packed.zip", "w") as archive:
        archive.writestr("a.csv", "x")
        archive.filelist[0].file_size = 1 << 40
    (folder / "packed.csv.gz").write_bytes(gzip.compress(b"a\n" * (1 << 22)) * 1000)
    done = run("python", "-c", CAPPED, folder / "data", *(folder / name for name in EXPECTED))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", EXPECTED)
def test_refused(messages, name):
    assert EXPECTED[name] in messages[name]
