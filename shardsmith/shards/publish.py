"""Makes a dataset appear whole or not at all."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def publishing(target: Path) -> Iterator[tuple[Path, Path]]:
    """Yields a folder that replaces `target` if all goes well, and a folder for scratch files."""
    made = [parent for parent in target.parents if not parent.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, so that it is one rename away. TFDS ignores what is not a version.
    work = Path(tempfile.mkdtemp(prefix=f".{target.name}-", dir=target.parent))
    draft, scratch = work / "draft", work / "scratch"
    try:
        draft.mkdir()
        scratch.mkdir()
        yield draft, scratch
        if target.exists():
            target.rename(work / "old")
        draft.rename(target)
    finally:
        shutil.rmtree(work, ignore_errors=True)
        with contextlib.suppress(OSError):
            for parent in made:
                parent.rmdir()
