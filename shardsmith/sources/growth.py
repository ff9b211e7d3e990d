"""Verifies that a text still begins as a dataset read it, and finds where its new part starts.

A plain local file is known by its fingerprint. That of any other does not tell its text, so a
build leaves a memo with the text's size and digest.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import xxhash

from shardsmith.core.earlier import Earlier
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Task, Workspace, run_bundled, run_here
from shardsmith.errors import DataError, Problem
from shardsmith.sources import fingerprints
from shardsmith.sources.archives import shown_name
from shardsmith.sources.resaving import earlier_style
from shardsmith.sources.text_files import Span, count_lines
from shardsmith.storage import paths

Memo: TypeAlias = dict[str, Any]
TextReader: TypeAlias = Callable[[Path, Findings], Span]  # As `TextFormat.read_text`, for one file.
Result = TypeVar("Result")

_READ_BYTES = 1 << 18  # It is still in the processor's cache when its lines are counted.
_SEAM_BYTES = 1 << 12
_LINE_END = re.compile(rb"\r\n?|\n|\Z")
_OWN_FILE = "Put it back as it was, and the new rows in a file of their own."


@dataclasses.dataclass(frozen=True)
class GrownText:
    """Describes a text whose start is in a dataset.

    Attributes:
        whole: All of the text.
        old_size: How many of its bytes are in the dataset.
        old_lines: How many line ends those have.
        memo: What earlier builds noted of the file.
    """

    whole: Span
    old_size: int
    old_lines: int
    memo: Memo

    @property
    def original(self) -> Span:
        """The text as it was first read. All guesses come from this, so they never change."""
        return dataclasses.replace(self.whole, stop=self.memo["original_size"])

    def new_lines(self) -> Span:
        """Returns the lines that were added, blank ones too."""
        return self._lines_after(self.old_size)

    def new_rows(self) -> Span:
        """Returns the lines from the last old row to the last new one."""
        old = dataclasses.replace(self.whole, stop=self.old_size).trimmed()
        if not len(old):
            raise cannot_grow(self.whole.file, "it had no rows")
        return self._lines_after(old.stop).without_final_line_ends()

    def new_blocks(self, noun: str) -> Span:
        """Returns the paragraphs or sentences that were added, which blank lines set apart."""
        added = _unless_blank(self.new_lines())
        before = self._bytes(max(0, added.start - _SEAM_BYTES), added.start).splitlines()
        after = added.read(_SEAM_BYTES).tobytes().splitlines()
        if before and after and before[-1].strip() and after[0].strip():
            reason = f"this line goes on with a {noun} that is stored. Put a blank line before it."
            raise DataError(Problem(added.file, reason, line=added.first_line))
        return added

    def _lines_after(self, offset: int) -> Span:
        """Returns the text from the first line that starts at or after a place in the old text."""
        lines = self.old_lines - count_lines(self._part(offset, self.old_size).read())
        rest = self.whole.after(offset, lines)
        last = self._bytes(max(0, offset - 1), offset)
        following = rest.read(2).tobytes()
        if last in (b"", b"\r", b"\n"):
            return rest.after(1) if last + following[:1] == b"\r\n" else rest
        if line_end := _LINE_END.match(following):
            return rest.after(line_end.end(), 1)
        reason = (
            "this line is stored, and has grown longer. If the new text is a row of its own, "
            "put a line end before it."
        )
        raise DataError(Problem(rest.file, reason, line=rest.first_line))

    def _part(self, start: int, stop: int) -> Span:
        return dataclasses.replace(self.whole, start=start, stop=stop)

    def _bytes(self, start: int, stop: int) -> bytes:
        return self._part(start, stop).read().tobytes()


def _unless_blank(span: Span) -> Span:
    is_blank = len(span) <= _SEAM_BYTES and not span.read().tobytes().strip()
    return span.after(len(span)) if is_blank else span


def cannot_grow(file: str, why: str) -> DataError:
    """Returns the error for a changed file in which new rows cannot be told from old ones."""
    return DataError(Problem(file, f"the file changed, and cannot grow, since {why}. {_OWN_FILE}"))


def memo_of_text(location: str, text: Span) -> Memo:
    """Returns what identifies a file's whole text, unless its fingerprint does."""
    if _is_known_by_fingerprint(location, text):
        return {}
    copy = str(text.path)
    digests = fingerprints.digest_files({copy: len(text)}, run_here)
    return {"size": len(text), "digest": digests[copy]}


def memo_of_content(text: bytes) -> Memo:
    """Returns what identifies a whole text that is in memory."""
    return {"size": len(text), "digest": fingerprints.digest_content(text)}


def remember(location: str, memo: Memo, workspace: Workspace) -> None:
    """Leaves a memo of a file for later appends. One within an archive cannot grow."""
    if memo and shown_name(location) == location:
        workspace.findings.memos[memo_key(location)] = memo


