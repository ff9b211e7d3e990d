"""Makes audio files for tests."""

import io

import numpy as np
import soundfile


def noise(length, channels=None, seed=0):
    shape = (length, channels) if channels else length
    return np.random.default_rng(seed).integers(-9000, 9000, shape, np.int16)


def tone(length, rate, pitch=440):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(length) / rate)


def sound_file(samples, rate=8000, file_format="WAV", coding=None, **settings):
    stream = io.BytesIO()
    soundfile.write(stream, samples, rate, coding, format=file_format, **settings)
    return stream.getvalue()
