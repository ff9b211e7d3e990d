import contextlib
import itertools
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import hypothesis
import pytest
import tensorflow_datasets as tfds

import shardsmith
from examples import sample_data
from shardsmith.cli.main import main
from tests import s3_server as seaweed
from tests.helpers import KERNEL_MODES, tuned

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", 40)),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")
tfds.core.utils.gcs_utils._is_gcs_disabled = True


@pytest.fixture(scope="session", autouse=True)
def default_kernel_mode():
    """Runs kernels one way throughout, so that no test depends on those that ran before it."""
    with tuned(uncompiled_steps=KERNEL_MODES[os.environ.get("KERNELS", "compiled")]):
        yield


@pytest.fixture(scope="session", autouse=True)
def brief_retries():
    """Keeps a test that stages a lasting fault from waiting a minute for it to pass."""
    with tuned(retry_seconds=(0, 0)):
        yield


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the tests, and the programs that they run, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=KERNEL_MODES)
def both_kernel_modes(request, tune):
    """Runs a test twice: with the kernels compiled, and as the plain Python of small builds."""
    tune(uncompiled_steps=KERNEL_MODES[request.param])


@pytest.fixture
def tune():
    """Changes some of the tuning sizes until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda **sizes: stack.enter_context(tuned(**sizes))


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file in the test's source folder."""

    def write(name, content):
        path = tmp_path / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A folder for each of the manual's guides, by its name."""
    return sample_data.write_all(tmp_path_factory.mktemp("samples"))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir(exist_ok=True)
    return tmp_path / "source"


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """An S3 server on loopback. A test that stops it need not start it again."""
    if not seaweed.is_installed():
        pytest.skip(seaweed.ABSENT)
    server = seaweed.S3Server(tmp_path_factory.mktemp("seaweedfs"))
    server.start()
    yield server
    server.stop()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URL of an empty bucket. This process and its children have the settings to use it."""
    s3_server.start()
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server.new_bucket()


@pytest.fixture
def build(data_dir):
    """Builds under a new name each time, and in source order unless told otherwise."""
    names = (f"built_{number}" for number in itertools.count())

    def build(source, **options):
        defaults = {"name": next(names), "data_dir": data_dir, "shuffle": False}
        return shardsmith.build(source, **defaults | options)

    return build


@pytest.fixture
def refusal(build):
    """The message of the `DataError` that a build must raise."""

    def refusal(source, **options):
        with pytest.raises(shardsmith.DataError) as raised:
            build(source, **options)
        return str(raised.value)

    return refusal


@pytest.fixture
def warned(caplog):
    """Returns, as one text, the warnings that shardsmith has logged since the last call."""

    def warned():
        records = [record for record in caplog.records if record.name.startswith("shardsmith")]
        caplog.clear()
        return "\n".join(record.getMessage() for record in records if record.levelname == "WARNING")

    return warned


@pytest.fixture
def command(capsys):
    """Runs `shardsmith` in this process. Returns its exit code and all that it printed."""

    def command(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return code, "".join(capsys.readouterr())

    return command
