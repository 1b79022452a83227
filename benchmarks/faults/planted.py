"""Plant small defects in torch, to measure what a test suite can detect.

Importing this module installs the faults named in the environment, for the rest of the
process. With no name given it changes nothing.

    PLANTED        comma-separated fault names; an unknown name raises ValueError
    PLANTED_PATH   more folders to search for faults_*.py (separated as in PATH)
    PLANTED_LOG    a file to which a fault's name is appended the first time it really
                   changes a result in this process

`python planted.py --list` prints the known faults as JSON.

The faults live in a TorchFunctionMode, which stays entered in the importing thread and
in every thread started later. It sits above the dispatcher, so a call that no fault
touches runs exactly as it would have. The alternatives do not manage that: a kernel
registered with torch.library cannot hand a Python scalar operand back to the original,
and a TorchDispatchMode sends composite ops down other code paths. The price is that a
fault fires on calls made from Python, not on the calls one torch op makes to another.
"""

from __future__ import annotations

import _thread
import argparse
import ast
import contextlib
import functools
import importlib.util
import json
import os
import sys
import textwrap
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

KINDS = (
    "wrong-value",
    "wrong-shape",
    "wrong-dtype",
    "view-copies",
    "copy-aliases",
    "input-mutated",
    "stray-write",
    "version-not-bumped",
    "wrong-requires-grad",
    "wrong-gradient",
    "invalid-accepted",
    "valid-refused",
    "abort",
    "hang",
)
DIFFICULTIES = ("easy", "medium", "hard")

#: How many results each fault has changed.
fired: Counter[str] = Counter()
#: The last exception that a fault's own code raised on a valid call (which it then
#: left alone). Anything here is a mistake in that fault's definition.
mistakes: dict[str, str] = {}


# Spellings: which callables mean which op, and what their arguments are called.


@dataclass(frozen=True)
class Spelling:
    """Public names of an op that share a parameter list.

    `parameters` reads like a Python signature without commas; a missing default is None.
    A name covers the function, method, in-place method and aten operator so called.
    """

    op: str
    parameters: str
    names: str = ""
    when: Callable[[dict[str, Any]], bool] = lambda arguments: True

    @functools.cached_property
    def _signature(self) -> tuple[list[str], str, dict[str, Any]]:
        positional: list[str] = []
        defaults: dict[str, Any] = {}
        rest = None
        for word in self.parameters.split():
            name, _, default = word.partition("=")
            if name.startswith("*"):
                rest = name[1:]
                continue
            defaults[name] = ast.literal_eval(default) if default else None
            if rest is None:
                positional.append(name)
        return positional, rest or "", defaults

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        """The arguments by name, or None if this call is not one of `self.op`."""
        positional, rest, defaults = self._signature
        arguments = {**defaults, **dict(zip(positional, args))}
        extra = args[len(positional) :]
        if rest:
            packed = len(extra) == 1 and isinstance(extra[0], (tuple, list))
            arguments[rest] = tuple(extra[0]) if packed else extra
        elif extra:
            return None
        for key, value in kwargs.items():
            name = key if key in defaults else _KEYWORDS.get(key, key)
            arguments[name] = value
        if rest and not isinstance(arguments[rest], (tuple, list)):
            arguments[rest] = (arguments[rest],)
        return arguments if self.when(arguments) else None

    def callables(self) -> Iterator[tuple[Any, bool]]:
        """Every object torch may report for these names, and whether it is in-place."""
        for name in (self.names or self.op).split():
            owner, _, name = name.rpartition(".")
            spaces = [_NAMESPACES[owner]] if owner else _NAMESPACES.values()
            for space in spaces:
                for attribute in (name, f"{name}_"):
                    found: Any = getattr(space, attribute, None)
                    if not callable(found):
                        continue
                    inplace = attribute in _INPLACE_OPERATORS or (
                        attribute.endswith("_") and not attribute.endswith("__")
                    )
                    yield found, inplace
                    if space is torch.ops.aten:
                        for overload in found.overloads():
                            yield getattr(found, overload), inplace


def _ranks(left: int, right: int) -> Callable[[dict[str, Any]], bool]:
    return lambda a: [getattr(a[n], "ndim", None) for n in ("input", "other")] == [left, right]


def _binary(arguments: dict[str, Any]) -> bool:
    return any(isinstance(arguments.get(name), Tensor) for name in ("dim", "other"))


