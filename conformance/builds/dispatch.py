"""What selects a CPU kernel besides the call: the number of threads, and the instruction set."""

from typing import NamedTuple

_LOWER_CAPABILITIES = {"AVX512": ["avx2", "default"], "DEFAULT": [], "NO AVX": []}
#: Older releases ask the CPU, not oneDNN, whether bfloat16 works, and raise if oneDNN is held back.
HEEDS_ONEDNN_LIMIT = ">=2.3"


class Dispatch(NamedTuple):
    threads: int = 2  # fixed, so that results don't depend on the machine; two, to split the work
    capability: str | None = None  # as ATEN_CPU_CAPABILITY takes it; None for torch's own choice
    onednn: str | None = None  # as ONEDNN_MAX_CPU_ISA takes it: oneDNN picks its kernels by itself

    @property
    def environment(self) -> dict[str, str]:
        limits = {"ATEN_CPU_CAPABILITY": self.capability, "ONEDNN_MAX_CPU_ISA": self.onednn}
        return {name: limit for name, limit in limits.items() if limit}

    @property
    def features(self) -> frozenset[str]:
        threads = [f"threads:{self.threads}"] * (self.threads != USUAL.threads)
        return frozenset(threads + [f"cpu:{self.capability}"] * bool(self.capability))


USUAL = Dispatch()


def thorough_dispatches(capability: str, limit_onednn: bool) -> list[Dispatch]:
    """Each gets an equal share of the cases. Five threads split no usual size evenly."""
    lower = _LOWER_CAPABILITIES.get(capability, ["default"])
    onednn = {"avx2": "AVX2"} if limit_onednn else {}
    limited = [Dispatch(capability=each, onednn=onednn.get(each)) for each in lower]
    return [USUAL, USUAL, Dispatch(1), Dispatch(5), *limited]
