import random

import pytest

from torchconform.worker.mnist_data import generate, write_splits


@pytest.fixture
def folder(tmp_path):
    """A small set of digits, as four plain IDX files."""
    rng = random.Random(0)
    (place := tmp_path / "digits é").mkdir()
    write_splits(str(place), generate(650, rng), generate(120, rng))
    return place
