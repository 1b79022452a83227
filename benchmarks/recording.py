"""Prints the CPU seconds of four workloads. Run it alone, and then under `torchconform record`."""

import time

import torch
from torch import nn


def same_call() -> None:
    x = torch.ones(8)
    for _ in range(500_000):
        x.add(1)


def changing_calls() -> None:
    for step in range(250_000):
        torch.ones(step % 997 + 1).mul(step / 7)


def train(net: nn.Module, batch: torch.Tensor, steps: int) -> None:
    optimiser = torch.optim.AdamW(net.parameters())
    labels = torch.zeros(len(batch), dtype=torch.long)
    for _ in range(steps):
        optimiser.zero_grad()
        nn.functional.cross_entropy(net(batch), labels).backward()
        optimiser.step()


def tiny_network() -> None:
    train(nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)), torch.randn(32, 64), 1000)


def convolutional_network() -> None:
    layers = nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.Flatten()
    train(nn.Sequential(*layers, nn.Linear(32 * 24 * 24, 10)), torch.randn(64, 1, 28, 28), 20)


if __name__ == "__main__":
    torch.set_num_threads(1)
    train(nn.Linear(1, 1), torch.ones(1, 1), 1)  # an optimiser's first use imports a lot
    for work in (same_call, changing_calls, tiny_network, convolutional_network):
        start = time.process_time()
        work()
        print(f"{work.__name__}: {time.process_time() - start:.2f} s")
