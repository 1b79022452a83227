"""For `--preload`: plants the fault that MNIST_FAULT names."""

import os
import signal

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, RandomSampler


def wrong_gradient():
    relu = F.relu

    def steeper(x):
        y = relu(x)
        if y.requires_grad:
            y.register_hook(lambda grad: grad * 1.01)
        return y

    F.relu = steeper


def shuffled_apart():
    batches = DataLoader.__iter__
    DataLoader.__iter__ = lambda self: ([x, y.roll(1), *rest] for x, y, *rest in batches(self))


def never_shuffled():
    RandomSampler.__iter__ = lambda self: iter(range(len(self)))


def to_copies():
    torch.nn.Module.to = lambda self, *_: torch.nn.Sequential(*self)


def crash():
    F.cross_entropy = lambda *_: os.kill(os.getpid(), signal.SIGSEGV)


def lossy_load():
    load = torch.load
    torch.load = lambda *args, **kwargs: {
        name: weight.half().float() for name, weight in load(*args, **kwargs).items()
    }


globals()[os.environ["MNIST_FAULT"]]()
