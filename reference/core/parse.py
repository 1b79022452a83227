"""Reads a case from Python text, without running it. Fixed cases are written this way.

    x = counting(2, 3, requires_grad=True)
    torch.cat([x.t(), tensor([[1.5, nan]])]).sum().backward()

Inputs are `tensor(values)`, `array(values)` (an ndarray), and `counting`, `zeros` and `ones` of
`*shape`, as are a layer's `initial` weights, which take a `seed=` too.
They take `dtype=`, `requires_grad=`, `conj=`, `neg=` and `place=`. `strides=` and
`offset=` lay them out over a storage: the flat `values` with `shape=`, or a counting sequence.

Steps under `with torch.no_grad():` or a context, such as `with Vmap([x], [0]):`, each run in it.
"""

import ast
import math
import operator
import textwrap
from dataclasses import replace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import DEVICE, Case, Constant, Input, Item, Step
from torchconform.reference.core.context import Context, built_in_contexts
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.promotion import scalar_dtype
from torchconform.reference.core.semantics import NO_MODELS, Models
from torchconform.reference.core.shapes import Shape, dense_strides

_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and_", ast.BitOr: "or_",
    ast.BitXor: "xor", ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt",
    ast.GtE: "ge", ast.USub: "neg", ast.Invert: "invert", ast.LShift: "lshift",
    ast.RShift: "rshift",
}  # fmt: skip
_NUMBERS = (int, float, complex)


def parse(text: str, own: Models = NO_MODELS) -> Case:
    reader = _Reader(own)
    reader.statements(ast.parse(textwrap.dedent(text).strip()).body)
    return Case.of(*reader.calls)


def parse_value(text: str, names: dict[str, Any]) -> Any:
    """A value as `source.literal` writes it. It may name inputs and steps, but call nothing."""
    reader = _ValueReader()
    reader.names |= names
    return reader.value(ast.parse(text, mode="eval").body)


def _tensor(values: Any, dtype: dtypes.DType | None = None, **options: Any) -> Input:
    flat = np.ravel(values)
    dtype = dtype or (scalar_dtype(flat[0]) if len(flat) else dtypes.float32)
    return replace(Input.of(values, dtype), **options)


def _counting(*shape: int, strides: Shape | None = None, offset: int = 0, **options: Any) -> Input:
    strides = dense_strides(shape) if strides is None else strides
    span = 0 if 0 in shape else 1 + sum((n - 1) * max(s, 0) for n, s in zip(shape, strides))
    layout: dict[str, Any] = {"shape": shape, "strides": strides, "offset": offset}
    return _tensor(np.arange(float(offset + span)), **layout, **options)


def _initial(
    *shape: int, seed: int = 0, dtype: dtypes.DType = dtypes.float32, **more: Any
) -> Input:
    cells = Fill("initial", seed).cells(math.prod(shape), dtype)
    return _tensor(cells.reshape(shape), dtype, **more)


_VALUES: dict[str, Any] = {
    "tensor": _tensor,
    "array": lambda values, **options: _tensor(values, place="numpy", **options),
    "counting": _counting,
    "zeros": lambda *shape, **options: _tensor(np.zeros(shape), **options),
    "ones": lambda *shape, **options: _tensor(np.ones(shape), **options),
    "initial": _initial,
    "complex": complex,
    "slice": slice,
}


