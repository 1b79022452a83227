"""Writes a recorded call as Python, which both the worker and the reproducer run.

No text of the workload becomes code: names must be plain identifiers, and all else is a literal.
"""

import keyword
import math
import re
from typing import Any

import numpy as np

from torchconform.gate import workload as recorded
from torchconform.gate.replay import sizes, values
from torchconform.gate.workload import walk
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import DEVICE, Constant, Input
from torchconform.reference.core.shapes import dense_strides
from torchconform.reference.core.source import literal

_MOST_LISTED = 4096  # numbers in nested lists
_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_CONSTANT = re.compile(
    r"torch\.((b?float|u?int|q\w?int|complex)\d\w*|\w+_format|channels_last(_3d)?|strided"
    r"|sparse_(coo|[bc]s[rc]))|float|int|bool|complex",
    re.ASCII,
)
_ACCELERATOR = re.compile(r"(cuda|mps|xpu)(:\d+)?")
# What a checkpoint of tensors and plain containers names.
_PLAIN_CLASS = re.compile(
    r"torch\.(_utils\._rebuild\w+|_tensor\._rebuild\w+|(storage\.)?\w*Storage|Size|Tensor|[a-z0-9_]+"
    r"|nn\.parameter\.Parameter|serialization\._get_layout)|collections\.(OrderedDict|Counter)"
    r"|_codecs\.encode|(builtins|__builtin__)\.(set|bytearray|complex)"
)
_LOADER_PROCESSES = {
    "num_workers", "prefetch_factor", "persistent_workers", "worker_init_fn", "timeout",
    "multiprocessing_context", "collate_fn", "pin_memory",
}  # fmt: skip
_FILE_ARGUMENT = {"torch.load": 0, "torch.save": 1}
_GRAD_MODES = {"no_grad": "torch.no_grad()", "inference": "torch.inference_mode()"}
_WIDER = {dtypes.complex64: dtypes.complex128} | dict.fromkeys(dtypes.FLOATS, dtypes.float64)


class NotReplayable(Exception):
    """Says why."""


