"""The sizes that decide how work is cut up and run. No dataset's bytes depend on them."""

import dataclasses

KB, MB, GB = 1 << 10, 1 << 20, 1 << 30


@dataclasses.dataclass(slots=True)
class Tuning:
    """Sizes that suit real data. Tests shrink them, so that small inputs take every path."""

    # Compiling. A step is about a microsecond of Python.
    uncompiled_steps: float = 300_000  # What a kernel may take in all before it is compiled.

    # Reading.
    piece_bytes: int = 8 * MB  # The part of a table that one task reads.
    rows_assigned_at_once: int = 1 << 20  # A change moves rows between stratified splits.
    piece_cells: int = 5_000_000  # Rows times columns, as a missing value takes memory too.
    small_files_per_task: int = 512
    file_piece_bytes: int = 16 * MB  # The images or grids that one task loads.
    file_piece_examples: int = 1024
    array_chunk_bytes: int = 32 * MB  # The most of an HDF5 file that is read to follow its chunks.
    stripe_bytes: int = 4 * MB  # The rows of a large grid that are converted at a time.
    vector_bytes: int = 32 * MB  # The multi-hot vectors that one task makes for a split.
    file_read_bytes: int = 4 * MB  # The small files that are read in one call.
    unchecked_expansion_bytes: int = 1 * GB  # Any archive may unpack to this much.

    # Shuffling.
    pile_bytes: int = 64 * MB  # The most that a task sorts, or deals into smaller piles.
    small_pile_bytes: int = 8 * MB  # Piles below this sort quickest, in the processor's cache.
    fan_out_bits: int = 8  # A task deals into at most 256 piles.
    remote_fan_out_bits: int = 6  # On an object store it is 64, for fewer and longer reads.

    warns_of_leaks: bool = True  # A benchmark turns it off, to measure what it costs.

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

    # Reading records by their numbers.
    index_block_records: int = 1 << 18  # How many are indexed at a time.
    mapped_shards: int = 20_000  # Each takes two of the 65,530 mappings that Linux allows.

    # Shuffling in blocks. A change to one of these three changes the order of an epoch.
    full_shuffle_bytes: int = 32 * GB  # A larger local split is shuffled in blocks.
    block_bytes: int = 512 * KB
    window_blocks: int = 128

    # Reading records from an object store.
    request_bytes: int = 2 * MB  # About the most that one request fetches.
    request_gap_bytes: int = 16 * KB  # Ranges that lie closer than this share a request.
    held_index_bytes: int = 256 * KB  # A larger index is read by ranges.
    all_held_indexes_bytes: int = 32 * MB  # So are all, if together they are larger than this.

    # Ordering batches.
    scan_bytes: int = 16 * MB  # The records that a filter, a balance or buckets decode at a time.
    scan_examples: int = 1 << 18  # The most examples that they handle at a time.

    # Making batches. These count examples as stored, decoded and padded.
    chunk_bytes: int = 8 * MB  # The batches that a thread makes at a time.
    augmented_chunk_bytes: int = 64 * MB  # More, since each call into a graph has a fixed cost.
    prefetch_bytes: int = 256 * MB  # All that are made ahead of the consumer.

    # Packing, and data sources.
    pack_window_examples: int = 4096  # The neighbours that may share a row. Positions depend on it.
    small_record_bytes: int = 4 * KB  # Read alone, such a record is quicker with protobuf.
    iterated_examples: int = 32  # What a loop over a data source decodes at a time.

    # Looking for examples that a rebuild moved between splits.
    compared_bytes: int = 8 * MB  # A larger dataset is sampled first, by at least this much.
    sampled_share: float = 0.01

    # Inspecting.
    compared_signatures: int = 1024  # The images that the search for copies handles at a time.
    statistics_batch_rows: int = 4096


tuning = Tuning()
