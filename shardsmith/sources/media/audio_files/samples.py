"""Changes the type, the channels and the rate of samples, which come as frames by channels."""

from collections.abc import Iterable, Iterator

import numpy as np

from shardsmith.core.extras import import_extra

SAMPLE_TYPES = tuple(map(np.dtype, ("<i2", "<i4", "<f4", "<f8")))


def full_scale(dtype: np.dtype) -> float:
    """Returns the value of the loudest sound that a type is meant to hold."""
    return 2.0 ** (8 * dtype.itemsize - 1) if dtype.kind == "i" else 1.0


def with_type(samples: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Returns samples that are as loud in another type. Integers are rounded and clipped."""
    if samples.dtype == dtype:
        return samples
    scaled = samples.astype(np.float64) * (full_scale(dtype) / full_scale(samples.dtype))
    if dtype.kind == "i":
        scaled = scaled.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return scaled.astype(dtype)


def with_channels(samples: np.ndarray, channels: int) -> np.ndarray:
    """Returns the mean of several channels as one, or copies of one as several."""
    if samples.shape[1] == channels:
        return samples
    if channels == 1:
        return with_type(samples, np.dtype(np.float64)).mean(axis=1, keepdims=True)
    return samples.repeat(channels, axis=1)


def resampled(
    blocks: Iterable[np.ndarray], channels: int, old_rate: int, new_rate: int
) -> Iterator[np.ndarray]:
    """Yields the blocks of a recording at another rate."""
    soxr = import_extra("soxr", extra="audio", purpose="Changing the sample rate")
    # Given integers, it would add random dither, and no two builds would agree.
    resampler = soxr.ResampleStream(old_rate, new_rate, channels, dtype="float64")
    for block in blocks:
        yield resampler.resample_chunk(with_type(block, np.dtype(np.float64)))
    yield resampler.resample_chunk(np.empty((0, channels)), last=True)
