"""Runs SeaweedFS, a real S3 server, on loopback."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
import uuid

from pyarrow import fs

ACCESS_KEY, SECRET_KEY = "builder", "the-secret-of-the-builder"
READER_ACCESS_KEY, READER_SECRET_KEY = "reader", "the-secret-of-the-reader"  # It may not write.
REGION = "us-east-1"
ABSENT = "SeaweedFS is not installed: `weed` is not on PATH. CONTRIBUTING.md says how to get it."

_PATIENCE_SECONDS = 180
_PARTS = ("master", "volume", "filer", "s3")


def is_installed():
    return shutil.which("weed") is not None


class S3Server:
    """A server that keeps its data in `folder`, and its ports, from one start to the next."""

    def __init__(self, folder):
        self.folder = folder
        names = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
        self.ports = dict(zip(names, _free_ports(len(names)), strict=True))
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self._process = None

    @property
    def environment(self):
        """The AWS settings that lead a process to this server, and to nothing else."""
        return {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_SESSION_TOKEN": "",
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_CONFIG_FILE": str(self.folder / "absent"),
            "AWS_SHARED_CREDENTIALS_FILE": str(self.folder / "absent"),
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self):
        """Returns a client that owes nothing to shardsmith. Its paths have no `s3://`."""
        return fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region=REGION,
            endpoint_override=self.endpoint,
            request_timeout=60,
            allow_bucket_creation=True,
            allow_delayed_open=True,
        )

    def new_bucket(self):
        """Makes an empty bucket, and returns its URL."""
        name = f"bucket-{uuid.uuid4().hex[:12]}"
        self.client().create_dir(name)
        return f"s3://{name}"

    def upload(self, folder, url):
        """Copies all that is in a local folder to a URL."""
        for path in folder.rglob("*"):
            if path.is_file():
                self.write(f"{url}/{path.relative_to(folder)}", path.read_bytes())

    def write(self, url, content):
        with self.client().open_output_stream(url.removeprefix("s3://"), compression=None) as file:
            file.write(content)

    def files(self, url):
        """Returns the content of every file below a URL, by its path from there."""
        client, key = self.client(), url.removeprefix("s3://")
        infos = client.get_file_info(fs.FileSelector(key, recursive=True, allow_not_found=True))
        return {
            info.path.removeprefix(f"{key}/"): client.open_input_file(info.path).read()
            for info in infos
            if info.is_file
        }

    def start(self):
        """Starts the server, unless it is running, and waits until it stores a file."""
        if self._process is not None:
            return
        identities = [
            _identity(ACCESS_KEY, SECRET_KEY, "Admin", "Read", "Write", "List"),
            _identity(READER_ACCESS_KEY, READER_SECRET_KEY, "Read", "List"),
        ]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        flags = self.ports | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",  # A lone master need not wait for an election.
            "master.volumeSizeLimitMB": 256,
            "volume.max": 2000,  # Each bucket takes several.
            "volume.preStopSeconds": 0,
            "s3": "true",
            "s3.port.iceberg": 0,
            "s3.config": self.folder / "s3.json",
        }
        command = ["weed", "server", *(f"-{name}={value}" for name, value in flags.items())]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        try:
            self._wait_until_ready()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """Kills the server, as a crash would."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def _wait_until_ready(self):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                socket.create_connection(("127.0.0.1", self.ports["s3.port"])).close()
                self.client().create_dir("ready")
                self.write("s3://ready/probe", b"ready")
                if self.files("s3://ready") == {"probe": b"ready"}:
                    return
            time.sleep(0.2)
        raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-2000:]}")


def _identity(access_key, secret_key, *actions):
    credentials = [{"accessKey": access_key, "secretKey": secret_key}]
    return {"name": access_key, "credentials": credentials, "actions": actions}


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]
