"""A workload: the distinct torch calls of one run of a program, as data with no tensor contents.

`record` writes it and the gate replays it. Anyone may have written the file, so every name in it
is a claim to check before it is resolved or called.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from torchconform.base.files import read_json

FORMAT = 1
MAX_BYTES = 64 * 2**20

# A public spelling, such as `torch.nn.functional.dropout`: import the longest prefix that is a
# module, and take the rest as attributes.
Name = Annotated[str, msgspec.Meta(pattern=r"\Atorch(\.\w+)*\Z")]
Site = str  # "train.py:41", relative to the folder that the program was started in
Size = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Sizes = Annotated[list[Size], msgspec.Meta(max_length=64)]


class _Value(msgspec.Struct, tag_field="is", tag=str.lower, omit_defaults=True):
    """An argument other than None, a bool, an int, a finite float or a string."""


class Tensor(_Value):
    """A dense tensor as it was before the call. Sparse, nested and quantised ones are `Opaque`."""

    dtype: str  # "float32"
    shape: Sizes
    strides: Sizes  # in elements
    device: str = "cpu"  # the type alone
    requires_grad: bool = False
    leaf: bool = True  # False for a result of autograd, which may be written in place
    parameter: bool = False  # an `nn.Parameter`
    range: tuple[int, int] | None = None  # of integers and bools: all elements lie within it


class Data(_Value):
    """Python numbers in nested lists, without their values.

    It stands for whatever is handed to `torch.tensor` and its kin, and for a long list of numbers
    anywhere. A bare number has the shape `[]`.
    """

    shape: Sizes
    elements: list[str]  # the types present: "bool", "int", "float", "complex", "numpy.<dtype>"
    range: tuple[int, int] | None = None  # if all are integers or bools


class Array(_Value):
    """A NumPy array."""

    dtype: str  # "float64", "bool"
    shape: Sizes
    range: tuple[int, int] | None = None


class Scalar(_Value):
    """A NumPy scalar: `numpy.dtype(dtype).type(value)`."""

    dtype: str
    value: Value


class Float(_Value):
    value: Literal["nan", "inf", "-inf"]


class Complex(_Value):
    real: float | Float
    imag: float | Float


class List(_Value):
    items: list[Value]


class Tuple(_Value):
    """A tuple or a `torch.Size`."""

    items: list[Value]


class Dict(_Value):
    items: list[tuple[Value, Value]]


class Slice(_Value):
    start: Value = None
    stop: Value = None
    step: Value = None


class Constant(_Value):
    """A dtype, layout or memory format ("torch.float16"), or "Ellipsis", or a builtin number type
    used as a dtype ("float", "int", "bool", "complex")."""

    name: str


class Device(_Value):
    type: str  # a `torch.device`; a device given as a string stays a string


class File(_Value):
    """The path or stream of `torch.save` or `torch.load`. Where it was is not kept."""

    # For `torch.load`: every class and function that the file's pickle names, torch's own too,
    # as "argparse.Namespace" or "collections.OrderedDict". None if that could not be read.
    classes: list[str] | None = None


class Instance(_Value):
    """An object of one of torch's classes, as the constructor call that made it.

    Later changes to it are not kept, but for the fields below. The tensors of an optimiser's
    constructor need gradients before `step` does anything.
    """

    name: Name  # "torch.nn.Conv2d", "torch.Generator"
    args: list[Value] = []
    kwargs: dict[str, Value] = {}
    training: bool | None = None  # of a module
    dtype: str | None = None  # of a module's first parameter, which `to` may have changed
    device: str | None = None  # likewise


class Opaque(_Value):
    """Anything else: a function, the program's own module or data set, a sparse tensor."""

    type: str  # "__main__.Net"
    length: Size | None = None  # of a data set, if a `DataLoader` had to ask for it


# Of a list, tuple or dict with more than 32 items that are not all numbers, the first 32 are kept.
Value = (
    bool
    | int
    | float
    | str
    | Tensor
    | Data
    | Array
    | Scalar
    | Float
    | Complex
    | List
    | Tuple
    | Dict
    | Slice
    | Constant
    | Device
    | File
    | Instance
    | Opaque
    | None
)


