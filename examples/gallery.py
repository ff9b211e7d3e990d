"""Draws what each augmentation step does to an image, its mask, its box and a keypoint.

python examples/gallery.py docs/gallery.png
"""

import sys

import numpy as np
from PIL import Image, ImageDraw

from shardsmith import augment

SIDE, COLUMNS = 150, 6
STEPS = [
    augment.Flip(p=1), augment.Turn(1), augment.Transpose(p=1), augment.RandomCrop(110),
    augment.ResizedCrop(SIDE, area=(0.4, 0.5)), augment.Affine(rotate=(25, 25), zoom=(0.8, 0.8)),
    augment.Perspective(0.2), augment.Elastic(0.05, 0.4), augment.Brightness((0.6, 0.6)),
    augment.Contrast((1.8, 1.8)), augment.Saturation((0.2, 0.2)), augment.Hue((0.3, 0.3)),
    augment.Gamma((2.5, 2.5)), augment.Blur(2.5), augment.Noise(0.15), augment.Erase(0.15, p=1),
    augment.Resize((90, SIDE)),
]  # fmt: skip


def boat():
    image, mask = Image.new("RGB", (SIDE, SIDE), "lightskyblue"), Image.new("L", (SIDE, SIDE))
    draw = ImageDraw.Draw(image)
    draw.ellipse((112, 12, 138, 38), "gold")
    for top in range(100, SIDE, 10):
        draw.rectangle((0, top, SIDE, top + 10), "steelblue" if top % 20 else "royalblue")
    sail, hull = [(55, 35), (95, 92), (55, 92)], [(30, 96), (105, 96), (92, 114), (42, 114)]
    for outline, colour in [(sail, "ivory"), (hull, "firebrick")]:
        draw.polygon(outline, colour)
        ImageDraw.Draw(mask).polygon(outline, 1)
    return {
        "image": np.asarray(image),
        "mask": np.asarray(mask),
        "boxes": np.float32([[35, 30, 115, 106]]) / SIDE,
        "keypoints": np.float32([[35, 55]]) / SIDE,
    }


def drawn(example):
    pixels, mask = np.array(example["image"]), np.asarray(example["mask"])
    pixels[(mask != np.roll(mask, 1, 0)) | (mask != np.roll(mask, 1, 1))] = (0, 0, 0)
    image = Image.fromarray(pixels)
    for top, left, bottom, right in np.asarray(example["boxes"]) * np.tile(mask.shape, 2):
        ImageDraw.Draw(image).rectangle((left, top, right, bottom), outline="lime")
    for y, x in np.asarray(example["keypoints"]) * mask.shape:
        ImageDraw.Draw(image).circle((x, y), 3, "magenta")
    return image


example = boat()
targets = {name: name for name in example}
tiles = {"Original": example}
tiles |= {step.name: augment.Compose([step], targets)(example, seed=4) for step in STEPS}
width, height = SIDE + 8, SIDE + 28
sheet = Image.new("RGB", (COLUMNS * width, -(-len(tiles) // COLUMNS) * height), "white")
for index, (name, tile) in enumerate(tiles.items()):
    left, top = index % COLUMNS * width + 4, index // COLUMNS * height
    sheet.paste(drawn(tile), (left, top + 22))
    ImageDraw.Draw(sheet).text((left, top + 4), name, "black", font_size=13)
sheet.save(sys.argv[1], optimize=True)
