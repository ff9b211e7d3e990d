"""Writes a small made-up input for each of the five jobs.

python examples/sample_data.py FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

SHAPES = ["ball", "box", "cone"]


def text_table(folder, random, count):
    words = {"happy": ["great", "quick", "lovely"], "unhappy": ["broken", "late", "rude"]}
    labels = random.choice([*words], count)
    things = random.choice(["service", "delivery", "kettle", "reply"], count)
    texts = [
        f"the {thing} was {random.choice(words[label])}"
        for thing, label in zip(things, labels, strict=True)
    ]
    pd.DataFrame({"text": texts, "label": labels}).to_csv(folder / "data.csv", index=False)


def nested_sequences(folder, random, count):
    with (folder / "data.jsonl").open("w") as stream:
        for label in random.integers(0, 2, count).tolist():
            lengths = random.integers(1, 5, random.integers(1, 4))
            row = {
                "label": label,
                "sequence_feature": random.integers(1, 20, random.integers(1, 8)).tolist(),
                "seq_of_seqs_feature": [
                    random.normal(label, 1, n).round(2).tolist() for n in lengths
                ],
            }
            stream.write(json.dumps(row) + "\n")


def drawing(random, shape, radius):
    image = Image.new("RGB", (64, 64), "ivory")
    draw, colour = ImageDraw.Draw(image), tuple(random.integers(0, 200, 3).tolist())
    centre = random.integers(26, 38, 2).tolist()
    sides = {"ball": 40, "box": 4, "cone": 3}[shape]
    draw.regular_polygon((*centre, radius), sides, fill=colour)
    return image


def image_metadata(folder, random, count):
    radii = random.uniform(6, 24, count).round(1)
    for index, radius in enumerate(radii.tolist()):
        drawing(random, "ball", radius).save(folder / f"{index}_data.bmp")
    pd.DataFrame({"idx": range(count), "radius": radii}).to_csv(
        folder / "metadata.csv", index=False
    )


def product_images(folder, random, count):
    categories = {f"prod_{index:03}": SHAPES[index % 3] for index in range(count)}
    for product, category in categories.items():
        drawing(random, category, 22).save(folder / f"{product}.jpg")
    table = pd.DataFrame(categories.items(), columns=["product_id", "category"])
    table.to_csv(folder / "categories.csv", index=False)


def wave_heights(random):
    """Swell around an island, which is NaN."""
    y, x = np.indices((160, 160)) / 160
    a, b, top, left = random.uniform(0.2, 0.8, 4)
    heights = 2 + np.sin(14 * a * x + 9 * b * y) * np.hypot(y - top, x - left)
    return np.where(np.hypot(y - top, x - left) < 0.12, np.nan, heights)


def grid_pairs(folder, random, count):
    for index in range(max(4, count // 4)):
        label = wave_heights(random)
        np.savetxt(folder / f"input_{index}.csv", label[8::16, 8::16], "%.3f", ",")
        np.savetxt(folder / f"label_{index}.csv", label, "%.3f", ",")


JOBS = [text_table, nested_sequences, image_metadata, product_images, grid_pairs]


def write_all(root, count=48):
    """Returns each job's folder, by its name."""
    folders = {job.__name__: Path(root, job.__name__) for job in JOBS}
    for job, folder in zip(JOBS, folders.values(), strict=True):
        folder.mkdir(parents=True, exist_ok=True)
        job(folder, np.random.default_rng(0), count)
    return folders


if __name__ == "__main__":
    write_all(sys.argv[1])
