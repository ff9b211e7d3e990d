"""Turns the `beam_options` that a user gives into a pipeline's options, and checks them."""

import contextlib
import json
import logging
import re
from collections.abc import Iterable, Mapping
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineRunner

from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, short_repr

DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"

_FLAG_IN_TEXT = re.compile(r"(?:\{[^}]*\}|\[[^\]]*\]|[^,])+")  # Commas may lie within JSON.
_TRUTHS = {"true": True, "false": False}
_SWITCHES_WITH_NO_DEFAULT = {"use_public_ips", "save_main_session"}


def pipeline_options(given: object, workers: int) -> dict[str, Any]:
    """Returns the options, by name, of a pipeline whose runner Beam can make.

    Args:
        given: `processes`, `dask=ADDRESS`, or Beam's own options: as text with commas between
            them, as a list or a mapping, or as `PipelineOptions`.
        workers: How many processes `processes` stands for.
    """
    options = _options_by_name(given, workers)
    runner = options.get("runner", "DirectRunner")
    if _name_of(runner).removesuffix("runner") in ("direct", "switchingdirect"):
        raise DataError(
            "beam_options must name a runner, since Beam's default one downloads a program. "
            "Use processes, dask=ADDRESS, or runner=... with that runner's options."
        )
    if is_dask(runner) and "npartitions" not in options:
        options.setdefault("partition_size", 1)  # Dask's default hands 128 tasks to a worker.
    if isinstance(runner, PipelineRunner):
        return options
    if is_dask(runner):
        return options | {"runner": DASK_RUNNER}
    try:
        beam.runners.create_runner(runner)
    except (ValueError, ImportError, AttributeError) as error:
        raise DataError(f"Beam cannot use the runner {runner!r}: {error}") from None
    return options


def with_runner(given: object, runner: object) -> PipelineOptions:
    """Joins options to a runner that is given beside them, as a name or as an object."""
    return PipelineOptions([], **_options_by_name(given, workers=1) | {"runner": runner})


def _options_by_name(given: object, workers: int) -> dict[str, Any]:
    """Reads options in any of their forms, and returns those that are set."""
    with contextlib.suppress(ImportError):
        import apache_beam.runners.dask.dask_runner  # noqa: F401 (It defines Dask's options.)
    if isinstance(given, str):
        given = _expand_text(given, workers)
    if isinstance(given, Mapping):
        given = _from_mapping(given)
    if isinstance(given, list | tuple):
        given = _from_flags(map(str, given))
    if not isinstance(given, PipelineOptions):
        raise DataError(f"beam_options must be text or PipelineOptions, not {short_repr(given)}.")
    try:
        return given.get_all_options(drop_default=True, retain_unknown_options=True)
    except SystemExit:  # Beam's parser has printed the reason.
        raise DataError(
            "Beam cannot read its options, for the reason that it gives above. Mend that option."
        ) from None


def is_dask(runner: object) -> bool:
    """Tells whether a runner, or the name of one, is Dask's."""
    return "dask" in _name_of(runner)


def check_dask_scheduler(options: dict[str, Any]) -> None:
    """Raises `DataError` unless the Dask scheduler that the options name answers."""
    try:
        import distributed
    except ImportError:
        raise DataError("Dask is not installed. Install shardsmith with its dask extra.") from None
    scheduler = {name: options[name] for name in ("address", "scheduler_file") if name in options}
    if not scheduler:
        raise DataError("Give Dask's scheduler, as in beam_options dask=tcp://HOST:8786.")
    timeout = options.get("timeout", tuning.dask_connect_seconds)
    try:
        with distributed.Client(**scheduler, timeout=timeout) as client:
            if not client.nthreads():
                logging.getLogger("shardsmith").warning("Waiting for a Dask worker to join.")
    except (OSError, ValueError) as error:
        place = next(iter(scheduler.values()))
        raise DataError(
            f"No Dask scheduler answers at {place} ({error}). "
            "Start one with `dask scheduler`, or mend the address."
        ) from None


def _name_of(runner: object) -> str:
    return (runner if isinstance(runner, str) else type(runner).__name__).lower()


def _expand_text(text: str, workers: int) -> dict[str, Any] | list[str]:
    """Returns the options that a shorthand stands for, or else the flags between the commas."""
    name, _, address = text.partition("=")
    if name == "processes":
        return {
            "runner": "FnApiRunner",
            "direct_num_workers": workers,
            "direct_running_mode": "multi_processing",
        }
    if name == "dask":
        return {"runner": DASK_RUNNER, "dask_client_address": address or None}
    return [f"--{flag.strip().lstrip('-')}" for flag in _FLAG_IN_TEXT.findall(text)]


def _from_mapping(values: Mapping[str, Any]) -> PipelineOptions:
    """Reads values as flags, so that Beam checks them. What no flag can say is set directly."""
    flags, direct = [], {}
    switches = _switches()
    for key, value in values.items():
        name = key.lstrip("-")
        if isinstance(value, PipelineRunner) or (value is False and name in switches):
            direct[name] = value
        elif value is True:
            flags.append(f"--{name}")
        elif value is not None and value is not False:
            for item in value if isinstance(value, list | tuple) else [value]:
                flags.append(f"--{name}={json.dumps(item) if isinstance(item, dict) else item}")
    return _from_flags(flags, **direct)


def _from_flags(words: Iterable[str], **direct: Any) -> PipelineOptions:
    """Reads flags, which may lack their dashes. Unlike Beam, it lets a switch have a value."""
    flags = []
    switches = _switches()
    awaits_value = False
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if awaits_value and not word.startswith("-"):
            flags.append(word)
        elif name in switches and value.lower() in _TRUTHS:
            direct[name] = _TRUTHS[value.lower()]
        else:
            flags.append(f"--{word.lstrip('-')}")
        awaits_value = word.startswith("-") and not equals and name not in switches
    return PipelineOptions(flags, **direct)


def _switches() -> set[str]:
    """Returns the names of the options that are either on or off."""
    defaults = PipelineOptions([]).get_all_options()
    return {name for name in defaults if type(defaults[name]) is bool} | _SWITCHES_WITH_NO_DEFAULT
