"""Takes the user's data out of recorded calls, and leaves what a replay needs.

Users commit workloads. So a call keeps its structure and options, and its integers' rough range.
"""

import math
import re
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from torchconform.gate import workload as w
from torchconform.gate.workload import walk

C = TypeVar("C", w.RecordedCall, w.Instance)

#: Their first argument is the user's data: rows, paths, or whatever a checkpoint holds.
_TAKES_DATA = re.compile(r"torch\.(save|utils\.data\.\w+|tensor|as_tensor|asarray|scalar_tensor)")
_DATA_KEYWORDS = ("obj", "data", "dataset", "datasets", "data_source", "batch", "indices")
_OPTION = re.compile(r"[\w .,:>()=%+-]{0,40}", re.ASCII)  # "mean", "cuda:0", "bij,bjk->bik", ".4f"
_TORCHS_KEY = re.compile(
    r"params|param_groups|state|step|exp_avg\w*|momentum\w*|(initial_|max_|min_)?lr|betas|eps"
    r"|weight_decay|dampening|nesterov|amsgrad|maximize|foreach|fused|capturable|differentiable"
    r"|(\d+\.)*((in|out)_proj[._])?(weight|bias|running_mean|running_var|num_batches_tracked)"
    r"(_[ih]h_l\d+)?"
)
_ORDINARY = 100_000  # a larger integer is kept only if it is a size, or next to a power of two
_IGNORED = (-1, -100)  # as labels


def scrubbed(call: w.RecordedCall) -> w.RecordedCall:
    arrays = [each for each in walk(call) if isinstance(each, w.Tensor | w.Array)]
    counts = {math.prod(array.shape) for array in arrays}
    numbers = {each for each in walk(call) if type(each) is int and 0 < each < _ORDINARY}
    scrubber = _Scrubber({n for array in arrays for n in array.shape} | counts | numbers, counts)
    return scrubber.call(call)


@dataclass
class _Scrubber:
    sizes: set[int]  # which an integer may be an index into
    counts: set[int]  # of the arrays' elements

    def call(self, call: C) -> C:
        takes_data = bool(_TAKES_DATA.fullmatch(call.name))
        args = [self.value(item, takes_data and not k) for k, item in enumerate(call.args)]
        kwargs = {
            name: self.value(item, takes_data and name in _DATA_KEYWORDS)
            for name, item in call.kwargs.items()
        }
        return replace(call, args=args, kwargs=kwargs)

    def value(self, value: w.Value, is_data: bool) -> w.Value:
        match value:
            case bool() | None:
                return value
            case str():
                return value if _OPTION.fullmatch(value) and not is_data else ""
            case int() | float():
                return type(value)(1) if is_data else self._number(value)
            case w.Tensor() | w.Array() | w.Data():
                return replace(value, range=value.range and self._range(*value.range))
            case w.List() | w.Tuple():
                return replace(value, items=[self.value(item, is_data) for item in value.items])
            case w.Dict():
                return w.Dict([self._pair(k, *pair, is_data) for k, pair in enumerate(value.items)])
            case w.Scalar():
                return replace(value, value=self.value(value.value, is_data))
            case w.Complex() if is_data:
                return w.Complex(1.0, 1.0)
            case w.Instance():
                return self.call(value)
        return value

    def _pair(self, k: int, key: w.Value, item: w.Value, is_data: bool) -> tuple[w.Value, w.Value]:
        if not is_data and (key == k or (isinstance(key, str) and _TORCHS_KEY.fullmatch(key))):
            return key, self.value(item, False)
        return f"key{k}", self.value(item, True)

    def _number(self, number: int | float) -> int | float:
        if isinstance(number, float):
            return float(f"{number:.1e}") if 100 <= abs(number) <= 1e30 else number
        size = abs(number)
        is_size = size in self.sizes or (size and any(n and n % size == 0 for n in self.counts))
        if size < _ORDINARY or is_size or size.bit_count() == 1 or (size + 1).bit_count() == 1:
            return number
        return int(float(f"{number:.0e}"))

    def _range(self, low: int, high: int) -> tuple[int, int]:
        """Wider, but indices stay valid and lengths positive."""
        top = 2 ** min(max(high, 0).bit_length(), 31) - 1
        top = min([top, *(size - 1 for size in self.sizes if size > high)])
        if low >= 0 or low in _IGNORED:
            return min(low, 1, top), top
        bottom = -(2 ** min((-low - 1).bit_length(), 31))
        return max([bottom, *(-size for size in self.sizes if -size <= low)]), top