def find_growth(
    readers: Mapping[str, TextReader], earlier: Earlier, workspace: Workspace
) -> list[GrownText]:
    """Compares changed files with what a dataset has of them, and remembers them as they are.

    Raises:
        DataError: If the text of any does not begin with all that it had.
    """
    tasks = [
        Task(partial(_read, location, read, workspace.new_path("source")), paths.size(location))
        for location, read in readers.items()
    ]
    texts, memos, presents = [], [], []
    results = run_or_refuse(tasks, workspace)
    for location, (text, present, findings) in zip(readers, results, strict=True):
        workspace.findings.merge(findings)
        memo = dict(earlier.memos.get(memo_key(location), {}))
        if not present:
            source = earlier.sources[paths.absolute(location)]
            memo |= {"size": source.size, "digest": source.digest}
        elif "digest" not in memo:
            why = "the dataset has no digest of its earlier text"
            raise earlier.refusal(str(cannot_grow(text.file, why)))
        memo.setdefault("original_size", memo["size"])
        presents.append(present)
        texts.append(text)
        memos.append(memo)

    starts = [
        dataclasses.replace(text, stop=min(text.stop, memo["size"]))
        for text, memo in zip(texts, memos, strict=True)
    ]
    grown, faults = [], []
    for text, memo, (digest, lines) in zip(texts, memos, _survey(starts, workspace), strict=True):
        if digest == memo["digest"]:
            grown.append(GrownText(text, memo["size"], lines, memo))
        elif resaved := _find_in_resaved(text, memo, workspace):
            grown.append(resaved)
        else:
            faults.append(cannot_grow(text.file, "it does not begin with all that it had"))
    _refuse(faults)
    for location, each, present in zip(readers, grown, presents, strict=True):
        lasting = {key: each.memo[key] for key in each.memo if key not in ("size", "digest")}
        remember(location, lasting | present, workspace)
    return grown


def _find_in_resaved(text: Span, memo: Memo, workspace: Workspace) -> GrownText | None:
    """Finds the old part of a text whose line ends or byte-order mark an editor has changed."""
    style = earlier_style(text, memo["size"], memo["digest"])
    if style is None:
        return None
    size, original_size = (style.place_in(text, memo[key]) for key in ("size", "original_size"))
    [(_, lines)] = _survey([dataclasses.replace(text, stop=size)], workspace)
    return GrownText(text, size, lines, memo | {"original_size": original_size})


def run_or_refuse(tasks: Sequence[Task[Result]], workspace: Workspace) -> list[Result]:
    """Runs tasks that open changed files, and refuses the append with the faults of them all."""
    guarded = [
        Task(partial(_outcome, task.call), task.size, task.is_io_bound, task.memory)
        for task in tasks
    ]
    outcomes = run_bundled(workspace.run, "Opening", guarded)
    _refuse([outcome for outcome in outcomes if isinstance(outcome, DataError)])
    return [outcome for outcome in outcomes if not isinstance(outcome, DataError)]


def _outcome(call: Callable[[], Result]) -> Result | DataError:
    try:
        return call()
    except DataError as error:
        return error


def _refuse(faults: Sequence[DataError]) -> None:
    if faults:
        raise Earlier.refusal("\n".join(map(str, faults)))


def memo_key(location: str) -> str:
    """Returns the key under which a manifest keeps the memo of a file."""
    return f"text of {paths.absolute(location)}"


def _is_known_by_fingerprint(location: str, text: Span) -> bool:
    return str(text.path) == location and not paths.has_versions(location)


def _read(location: str, read: TextReader, scratch: Path) -> tuple[Span, Memo, Findings]:
    findings = Findings()
    text = read(scratch, findings)
    return text, memo_of_text(location, text), findings


def _survey(texts: Sequence[Span], workspace: Workspace) -> list[tuple[str, int]]:
    """Returns the digest of each text, as fingerprints have it, and its number of line ends."""
    size = fingerprints.BLOCK_BYTES
    starts = [range(0, text.stop, size) for text in texts]
    tasks = [
        Task(partial(_survey_block, block), len(block), is_io_bound=True)
        for text, own in zip(texts, starts, strict=True)
        for start in own
        for block in [dataclasses.replace(text, start=start, stop=min(text.stop, start + size))]
    ]
    blocks = iter(run_bundled(workspace.run, "Comparing", tasks))
    surveys = []
    for own in starts:
        found = list(itertools.islice(blocks, len(own)))
        digest = xxhash.xxh3_128_hexdigest(b"".join(digest for digest, _ in found))
        surveys.append((digest, sum(lines for _, lines in found)))
    return surveys


def _survey_block(block: Span) -> tuple[bytes, int]:
    digest, lines = xxhash.xxh3_128(), 0
    with paths.reading(block.path) as stream:
        stream.seek(max(0, block.start - 1))
        follows_return = block.start > 0 and stream.read(1) == b"\r"
        for start in range(block.start, block.stop, _READ_BYTES):
            data = stream.read(min(_READ_BYTES, block.stop - start))
            digest.update(data)
            lines += count_lines(np.frombuffer(data, np.uint8))
            lines -= follows_return and data.startswith(b"\n")  # The two are one line end.
            follows_return = data.endswith(b"\r")
    return digest.digest(), lines
