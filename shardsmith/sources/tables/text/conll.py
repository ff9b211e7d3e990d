"""Reads CoNLL, which has a line for each token, as a row for each sentence."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Origin
from shardsmith.core.tasks import Workspace, run_here
from shardsmith.errors import DataError, Problem, counted, list_some
from shardsmith.options import Options
from shardsmith.sources.growth import GrownText
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.csv.samples import read_head
from shardsmith.sources.tables.declarations import Declarations
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.sources.tables.text import conll_columns, lines
from shardsmith.sources.tables.text.conll_columns import ConllColumns
from shardsmith.sources.tables.text.lines import Lines
from shardsmith.sources.tables.text_format import TextFormat
from shardsmith.sources.text_files import Span, first_lines

_HEADS = "heads"
_LONGEST_LIKELY_SENTENCE = 2_000


@dataclasses.dataclass(frozen=True)
class ConllPiece:
    """Reads some whole sentences. One that has a bad line is left out as a whole."""

    span: Span
    columns: ConllColumns
    is_costly_to_read = True

    @property
    def size(self) -> int:
        return len(self.span)

    def read(self) -> Batch:
        filled = Lines.of(lines.text_of_span(self.span)).without_blanks()
        filled = filled.where(~_begin_with(filled.values, conll_columns.DOCUMENT_START))
        offsets = filled.block_offsets()
        sentences = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))  # Of each line.
        faults = {line: why for line, (_, why) in lines.find_undecodable(filled.values).items()}
        texts = filled.values.view(arrays.TEXT)
        if faults:
            texts = pc.if_else(np.isin(np.arange(len(texts)), list(faults)), "?", texts)

        cells = self._cut_into_cells(texts)
        widths = arrays.to_numpy(pc.list_value_length(cells))
        is_comment = self._find_comments(texts, widths, offsets)
        for line in np.flatnonzero(~is_comment & (widths != len(self.columns.names))).tolist():
            faults.setdefault(line, self._wrong_width(widths[line]))
        is_token = ~is_comment & ~np.isin(sentences, sentences[list(faults)])
        is_extra = np.zeros_like(is_token)
        if self.columns.is_universal:
            is_extra = is_token & _match(texts, r"^\d+[-.]")
            is_token &= ~is_extra

        kept, starts = np.unique(sentences[is_token], return_index=True)
        bounds = np.append(starts, is_token.sum())
        columns = self._token_columns(cells.filter(is_token), bounds)
        for key in self.columns.comments:
            columns[key] = _comment_values(texts, is_comment, sentences, key).take(kept)

        numbers = filled.numbers + self.span.first_line
        start_lines = numbers[is_token][starts]
        _, firsts = np.unique(sentences[sorted(faults)], return_index=True)
        problems = [self._problem(numbers[n], faults[n]) for n in np.sort(list(faults))[firsts]]
        return Batch(
            {name: Column(values) for name, values in columns.items()},
            len(kept),
            Origin(self.span.file, "line", lambda: start_lines),
            tuple(problems),
            warnings=self._warnings(numbers[is_extra], start_lines, np.diff(bounds)),
        )

    def _cut_into_cells(self, texts: pa.Array) -> pa.Array:
        if self.columns.delimiter == " ":
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
        return pc.split_pattern(pc.ascii_rtrim_whitespace(texts), self.columns.delimiter)

    def _find_comments(
        self, texts: pa.Array, widths: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        """Tells which lines are comments. They stand above a sentence, and `#` may be a token."""
        may_be = _begin_with(texts, "#")
        if self.columns.names[0] and not self.columns.is_universal:  # Tokens begin the lines.
            marked = texts.filter(may_be)
            is_misfit = widths[may_be] != len(self.columns.names)
            is_remark = is_misfit & _match(marked, r"^#+( |$)")
            may_be[may_be.copy()] = is_remark | _match(marked, conll_columns.SURE_COMMENT)
        tokens_so_far = arrays.offsets_of(~may_be)
        return tokens_so_far[1:] == np.repeat(tokens_so_far[offsets[:-1]], np.diff(offsets))

    def _token_columns(self, cells: pa.Array, bounds: np.ndarray) -> dict[str, pa.Array]:
        flat, width = cells.flatten(), len(self.columns.names)
        columns = {}
        for index, name in enumerate(self.columns.names):
            values = flat.take(np.arange(index, len(flat), width))
            if name == _HEADS and self.columns.is_universal:
                values = self._as_heads(values)
            if name:
                columns[name] = arrays.nest(bounds, values)
        return columns

    def _as_heads(self, values: pa.Array) -> pa.Array:
        try:
            return pc.if_else(pc.equal(values, "_"), "-1", values).cast(pa.int64())
        except pa.ArrowInvalid as error:
            reason = f"a head is no number ({error}). Set column_names if this is not CoNLL-U."
            raise DataError(Problem(self.span.file, reason)) from None

    def _wrong_width(self, width: int) -> str:
        return (
            f"the line has {counted(width, 'cell')}, where most have {len(self.columns.names)}. "
            "Mend it, or set delimiter to what sets the cells apart."
        )

    def _warnings(
        self, extra_lines: np.ndarray, starts: np.ndarray, lengths: np.ndarray
    ) -> tuple[Problem, ...]:
        left_out = (
            "lines with ids such as 1-2 or 1.1 were left out, so that heads count the tokens. "
            "Use the sentence's text if you need the words as they were written."
        )
        endless = (
            f"a sentence has over {_LONGEST_LIKELY_SENTENCE:,} tokens. "
            "Put a blank line after each sentence, if the file has none."
        )
        long_starts = starts[lengths > _LONGEST_LIKELY_SENTENCE]
        return (
            *(self._problem(line, left_out) for line in extra_lines[:1]),
            *(self._problem(line, endless) for line in long_starts[:1]),
        )

    def _problem(self, line: int, reason: str) -> Problem:
        return Problem(self.span.file, reason, line=int(line))


class ConllFormat(TextFormat[ConllPiece]):
    """Reads CoNLL-2003 and its kin, such as W-NUT, and CoNLL-U."""

    suffixes = (".conll", ".conllu", ".conllx", ".iob", ".iob2", ".bio")
    is_often_a_copy = True

    def is_chosen_by(self, options: Options) -> bool:
        return options.text_unit == "conll"

    def accepts(self, file: SourceFile, options: Options) -> bool:
        if options.names_table_shape():
            return False
        return conll_columns.is_surely_conll(first_lines(file.location, options.encoding))

    def open_text(self, text: Span, options: Options, scratch: Path) -> OpenedTable[ConllPiece]:
        span = text.trimmed()
        return self._open_like(span, span, options)

    def open_tail(
        self, text: GrownText, options: Options, scratch: Path
    ) -> OpenedTable[ConllPiece]:
        table = self._open_like(text.original.trimmed(), text.new_blocks("sentence"), options)
        return self.finish([table], options, Workspace(run_here, scratch))[0]

    def _open_like(self, model: Span, span: Span, options: Options) -> OpenedTable[ConllPiece]:
        """Opens some sentences, with the columns that the first lines of `model` have."""
        head = read_head(model).replace("\r\n", "\n").replace("\r", "\n")
        columns = conll_columns.find_columns(head, span.file, options)
        parts = lines.cut_between(span, lines.BLANK_LINE, "sentence")
        names = list(filter(None, columns.names))
        types = dict.fromkeys(names, pa.large_list(arrays.TEXT))
        note = f"Read CoNLL as sentences of {list_some(names, 10)}."
        if not options.column_names:
            note += " Set column_names to name the columns otherwise."
        return OpenedTable(
            [ConllPiece(part, columns) for part in parts],
            notes=[note],
            warnings=[
                f"{name} does nothing to CoNLL files. Leave it out."
                for name in ("header", "skip_rows", "decimal", "date_format")
                if name in options.given()
            ],
            declarations=Declarations(span.file, types, labels={(n,) for n in columns.labels}),
        )

    def finish(
        self, tables: Sequence[OpenedTable[ConllPiece]], options: Options, workspace: Workspace
    ) -> Sequence[OpenedTable[ConllPiece]]:
        texts = [[piece.span for piece in table.pieces] for table in tables]
        return [
            table._replace(pieces=[ConllPiece(span, table.pieces[0].columns) for span in spans])
            for table, spans in zip(tables, lines.with_line_numbers(texts, workspace), strict=True)
        ]


def _begin_with(texts: pa.Array, start: str) -> np.ndarray:
    return arrays.to_numpy(pc.starts_with(texts, start))


def _match(texts: pa.Array, pattern: str) -> np.ndarray:
    return arrays.to_numpy(pc.match_substring_regex(texts, pattern))


def _comment_values(
    texts: pa.Array, is_comment: np.ndarray, sentences: np.ndarray, key: str
) -> pa.Array:
    """Returns what each sentence's comment `# key = value` says, or null if it has none."""
    matches = pc.extract_regex(texts.filter(is_comment), f"^# ?{key} ?= ?(?P<value>.*)")
    owners = pa.array(sentences[is_comment]).filter(matches.is_valid())
    every_sentence = np.arange(sentences.max(initial=-1) + 1)
    return matches.drop_null().field("value").take(pc.index_in(every_sentence, owners))