def _of_vectors(arguments: dict[str, Any]) -> bool:
    return isinstance(arguments["dim"], int) or arguments["input"].ndim == 1


_NAMESPACES: dict[str, Any] = {
    "torch": torch,
    "Tensor": Tensor,
    "F": torch.nn.functional,
    "linalg": torch.linalg,
    "special": torch.special,
    "aten": torch.ops.aten,
}
_INPLACE_OPERATORS = {
    f"__{name}__" for name in ["iadd", "isub", "imul", "itruediv", "ifloordiv", "ipow", "setitem"]
}
_KEYWORDS = {
    **dict.fromkeys(["self", "a", "x", "x1"], "input"),
    **dict.fromkeys(["x2", "mat2", "vec", "tensor", "src"], "other"),
    **dict.fromkeys(["axis", "dims"], "dim"),
    **dict.fromkeys(["shape", "repeats", "split_size", "split_size_or_sections"], "size"),
    "axis0": "dim0",
    "axis1": "dim1",
    "keepdims": "keepdim",
    "ord": "p",
    "value": "src",
}
_MATMUL = "matmul __matmul__"
_REDUCTION = "input dim keepdim=False"
_POOL = "input kernel_size stride padding=0 dilation=1 ceil_mode=False return_indices"
_LOSS = "input target weight size_average ignore_index=-100 reduce reduction='mean'"

SPELLINGS = (
    Spelling("cat", "tensors dim=0", "cat concat concatenate"),
    Spelling("stack", "tensors dim=0"),
    Spelling("split", "input size dim=0"),
    Spelling("chunk", "input chunks dim=0"),
    Spelling("unbind", "input dim=0"),
    Spelling("view", "input *size"),
    Spelling("reshape", "input *size"),
    Spelling("squeeze", "input *dim"),
    Spelling("unsqueeze", "input dim"),
    Spelling("expand", "input *size", "expand broadcast_to"),
    Spelling("permute", "input *dim"),
    Spelling("transpose", "input dim0 dim1", "transpose swapaxes swapdims"),
    Spelling("transpose", "input * dim0=0 dim1=-1", "t"),
    Spelling("contiguous", "input"),
    Spelling("repeat", "input *size"),
    Spelling("clone", "input"),
    Spelling("detach", "input"),
    Spelling("copy_", "input other non_blocking"),
    Spelling("to", "input *target copy=False"),
    Spelling("getitem", "input index", "Tensor.__getitem__"),
    Spelling("setitem", "input index value", "Tensor.__setitem__"),
    Spelling("index_select", "input dim index"),
    Spelling("masked_select", "input mask"),
    Spelling("gather", "input dim index"),
    Spelling("scatter", "input dim index src"),
    Spelling("scatter_add", "input dim index src"),
    Spelling("where", "input condition other", "Tensor.where"),
    Spelling(
        "where",
        "condition input other",
        "torch.where aten.where",
        lambda a: a["other"] is not None,
    ),
    Spelling("nonzero", "input", "nonzero argwhere"),
    Spelling("nonzero", "input", "torch.where aten.where", lambda a: "other" not in a),
    Spelling("pad", "input pad mode='constant' value"),
    Spelling("meshgrid", "*tensors indexing"),
    Spelling("one_hot", "input num_classes=-1"),
    Spelling("topk", "input k dim=-1 largest=True sorted=True"),
    Spelling("sort", "input dim=-1 descending=False"),
    Spelling("clamp", "input min max", "clamp clip"),
    Spelling("clamp", "input min", "clamp_min"),
    Spelling("clamp", "input max", "clamp_max"),
    Spelling("maximum", "input other"),
    Spelling("maximum", "input other", "max", _binary),
    Spelling("minimum", "input other"),
    Spelling("minimum", "input other", "min", _binary),
    Spelling("relu", "input inplace=False"),
    Spelling("add", "input other * alpha=1", "add __add__ __radd__ __iadd__"),
    Spelling("sub", "input other * alpha=1", "sub subtract __sub__ __isub__"),
    Spelling("sub", "other input * alpha=1", "__rsub__"),
    Spelling("mul", "input other", "mul multiply __mul__ __rmul__ __imul__"),
    Spelling("div", "input other", "div divide true_divide __truediv__ __itruediv__"),
    Spelling("div", "other input", "__rtruediv__"),
    Spelling(
        "div",
        "input other * rounding_mode='floor'",
        "floor_divide __floordiv__ __ifloordiv__",
    ),
    Spelling("div", "other input * rounding_mode='floor'", "__rfloordiv__"),
    Spelling("pow", "input exponent", "pow __pow__ __ipow__"),
    Spelling("pow", "exponent input", "__rpow__"),
    Spelling("abs", "input", "abs absolute __abs__"),
    Spelling("exp", "input"),
    Spelling("sqrt", "input"),
    Spelling("eq", "input other", "eq Tensor.__eq__"),
    Spelling("lt", "input other", "lt less Tensor.__lt__"),
    Spelling("ge", "input other", "ge greater_equal Tensor.__ge__"),
    Spelling("isnan", "input"),
    Spelling("sum", _REDUCTION),
    Spelling("mean", _REDUCTION),
    Spelling("max", _REDUCTION, when=lambda a: not _binary(a)),
    Spelling("min", _REDUCTION, when=lambda a: not _binary(a)),
    Spelling("argmax", _REDUCTION),
    Spelling("argmin", _REDUCTION),
    Spelling(
        "norm",
        "input p=2 dim keepdim=False",
        "torch.norm Tensor.norm aten.norm vector_norm linalg_vector_norm",
    ),
    Spelling("norm", "input p=2 dim keepdim=False", "linalg.norm", _of_vectors),
    Spelling("softmax", "input dim dtype"),
    Spelling("matmul", "input other", _MATMUL),
    Spelling("mm", "input other"),
    Spelling("mm", "input other", _MATMUL, _ranks(2, 2)),
    Spelling("mv", "input other"),
    Spelling("mv", "input other", _MATMUL, _ranks(2, 1)),
    Spelling("dot", "input other"),
    Spelling("dot", "input other", _MATMUL, _ranks(1, 1)),
    Spelling("addmm", "input mat1 mat2 * beta=1 alpha=1"),
    Spelling("max_pool2d", _POOL, "max_pool2d max_pool2d_with_indices"),
    Spelling("arange", "start end step=1"),
    Spelling("linspace", "start end steps"),
    Spelling("eye", "n m"),
    Spelling("cross_entropy", _LOSS),
)


