"""A new table format is one class and one line in `FORMATS`."""

import pyarrow as pa
import pytest

from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem
from shardsmith.shards.manifest import Manifest
from shardsmith.sources.tables import formats
from shardsmith.sources.tables.in_memory import cut_table
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.storage import paths
from tests.helpers import column, picture, rows, saved

PETS = "name=Rex kind=dog\nname=Tom kind=cat\n"
PET_ROWS = [{"name": "Rex", "kind": "dog"}, {"name": "Tom", "kind": "cat"}]


class KeyValueFormat(TableFormat):
    """Reads a row from each line like `name=Rex kind=dog`."""

    suffixes = (".kv",)

    def open(self, location, options, scratch):
        records = []
        for number, line in enumerate(paths.read_bytes(location).decode().splitlines(), 1):
            if "=" not in line:
                raise DataError(Problem(location, "there is no key.", line=number))
            records.append(dict(field.split("=") for field in line.split()))
        pieces = cut_table(pa.Table.from_pylist(records), location, tuning.piece_bytes)
        return OpenedTable(pieces, notes=["Read keys and values."])


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, KeyValueFormat()))


def test_named_file_builds_and_loads_through_tfds(write, build):
    assert rows(build(write("pets.kv", PETS))) == PET_ROWS


def test_file_is_found_in_a_folder_beside_other_formats(write, build, source, tune):
    tune(piece_bytes=8)
    write("a.csv", "name,kind\nAda,hen\nBo,ox\n")
    write("b.kv", PETS)
    write("c.csv", "name,kind\nZed,eel\n")
    assert column(build(source), "name") == ["Ada", "Bo", "Rex", "Tom", "Zed"]


def test_notes_reach_the_manifest(write, build):
    built = build(write("pets.kv", PETS))
    assert "Read keys and values." in Manifest.read(built.data_path).notes


def test_file_is_found_as_the_metadata_of_images(write, build, source):
    write("a.png", saved(picture(0)))
    write("b.png", saved(picture(1)))
    write("about.kv", "file=b.png owner=Bo\nfile=a.png owner=Ada\n")
    assert column(build(source), "owner") == ["Ada", "Bo"]


def test_file_serves_as_a_lookup_table(write, build, source):
    write("a.png", saved(picture(0)))
    write("b.png", saved(picture(1)))
    write("metadata.csv", "file,owner\na.png,x1\nb.png,x2\n")
    write("owners.kv", "owner=x2 town=Oslo\nowner=x1 town=Rome\n")
    built = build(source, metadata="metadata.csv", lookups={"owner": "owners.kv"})
    town = built.info.features["town"]
    assert [town.int2str(label) for label in column(built, "town")] == ["Rome", "Oslo"]


def test_check_passes_a_sound_file(write, command):
    code, output = command("check", write("pets.kv", PETS))
    assert code == 0, output


def test_check_names_the_line_at_fault(write, command):
    code, output = command("check", write("pets.kv", PETS + "oops\n"))
    assert code == 1
    assert "pets.kv, line 3: there is no key." in output


def test_report_shows_the_rows(write, build, command, data_dir, tmp_path):
    build(write("pets.kv", PETS), name="pets")
    report = tmp_path / "pets.html"
    code, output = command("show", "pets", "--html", report, "--data-dir", data_dir)
    assert code == 0, output
    assert "Rex" in report.read_text()


def test_suffix_is_offered_for_a_file_of_no_known_format(write, refusal):
    assert ".pq, .kv, or set delimiter" in refusal(write("pets.unknown", PETS))
