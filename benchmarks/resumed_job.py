"""Reads as a resumed training job does, and prints as JSON when it reached each stage.

`benchmarks.resuming` runs it. It is apart so that it imports no more than such a job would.
"""

import json
import sys
import time

from benchmarks.harness import PeakMemory


def main(name: str, data_dir: str, batch_size: int, start: int, count: int) -> None:
    """Reads at least `count` rows from `start` on."""
    with PeakMemory() as memory:
        from shardsmith import batches

        report = {"imported": time.time(), "rows": 0}
        for batch in batches(
            name, data_dir=data_dir, batch_size=batch_size, shuffle=True, epochs=None, start=start
        ):
            if report["rows"] == 0:
                report["first_batch"] = time.time()
            report["rows"] += len(batch["text"])
            if report["rows"] >= count:
                break
        report["finished"] = time.time()
    print(json.dumps(report | {"unmapped_bytes": memory.peak_unmapped_bytes}))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
