"""Random transforms that keep an input and its labels together. See docs/augmenting.md.

`Compose` takes the targets out of an example or a batch (`targets.py`), puts them in a `Scene`,
runs its steps on that, and puts the targets back. The steps are in `steps/`. A geometric step
only adds to the scene's warp, and `warping/` says how each kind of target follows a warp.
`feature_kinds.py` finds the targets among a dataset's features, if they are not given.
`keyed/` runs the same steps on NumPy arrays, for `shardsmith.batches`.
"""

from shardsmith.augment.compose import Compose
from shardsmith.augment.steps.colours import Brightness, Contrast, Gamma, Hue, Saturation
from shardsmith.augment.steps.crops_and_resizes import (
    CenterCrop,
    Letterbox,
    Pad,
    RandomCrop,
    Resize,
    ResizedCrop,
)
from shardsmith.augment.steps.distortions import Affine, Elastic, Perspective
from shardsmith.augment.steps.filling import FillNaN
from shardsmith.augment.steps.flips_and_turns import Flip, Transpose, Turn
from shardsmith.augment.steps.mixing import CutMix, MixUp
from shardsmith.augment.steps.mosaic import Mosaic
from shardsmith.augment.steps.noise_blur_erase import Blur, Erase, Noise
from shardsmith.augment.steps.one_of import OneOf
from shardsmith.augment.steps.scaling import Normalize, Offset, Scale
from shardsmith.augment.steps.value_step import Step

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
    "FillNaN",
    "Flip",
    "Gamma",
    "Hue",
    "Letterbox",
    "MixUp",
    "Mosaic",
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
