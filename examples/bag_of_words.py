"""Turns a question of banking77 into numbers, for the three scripts that train on it."""

import re
import zlib

import numpy as np

INTENTS = 77
SLOTS = 4096


def bag_of_words(example, random):
    """Replaces the text with a vector that has a 1 for each word. A hash picks a word's slot."""
    words = re.findall(rb"\w+", example["text"].lower())
    bag = np.zeros(SLOTS, np.float32)
    bag[[zlib.crc32(word) % SLOTS for word in words]] = 1
    return example | {"text": bag}
