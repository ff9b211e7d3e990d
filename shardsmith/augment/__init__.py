"""Random transforms that keep an input and its labels together. See docs/augmenting.md."""

from shardsmith.augment.compose import Compose, OneOf
from shardsmith.augment.steps.base import Step
from shardsmith.augment.steps.geometric import (
    Affine,
    CenterCrop,
    Elastic,
    Flip,
    Pad,
    Perspective,
    RandomCrop,
    Resize,
    ResizedCrop,
    Transpose,
    Turn,
)
from shardsmith.augment.steps.mixing import CutMix, MixUp
from shardsmith.augment.steps.values import (
    Blur,
    Brightness,
    Contrast,
    Erase,
    Gamma,
    Hue,
    Noise,
    Normalize,
    Offset,
    Saturation,
    Scale,
)

__all__ = [
    "Affine",
    "Blur",
    "Brightness",
    "CenterCrop",
    "Compose",
    "Contrast",
    "CutMix",
    "Elastic",
    "Erase",
    "Flip",
    "Gamma",
    "Hue",
    "MixUp",
    "Noise",
    "Normalize",
    "Offset",
    "OneOf",
    "Pad",
    "Perspective",
    "RandomCrop",
    "Resize",
    "ResizedCrop",
    "Saturation",
    "Scale",
    "Step",
    "Transpose",
    "Turn",
]
