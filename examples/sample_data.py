"""Writes a small made-up source for each of the manual's guides.

python examples/sample_data.py FOLDER
"""

import json
import sys
import wave
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

SHAPES = ["ball", "box", "cone"]
POLYGON_SIDES = {"ball": 40, "box": 4, "cone": 3}
WORDS_BY_LABEL = {"happy": ["great", "quick", "lovely"], "unhappy": ["broken", "late", "rude"]}


def write_text_table(folder, random, count):
    """Writes a CSV of short opinions, each with a label."""
    labels = random.choice(list(WORDS_BY_LABEL), count)
    subjects = random.choice(["service", "delivery", "kettle", "reply"], count)
    texts = [
        f"the {subject} was {random.choice(WORDS_BY_LABEL[label])}"
        for subject, label in zip(subjects, labels, strict=True)
    ]
    pd.DataFrame({"text": texts, "label": labels}).to_csv(folder / "data.csv", index=False)


def write_nested_sequences(folder, random, count):
    """Writes JSONL with a list of integers, and lists of floats that lie around the label."""
    with (folder / "data.jsonl").open("w") as stream:
        for label in random.integers(0, 2, count).tolist():
            inner_lengths = random.integers(1, 5, random.integers(1, 4))
            integers = random.integers(1, 20, random.integers(1, 8)).tolist()
            floats = [random.normal(label, 1, length).round(2).tolist() for length in inner_lengths]
            row = {"label": label, "sequence_feature": integers, "seq_of_seqs_feature": floats}
            stream.write(json.dumps(row) + "\n")


def draw_shape(random, shape, radius):
    """Returns a picture of a shape, in a random colour and near the centre."""
    image = Image.new("RGB", (64, 64), "ivory")
    colour = tuple(random.integers(0, 200, 3).tolist())
    x, y = random.integers(26, 38, 2).tolist()
    ImageDraw.Draw(image).regular_polygon((x, y, radius), POLYGON_SIDES[shape], fill=colour)
    return image


def write_image_metadata(folder, random, count):
    """Writes pictures of balls, and a table of their radii."""
    radii = random.uniform(6, 24, count).round(1)
    for index, radius in enumerate(radii.tolist()):
        draw_shape(random, "ball", radius).save(folder / f"{index}_data.bmp")
    table = pd.DataFrame({"idx": range(count), "radius": radii})
    table.to_csv(folder / "metadata.csv", index=False)


def write_product_images(folder, random, count):
    """Writes a picture of each product, and a table of their categories."""
    categories = {f"prod_{index:03}": SHAPES[index % len(SHAPES)] for index in range(count)}
    for product, category in categories.items():
        draw_shape(random, category, radius=22).save(folder / f"{product}.jpg")
    table = pd.DataFrame(categories.items(), columns=["product_id", "category"])
    table.to_csv(folder / "categories.csv", index=False)


def wave_heights(random):
    """Returns a 160x160 grid of swell around an island. The island's cells are NaN."""
    y, x = np.indices((160, 160)) / 160
    x_frequency, y_frequency, island_y, island_x = random.uniform(0.2, 0.8, 4)
    distance = np.hypot(y - island_y, x - island_x)
    heights = 2 + np.sin(14 * x_frequency * x + 9 * y_frequency * y) * distance
    return np.where(distance < 0.12, np.nan, heights)


