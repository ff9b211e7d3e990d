"""A build's warnings reach Python, the command, the manifest and the report."""

import json
import shutil

import pytest

from shardsmith.builders.verifying import verify_folder
from shardsmith.core.findings import log_warning
from tests.helpers import REPOSITORY, picture, run, saved

SKIPPED = "Skipped 1 bad row."
CLEAR_SCREEN = "\x1b[2J"


@pytest.fixture
def table(write):
    return write("a.csv", "x,y\n1,2\n3\n5,6\n")


def test_python_logs_a_warning(build, table, warned):
    build(table, bad_rows="skip")
    assert SKIPPED in warned()


def test_a_program_that_sets_up_no_logging_sees_it(table, data_dir):
    code = (
        "import shardsmith as s, sys; s.build(sys.argv[1], data_dir=sys.argv[2], bad_rows='skip')"
    )
    assert SKIPPED in run("python", "-c", code, table, data_dir).stderr


def test_a_dataset_that_is_up_to_date_warns_again(build, table, warned):
    build(table, name="a", bad_rows="skip")
    warned()
    build(table, name="a", bad_rows="skip")
    assert SKIPPED in warned()


def test_the_command_prints_a_warning_once(command, table, data_dir):
    _, output = command("build", table, "--bad-rows", "skip", "--data-dir", data_dir)
    assert f"Warnings\n  {SKIPPED}" in output
    assert output.count(SKIPPED) == 1


def test_the_manifest_keeps_a_warning(build, table):
    built = build(table, bad_rows="skip")
    (warning,) = json.loads((built.data_path / "manifest.json").read_text())["warnings"]
    assert warning.startswith(SKIPPED)


def test_show_prints_a_warning(build, command, table, data_dir):
    build(table, name="a", bad_rows="skip")
    _, output = command("show", "a", "--data-dir", data_dir)
    assert SKIPPED in output


def test_the_report_shows_a_warning(build, command, table, data_dir, tmp_path):
    build(table, name="a", bad_rows="skip")
    command("show", "a", "--html", tmp_path / "a.html", "--data-dir", data_dir)
    assert SKIPPED in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    "job", ["text_table", "nested_sequences", "image_metadata", "product_images", "grid_pairs"]
)
def test_a_clean_build_has_no_warning(build, samples, warned, job):
    build(samples[job])
    assert warned() == ""


def test_a_manifest_of_version_1_has_no_warnings(tmp_path):
    shutil.copytree(REPOSITORY / "tests/released/datasets", tmp_path / "data")
    (folder,) = (tmp_path / "data").glob("released_text/*")
    assert verify_folder(str(folder)).warnings == []


def test_an_error_escapes_control_codes_in_a_file_name(write, command, source, data_dir):
    write("a.png", saved(picture()))
    write(f"b{CLEAR_SCREEN}\n.png", b"junk")
    _, output = command("build", source, "--data-dir", data_dir)
    assert r"b\x1b[2J\n.png: not an image" in output


@pytest.mark.parametrize("action", ["build", "check", "init"])
@pytest.mark.parametrize("content", ["x\n1\n", "x,y\n1,2\n3\n", ""])
def test_no_command_prints_a_control_code(write, command, tmp_path, action, content):
    table = write(f"a{CLEAR_SCREEN}.csv", content)
    flags = {"build": ["--data-dir", tmp_path], "init": ["-o", tmp_path / "r.toml"], "check": []}
    _, output = command(action, table, *flags[action])
    assert CLEAR_SCREEN not in output


def test_a_logged_warning_escapes_control_codes(warned):
    log_warning(f"a{CLEAR_SCREEN}.csv is odd.")
    assert warned() == r"a\x1b[2J.csv is odd."
