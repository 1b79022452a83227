"""torchvision's dataset and transforms, each rule as a task that yields before each case."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from typing import Any

import torch
from PIL import Image
from torchvision import datasets, transforms

from torchconform.worker.mnist import Digits, Event, expect, loader_of
from torchconform.worker.mnist_data import PIXELS, SIDE, Split, load_splits, write_splits
from torchconform.worker.mnist_recipe import BATCH, MEAN, STD


def first_samples(files: list[str] | None, seed: int) -> list[Split]:
    return [
        Split(each.pixels[: 450 * PIXELS], each.labels[:450]) for each in load_splits(files, seed)
    ]


def dataset_of(splits: list[Split], train: bool, transform: Any = None) -> Any:
    with tempfile.TemporaryDirectory() as root:
        folder = os.path.join(root, "MNIST", "raw")
        os.makedirs(folder)
        write_splits(folder, *splits)
        return datasets.MNIST(root, train=train, transform=transform)


def expect_close(tensor: Any, shape: tuple[int, ...], values: list[float]) -> None:
    seen, wanted = (tuple(tensor.shape), tensor.dtype), (shape, torch.float32)
    expect(seen == wanted, f"the result is {seen}, should be {wanted}")
    for k, (actual, value) in enumerate(zip(tensor.flatten().tolist(), values)):
        expect(abs(actual - value) < 1e-5, f"element {k} is {actual}, should be {value}")


def items(files: list[str] | None, seed: int) -> Iterator[Event]:
    splits = first_samples(files, seed)
    for train, split in zip((True, False), splits):
        dataset, count = dataset_of(splits, train), len(split.labels)
        expect(len(dataset) == count, f"the dataset has {len(dataset)} items, should have {count}")
        for k, wanted in enumerate(split.labels):
            yield {}
            image, label = dataset[k]
            expect(isinstance(image, Image.Image), f"image {k} is a {type(image).__name__}")
            expect(image.tobytes() == split.image(k), f"image {k} is not the file's")
            expect(type(label) is int and label == wanted, f"label {k} is {label!r}, not {wanted}")


def same_batches(files: list[str] | None, seed: int) -> Iterator[Event]:
    splits = first_samples(files, seed)
    flatten = transforms.Lambda(lambda image: image.view(-1))
    steps = [transforms.ToTensor(), transforms.Normalize((MEAN,), (STD,)), flatten]
    theirs = iter(loader_of(dataset_of(splits, True, transforms.Compose(steps)), BATCH, seed))
    for images, labels in loader_of(Digits(splits[0]), BATCH, seed):
        yield {}
        their_images, their_labels = next(theirs)
        expect(their_labels.tolist() == labels.tolist(), "a batch has other labels")
        expect_close(their_images, (len(labels), PIXELS), images.flatten().tolist())


def scales(files: list[str] | None, seed: int) -> Iterator[Event]:
    split = first_samples(files, seed)[0]
    pictures = [("L", SIDE, SIDE, split.image(k)) for k in range(min(20, len(split.labels)))]
    pictures += [("L", 8, 32, bytes(range(256))), ("RGB", 2, 5, bytes(range(0, 240, 8)))]
    for mode, height, width, levels in pictures:
        yield {}
        channels = len(mode)
        wanted = [level / 255 for k in range(channels) for level in levels[k::channels]]
        tensor = transforms.ToTensor()(Image.frombytes(mode, (width, height), levels))
        expect_close(tensor, (channels, height, width), wanted)


def normalizes() -> Iterator[Event]:
    levels = [0.0, 0.25, 0.5, 1.0]
    for means, stds in [([MEAN], [STD]), ([0.0], [1.0]), ([0.5, -1.0, 2.0], [0.25, 2.0, 4.0])]:
        yield {}
        shape = (len(means), 1, len(levels))
        image = torch.tensor([[levels]] * len(means))
        wanted = [(level - mean) / std for mean, std in zip(means, stds) for level in levels]
        expect_close(transforms.Normalize(means, stds)(image), shape, wanted)
        expect_close(image, shape, levels * len(means))


def in_order() -> Iterator[Event]:
    for count in range(5):
        yield {}
        seen = transforms.Compose([lambda done, k=k: [*done, k] for k in range(count)])([])
        expect(seen == list(range(count)), f"{count} transforms ran in the order {seen}")


def calls() -> Iterator[Event]:
    cases: list[Any] = [(len, "digit"), (str, 5), (lambda x: x.tolist(), torch.ones(2))]
    for function, argument in cases:
        yield {}
        seen, wanted = transforms.Lambda(function)(argument), function(argument)
        expect(seen == wanted, f"the result is {seen!r}, should be {wanted!r}")
