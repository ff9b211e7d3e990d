"""Draws what each augmentation step does to an image, its mask, its box and a keypoint.

python examples/gallery.py docs/gallery.png
"""

import math
import sys

import numpy as np
from PIL import Image, ImageDraw

from shardsmith import augment

SIDE = 150  # The height and width of the picture, in pixels.
COLUMNS = 5
MARGIN = 4
TITLE_HEIGHT = 22
CELL_WIDTH = SIDE + 2 * MARGIN
CELL_HEIGHT = TITLE_HEIGHT + SIDE + 6

TARGETS = {"image": "image", "mask": "mask", "boxes": "boxes", "keypoints": "keypoints"}
# A range with equal ends fixes the amount, so that the effect is easy to see.
STEPS = [
    augment.Flip(p=1),
    augment.Turn(1),
    augment.Transpose(p=1),
    augment.RandomCrop(110),
    augment.ResizedCrop(SIDE, area=(0.4, 0.5)),
    augment.Affine(rotate=(25, 25), zoom=(0.8, 0.8)),
    augment.Perspective(0.2),
    augment.Elastic(0.05, 0.4),
    augment.Brightness((0.6, 0.6)),
    augment.Contrast((1.8, 1.8)),
    augment.Saturation((0.2, 0.2)),
    augment.Hue((0.3, 0.3)),
    augment.Gamma((2.5, 2.5)),
    augment.Blur(2.5),
    augment.Noise(0.15),
    augment.Erase(0.15, p=1),
    augment.Resize((90, SIDE)),
    augment.Letterbox((100, SIDE)),
]


def boat_example():
    """Returns a picture of a boat, with its mask, its box, and a keypoint on top of its sail."""
    image = Image.new("RGB", (SIDE, SIDE), "lightskyblue")
    mask = Image.new("L", (SIDE, SIDE))
    draw = ImageDraw.Draw(image)
    draw.ellipse((112, 12, 138, 38), "gold")
    for top in range(100, SIDE, 10):
        draw.rectangle((0, top, SIDE, top + 10), "steelblue" if top % 20 else "royalblue")
    sail = [(55, 35), (95, 92), (55, 92)]
    hull = [(30, 96), (105, 96), (92, 114), (42, 114)]
    for outline, colour in [(sail, "ivory"), (hull, "firebrick")]:
        draw.polygon(outline, colour)
        ImageDraw.Draw(mask).polygon(outline, 1)
    return {
        "image": np.asarray(image),
        "mask": np.asarray(mask),
        "boxes": np.float32([[35, 30, 115, 106]]) / SIDE,
        "keypoints": np.float32([[35, 55]]) / SIDE,
    }


def draw_example(example):
    """Returns an example's image with its mask's outline, its boxes and its keypoints on it."""
    pixels = np.array(example["image"])
    mask = np.asarray(example["mask"])
    is_outline = (mask != np.roll(mask, 1, axis=0)) | (mask != np.roll(mask, 1, axis=1))
    pixels[is_outline] = (0, 0, 0)
    image = Image.fromarray(pixels)
    draw = ImageDraw.Draw(image)
    height, width = mask.shape
    for top, left, bottom, right in np.asarray(example["boxes"]) * (height, width, height, width):
        draw.rectangle((left, top, right, bottom), outline="lime")
    for y, x in np.asarray(example["keypoints"]) * (height, width):
        draw.circle((x, y), 3, "magenta")
    return image


def draw_sheet(examples):
    """Returns one picture of all the examples, each under its title."""
    rows = math.ceil(len(examples) / COLUMNS)
    sheet = Image.new("RGB", (COLUMNS * CELL_WIDTH, rows * CELL_HEIGHT), "white")
    for index, (title, example) in enumerate(examples.items()):
        row, column = divmod(index, COLUMNS)
        left = column * CELL_WIDTH + MARGIN
        top = row * CELL_HEIGHT
        sheet.paste(draw_example(example), (left, top + TITLE_HEIGHT))
        ImageDraw.Draw(sheet).text((left, top + MARGIN), title, "black", font_size=13)
    return sheet


def main(path):
    """Applies each step to the boat, and saves the results as one picture."""
    original = boat_example()
    examples = {"Original": original}
    for step in STEPS:
        examples[type(step).__name__] = augment.Compose([step], TARGETS)(original, seed=4)
    four = {name: np.stack([values] * 4) for name, values in original.items()}
    mosaic = augment.Compose([augment.Flip(), augment.Mosaic(SIDE, shift=0.15)], TARGETS)
    examples["Mosaic"] = {name: values[0] for name, values in mosaic(four, seed=4).items()}
    draw_sheet(examples).save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
