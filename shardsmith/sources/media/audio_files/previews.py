"""Draws samples as a waveform, and packs them for a browser to play."""

import io
import wave

import numpy as np
from PIL import Image

from shardsmith.sources.media.audio_files import samples

_WIDTH, _HEIGHT = 300, 100
_GROUND, _INK = (32, 36, 44), (110, 176, 240)
_LONGEST_SECONDS = 30  # A page holds all its sounds.


def waveform(sound: np.ndarray) -> Image.Image:
    """Returns a picture of the least and greatest samples over time, scaled to the loudest."""
    starts = np.arange(_WIDTH) * len(sound) // _WIDTH
    lows = np.minimum.reduceat(sound, starts).min(axis=1).astype(float)
    highs = np.maximum.reduceat(sound, starts).max(axis=1).astype(float)
    peak = max(-lows.min(), highs.max()) or 1
    levels, step = np.linspace(peak, -peak, _HEIGHT, retstep=True)
    is_inked = (levels[:, None] >= lows + step / 2) & (levels[:, None] <= highs - step / 2)
    return Image.fromarray(np.where(is_inked[..., None], _INK, _GROUND).astype(np.uint8))


def playable(sound: np.ndarray, rate: int) -> bytes:
    """Returns the start of a sound as a 16-bit WAV file, with at most two channels."""
    start = sound[: _LONGEST_SECONDS * rate]
    if start.shape[1] > 2:
        start = samples.with_channels(start, 1)
    stream = io.BytesIO()
    with wave.open(stream, "wb") as file:
        file.setparams((start.shape[1], 2, rate, len(start), "NONE", ""))
        file.writeframes(samples.with_type(start, np.dtype(np.int16)).tobytes())
    return stream.getvalue()
