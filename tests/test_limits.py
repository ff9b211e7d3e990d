"""Input past a limit is refused at once, by a process that has little memory and time."""

import gzip
import json
import struct
import zipfile
import zlib

import pytest

from tests.helpers import picture, run, saved

CAPPED_BUILDS = """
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


def write_long_row(path):
    with path.open("wb") as stream:
        stream.write(b"a,b\n" + b"x,y\n" * (1 << 20))
        stream.truncate(300 << 20)  # The last row is zeros, which take no space on disk.


def write_png_that_claims_a_huge_size(path):
    png = bytearray(saved(picture()))
    png[16:24] = struct.pack(">II", 60_000, 60_000)  # The width and the height in its header.
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))  # The header's checksum.
    path.write_bytes(png)


def write_zip_that_claims_a_huge_member(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", "x")
        archive.filelist[0].file_size = 1 << 40


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    """Builds each file in one capped process, and returns the errors by the files' names."""
    folder = tmp_path_factory.mktemp("limits")
    wide_row = ",".join(f"c{number}" for number in range(30_000)) + "\n"
    rows_keyed_by_id = "".join(f'{{"a": {{"id{number}": 1}}}}\n' for number in range(200_000))
    (folder / "columns.csv").write_text(wide_row * 2)
    (folder / "keys.jsonl").write_text(rows_keyed_by_id)
    (folder / "deep.jsonl").write_text('{"a": ' + "[" * 40 + "]" * 40 + "}")
    (folder / "deeper.json").write_text('[{"a": ' + "[" * 10**6 + "]" * 10**6 + "}]")
    (folder / "packed.csv.gz").write_bytes(gzip.compress(b"a\n" * (1 << 22)) * 1000)
    write_long_row(folder / "row.csv")
    write_png_that_claims_a_huge_size(folder / "pixels.png")
    write_zip_that_claims_a_huge_member(folder / "packed.zip")

    sources = [folder / name for name in EXPECTED]
    process = run("python", "-c", CAPPED_BUILDS, folder / "data", *sources)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.mark.parametrize("name", EXPECTED)
def test_refusal_names_the_limit(messages, name):
    assert EXPECTED[name] in messages[name]
