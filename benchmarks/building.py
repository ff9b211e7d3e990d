"""Build speed. Jobs import their libraries themselves, so that each process holds only its own."""

from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.harness import Contender, compare


def ours(source: Path, out: Path, **options: Any) -> int:
    import shardsmith

    builder = shardsmith.build(source, name="bench", data_dir=out, **options)
    return builder.info.splits.total_num_examples


def stock(workload: str, source: Path, out: Path) -> int:
    from benchmarks import stock

    return getattr(stock, workload)(source, out)


def hugging_face(source: Path, out: Path, shuffle: bool) -> int:
    import datasets

    cache = str(out / "cache")
    if source.suffix == ".csv":
        settings = {"keep_default_na": False, "skip_blank_lines": False}
        rows = datasets.Dataset.from_csv(str(source), cache_dir=cache, **settings)
    else:
        rows = datasets.Dataset.from_json(str(source), cache_dir=cache)
    if shuffle:
        rows.shuffle(seed=0).save_to_disk(out / "shuffled")
    return len(rows)


def _compare_tables(title: str, workload: str, whole: Path, part: Path, small: Path) -> None:
    compare(
        title,
        "Rows",
        Contender("Stock TFDS", partial(stock, workload), part, small),
        Contender("shardsmith", ours, whole, small),
        Contender("HF datasets, shuffled", partial(hugging_face, shuffle=True), part, small),
        Contender("HF datasets, source order", partial(hugging_face, shuffle=False), whole, small),
    )


def text(folder: Path) -> None:
    sizes = {"whole": 6_000_000, "part": 500_000, "small": 1_000}
    files = [inputs.text_csv(folder / f"{name}.csv", rows) for name, rows in sizes.items()]
    _compare_tables("Build: text CSV", "text", *files)


def ragged(folder: Path) -> None:
    sizes = {"whole": 1_000_000, "part": 40_000, "small": 1_000}
    files = [inputs.ragged_jsonl(folder / f"{name}.jsonl", rows) for name, rows in sizes.items()]
    _compare_tables("Build: ragged JSONL", "ragged", *files)


def text_at_scale(folder: Path) -> None:
    import shardsmith

    small = inputs.text_csv(folder / "small.csv", 1_000)
    six = Contender("6 million", ours, inputs.text_csv(folder / "six.csv", 6_000_000), small)
    large = inputs.text_csv(folder / "sixty.csv", 60_000_000)
    sixty = Contender("60 million", ours, large, small, repeats=3)
    compare("Build: text CSV at scale", "Rows", six, sixty)
    ours(large, folder)
    batches = shardsmith.load("bench", data_dir=folder, batch_size=8192)
    print(f"\nLoading counted {sum(len(batch['text']) for batch in batches):,} rows.")


def image_folder(source: Path, out: Path) -> int:
    """Saving is what puts the files' bytes in the dataset."""
    import datasets
    from datasets.packaged_modules.imagefolder.imagefolder import ImageFolder

    files = datasets.data_files.DataFilesDict.from_patterns({"train": [f"{source}/**"]})
    builder = ImageFolder(data_files=files, cache_dir=str(out / "cache"))
    builder.download_and_prepare()
    rows = builder.as_dataset(split="train")
    rows.save_to_disk(out / "saved")
    return len(rows)


def images(folder: Path, suffix: str, count: int) -> None:
    whole, small = (inputs.images(folder / str(size), size, suffix) for size in (count, 20))
    compare(
        f"Build: 224x224 {suffix} files with a CSV",
        "Images",
        Contender("Stock TFDS, unchecked", partial(stock, "images"), whole, small),
        Contender("shardsmith", ours, whole, small),
        Contender("HF imagefolder, unchecked", image_folder, whole, small),
    )


def images_at_scale(folder: Path) -> None:
    small, few, many = (inputs.images(folder / str(n), n, ".jpg") for n in (20, 3_000, 30_000))
    contenders = Contender("3,000", ours, few, small), Contender("30,000", ours, many, small)
    compare("Build: JPEG files at scale", "Images", *contenders)


def grids(folder: Path) -> None:
    whole, part, small = (inputs.grid_pairs(folder / str(size), size) for size in (2_000, 400, 4))
    compare(
        "Build: pairs of 160x160 CSV grids",
        "Pairs",
        Contender("Stock TFDS", partial(stock, "grids"), part, small),
        Contender("shardsmith", ours, whole, small),
    )