class Script:
    """One call with one variant of values. `wide` makes it the same call in float64."""

    def __init__(
        self, call: recorded.RecordedCall, variant: str, seed: int, device: str, wide: bool = False
    ) -> None:
        self.call, self.variant, self.seed, self.device = call, variant, seed, device
        self._wide, self.sizes = wide, sizes.smaller_sizes(call)
        self.names: list[str] = []  # of torch, which the worker must allow
        self.inputs: dict[str, Input] = {}
        self.patterns: dict[Input, values.Pattern] = {}
        self.copied: set[Input] = set()  # those that stand for a result of autograd
        self.objects = 0
        self._spelled: dict[Any, str] = {}
        self._lines: list[str] = []
        try:
            self._bounds = self._find_bounds()
            self.args, self.kwargs = self._arguments(call)
            self.step = self._statement()
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise NotReplayable(f"its arguments make no sense: {error}") from None
        self.setup = "\n".join([*self._lines, f"torch.manual_seed({seed})"])

    @property
    def differentiates(self) -> bool:
        call = self.call
        return call.grad_mode == "enabled" and call.form != "set" and "backward" not in call.name

    def _statement(self) -> str:
        call, last = self.call, self.call.name.rpartition(".")[2]
        if call.form in ("function", "constructor"):
            line = f"y = {call.name}({self._listed(self.args, self.kwargs)})"
        else:
            owner = call.args[0] if call.args else None
            if isinstance(owner, recorded.Instance):  # its own class decides what the name means
                self.names.append(f"{owner.name}.{last}")
            elif not (isinstance(owner, recorded.Tensor) and call.name == f"torch.Tensor.{last}"):
                raise NotReplayable("it is a method of an object that was not recorded")
            subject, rest = self._text(self.args[0]), self._listed(self.args[1:], self.kwargs)
            if call.form == "get":
                line = f"y = {subject}.{last}"
            elif call.form == "set":
                line = f"y = setattr({subject}, {last!r}, {rest})"
            elif last == "__iter__":
                line = f"y = list(itertools.islice({subject}, 8))"
            else:
                line = f"y = {subject}{'' if last == '__call__' else f'.{last}'}({rest})"
        contexts = [_GRAD_MODES[call.grad_mode]] if call.grad_mode in _GRAD_MODES else []
        if call.autocast and not self._wide:
            contexts.append(f"torch.autocast(device.type, {_dtype(call.autocast)})")
        return f"with {', '.join(contexts)}:\n    {line}" if contexts else line

    def _arguments(
        self, call: recorded.RecordedCall | recorded.Instance
    ) -> tuple[list[Any], dict[str, Any]]:
        self.names.append(_identifier(call.name))
        args, kwargs = call.args, call.kwargs
        if call.name == "torch.utils.data.DataLoader":  # replay starts no processes
            args, kwargs = args[:5], {k: v for k, v in kwargs.items() if k not in _LOADER_PROCESSES}
        if (position := _FILE_ARGUMENT.get(call.name)) is not None:
            file = args[position] if position < len(args) else kwargs.get("f")
            if not isinstance(file, recorded.File):
                raise NotReplayable("it names a file")
        return (
            [self._value(arg) for arg in args],
            {_identifier(key, dots=False): self._value(arg) for key, arg in kwargs.items()},
        )

    def _listed(self, args: list[Any], kwargs: dict[str, Any]) -> str:
        named = [f"{key}={self._text(value)}" for key, value in kwargs.items()]
        return ", ".join([*map(self._text, args), *named])

    def _text(self, value: Any) -> str:
        return literal(value, self._spelled)

    def _value(self, value: recorded.Value) -> Any:
        """As a case holds it. What a case cannot hold is a `Constant` with its source."""
        match value:
            case str() if _ACCELERATOR.fullmatch(value):
                return DEVICE
            case int() if value in self.sizes:
                return self.sizes[value]
            case recorded.List():
                return [self._value(item) for item in value.items]
            case recorded.Tuple():
                return tuple(self._value(item) for item in value.items)
            case recorded.Dict():
                pairs = (
                    ": ".join(self._text(self._value(x)) for x in pair) for pair in value.items
                )
                return Constant(f"{{{', '.join(pairs)}}}")
            case recorded.Slice():
                parts = [self._value(part) for part in (value.start, value.stop, value.step)]
                if all(isinstance(part, int | None) for part in parts):
                    return slice(*parts)
                return Constant(f"slice({self._listed(parts, {})})")
            case recorded.Float():
                return float(value.value)
            case recorded.Complex():
                return complex(self._value(value.real), self._value(value.imag))
            case recorded.Scalar():
                return _numpy_type(value.dtype)(self._value(value.value))
            case recorded.Constant():
                return self._constant(value.name)
            case recorded.Device():
                return value.type if value.type in ("cpu", "meta") else DEVICE
            case recorded.Tensor() | recorded.Array():
                return self._input(value)
            case recorded.Data():
                return self._data(value)
            case recorded.File():
                return Constant(self._file(value))
            case recorded.Instance():
                return Constant(self._instance(value))
            case recorded.Opaque(length=int(length)):
                return Constant(f"range({min(length, sizes.MOST_ELEMENTS)})")
            case recorded.Opaque() if self.call.name == "torch.save":
                return None
            case recorded.Opaque(type="builtins.function") if ".lr_scheduler." in self.call.name:
                return Constant("lambda *_: 0.5")
            case recorded.Opaque():
                raise NotReplayable(f"it takes a {value.type}, which a workload cannot hold")
        return value

    def _constant(self, name: str) -> Any:
        if name == "Ellipsis":
            return ...
        if dtype := dtypes.BY_NAME.get(name.removeprefix("torch.")):
            return self._widened(dtype)
        if not _CONSTANT.fullmatch(name):
            raise NotReplayable(f"it takes the unknown constant {name!r}")
        return Constant(name)

    def _widened(self, dtype: dtypes.DType) -> dtypes.DType:
        return _WIDER.get(dtype, dtype) if self._wide else dtype

    def _slot(self, array: recorded.Tensor | recorded.Array, position: int) -> values.Slot:
        shape = tuple(self.sizes.get(n, n) for n in array.shape)
        bounds = sizes.smaller_range(array.range, self.sizes)
        return values.Slot(position, _dtype(array.dtype), shape, bounds)

    def _find_bounds(self) -> list[float]:
        """The call's own numbers, and a few values of each of its other tensors."""
        found: list[float] = []
        everything = list(walk(self.call))
        arrays = [each for each in everything if isinstance(each, recorded.Tensor | recorded.Array)]
        for position, array in enumerate(arrays[1:4], 1):
            slot = self._slot(array, position)
            found += slot.dtype.round(values.choose("bounds", slot, []).cells(2)).real.tolist()
        numbers = [x for x in everything if isinstance(x, int | float) and not isinstance(x, bool)]
        fitting = (x for x in [*numbers, *found] if abs(x) <= dtypes.float16.max)
        return list(dict.fromkeys(fitting))[:8]

    def _input(self, array: recorded.Tensor | recorded.Array) -> Input:
        slot = self._slot(array, len(self.inputs))
        shape, strides = tuple(slot.shape), dense_strides(tuple(slot.shape))
        place, tracked = "numpy", False
        if isinstance(array, recorded.Tensor):
            strides, tracked = tuple(array.strides), array.requires_grad
            place = "cpu" if array.device == "cpu" != self.device else "device"
            if len(strides) != len(shape) or array.device == "meta":
                raise NotReplayable("it takes a tensor that has no memory")
            if self.sizes or sizes.span(shape, strides) > 2 * math.prod(shape) + 4096:
                strides = sizes.packed(shape, strides)
        size = sizes.span(shape, strides)
        if size + sum(each.size for each in self.inputs.values()) > 4 * sizes.MOST_ELEMENTS:
            raise NotReplayable("its tensors are too large")
        pattern = values.choose(self.variant, slot, self._bounds)
        cells = pattern.cells(size)
        cells = slot.dtype.round(
            cells + 0.5j * np.roll(cells, 1) if slot.dtype.is_complex else cells
        )
        dtype = self._widened(slot.dtype)
        made = Input(dtype, shape, strides, 0, size, cells, requires_grad=tracked, place=place)
        name = f"x{len(self.inputs)}"
        self.inputs[name], self.patterns[made], self._spelled[made] = made, pattern, name
        if isinstance(array, recorded.Tensor) and tracked and not array.leaf:
            # A copy would lose gaps in the layout; only a call that writes needs one regardless.
            if size == math.prod(shape) or re.search(r"[^_]_$|__(i|set)", self.call.name):
                self._lines.append(f"{name}_ = {name}.clone()")
                self._spelled[made] = f"{name}_"
                self.copied.add(made)
        elif isinstance(array, recorded.Tensor) and array.parameter:
            self._lines.append(f"{name} = torch.nn.Parameter({name}, {tracked})")
        return made

    def _data(self, data: recorded.Data) -> Any:
        shape = list(data.shape)
        while math.prod(max(n, 1) for n in shape) > _MOST_LISTED:
            shape[shape.index(max(shape))] //= 2
        kinds = [_numpy_type(kind[6:]) if "." in kind else _builtin(kind) for kind in data.elements]
        slot = values.Slot(0, dtypes.int64 if data.range else dtypes.float32, shape, data.range)
        cells = values.choose(self.variant, slot, []).cells(math.prod(shape)).tolist()
        nested = np.empty(len(cells), object)
        for k, cell in enumerate(cells):
            nested[k] = (kinds or [float])[k % max(len(kinds), 1)](cell)
        return nested.reshape(shape).tolist()

    def _file(self, file: recorded.File) -> str:
        if self.call.name != "torch.load":
            return "io.BytesIO()"
        if file.classes is None:
            raise NotReplayable("the classes in its file could not be noted")
        plain = all(_PLAIN_CLASS.fullmatch(name) for name in file.classes)
        stand_in = "" if plain else ", 'stand-in for your classes': argparse.Namespace()"
        return f"saved({{'weight': torch.ones(2){stand_in}}})"

    def _instance(self, instance: recorded.Instance) -> str:
        if not instance.name.rpartition(".")[2][:1].isupper():
            raise NotReplayable(f"{instance.name} is no class")
        text = f"{instance.name}({self._listed(*self._arguments(instance))})"
        if instance.training is not None:
            text = f"settled({text})" + ".eval()" * (not instance.training)
            if (
                instance.dtype
                and (dtype := self._widened(_dtype(instance.dtype))) != dtypes.float32
            ):
                text += f".to({dtype})"
            text += ".to(device)" * (instance.device not in (None, "cpu"))
        elif re.fullmatch(r"torch\.optim\.\w+", instance.name):
            text = f"with_gradients({text})"
        elif instance.name == "torch.Generator":
            text += f".manual_seed({self.seed})"
        name, self.objects = f"obj{self.objects}", self.objects + 1
        self._lines.append(f"{name} = {text}")
        return name


def is_identifier(name: str) -> bool:
    return bool(_DOTTED.fullmatch(name)) and not any(map(keyword.iskeyword, name.split(".")))


def _identifier(name: str, dots: bool = True) -> str:
    if not is_identifier(name) or ("." in name and not dots):
        raise NotReplayable(f"{name!r} is not a plain name")
    return name


def _dtype(name: str) -> dtypes.DType:
    if dtype := dtypes.BY_NAME.get(name.removeprefix("torch.")):
        return dtype
    raise NotReplayable(f"it takes the dtype {name!r}")


def _numpy_type(name: str) -> Any:
    if not re.fullmatch(r"bool_?|(u?int|float|complex)\d+", name):
        raise NotReplayable(f"it takes the NumPy type {name!r}")
    return np.dtype(name).type


def _builtin(name: str) -> Any:
    for kind in (bool, int, float, complex):
        if kind.__name__ == name:
            return kind
    raise NotReplayable(f"it takes a list of {name!r}")