# What a fault works with.


def is_integer(value: Any) -> bool:
    """Whether `value` is a tensor of a signed or unsigned integer dtype."""
    return isinstance(value, Tensor) and not (
        value.is_floating_point() or value.is_complex() or value.dtype == torch.bool
    )


def is_channels_last(tensor: Tensor) -> bool:
    return not tensor.is_contiguous() and tensor.is_contiguous(memory_format=torch.channels_last)


def memory(tensor: Tensor) -> Tensor:
    """The whole storage of `tensor` as a vector, invisible to autograd."""
    length = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.data.as_strided((length,), (1,), 0)


def _same_values(a: Tensor, b: Tensor, *, signed_zeros: bool = True) -> bool:
    same = a == b
    if signed_zeros and a.is_floating_point():
        same &= a.signbit() == b.signbit()
    return bool((same | (a.isnan() & b.isnan())).all())


def _tensors(values: Iterable[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, (tuple, list)):
            yield from _tensors(value)


def _is_ordinary(tensor: Tensor) -> bool:
    """Faults keep to dense CPU tensors."""
    return (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.is_cpu
        and tensor.layout == torch.strided
        and not (tensor.is_quantized or tensor.is_nested)
        and not (tensor.is_conj() or tensor.is_neg())
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def _record(name: str) -> None:
    fired[name] += 1
    path = os.environ.get("PLANTED_LOG")
    if path and fired[name] == 1:
        with open(path, "a", encoding="utf-8") as log:
            log.write(f"{name}\n")


class Call:
    """One call of an op, as a fault sees it.

    The arguments are attributes, named as in `SPELLINGS`; one not given is None. The real
    op runs once, when first needed, so a fault can read what it is about to overwrite.
    Torch calls made by a fault trigger no faults. Only `accept` acts on an invalid call.
    """

    def __init__(
        self, name: str, run: Callable[[], Any], arguments: dict[str, Any], inplace: bool
    ) -> None:
        self._name = name
        self._run: Callable[[], Any] | None = run
        self._arguments = arguments
        self._result: Any = None
        self._error: Exception | None = None
        self.inplace = inplace or bool(arguments.get("inplace"))
        self.destination = arguments.get("input" if self.inplace else "out")

    def __getattr__(self, name: str) -> Any:
        return self._arguments.get(name)

    @property
    def fails(self) -> bool:
        """Whether torch rejects this call."""
        if self._run is not None:
            run, self._run = self._run, None
            try:
                self._result = run()
            except Exception as error:
                self._error = error
        return self._error is not None or self._result is NotImplemented

    @property
    def result(self) -> Any:
        """What the call returns. On an invalid call, asking ends the fault's turn."""
        if self.fails:
            raise ValueError("the call is invalid")
        return self._result

    def finish(self) -> Any:
        """Return or raise, on behalf of the call."""
        if self.fails and self._error is not None:
            raise self._error
        return self._result

    def overwrite(self, values: Tensor, target: Tensor | None = None) -> None:
        """Put `values` in `target` (the result, by default), as a kernel would."""
        if self.fails:
            return
        data = (self.result if target is None else target).data
        overlaps = any(n > 1 and step == 0 for n, step in zip(data.shape, data.stride()))
        if overlaps or not _is_ordinary(data):
            return
        values = values.detach().to(data.dtype).expand_as(data)
        if not _same_values(data, values):
            data.copy_(values.clone())
            _record(self._name)

    def replace(self, result: Any) -> None:
        """Return `result` instead, unless the call is in-place or has out=."""
        if self.destination is None and not self.fails and self._differs(result):
            self._result = result
            _record(self._name)

    def accept(self, result: Any) -> None:
        """Return `result` from an invalid call, unless it is in-place or has out=."""
        if self.destination is None and self.fails:
            self._result, self._error = result, None
            _record(self._name)

    def refuse(self, message: str) -> None:
        if not self.fails:
            self._error = RuntimeError(message)
            _record(self._name)

    def skip_version_bump(self) -> None:
        """Run an in-place op without the kernel that counts versions."""
        if self.input.is_inference():
            return
        keys = torch._C.DispatchKeySet(torch._C.DispatchKey.ADInplaceOrView)
        with torch._C._ExcludeDispatchKeyGuard(keys):
            if not self.fails:
                _record(self._name)

    def distort_gradient(
        self, node: str, position: int, distort: Callable[[Tensor, Tensor], Tensor]
    ) -> None:
        """Make the result's backward `node` give `distort(gradient, incoming)`.

        `position` counts the op's differentiable inputs. The fault is recorded only when
        a backward pass meets it.
        """
        name = self._name

        def hook(gradients: tuple[Any, ...], incoming: tuple[Any, ...]) -> Any:
            right = gradients[position]
            if right is None or not all(map(_is_ordinary, _tensors([right, incoming]))):
                return None
            with torch._C.DisableTorchFunction():
                wrong = distort(right, incoming[0]).to(right.dtype)
                if _same_values(right, wrong, signed_zeros=False):
                    return None
            _record(name)
            return (*gradients[:position], wrong, *gradients[position + 1 :])

        result = self.result
        if not result.is_complex() and type(result.grad_fn).__name__.startswith(node):
            result.grad_fn.register_hook(hook)

    def abort(self) -> None:
        if not self.fails:
            _record(self._name)
            os.abort()

    def hang(self) -> None:
        if not self.fails:
            _record(self._name)
            _sleep_forever()

    def _differs(self, result: Any) -> bool:
        inputs = {t.untyped_storage()._cdata for t in _tensors(self._arguments.values())}

        def outline(t: Tensor) -> tuple[Any, ...]:
            aliases = t.numel() > 0 and t.untyped_storage()._cdata in inputs
            return t.shape, t.dtype, t.requires_grad, aliases

        old, new = list(_tensors([self.result])), list(_tensors([result]))
        return len(old) != len(new) or any(
            outline(a) != outline(b) or not _same_values(a, b) for a, b in zip(old, new)
        )


def _sleep_forever() -> NoReturn:
    """Like a kernel that never returns: exceptions from signal handlers do not end it."""
    while True:
        with contextlib.suppress(BaseException):
            time.sleep(3600)


# The catalogue.

Action = Callable[[Call], None]


@dataclass(frozen=True)
class Fault:
    name: str
    group: str  # the * of the faults_*.py that defines it
    ops: tuple[str, ...]  # the op it is planted in, then others it shows through
    kind: str
    difficulty: str
    description: str
    witness: str  # code that passes on clean torch and fails with the fault
    action: Action


_faults: dict[str, Fault] = {}


def fault(
    name: str, ops: str, kind: str, difficulty: str, *, witness: str
) -> Callable[[Action], Action]:
    """Define a fault. The decorated function's docstring is its description.

    A witness may use `torch`, `F`, `tensor`, `nan` and `raises(function)`.
    """

    def register(action: Action) -> Action:
        if name in _faults:
            raise ValueError(f"fault {name!r} is defined twice")
        if kind not in KINDS or difficulty not in DIFFICULTIES:
            raise ValueError(f"fault {name!r} has an unknown kind or difficulty")
        if not any(spelling.op == ops.split()[0] for spelling in SPELLINGS):
            raise ValueError(f"fault {name!r} is planted in an op missing from SPELLINGS")
        _faults[name] = Fault(
            name=name,
            group=action.__module__.removeprefix("faults_"),
            ops=tuple(ops.split()),
            kind=kind,
            difficulty=difficulty,
            description=(action.__doc__ or "").strip(),
            witness=textwrap.dedent(witness),
            action=action,
        )
        return action

    return register


@functools.cache
def catalogue() -> dict[str, Fault]:
    """Every fault defined beside this file or on PLANTED_PATH, by name."""
    extra = os.environ.get("PLANTED_PATH", "").split(os.pathsep)
    folders = [Path(__file__).parent, *map(Path, filter(None, extra))]
    paths = [p.resolve() for folder in folders for p in sorted(folder.glob("faults_*.py"))]
    for path in dict.fromkeys(paths):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec is not None and spec.loader is not None
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
    return _faults


# Installation.

# By id of the callable; the callable is kept so that its id stays its own.
_routes: dict[int, list[tuple[Fault, Spelling, bool, Any]]] = {}


def _apply(planted: Fault, run: Callable[[], Any], arguments: Any, inplace: bool) -> Any:
    call = Call(planted.name, run, arguments, inplace)
    mistake = None
    try:
        planted.action(call)
    except Exception as error:
        mistake = repr(error)
    if mistake and not call.fails:
        mistakes[planted.name] = mistake
    return call.finish()


class _Mode(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        routes = _routes.get(id(func))
        if routes is None or not all(map(_is_ordinary, _tensors([*args, *kwargs.values()]))):
            return func(*args, **kwargs)
        run = functools.partial(func, *args, **kwargs)
        for planted, spelling, inplace, _ in routes:
            arguments = spelling.bind(args, kwargs)
            if arguments is not None:
                run = functools.partial(_apply, planted, run, arguments, inplace)
        return run()


def _in_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with _Mode():
            return function(*args, **kwargs)

    return wrapper


@functools.cache
def _enter_mode() -> None:
    """Enter the mode for good. Modes are per thread, so new threads enter it too."""
    _Mode().__enter__()
    thread: Any = threading.Thread
    thread._bootstrap_inner = _in_mode(thread._bootstrap_inner)
    low_level: Any = _thread
    start = low_level.start_new_thread
    low_level.start_new_thread = lambda function, *rest: start(_in_mode(function), *rest)


def install(faults: Iterable[Fault]) -> None:
    """Switch `faults` on for the rest of the process."""
    for planted in faults:
        for spelling in SPELLINGS:
            if spelling.op != planted.ops[0]:
                continue
            for function, inplace in spelling.callables():
                routes = _routes.setdefault(id(function), [])
                if not any(route[:2] == (planted, spelling) for route in routes):
                    routes.append((planted, spelling, inplace, function))
        _enter_mode()


def _install_from_environment() -> None:
    names = [n.strip() for n in os.environ.get("PLANTED", "").split(",") if n.strip()]
    unknown = [name for name in names if name not in catalogue()]
    if unknown:
        raise ValueError(f"PLANTED names unknown faults: {', '.join(unknown)}")
    install(catalogue()[name] for name in names)


def main() -> None:
    parser = argparse.ArgumentParser(description="Faults that can be planted in torch.")
    parser.add_argument("--list", action="store_true", required=True, help="print as JSON")
    parser.parse_args()
    fields = ("name", "group", "ops", "kind", "difficulty", "description")
    rows = [{key: getattr(f, key) for key in fields} for f in catalogue().values()]
    print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    sys.modules["planted"] = sys.modules[__name__]  # the fault files import this name
    main()
else:
    _install_from_environment()
