"""Defines every build option once. Each is a keyword, a flag, a recipe key and a config field."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from shardsmith import option_rules, option_values
from shardsmith.errors import DataError, short_repr, suggestion


def _option(group: str, help: str, *, metavar: str = "", default: Any = None) -> Any:
    """Declares an option.

    Args:
        group: The heading under which `--help` and the manual list it.
        help: One or two whole sentences, for `--help`, the manual and the comments in recipes.
        metavar: What stands for its value in `--help`, unless its type lists the choices.
        default: Its value when it is not set.
    """
    metadata = {"group": group, "metavar": metavar, "help": help}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(eq=False, kw_only=True)
class Options:
    """Says how to read the sources and what to make of them. Values are checked on creation."""

    files: str | None = _option(
        "reading",
        "Read only the files of a folder or archive that match this glob. By default, every "
        "table in it is read.",
        metavar="GLOB",
    )
    encoding: str = _option(
        "reading",
        "Read text files in this encoding, such as utf-16 or cp1252. The default is utf-8.",
        metavar="NAME",
        default="utf-8",
    )
    text_unit: Literal["line", "paragraph", "file", "conll"] | None = _option(
        "reading",
        "Read the files as prose, with an example for each line, paragraph or file. With 'conll', "
        "read them as tagged sentences that have a line for each token.",
    )
    delimiter: str | None = _option(
        "reading",
        "Cut each line into cells at this character, or write 'tab' for a tab. By default, it is "
        "detected.",
        metavar="CHAR",
    )
    quoting: bool = _option(
        "reading",
        "If true, which is the default, double quotes enclose cells. If false, they are ordinary "
        "characters.",
        default=True,
    )
    multiline_cells: bool = _option(
        "reading",
        "If true, quoted cells are expected to have several lines. By default, the build warns "
        "if each line of such a cell looks like a whole row.",
        default=False,
    )
    header: bool | None = _option(
        "reading",
        "Say whether the first line of a table names its columns. By default it does, and the "
        "build asks if that line looks like data.",
    )
    column_names: Sequence[str] | None = _option(
        "reading",
        "Give these names to the columns of a file that has no header. To replace the names in a "
        "header, also set header to true.",
        metavar="A,B",
    )
    skip_rows: int | None = _option(
        "reading",
        "Skip this many lines above the header, such as a title. By default, they are detected.",
        metavar="N",
    )
    sheet: str | None = _option(
        "reading",
        "Read this sheet of an Excel workbook. It must be set if the workbook has several.",
        metavar="NAME",
    )
    records: str | None = _option(
        "reading",
        "Read the rows under this key or path of a JSON object, such as result/items, where they "
        "are not found by themselves. Write '*' if each key holds a row, '*/*' if each holds a "
        "column, and '' if the object is one row.",
        metavar="KEY",
    )
    decimal: Literal[".", ","] | None = _option(
        "reading",
        "Read this mark as the decimal point, as in 1.5 or 1,5. By default, it is detected.",
    )
    date_format: Any = _option(
        "reading",
        "Read dates in this format, such as %d/%m/%Y, or write COLUMN=FORMAT for one column. By "
        "default, the format is detected.",
        metavar="FORMAT",
    )
    na_values: Any = _option(
        "reading",
        "Take cells that hold one of these values as missing, also in text and labels. Write "
        "COLUMN=A,B for one column.",
        metavar="A,B",
    )
    list_separator: str | None = _option(
        "reading",
        "Cut cells into items at this text, in the columns that features declares as lists or as "
        "multi_hot.",
        metavar="TEXT",
    )
    bad_rows: Literal["error", "skip"] = _option(
        "reading",
        "With 'error', the default, a row or file that cannot be read stops the build. With "
        "'skip', it is left out and listed.",
        default="error",
    )

    columns: Sequence[str] | None = _option(
        "features",
        "Keep only these columns, or fields such as objects/bbox. By default, all are kept.",
        metavar="A,B",
    )
    features: Mapping[str, Any] | None = _option(
        "features",
        "Give columns, or fields such as messages/role, these types instead of the inferred ones. "
        "A type is text, bytes, json, label, multi_hot, bool, a number such as int64 or float32, "
        "list[TYPE], or a tensor such as float32[3,4].",
        metavar="COLUMN=TYPE",
    )
    class_names: Mapping[str, Any] | None = _option(
        "features",
        "List the classes of a label column or a mask in the order of their ids, or name a file "
        "that lists them.",
        metavar="COLUMN=A,B",
    )
    label_columns: Mapping[str, Sequence[str]] | None = _option(
        "features",
        "Replace columns of 0 and 1, one for each class, with a multi-hot label of this name.",
        metavar="NAME=A,B",
    )
    supervised_keys: Sequence[str] | None = _option(
        "features",
        "Name the input and target features, which loading with as_supervised=True returns.",
        metavar="INPUT,TARGET",
    )

    metadata: Any = _option(
        "joining",
        "Join images, audio or grids to this table, or to COCO, YOLO or VOC annotations: a file, a "
        "glob or a folder. By default it is looked for in the source, and '' means none.",
        metavar="TABLE",
    )
    sidecars: Sequence[str] | None = _option(
        "joining",
        "Make features of the files with these suffixes that lie beside each image, or write '' "
        "for none. By default, .txt, .caption and .json files are read unless metadata is set.",
        metavar=".A,.B",
    )
    id_column: str | None = _option(
        "joining",
        "Identify each row by this column, to match it to a file and to pick its split. By "
        "default, the column is detected.",
        metavar="COLUMN",
    )
    id_pattern: str | None = _option(
        "joining",
        "Take each file's id from its name, as the first group of this regular expression. By "
        "default, the pattern is detected.",
        metavar="REGEX",
    )
    label_pattern: str | None = _option(
        "joining",
        "Take each file's class from its name, as the first group of this regular expression.",
        metavar="REGEX",
    )
    unmatched: Literal["error", "skip", "keep"] = _option(
        "joining",
        "With 'error', the default, a file or row that has no partner stops the build, and with "
        "'skip' it is left out. With 'keep', a file that has no row or no mask is kept, with "
        "missing values.",
        default="error",
    )
    lookups: Mapping[str, Any] | None = _option(
        "joining",
        "Join further tables to the metadata, each on one of its columns, as in "
        "product_id=products.csv.",
        metavar="COLUMN=TABLE",
    )
    group_as: str | None = _option(
        "joining",
        "Collect the rows of each file into a sequence of this name, for a table that has "
        "several rows for a file.",
        metavar="NAME",
    )
    box_columns: Sequence[str] | None = _option(
        "joining",
        "Read bounding boxes from these four columns, which hold what box_format says. By "
        "default, the columns are found by their names.",
        metavar="LEFT,TOP,RIGHT,BOTTOM",
    )
    box_format: Literal["xyxy", "xywh", "cxcywh"] | None = _option(
        "joining",
        "Say what a table's four box columns hold: two corners (xyxy), the top left corner and "
        "the size (xywh), or the centre and the size (cxcywh). By default, their names tell.",
    )
    outside_boxes: Literal["error", "clip", "drop"] = _option(
        "joining",
        "With 'error', the default, a box that leaves its image by more than rounding is a bad "
        "row. With 'clip' it is cut at the edge, and with 'drop' its object is left out.",
        default="error",
    )
    exif_frame: Literal["upright", "stored"] | None = _option(
        "joining",
        "Say whether the objects of a photo that EXIF turns were drawn on the upright picture, or "
        "on the pixels as the file stores them. The default is upright, with a warning.",
    )
    follow_links: bool = _option(
        "joining",
        "If true, symbolic links may lead out of the source folder. By default, such links are "
        "refused.",
        default=False,
    )

    images: str | None = _option(
        "images",
        "Read only the images or audio files that match this glob. By default, all are read.",
        metavar="GLOB",
    )
    channels: Literal[1, 2, 3, 4] | None = _option(
        "images",
        "Store images as grey (1), RGB (3) or RGBA (4), and audio as mono (1) or stereo (2). For "
        "images, the default is 1 if all are grey, and 3 otherwise.",
    )
    resize: Sequence[int] | None = _option(
        "images", "Resize every image to this height and width, as in 224x160.", metavar="HxW"
    )
    max_side: int | None = _option(
        "images",
        "Shrink each image that has a side longer than this many pixels, and keep its proportions.",
        metavar="N",
    )
    image_format: Literal["jpeg", "png"] | None = _option(
        "images", "Store images in this format, and convert those that are in another."
    )
    jpeg_quality: int | None = _option(
        "images", "Encode JPEG images again at this quality, from 1 to 100.", metavar="N"
    )
    mask_colors: Sequence[str] | None = _option(
        "images",
        "List the colours of segmentation masks in the order of their class ids. By default, "
        "colours are numbered in sorted order.",
        metavar="#RRGGBB,...",
    )
    mask_values: Sequence[int] | None = _option(
        "images",
        "List the values that grey or palette masks store, in the order of their class ids, as in "
        "0,128,255. By default, the stored values are the ids.",
        metavar="N,N",
    )

    sample_rate: int | None = _option(
        "audio",
        "Resample audio to this many samples a second, such as 16000. It must be set if the "
        "files differ in their rates.",
        metavar="HZ",
    )

    pairs: Mapping[str, str] | None = _option(
        "grids",
        "Give the file names of each feature as a pattern, as in input=input_{id}.csv, so that "
        "files with the same id make one example. By default, usual names are recognised.",
        metavar="NAME=PATTERN",
    )
    tile: Sequence[int] | None = _option(
        "grids",
        "Cut grids into tiles of this height and width, each of which is an example. If grids "
        "differ in resolution, the size is in cells of the coarsest.",
        metavar="HxW",
    )
    empty_tiles: Literal["keep", "skip", "skip_any"] = _option(
        "grids",
        "With 'skip', a tile is left out if every feature is empty in it, and with 'skip_any' if "
        "one is, while the default keeps it. Empty means all NaN, or all 0 in integers.",
        default="keep",
    )
    nodata: float | None = _option(
        "grids", "Store grid cells that have this value, such as -9999, as NaN.", metavar="NUMBER"
    )
    grid_header: bool | None = _option(
        "grids",
        "Say whether the first row of a grid holds column labels instead of data. By default, "
        "this is detected.",
    )
    grid_index: bool | None = _option(
        "grids",
        "Say whether the first column of a grid holds row labels instead of data. By default, "
        "this is detected.",
    )

    variables: Any = _option(
        "arrays",
        "Read these variables of NetCDF, HDF5 or NumPy archives as features, and write NAME=A+B to "
        "stack some as channels. By default, all that have the axis are read.",
        metavar="A,B",
    )
    along: Any = _option(
        "arrays",
        "Make an example of each step of this axis, given by name or number, or write 'none' for "
        "one example from each file. By default it is time, if the file has such an axis.",
        metavar="AXIS",
    )

    group_by: Sequence[str] | None = _option(
        "sequences",
        "Make one example of all the rows of a table that share a value of these columns. Every "
        "other column becomes a sequence.",
        metavar="A,B",
    )
    order_by: Sequence[str] | None = _option(
        "sequences",
        "Sort the rows of each group or series by these columns, such as a date. By default, rows "
        "keep the order of the source.",
        metavar="A,B",
    )
    window: Any = _option(
        "sequences",
        "Cut windows of this length, each of which is an example. It counts rows of a table, steps "
        "along an array, or samples of audio, which also takes seconds, as in 1.5s.",
        metavar="N",
    )
    stride: Any = _option(
        "sequences",
        "Start each window this far after the one before, or each tile, as in 16 or 16x32. By "
        "default it is their own size, so that they do not overlap.",
        metavar="N",
    )

    splits: Mapping[str, float] | None = _option(
        "splits",
        "Divide the training examples into splits, as in train=0.9,validation=0.1. The fractions "
        "must add up to 1.",
        metavar="NAME=FRACTION",
    )
    split_by: str | None = _option(
        "splits",
        "Keep rows that share a value of this column in the same split. If splits is not set, "
        "the column holds the name of each row's split.",
        metavar="COLUMN",
    )
    stratify: str | None = _option(
        "splits",
        "Give each split its share of every class of this label. It may be a list of labels, or "
        "a path such as objects/label.",
        metavar="LABEL",
    )
    split_order: str | None = _option(
        "splits",
        "Cut the splits in the order of this column, such as a date, so that train has the "
        "earliest examples and test the latest.",
        metavar="COLUMN",
    )
    split_seed: int = _option(
        "splits",
        "Draw the splits with this seed. The default is 0.",
        metavar="N",
        default=0,
    )
    folds: int | None = _option(
        "splits",
        "Divide the training examples into this many equal splits for cross-validation, which "
        "are named fold_0, fold_1 and so on.",
        metavar="K",
    )
    resplit: bool = _option(
        "splits",
        "If true, ignore the splits that the source has, and divide all its examples afresh.",
        default=False,
    )
    duplicates: Literal["keep", "together", "drop"] = _option(
        "splits",
        "With 'keep', the default, the build warns of identical examples in several splits. With "
        "'together', copies and near copies share a split, and with 'drop' only the first is kept.",
        default="keep",
    )
    splits_from_names: bool | None = _option(
        "splits",
        "Say whether words such as train and test in the names of files and folders mean splits. "
        "By default this is inferred, with a warning where it is in doubt.",
    )

    shuffle: bool = _option(
        "shards",
        "If true, which is the default, examples are stored in shuffled order. If false, they "
        "keep the order of the source.",
        default=True,
    )
    file_format: Literal["tfrecord", "array_record", "parquet"] | None = _option(
        "shards",
        "Write the shards, which are the files that hold the examples, in this format. The "
        "default is tfrecord.",
    )
    num_shards: int | None = _option(
        "shards",
        "Write each split as this many shards. By default, the number depends on its size.",
        metavar="N",
    )
    max_shard_size_mb: int | None = _option(
        "shards", "Write enough shards to keep each under about this many megabytes.", metavar="MB"
    )
    max_examples_per_split: int | None = _option(
        "shards", "Build only the first N examples of each split, as a quick trial.", metavar="N"
    )

    version: Any = _option(
        "versions",
        "Build this version, such as 2.0.0, beside the others and with the class ids of the one "
        "before. The default is the newest that is built, or else 1.0.0.",
        metavar="X.Y.Z",
    )
    append: bool = _option(
        "versions",
        "If true, encode only the files and rows that the dataset lacks, and keep its shards. "
        "No example changes its split or its class id.",
        default=False,
    )

    workers: int | None = _option(
        "running",
        "Build with this many threads. The default is one for each core, within a container's "
        "quota, and no more than memory has room for.",
        metavar="N",
    )
    beam_options: Any = _option(
        "running",
        "Run the build on Apache Beam instead of threads. Give 'processes', dask=ADDRESS, or "
        "pipeline options as in runner=NAME,option=value.",
        metavar="RUNNER",
    )
    scratch_dir: Any = _option(
        "running",
        "Keep work in progress in this folder. By default it lies in the data dir, or in the "
        "system's temporary folder if threads build into an object store.",
        metavar="DIR",
    )

    def __post_init__(self) -> None:
        self.resize = option_values.parse_size("resize", self.resize)
        self.tile = option_values.parse_size("tile", self.tile)
        self.variables = option_values.spell_variables(self.variables)
        self.along = option_values.parse_axis(self.along)
        self.window = option_values.parse_extent("window", self.window)
        self.stride = option_values.parse_extent("stride", self.stride)
        if isinstance(self.group_by, str):
            self.group_by = [self.group_by]
        if isinstance(self.order_by, str):
            self.order_by = [self.order_by]
        if isinstance(self.sidecars, str):
            self.sidecars = self.sidecars.split(",")
        self.mask_values = option_values.parse_mask_values(self.mask_values)
        for name, field in FIELDS.items():
            option_values.check_type(name, getattr(self, name), field.type)
        if not isinstance(self.scratch_dir, str | os.PathLike | None):
            raise DataError(f"scratch_dir must be a folder, not {short_repr(self.scratch_dir)}.")
        self.delimiter = option_values.parse_delimiter(self.delimiter)
        self.encoding = option_values.parse_encoding(self.encoding)
        self.na_values = option_values.parse_na_values(self.na_values)
        self.sidecars = option_values.parse_suffixes(self.sidecars)
        if self.list_separator is not None:  # A shell makes these hard to type.
            self.list_separator = self.list_separator.replace("\\t", "\t").replace("\\n", "\n")
        option_rules.check(self)

    def fold_names(self) -> tuple[str, ...]:
        """Returns the names of the splits that `folds` makes."""
        return tuple(f"fold_{number}" for number in range(self.folds or 0))

    def names_table_shape(self) -> bool:
        """Tells whether the user has said how a text is laid out as a table."""
        shaping = (self.delimiter, self.header, self.column_names, self.skip_rows)
        return any(value is not None for value in shaping)

    def given(self) -> dict[str, Any]:
        """Returns the options that differ from their defaults."""
        changed = {}
        for name, field in FIELDS.items():
            value = getattr(self, name)
            # A value may be a DataFrame, for which `!= None` is no truth value.
            if value is not None and (field.default is None or value != field.default):
                changed[name] = value
        return changed


FIELDS = {field.name: field for field in dataclasses.fields(Options)}


def check_hook(transform: object) -> None:
    """Refuses a value of the keyword `transform` that cannot be called."""
    if transform is not None and not callable(transform):
        raise DataError("transform must be a function that takes a DataFrame and returns one.")


def make_options(*layers: Mapping[str, Any]) -> Options:
    """Makes options from mappings of names to values, of which later ones win.

    Raises:
        DataError: If a name is not an option's, or a value does not fit.
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        merged.update(layer)
    for name in merged:
        if name == "transform":
            raise DataError(
                "transform is code, which OPTIONS cannot hold. Pass it as a keyword "
                "of shardsmith.build, or write it as a method of a builder."
            )
        if name not in FIELDS:
            raise DataError(f"There is no option {name!r}. {suggestion(name, FIELDS)}")
    return Options(**merged)