def write_grid_pairs(folder, random, count):
    """Writes fine grids as labels, and every 16th cell of them as inputs."""
    pair_count = max(4, count // 4)  # Grids are large, so there are fewer of them.
    for index in range(pair_count):
        fine = wave_heights(random)
        coarse = fine[8::16, 8::16]
        np.savetxt(folder / f"input_{index}.csv", coarse, fmt="%.3f", delimiter=",")
        np.savetxt(folder / f"label_{index}.csv", fine, fmt="%.3f", delimiter=",")


def write_wave_runs(folder, random, count):
    """Writes two NetCDF files: the hourly waves of a fine run, and of one a quarter as fine."""
    y, x = (np.indices((64, 64)) + 0.5) / 64
    strength, phase = random.uniform(0.5, 1.5, (2, count // 2, 1, 1))
    height = np.where(x + y < 1, np.nan, 1 + strength + np.sin(9 * x + 6 * phase) * y / 2)
    fine = {"height": height, "period": 5 * np.sqrt(height), "wind": 4 * height + y}
    for name, step in {"fine": 1, "coarse": 4}.items():
        with h5py.File(folder / f"{name}.nc", "w") as file:
            centres = np.arange(step / 2, 64, step) / 64
            axes = {"time": np.arange(len(height)), "lat": centres, "lon": centres}
            for axis, values in axes.items():
                file.create_dataset(axis, data=values).make_scale(axis)
            file["time"].attrs["units"] = "hours since 2020-01-01"
            for variable, values in fine.items():
                blocks = values.reshape(-1, len(centres), step, len(centres), step)
                file[variable] = blocks.mean(axis=(2, 4), dtype=np.float32)
                for place, axis in enumerate(axes):
                    file[variable].dims[place].attach_scale(file[axis])


def write_detection(folder, random, count):
    """Writes pictures of up to three squares and discs, and their boxes in COCO's format."""
    images, annotations = [], []
    for index in range(count):
        image = Image.new("RGB", (64, 64), "ivory")
        canvas = ImageDraw.Draw(image)
        for _ in range(random.integers(4)):
            category, side, x, y = random.integers([1, 12, 0, 0], [3, 24, 40, 40]).tolist()
            draw = canvas.rectangle if category == 1 else canvas.ellipse
            draw((x, y, x + side - 1, y + side - 1), tuple(random.integers(0, 200, 3).tolist()))
            box = {"category_id": category, "bbox": [x, y, side, side]}
            annotations.append({"id": len(annotations), "image_id": index, **box})
        image.save(folder / f"{index}.png")
        images.append({"id": index, "file_name": f"{index}.png", "width": 64, "height": 64})
    categories = [{"id": 1, "name": "square"}, {"id": 2, "name": "disc"}]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(coco))


def write_audio(folder, random, count):
    """Writes high and low tones of up to a second, in a folder for each class."""
    for index in range(count):
        name, pitch = [("high", 880), ("low", 220)][index % 2]
        seconds = np.arange(random.integers(4000, 8000)) / 8000
        tone = 20_000 * np.sin(2 * np.pi * pitch * seconds) * np.exp(-4 * seconds)
        (folder / name).mkdir(exist_ok=True)
        with wave.open(str(folder / name / f"{index}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(tone.astype(np.int16))


def write_prose(folder, random, count):
    """Writes short letters, in a folder for each mood."""
    for number in range(count):
        label = random.choice(list(WORDS_BY_LABEL))
        word = random.choice(WORDS_BY_LABEL[label])
        (folder / label).mkdir(exist_ok=True)
        (folder / label / f"{number}.txt").write_text(f"Hello,\n\nOrder {number} was {word}.\n")


def write_arrays(folder, random, count):
    """Writes a NetCDF file with daily maps of wind and of wave height."""
    with h5py.File(folder / "sea.nc", "w") as file:
        axes = {"time": count, "lat": 8, "lon": 12}
        for axis, size in axes.items():
            file.create_dataset(axis, data=np.arange(size)).make_scale(axis)
        file["time"].attrs["units"] = "days since 2020-01-01"
        u, v = random.normal(0, 5, (2, *axes.values())).astype(np.float32)
        for name, values in {"u": u, "v": v, "height": np.hypot(u, v) / 4}.items():
            file[name] = values
            for place, axis in enumerate(axes):
                file[name].dims[place].attach_scale(file[axis])


WRITERS = {
    "arrays": write_arrays,
    "prose": write_prose,
    "text_table": write_text_table,
    "nested_sequences": write_nested_sequences,
    "image_metadata": write_image_metadata,
    "product_images": write_product_images,
    "grid_pairs": write_grid_pairs,
    "wave_runs": write_wave_runs,
    "detection": write_detection,
    "audio": write_audio,
}


def write_all(root, count=48):
    """Writes each source to a folder under `root`, and returns the folders by name."""
    folders = {}
    for name, write in WRITERS.items():
        folders[name] = Path(root, name)
        folders[name].mkdir(parents=True, exist_ok=True)
        write(folders[name], np.random.default_rng(0), count)
    return folders


if __name__ == "__main__":
    write_all(sys.argv[1])
