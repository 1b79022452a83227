"""Measures what gating a program costs, against one plain run of it on the old build.

    python benchmarks/gate_cost.py OLD NEW (small|dense|convolution|gpt2) STEPS

OLD and NEW are Pythons. The figures are those of the whole machine, which must be idle otherwise.
"""

import contextlib
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = """\
import sys
import torch
from torch import nn

def blocks(*widths):
    pairs = zip(widths, widths[1:])
    return [m for a, b in pairs for m in (nn.Conv2d(a, b, 3), nn.BatchNorm2d(b), nn.ReLU())]

def gpt2():
    layer = nn.TransformerEncoderLayer(768, 12, 3072, 0.0, "gelu", batch_first=True)
    embed, head = nn.Embedding(50257, 768), nn.Linear(768, 50257, bias=False)
    head.weight = embed.weight
    return [embed, nn.TransformerEncoder(layer, 12), head, nn.Flatten(0, 1)]

torch.manual_seed(0)
layers, shape = {
    "small": lambda: ([nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 10)], (32, 16)),
    "dense": lambda: ([nn.Linear(784, 2048), nn.GELU(), nn.Linear(2048, 10)], (256, 784)),
    "convolution": lambda: ([*blocks(3, 32, 64, 64), nn.Flatten()], (32, 3, 32, 32)),
    "gpt2": lambda: (gpt2(), (2, 128)),
}[sys.argv[1]]()
net = nn.Sequential(*layers)
optimiser = torch.optim.AdamW(net.parameters(), 1e-4)
for step in range(int(sys.argv[2])):
    scores = net(torch.randint(50257, shape) if sys.argv[1] == "gpt2" else torch.randn(shape))
    loss = nn.functional.cross_entropy(scores, torch.randint(10, scores.shape[:1]))
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
print(loss.item())
"""


def kilobytes(path: str, field: str) -> int:
    with contextlib.suppress(OSError, StopIteration), open(path) as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(field))
    return 0


def busy_seconds() -> float:
    """Not every process is waited for, so the children's own times would be too low."""
    user, nice, system = Path("/proc/stat").read_text().split()[1:4]
    own = resource.getrusage(resource.RUSAGE_SELF)
    ticks = int(user) + int(nice) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK") - own.ru_utime - own.ru_stime


def in_use() -> int:
    return 1024 * sum(kilobytes("/proc/meminfo", field) for field in ("AnonPages", "Shmem:"))


def measure(label: str, command: list[str], place: str) -> float:
    started, cpu, memory, free = (
        time.monotonic(),
        busy_seconds(),
        in_use(),
        shutil.disk_usage(place).free,
    )
    peak = disk = 0
    with subprocess.Popen(command, cwd=place, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak, disk = (
                max(peak, in_use() - memory),
                max(disk, free - shutil.disk_usage(place).free),
            )
            time.sleep(0.05)
    cpu = busy_seconds() - cpu
    print(
        f"{label}: status {process.returncode}, {time.monotonic() - started:.0f} s, "
        f"{cpu:.0f} CPU s, {peak / 1e9:.2f} GB of memory, {disk / 1e6:.0f} MB of disk"
    )
    return cpu


def main() -> None:
    old, new, *arguments = sys.argv[1:]
    with tempfile.TemporaryDirectory() as place:
        Path(place, "train.py").write_text(PROGRAM)
        plain = measure("plain", [old, "train.py", *arguments], place)
        tool = [sys.executable, "-m", "torchconform", "gate", "--old", old, "--new", new]
        gated = measure("gate", [*tool, "--", "train.py", *arguments], place)
    print(f"{gated / plain:.1f} times the CPU time")


if __name__ == "__main__":
    main()
