"""An archive gives all that was packed in it, under the same names, or else an error."""

import bz2
import gzip
import io
import lzma
import random
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import pytest

import shardsmith
from shardsmith.core.tasks import Workspace
from shardsmith.sources import archives, text_files
from shardsmith.sources.listing import list_files
from tests.helpers import column, picture, saved, shard_bytes

IMAGES = {f"{('cat', 'dog')[n % 2]}/{n}.png": saved(picture(n)) for n in range(10)}
TABLE = ("id,text\n" + "".join(f"{n},word {n * n}\n" for n in range(200))).encode()
COMPRESSORS = {
    "gz": lambda data: gzip.compress(data, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
}


def as_tar(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


def as_zip(members, method=zipfile.ZIP_DEFLATED, extra=b""):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.extra = extra
            archive.writestr(entry, content, method)
    return stream.getvalue()


def flipped(data, bit):
    changed = bytearray(data)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


TAR = as_tar(IMAGES)
SEVENTH_HEADER = TAR.index(b"cat/6.png")
BEFORE, AFTER = TAR[:SEVENTH_HEADER], TAR[SEVENTH_HEADER:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (flipped(TAR, 8 * SEVENTH_HEADER), f"the header at byte {SEVENTH_HEADER:,} is damaged"),
        (BEFORE, "it is cut short"),
        (BEFORE + AFTER[:100], "it is cut short"),
        (BEFORE + bytes(512) + AFTER[512:], "a header is blank"),
        (TAR + as_tar({"cat/10.png": saved(picture())}), "tars were joined"),
        (BEFORE + bytes(9 << 20), "unfinished download"),
        (b"<html>Not found</html>", "does not start as a sound tar"),
    ],
    ids=["damaged", "cut", "cut in a header", "blanked", "joined", "unfinished", "no tar"],
)
def test_a_tar_that_is_not_whole_is_refused(write, refusal, content, cause):
    assert cause in refusal(write("a.tar", content), bad_rows="skip")


def test_a_tar_with_a_signature_after_its_end_builds_with_a_warning(write, build, warned):
    built = build(write("a.tar", TAR + b"signed"))
    assert built.info.splits["train"].num_examples == len(IMAGES)
    assert "a.tar has data after its end" in warned()


def test_the_checksum_at_the_end_of_a_gzipped_tar_is_verified(write, refusal):
    stored = gzip.compress(as_tar({"a.csv": TABLE}), compresslevel=0)
    assert "CRC check failed" in refusal(write("a.tgz", stored.replace(b"word 4\n", b"word 5\n")))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_tar_that_was_compressed_in_parts_is_read_whole(write, build, suffix):
    compress = COMPRESSORS[suffix]
    built = build(write(f"a.tar.{suffix}", compress(BEFORE) + compress(AFTER)))
    assert sorted(column(built, "file_name")) == sorted(IMAGES)


def test_a_zip_cut_after_a_zip_within_it_is_refused(write, refusal):
    inner = as_zip(IMAGES)
    outer = as_zip({"old.zip": inner, "new.csv": TABLE}, zipfile.ZIP_STORED)
    cut = outer[: outer.index(inner) + len(inner) + 5]
    assert "first member is not listed" in refusal(write("a.zip", cut))


def test_a_zip_whose_list_hides_members_is_refused(write, refusal):
    content = as_zip(IMAGES)
    high_byte_of_comment_length = content.index(b"PK\x01\x02") + 33
    damaged = flipped(content, 8 * high_byte_of_comment_length + 7)
    assert "it lists 1 of its 10 members" in refusal(write("a.zip", damaged))


def test_a_name_that_is_both_a_file_and_a_folder_is_refused(write, refusal):
    content = as_tar({"a": b"", "a/1.png": saved(picture())})
    assert "cannot be written" in refusal(write("a.tar", content))


def test_folders_with_backslashes_are_folders(write, build):
    content = as_zip({"cat\\": b"", "cat\\1.png": saved(picture())})
    assert column(build(write("a.zip", content)), "file_name") == ["cat/1.png"]


def test_hidden_members_count_towards_the_limit(write, refusal, tune):
    tune(unchecked_expansion_bytes=1000)
    content = gzip.compress(as_tar({".hidden": bytes(1 << 20), "a.csv": b"x\n1\n"}))
    assert "over 200 times" in refusal(write("a.tgz", content))


# Names.


def zip_with_folder(stored_name, extra=b""):
    """Returns a zip whose first folder has these bytes as its name, with no flag for UTF-8."""
    stand_in = "Q" * len(stored_name)
    members = {f"{stand_in}/1.png": saved(picture(1)), "tea/2.png": saved(picture(2))}
    return as_zip(members, extra=extra).replace(stand_in.encode(), stored_name)


def classes(builder):
    return builder.info.features["label"].names


@pytest.mark.parametrize("name", ["café", "写真"])
def test_unmarked_utf8_names_are_read_as_utf8(write, build, warned, name):
    assert set(classes(build(write("a.zip", zip_with_folder(name.encode()))))) == {name, "tea"}
    assert warned() == ""


def test_a_name_in_the_unicode_field_is_preferred(write, build):
    stored = "кофе".encode("cp866")
    field = struct.pack("<BI", 1, zlib.crc32(stored + b"/1.png")) + "кофе/1.png".encode()
    content = zip_with_folder(stored, struct.pack("<HH", 0x7075, len(field)) + field)
    assert classes(build(write("a.zip", content))) == ["tea", "кофе"]


def test_names_in_an_unknown_code_page_are_a_warning(write, build, warned):
    built = build(write("a.zip", zip_with_folder("café".encode("cp437"))))
    assert classes(built) == ["café", "tea"]
    assert "read as cp437: 'café/1.png'" in warned()


def test_a_name_in_a_tar_that_is_not_utf8_is_refused(write, refusal):
    latin1 = "café".encode("latin1").decode(errors="surrogateescape")
    content = as_tar({f"{latin1}/1.png": saved(picture(1)), "tea/2.png": saved(picture(2))})
    assert "not UTF-8" in refusal(write("a.tar", content))


# Any cut, and any flipped bit.

MEMBERS = {"a/1.csv": TABLE[:300], "a/é.csv": TABLE[:90], "b/empty.txt": b"", "b/2.csv": TABLE}
SOUND = {
    "x.tar": as_tar(MEMBERS),
    **{f"x.tar.{suffix}": compress(as_tar(MEMBERS)) for suffix, compress in COMPRESSORS.items()},
    "parts.tar.bz2": bz2.compress(as_tar(MEMBERS)[:1024]) + bz2.compress(as_tar(MEMBERS)[1024:]),
    "deflated.zip": as_zip(MEMBERS),
    "stored.zip": as_zip(MEMBERS, zipfile.ZIP_STORED),
    "x.csv.gz": COMPRESSORS["gz"](TABLE),
}


def mutations(name, count, seed):
    """Returns cuts and flips. Half are near the end, where lists and checksums lie."""
    content, rng = SOUND[name], random.Random(seed)
    bits = range(8 * len(content))
    chosen = rng.sample(bits, count) + rng.sample(bits[-8 * 300 :], count)
    cuts = [bit // 8 for bit in chosen[::4]]
    if name.endswith(".tar"):  # Nothing but its headers has a checksum, so it is only cut.
        return [content[:size] for size in [*cuts, *range(0, len(content), 512)]]
    return [content[:size] for size in cuts] + [flipped(content, bit) for bit in chosen]


def contents_of(path, scratch):
    """Returns what the layouts would be given to read, by name."""
    if not archives.is_archive(path.name):
        return text_files.whole_text(str(path), "utf-8")
    workspace = Workspace(lambda stage, tasks: (task.call() for task in tasks), scratch)
    listing = list_files(path)
    files = archives.unpacked(listing, listing.files, workspace).files
    return {file.name: Path(file.location).read_bytes() for file in files}


@pytest.mark.parametrize("name", SOUND)
def test_a_cut_or_a_flip_never_unpacks_to_other_files(write, tmp_path, name):
    expected = MEMBERS if archives.is_archive(name) else TABLE
    assert contents_of(write(name, SOUND[name]), tmp_path) == expected
    for content in mutations(name, count=120, seed=1):
        try:
            contents = contents_of(write(name, content), tmp_path)
        except shardsmith.DataError:
            continue
        assert contents == expected or not content


@pytest.mark.parametrize("name", SOUND)
def test_a_cut_or_a_flip_never_builds_another_dataset(write, build, name):
    options = {"bad_rows": "skip", "name": "packed"}
    expected = shard_bytes(build(write(name, SOUND[name]), **options))
    for content in [b"", *mutations(name, count=6, seed=2)]:
        try:
            built = build(write(name, content), **options)
        except shardsmith.DataError:
            continue
        assert shard_bytes(built) == expected