class _Reader:
    def __init__(self, own: Models = NO_MODELS) -> None:
        self.own = own
        self.calls: list[Step] = []
        self.names: dict[str, Any] = {"nan": math.nan, "inf": math.inf, "device": DEVICE}
        self.no_grad = False
        self.context: Context | None = None

    def statements(self, body: list[ast.stmt]) -> None:
        for node in body:
            match node:
                case ast.Expr(value):
                    self.value(value)
                case ast.Assign([ast.Name(name)], value):
                    self.names[name] = self.value(value)
                case ast.Assign([ast.Tuple(targets)], value):
                    several = self.value(value)
                    self.names |= {ast.unparse(t): Item(several, k) for k, t in enumerate(targets)}
                case ast.Assign([ast.Subscript(target, index)], value):
                    self.operator("setitem", target, index, value)
                case ast.AugAssign(ast.Name() as target, op, value):
                    self.operator(f"i{_OPERATORS[type(op)].rstrip('_')}", target, value)
                case ast.With([item], inner) if ast.unparse(item) == "torch.no_grad()":
                    self.no_grad = True
                    self.statements(inner)
                    self.no_grad = False
                case ast.With([item], inner) if self.context is None:
                    self.context = self.value(item.context_expr)
                    if not isinstance(self.context, Context):
                        raise ValueError(f"{ast.unparse(item)!r} is no context")
                    self.statements(inner)
                    self.context = None
                case _:
                    raise ValueError(f"a case cannot hold {ast.unparse(node)!r}")

    def value(self, node: ast.expr | None) -> Any:
        match node:
            case None:
                return None
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.List(items):
                return [self.value(item) for item in items]
            case ast.Tuple(items):
                return tuple(self.value(item) for item in items)
            case ast.Dict(keys, items):
                return {self.value(key): self.value(item) for key, item in zip(keys, items)}
            case ast.Slice(start, stop, step):
                return slice(self.value(start), self.value(stop), self.value(step))
            case ast.Subscript(target, index):
                return self.operator("getitem", target, index)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self.operator(_OPERATORS[type(op)], left, right)
            case ast.UnaryOp(op, operand):
                return self.operator(_OPERATORS[type(op)], operand)
            case ast.Attribute(ast.Name("torch"), name):
                return dtypes.BY_NAME.get(name) or Constant(f"torch.{name}")
            case ast.Attribute(owner, name):
                return self.add(f"attribute.{name}", [self.value(owner)], {})
            case ast.Call():
                return self.call(node)
        raise ValueError(f"a case cannot hold {ast.unparse(node)!r}")

    def call(self, node: ast.Call) -> Any:
        path = ast.unparse(node.func)
        args = []
        if isinstance(node.func, ast.Attribute) and not (_is_qualified(path) or path in self.own):
            method, receiver = node.func.attr, node.func.value
            match receiver:  # a storage is no value of a case, so its method is one step with it
                case ast.Call(ast.Attribute(owner, "storage" | "untyped_storage" as getter)):
                    method, receiver = f"{getter}().{method}", owner
            path, args = f"Tensor.{method}", [self.value(receiver)]
        args += [self.value(arg) for arg in node.args]
        kwargs = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if path in _VALUES:
            return _VALUES[path](*args, **kwargs)
        if path in built_in_contexts():
            return built_in_contexts()[path](*args, **kwargs)
        if path.startswith("np."):
            return np.dtype(path[3:].rstrip("_")).type(*args)
        return self.add(path if "." in path else f"builtins.{path}", args, kwargs)

    def operator(self, name: str, *nodes: ast.expr) -> Any:
        args = [self.value(node) for node in nodes]
        if all(isinstance(arg, _NUMBERS) for arg in args):  # such as -1 or 2**53 + 1
            return getattr(operator, name)(*args)
        return self.add(f"operator.{name}", args, {})

    def add(self, function: str, args: list[Any], kwargs: dict[str, Any]) -> Step:
        own = self.own.get(function)
        self.calls.append(Step(function, tuple(args), kwargs, self.no_grad, own, self.context))
        return self.calls[-1]


class _ValueReader(_Reader):
    def call(self, node: ast.Call) -> Any:
        if ast.unparse(node.func) in ("tensor", "array", "counting", "initial"):
            raise ValueError("a value cannot make a tensor")
        return super().call(node)

    def operator(self, name: str, *nodes: ast.expr) -> Any:
        if name in ("pow", "lshift"):  # a few characters could take for ever
            raise ValueError(f"a value cannot call operator.{name}")
        return super().operator(name, *nodes)

    def add(self, function: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        match function, args:
            case "operator.getitem", [Step() as several, int(index)]:
                return Item(several, index)
        raise ValueError(f"a value cannot call {function}")


def _is_qualified(path: str) -> bool:
    parts = path.split(".")
    return parts[0] in ("torch", "F", "np") and all(part.isidentifier() for part in parts)
