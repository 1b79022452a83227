"""What a script must do to have torch as the worker had it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torchconform.worker.precision import SHORTCUTS


@dataclass(frozen=True)
class Setup:
    device: str = "cpu"
    preload: Sequence[str] = ()
    synchronizes: bool = False
    fixes_precision: bool = True  # as the worker does; a user's program keeps its own switches
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def variables(self) -> list[str]:
        """These lines come before `import torch`."""
        return [f'os.environ["{name}"] = "{value}"' for name, value in self.environment.items()]

    @property
    def backends(self) -> Sequence[str]:
        """A device that is not torch's own comes from a preloaded module."""
        return () if self._device_type in ("cpu", "meta", "cuda") else self.preload

    @property
    def switches(self) -> list[str]:
        if self._device_type != "cuda":
            return []
        chosen = [f"torch.cuda.set_device({self.device!r})"] * (self.device != "cuda")
        off = [f"torch.backends.{path} = False" for path in SHORTCUTS if self.fixes_precision]
        return chosen + off

    def awaited(self, code: str) -> str:
        """The code, and the line after which an accelerator has raised its errors."""
        return code + f"\ntorch.{self._device_type}.synchronize()" * self.synchronizes

    @property
    def _device_type(self) -> str:
        return self.device.partition(":")[0]
