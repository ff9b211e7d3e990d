"""Turns the `beam_options` that a user gives into a pipeline's options, and checks them."""

import contextlib
import logging
from collections.abc import Mapping
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, short_repr

DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"


def pipeline_options(given: object, workers: int) -> dict[str, Any]:
    """Returns the options, by name, of a pipeline whose runner Beam can make.

    Args:
        given: `processes`, `dask=ADDRESS`, or Beam's own options: as text with commas between
            them, as a list or a mapping, or as `PipelineOptions`.
        workers: How many processes `processes` stands for.
    """
    parsed = _parse(given, workers)
    with contextlib.suppress(ImportError):
        import apache_beam.runners.dask.dask_runner  # noqa: F401 (It defines Dask's options.)
    options = parsed.get_all_options(drop_default=True, retain_unknown_options=True)

    runner = str(options.get("runner", "DirectRunner"))
    if runner.lower().removesuffix("runner") == "direct":
        raise DataError(
            "beam_options must name a runner, since Beam's default one downloads a program. "
            "Use processes, dask=ADDRESS, or runner=... with that runner's options."
        )
    if "dask" in runner.lower():
        options["runner"] = DASK_RUNNER
        if "npartitions" not in options:
            options.setdefault("partition_size", 1)  # Dask's default hands 128 tasks to a worker.
        return options
    try:
        beam.runners.create_runner(runner)
    except (ValueError, ImportError, AttributeError) as error:
        raise DataError(f"Beam cannot use the runner {runner!r}: {error}") from None
    return options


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


def _parse(given: object, workers: int) -> PipelineOptions:
    """Brings each form of options, by way of the next, to the last."""
    if isinstance(given, str):
        given = _expand_text(given, workers)
    if isinstance(given, Mapping):
        given = [_flag(name, value) for name, value in given.items() if value]
    if isinstance(given, list | tuple):
        given = PipelineOptions([f"--{str(flag).lstrip('-')}" for flag in given])
    if not isinstance(given, PipelineOptions):
        raise DataError(f"beam_options must be text or PipelineOptions, not {short_repr(given)}.")
    return given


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
        return {"runner": DASK_RUNNER, "dask_client_address": address}
    return text.split(",")


def _flag(name: str, value: object) -> str:
    return name if value is True else f"{name}={value}"
