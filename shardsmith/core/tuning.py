"""The sizes that decide how work is cut up and run. No dataset's bytes depend on them."""

import dataclasses

from shardsmith.core.machine import available_memory

KB, MB, GB = 1 << 10, 1 << 20, 1 << 30


def _fifth_of_memory() -> int:
    return available_memory() // 5


@dataclasses.dataclass(slots=True)
class Tuning:
    """Sizes that suit real data. Tests shrink them, so that small inputs take every path."""

    # Compiling. A step is about a microsecond of Python.
    uncompiled_steps: float = 300_000  # What a kernel may take in all before it is compiled.

    # Reading.
    piece_bytes: int = 8 * MB  # The part of a table that one task reads.
    file_piece_bytes: int = 16 * MB  # The images or grids that one task loads.
    file_piece_examples: int = 1024
    stripe_bytes: int = 4 * MB  # The rows of a large grid that are converted at a time.
    vector_bytes: int = 32 * MB  # The multi-hot vectors that one task makes for a split.
    file_read_bytes: int = 4 * MB  # The small files that are read in one call.
    unchecked_expansion_bytes: int = 1 * GB  # Any archive may unpack to this much.

    # Shuffling.
    slice_bytes: int = 4 * MB  # The examples in one slice of the ranks.
    band_bytes: int = 1 * GB  # The scratch that is deleted at a time.
    window_bytes: int = 40 * MB  # The most that is sorted at a time.
    windows_per_read_ahead: int = 8  # This takes up to 320 MB of page cache for each worker.

    # Writing. Past this much unwritten data, Linux makes writers wait for the disk.
    page_cache_bytes: int = dataclasses.field(default_factory=_fifth_of_memory)
    blocks_per_eviction: int = 8

    # Beam. A smaller stage is over, on this machine, before a pipeline would have started.
    beam_stage_bytes: int = 64 * KB
    beam_io_stage_bytes: int = 4 * GB
    dask_connect_seconds: int = 10
    stale_name_seconds: float = 90  # How long NFS may deny that a new file exists.

    # The waits between the tries of a task that meets a fault of a disk or a network.
    retry_seconds: tuple[float, ...] = (0.5, 1, 2, 4, 8, 15, 30)

    # Object stores.
    lease_seconds: float = 120  # How long a silent build keeps others from its dataset.
    held_file_bytes: int = 32 * MB  # A task fetches a source of up to this size in one request.

    # Inspecting.
    statistics_batch_rows: int = 4096


tuning = Tuning()
