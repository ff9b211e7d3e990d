"""Makes S3 clients from the usual AWS settings, and puts their faults into words."""

import configparser
import contextlib
import errno
import functools
import os
import re
from collections.abc import Iterator
from typing import Any

from shardsmith.errors import DataError, StoreError

SCHEME = "s3://"

_CONNECT_SECONDS = 10
_SILENCE_SECONDS = 60  # A server says nothing while it copies a large file.
_REFUSAL = re.compile(
    r"ACCESS_DENIED|SIGNATURE_DOES_NOT_MATCH|INVALID_ACCESS_KEY_ID|(Expired|Invalid)Token"
)
_PASSWORD_IN_URL = re.compile(r"[^/]*@")
# A change to one of these takes a new client.
_KEY_SETTINGS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE")
_SERVER_SETTINGS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION")
_FILE_SETTINGS = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE")


@contextlib.contextmanager
def request(path: str, verb: str) -> Iterator[tuple[Any, str]]:
    """Gives the client for a URL, and Arrow's name for it. The verb says what is being done."""
    bucket, key = bucket_of(path), path.removeprefix(SCHEME).rstrip("/")
    with explaining_faults(path, verb):
        yield _client(bucket, _settings()), key


@contextlib.contextmanager
def explaining_faults(path: str, verb: str) -> Iterator[None]:
    """Turns Arrow's errors into ones that name the URL and the mend."""
    try:
        yield
    except FileNotFoundError:
        check_bucket(path)
        raise FileNotFoundError(errno.ENOENT, "No such file", path) from None
    except OSError as error:
        if "NO_SUCH_BUCKET" in str(error) or "Bucket '" in str(error):
            raise _missing_bucket(path) from None
        opening = f"Cannot {verb} {path} at {_server_name()}"
        if _REFUSAL.search(str(error)):  # The server's own words may quote a key or a token.
            raise StoreError(
                errno.EACCES,
                f"{opening}: access was refused. Check AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and what that key may do in the bucket.",
            ) from None
        cause = str(error).rpartition(" operation: ")[2].rstrip(". ")
        raise StoreError(
            errno.EIO,
            f"{opening}: {cause}. Check the server, AWS_ENDPOINT_URL and AWS_REGION, and try "
            "again.",
        ) from None
    except ValueError as error:  # Arrow takes no name with an empty part, for one.
        raise DataError(f"Cannot {verb} {path}: {error}.") from None


def check_bucket(path: str) -> None:
    """Raises a `DataError` if a URL's bucket does not exist. It tells why a file was not found."""
    with contextlib.suppress(OSError):  # A key may be good for only a part of the bucket.
        _check_bucket_once(bucket_of(path), _settings())


@functools.cache
def _check_bucket_once(bucket: str, settings: tuple[str | None, ...]) -> None:
    from pyarrow import fs

    if _client(bucket, settings).get_file_info(bucket).type == fs.FileType.NotFound:
        raise _missing_bucket(bucket)


@functools.cache
def _client(bucket: str, settings: tuple[str | None, ...]) -> Any:
    """Returns a client. AWS's own library finds the keys, so they never pass through here."""
    from pyarrow import fs

    endpoint = _endpoint()
    region = _setting("region", "AWS_REGION", "AWS_DEFAULT_REGION")
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)),
        connect_timeout=_CONNECT_SECONDS,
        request_timeout=_SILENCE_SECONDS,
        allow_delayed_open=True,  # A small file then takes one request.
        check_directory_existence_before_creation=True,
    )


def _settings() -> tuple[str | None, ...]:
    values = map(os.environ.get, _KEY_SETTINGS + _SERVER_SETTINGS + _FILE_SETTINGS)
    return (str(os.getpid()), *values)  # A forked process must not use its parent's connections.


def _setting(profile_key: str, *variables: str) -> str | None:
    """Returns the first of the variables that is set, or else a value of the AWS profile."""
    if value := next(filter(None, map(os.environ.get, variables)), None):
        return value
    config = configparser.ConfigParser(interpolation=None, strict=False)
    with contextlib.suppress(configparser.Error):  # Its message would quote the file.
        config.read(os.path.expanduser(os.environ.get("AWS_CONFIG_FILE", "~/.aws/config")))
    profile = os.environ.get("AWS_PROFILE", "default")
    section = profile if profile == "default" else f"profile {profile}"
    return config.get(section, profile_key, fallback=None)


def _endpoint() -> str | None:
    return _setting("endpoint_url", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")


def _server_name() -> str:
    return _PASSWORD_IN_URL.sub("", _endpoint() or "AWS")


def bucket_of(path: str) -> str:
    """Returns a URL's bucket. It refuses a malformed URL unquoted, since that may hold a key."""
    bucket = path.removeprefix(SCHEME).partition("/")[0]
    if not bucket or ":" in bucket or "@" in bucket:
        raise DataError(
            "An S3 URL must have the form s3://bucket/path. Give keys in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and a server in AWS_ENDPOINT_URL."
        )
    return bucket


def _missing_bucket(path: str) -> DataError:
    return DataError(
        f"There is no bucket {bucket_of(path)!r} at {_server_name()}. Create it, or check its "
        "name and AWS_ENDPOINT_URL."
    )