class RecordedCall(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One distinct call, with its arguments as the caller spelled them: no defaults are filled in.

    form         name                                     meaning
    function     torch.cat, torch.nn.init.normal_         name(*args, **kwargs)
    constructor  torch.nn.Conv2d, torch.optim.SGD         likewise
    method       torch.Tensor.clamp, torch.Tensor.__add__,
                 torch.Tensor.__getitem__, .__float__,    getattr(args[0], last)(*args[1:], ...)
                 torch.nn.Dropout.__call__,
                 torch.optim.AdamW.step,
                 torch.utils.data.DataLoader.__iter__
    get          torch.Tensor.grad, torch.Tensor.T        getattr(args[0], last)
    set          torch.Tensor.requires_grad               setattr(args[0], last, args[1])

    `last` is the last part of the name. Torch reports some operators as their method: `a + b` is
    `torch.Tensor.add`, and `a @ b` is `torch.Tensor.matmul`.
    """

    name: Name
    form: Literal["function", "constructor", "method", "get", "set"] = "function"
    args: list[Value] = []
    kwargs: dict[str, Value] = {}
    # Torch made this call for the program, as `nn.Dropout` calls `dropout`. A change in its result
    # reaches the sites. A change in its name or signature does not: torch's caller changes with it.
    internal: bool = False
    grad_mode: Literal["enabled", "no_grad", "inference"] = "enabled"
    autocast: str | None = None  # the dtype, inside `torch.autocast`
    outcome: Literal["returned", "raised", "unfinished"] = "returned"  # unfinished: died in it
    exception: str | None = None  # if it raised: the class's name, as "RuntimeError"
    backward: bool = False  # a backward pass went through its result
    sites: list[Site] = []  # the nearest lines of the program's own files; none if there are none
    count: Size = 1  # including like calls, with other numbers and sizes, that were merged into it


class Lookup(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A name that the program or a library took from a torch module, whether they called it or not:
    by `from ... import`, as an attribute, or with `getattr` or `hasattr`."""

    name: Name  # as the program spelled it: "torch.utils.data.dataset.T_co", "torch.onnx.export"
    found: bool = True  # False if the recorded release lacked it
    sites: list[Site] = []
    library: str = ""  # the line of a package, if that took the name and not the program
    # How the program's source calls it: the number of positional arguments, and the keywords.
    calls: list[tuple[int, list[str]]] = []


class Workload(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    program: str  # "train.py" or "-m pytest"; its arguments are not kept
    torch: str  # the release that it was recorded on
    status: int = 0  # the program's exit status, or minus the signal that ended it
    calls: list[RecordedCall]  # in order of first use
    lookups: list[Lookup] = []
    unseen: list[str] = []  # what the recording could not see, a sentence each


def read(path: Path) -> Workload:
    return read_json(path, Workload, what="a workload", newest=FORMAT, limit=MAX_BYTES)


def encoded(workload: Workload) -> bytes:
    """One call a line: a third of the size of indented JSON, and as good in a diff."""
    fields = msgspec.structs.asdict(workload)
    for name in ("calls", "lookups", "unseen"):
        lines = b",".join(b"\n" + msgspec.json.encode(item) for item in fields[name])
        fields[name] = msgspec.Raw(b"[" + lines + b"\n]")
    return msgspec.json.encode(fields) + b"\n"


def digest(workload: Workload) -> str:
    """Of what a gate replays, so that a field added later with a default leaves it the same."""
    content = msgspec.json.encode([workload.calls, workload.lookups], order="sorted")
    return hashlib.sha256(content).hexdigest()


def walk(value: object) -> Iterator[object]:
    """Every value within recorded arguments."""
    yield value
    match value:
        case list() | tuple():
            for item in value:
                yield from walk(item)
        case dict():
            yield from walk(list(value.values()))
        case List() | Tuple() | Dict():
            yield from walk(value.items)
        case Instance() | RecordedCall():
            yield from walk([value.args, value.kwargs])
