"""Trains a small detector in PyTorch, which finds the centre of each object and its size.

python examples/train_detector.py SOURCE [SIDE] [STEPS]

SOURCE has images with COCO, YOLO or VOC annotations. They are scaled to SIDE pixels, a multiple
of 4. The last fifth of the dataset's first split is held out.
"""

import itertools
import sys

import torch
from torch import nn
from torch.nn import functional

import shardsmith
from shardsmith import augment

SIDE = int(sys.argv[2]) if len(sys.argv) > 2 else 128
STEPS = int(sys.argv[3]) if len(sys.argv) > 3 else 600
CELL = 4  # The model says what is centred in each square of this many pixels.

columns = ["image", "objects/bbox", "objects/label"]
dataset = shardsmith.build(sys.argv[1], columns=columns)
split = next(iter(dataset.info.splits))
class_count = dataset.info.features["objects"]["label"].num_classes

# The steps move the boxes with the image, and `box_format` then gives centres and sizes in pixels.
options = {"batch_size": 8, "box_format": "cxcywh"}
fitting = augment.Compose([augment.Letterbox(SIDE)])
varying = augment.Compose([augment.Letterbox(SIDE), augment.Flip(), augment.Affine(shift=0.1)])
train = shardsmith.batches(
    dataset, f"{split}[:80%]", shuffle=True, epochs=None, augment=varying, **options
)
test = shardsmith.batches(dataset, f"{split}[80%:]", augment=fitting, **options)


def block(inputs, outputs, **settings):
    convolution = nn.Conv2d(inputs, outputs, 3, padding=settings.get("dilation", 1), **settings)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


torch.manual_seed(0)
model = nn.Sequential(
    block(dataset.info.features["image"].shape[-1], 16, stride=2),
    block(16, 32, stride=2),
    block(32, 32),
    block(32, 32, dilation=2),
    nn.Conv2d(32, 4 + class_count, 1),
)
nn.init.constant_(model[-1].bias[4:], -3)  # Few cells hold a centre.


def predict(batch):
    """Returns a box and the classes' logits for each cell, as [image, row, column, number]."""
    images = torch.from_numpy(batch["image"]).permute(0, 3, 1, 2) / 255
    offsets, sizes, logits = model(images).permute(0, 2, 3, 1).tensor_split([2, 4], dim=-1)
    cells = torch.stack(torch.meshgrid(*[torch.arange(SIDE // CELL)] * 2, indexing="xy"), dim=-1)
    return torch.cat([cells + 0.5 + offsets, 4 * sizes.exp()], dim=-1) * CELL, logits


def objects_in(batch):
    """Returns the image, the box and the class of each object. A class of -1 marks padding."""
    boxes, labels = (torch.from_numpy(batch["objects"][name]) for name in ("bbox", "label"))
    is_object = labels >= 0
    return is_object.nonzero()[:, 0], boxes[is_object], labels[is_object]


def loss_of(batch):
    predicted, logits = predict(batch)
    images, boxes, labels = objects_in(batch)
    x, y = (boxes[:, :2] // CELL).long().clamp(max=SIDE // CELL - 1).T
    centres = torch.zeros_like(logits)
    centres[images, y, x, labels] = 1
    class_loss = functional.binary_cross_entropy_with_logits(
        logits, centres, pos_weight=torch.tensor(4), reduction="sum"
    )
    box_loss = (predicted[images, y, x] - boxes).abs().sum() / CELL
    return (class_loss + box_loss) / max(len(boxes), 1)


def overlaps(first, second):
    """Returns the intersection over the union, for each box of the first and each of the second."""
    first = first[:, None]
    starts = torch.maximum(*(box[..., :2] - box[..., 2:] / 2 for box in (first, second)))
    stops = torch.minimum(*(box[..., :2] + box[..., 2:] / 2 for box in (first, second)))
    shared = (stops - starts).clamp(min=0).prod(-1)
    return shared / (first[..., 2:].prod(-1) + second[..., 2:].prod(-1) - shared)


optimizer = torch.optim.Adam(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.02, total_steps=STEPS)
for step, batch in enumerate(itertools.islice(train, STEPS)):
    loss = loss_of(batch)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()
    if step % 50 == 0:
        print(f"Step {step}, loss: {loss:.2f}")

model.eval().requires_grad_(False)
found, correct = [], []
for batch in test:
    predicted, logits = predict(batch)
    scores, classes = logits.max(dim=-1)
    is_peak = (scores > 0) & (scores == functional.max_pool2d(scores, 3, stride=1, padding=1))
    images, boxes, labels = objects_in(batch)
    matches = overlaps(boxes, predicted[is_peak]) > 0.5
    matches &= (images[:, None] == is_peak.nonzero()[:, 0]) & (labels[:, None] == classes[is_peak])
    found.append(matches.any(dim=1))
    correct.append(matches.any(dim=0))
print(f"Held-out objects that were found: {torch.cat(found).float().mean():.0%}")
print(f"Detections that were right: {torch.cat(correct).float().mean():.0%}")
