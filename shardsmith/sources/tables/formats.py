"""Lists the table formats, and chooses the one that reads a file."""

from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.annotation_format import AnnotationFormat
from shardsmith.sources.tables.annotations.coco.coco_format import CocoFormat
from shardsmith.sources.tables.annotations.voc.voc_format import VocFormat
from shardsmith.sources.tables.annotations.yolo.yolo_format import YoloFormat
from shardsmith.sources.tables.array_format import ArrayFormat
from shardsmith.sources.tables.arrow_ipc import ArrowFormat
from shardsmith.sources.tables.csv.delimited_format import DelimitedFormat
from shardsmith.sources.tables.excel.excel_format import ExcelFormat
from shardsmith.sources.tables.json.json_format import JsonFormat
from shardsmith.sources.tables.parquet.parquet_format import ParquetFormat
from shardsmith.sources.tables.table_format import TableFormat
from shardsmith.sources.tables.text.conll import ConllFormat

# If several formats claim a file, the first reads it.
FORMATS: tuple[TableFormat, ...] = (
    ArrayFormat(),
    ConllFormat(),
    DelimitedFormat(),
    ExcelFormat(),
    JsonFormat(),
    ArrowFormat(),
    ParquetFormat(),
    CocoFormat(),
    YoloFormat(),
    VocFormat(),
)


def format_claiming(file: SourceFile) -> TableFormat | None:
    """Returns the format that claims a file, if there is one."""
    for table_format in FORMATS:
        if table_format.claims(file):
            return table_format
    return None


def format_reading(file: SourceFile, options: Options) -> TableFormat | None:
    """Returns the format for a file that is meant as a table, even if none claims it."""
    for table_format in FORMATS:
        if table_format.is_chosen_by(options):
            return table_format
    if claimant := format_claiming(file):
        return claimant
    for table_format in FORMATS:
        if table_format.accepts(file, options):
            return table_format
    return None


def annotation_formats() -> list[AnnotationFormat]:
    """Returns the formats whose tables are groups of files about images."""
    return [each for each in FORMATS if isinstance(each, AnnotationFormat)]
