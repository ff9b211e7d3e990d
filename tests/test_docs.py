"""Runs the manual's examples, and follows its links."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import tensorflow_datasets as tfds

from tests.helpers import REPOSITORY, run

PAGES = {path.name: path for path in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]}
GENERATED = runpy.run_path(str(REPOSITORY / "docs/generate.py"))["PAGES"]


def blocks(name):
    return re.findall(r"^```(python|sh|toml)\n(.*?)^```", PAGES[name].read_text(), re.M | re.S)


@pytest.mark.parametrize("name", sorted(filter(blocks, PAGES)))
def test_examples_run(name, samples, tmp_path, data_dir, monkeypatch, command):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(data_dir))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(samples["text_table"].parent, "samples")
    shutil.copy("samples/text_table/data.csv", "reviews.csv")
    names = {"__name__": __name__}
    for language, code in blocks(name):
        if language == "python":
            exec(compile(code, name, "exec"), names)
        elif language == "toml":
            Path(code.split()[1]).write_text(code)  # Its first line is a comment with its name.
        else:
            for program, *arguments in map(shlex.split, code.replace("\\\n", "").splitlines()):
                if program == "shardsmith":
                    status, output = command(*arguments)
                else:
                    done = run(program, *arguments, TFDS_DATA_DIR=str(data_dir))
                    status, output = done.returncode, done.stderr
                assert status == 0, output
    assert any(data_dir.rglob("manifest.json"))


@pytest.mark.parametrize("name", GENERATED)
def test_generated_pages_are_current(name):
    assert PAGES[name].read_text() == GENERATED[name](), "Run `make docs`."


@pytest.mark.parametrize("name", sorted(PAGES))
def test_links_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        target = PAGES[name].parent / (file or name)
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]
