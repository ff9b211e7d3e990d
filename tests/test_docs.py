"""Runs the manual's examples, and follows its links."""

import re
import runpy
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
import tensorflow_datasets as tfds

from tests.helpers import REPOSITORY, run

PAGES = {path.name: path for path in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]}
GENERATORS = runpy.run_path(str(REPOSITORY / "docs/generate.py"))["PAGES"]

# A block in any other language, such as `console`, is only shown.
CODE_BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LOCAL_LINK = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)


class Link(NamedTuple):
    target: Path
    anchor: str


def code_blocks(page):
    """Returns the language and the code of each block that is to be run."""
    return CODE_BLOCK.findall(PAGES[page].read_text())


def links(page):
    """Returns a page's links to files of the repository, and to its own headings."""
    path = PAGES[page]
    return [
        Link(path.parent / (file or page), anchor)
        for file, anchor in LOCAL_LINK.findall(path.read_text())
    ]


def anchors(path):
    """Returns the anchors that GitHub gives to a page's headings."""
    headings = HEADING.findall(path.read_text().lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.fixture
def readers_folder(samples, tmp_path, data_dir, monkeypatch):
    """Moves to a folder that has the files which the manual's examples read."""
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(data_dir))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(samples["text_table"].parent, "samples")
    shutil.copy("samples/text_table/data.csv", "reviews.csv")


@pytest.fixture
def run_shell(command, data_dir):
    """Runs each command of a shell block, and fails the test if one fails."""

    def run_shell(code):
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line)
            if program == "shardsmith":
                status, output = command(*arguments)  # In this process, which is faster.
            else:
                process = run(program, *arguments, TFDS_DATA_DIR=str(data_dir))
                status = process.returncode
                output = process.stderr
            assert status == 0, f"{line}\n{output}"

    return run_shell


@pytest.mark.parametrize("page", sorted(filter(code_blocks, PAGES)))
def test_examples_run(page, readers_folder, run_shell, data_dir):
    namespace = {"__name__": __name__}  # The blocks of a page build on each other.
    for language, code in code_blocks(page):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
        elif language == "toml":
            file_name = code.splitlines()[0].removeprefix("# ")
            Path(file_name).write_text(code)
        else:
            run_shell(code)
    assert any(data_dir.rglob("manifest.json")), "The page's examples built no dataset."


@pytest.mark.parametrize("page", GENERATORS)
def test_generated_pages_are_current(page):
    assert PAGES[page].read_text() == GENERATORS[page](), "Run `make docs`."


@pytest.mark.parametrize("page", sorted(PAGES))
def test_linked_files_exist(page):
    assert [link for link in links(page) if not link.target.exists()] == []


@pytest.mark.parametrize("page", sorted(PAGES))
def test_linked_headings_exist(page):
    heading_links = [link for link in links(page) if link.anchor]
    assert [link for link in heading_links if link.anchor not in anchors(link.target)] == []


def test_the_readme_links_to_every_page():
    linked = {link.target.name for link in links("README.md")}
    assert PAGES.keys() - linked - {"README.md"} == set()
