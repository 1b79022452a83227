"""The network and its training, as the worker and the twin both need to know them."""

from __future__ import annotations

import math

MEAN = 0.1307
STD = 0.3081
WIDTHS = (784, 200, 200, 10)
BATCH = 200
RATE = 0.01
#: Training images, steps, and the accuracy due from that many. The first is the published figure.
FLOORS = ((50_000, 6000, 0.8725), (5000, 250, 0.8), (500, 20, 0.25))


def accuracy_floor(images: int, epochs: int) -> float | None:
    """None if the training is too slight to promise anything."""
    steps = epochs * math.ceil(images / BATCH)
    return next((due for few, short, due in FLOORS if images >= few and steps >= short), None)
