"""Importing shardsmith registers its datasets, and loads little. Each test has a new process."""

import shutil

import pytest

from tests.helpers import REPOSITORY, run

ASSERT_REGISTERED = """
import tensorflow_datasets as tfds
assert tfds.builder_cls("text_table").__module__.startswith("shardsmith.")
assert tfds.dataset_collection("shardsmith_public")
"""
PRINT_MODULES = """
import sys
print(*sys.modules)
"""


def python(*pieces_of_code, arguments=(), **settings):
    """Runs code that must succeed, and returns the words that it printed."""
    done = run("python", "-c", "\n".join(pieces_of_code), *arguments, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture(scope="module")
def modules_after_registering():
    return set(python("import shardsmith, tensorflow_datasets", PRINT_MODULES))


@pytest.mark.parametrize(
    "imports",
    [
        "import shardsmith",
        "import tensorflow_datasets, shardsmith",
        "import shardsmith, tensorflow_datasets.core.naming",
        "from shardsmith import TableBuilder",
    ],
)
def test_the_catalog_is_registered_in_any_order_of_imports(imports):
    python(imports, ASSERT_REGISTERED)


IMPORT_EACH_FIRST = f"""
import importlib, os, sys
for module in sys.argv[1:]:
    if os.fork() == 0:
        importlib.import_module(module)
        exec({ASSERT_REGISTERED!r})
        os._exit(0)
    if os.wait()[1] != 0:
        sys.exit(f"Importing {{module}} first failed.")
"""


def test_a_module_that_registering_needs_may_be_imported_first(modules_after_registering):
    """If it imports TFDS, the catalog is registered while that module is half imported."""
    needed = {name for name in modules_after_registering if name.startswith("shardsmith.")}
    catalog = {name for name in needed if name.startswith("shardsmith.datasets.")}
    one_of_the_catalog = "shardsmith.datasets.banking77.banking77_dataset_builder"
    python(IMPORT_EACH_FIRST, arguments=[*sorted(needed - catalog), one_of_the_catalog])


@pytest.mark.parametrize("library", ["numba", "pandas", "pyarrow", "tensorflow", "apache_beam"])
def test_registering_loads_no_heavy_library(modules_after_registering, library):
    assert library not in modules_after_registering


@pytest.mark.parametrize("part", ["builders.pipeline", "layouts", "schema", "shards", "sources"])
def test_registering_loads_no_part_of_the_engine(modules_after_registering, part):
    assert f"shardsmith.{part}" not in modules_after_registering


def test_the_name_of_the_program_does_not_matter():
    python("import sys; sys.argv = ['shardsmith']", "import shardsmith", ASSERT_REGISTERED)


def test_registering_needs_no_fcntl():
    python("import sys; sys.modules['fcntl'] = None", "import shardsmith", ASSERT_REGISTERED)


def test_subpackages_are_attributes():
    python(
        "import shardsmith",
        "shardsmith.checksums.pinned_urls('banking77')",
        "shardsmith.builders.kinds.TableBuilder",
        "shardsmith.builders.config.Config",
        "shardsmith.datasets.CATALOG",
    )


LOAD_TEXT_TABLE = """
import sys
import shardsmith
import tensorflow_datasets as tfds
tfds.load("text_table", split="train", data_dir=sys.argv[1])
"""


def test_reading_a_dataset_of_the_catalog_loads_no_numba(write, command, source, data_dir):
    write("data.csv", "x\n1\n")
    command("build", "text_table", "--manual-dir", source, "--data-dir", data_dir)
    assert "numba" not in python(LOAD_TEXT_TABLE, PRINT_MODULES, arguments=[data_dir])


ASK_FOR_HELP = """
import contextlib
from shardsmith.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
"""


def test_help_loads_neither_numpy_nor_tfds():
    assert {"numpy", "tensorflow_datasets"} & set(python(ASK_FOR_HELP, PRINT_MODULES)) == set()


# Without HOME or an entry among the users, as in a container that runs under any user id.
LOSE_HOME = """
import os, pwd
def no_such_user(_):
    raise KeyError
pwd.getpwuid = no_such_user
for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "TFDS_DATA_DIR"):
    os.environ.pop(name, None)
"""
COMPILE_AND_BUILD = """
import sys
import shardsmith
from shardsmith.core.tuning import tuning
tuning.uncompiled_steps = 0  # Numba would like to cache what it compiles.
builder = shardsmith.build(sys.argv[1], data_dir=sys.argv[2], shuffle=False)
print(shardsmith.__file__, builder.info.splits["train"].num_examples)
"""


@pytest.fixture
def read_only_install(tmp_path):
    """A copy of the package in which no cache can be made, even by root: files take the names."""
    install = tmp_path / "install"
    no_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "shardsmith", install / "shardsmith", ignore=no_caches)
    for package in install.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    (install / "~").touch()  # What a path in the home folder starts with, when there is none.
    return install


def test_a_read_only_install_with_no_home_builds(read_only_install, write, data_dir):
    files = set(read_only_install.rglob("*"))
    module_file, count = python(
        LOSE_HOME,
        COMPILE_AND_BUILD,
        ASSERT_REGISTERED,
        arguments=[write("a.csv", "x\n1\n2\n"), data_dir],
        cwd=read_only_install,
        PYTHONPATH=str(read_only_install),
    )
    assert module_file.startswith(str(read_only_install))
    assert count == "2"
    assert set(read_only_install.rglob("*")) == files
