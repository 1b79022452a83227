"""Wraps the parts of torch that no mode sees: its classes, and functions in plain Python."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from types import GeneratorType
from typing import Any

import torch
from torch import nn

from torchconform.worker.recorder import pickles, values
from torchconform.worker.recorder.calls import Recorder, SeenCall
from torchconform.worker.recorder.frames import RECORDER, TORCH
from torchconform.worker.recorder.modes import FAST_PATHS, is_on, is_traced, outside

_NAMESPACES = (
    "torch.nn",
    "torch.nn.init",
    "torch.nn.utils",
    "torch.nn.utils.rnn",
    "torch.optim",
    "torch.optim.lr_scheduler",
    "torch.utils.data",
    "torch.distributions",
)
_FUNCTIONS = ("load", "save", "manual_seed", "from_numpy")
_METHODS = (
    *("__call__", "__iter__", "step", "zero_grad", "state_dict", "load_state_dict"),
    *("sample", "rsample", "log_prob", "entropy"),
)
_FILE_POSITIONS = {"torch.load": 0, "torch.save": 1}


def install(recorder: Recorder, mode: Any) -> None:
    classes: dict[type, str] = {}
    for namespace in _NAMESPACES:
        module = sys.modules[namespace]
        for name, member in list(vars(module).items()):
            if name.startswith("_") or not _is_from(member, namespace):
                continue
            if inspect.isclass(member):
                classes.setdefault(member, f"{namespace}.{name}")
            elif inspect.isfunction(member):
                _wrap_function(recorder, mode, namespace, name)
    for name in _FUNCTIONS:
        _wrap_function(recorder, mode, "torch", name)
    del classes[nn.Module]
    for owner in {base for public in classes for base in public.__mro__ if _is_from(base, "torch")}:
        for name, member in list(vars(owner).items()):
            if name == "__init__" and owner is not nn.Module:
                setattr(owner, name, _constructor(recorder, classes, owner, member))
            elif name in _METHODS and inspect.isfunction(member):
                setattr(owner, name, _method(recorder, mode, classes, name, member))
    _keep_eager(recorder)


def _is_from(member: Any, package: str) -> bool:
    return f"{getattr(member, '__module__', '')}.".startswith(f"{package}.")


def _wrap_function(recorder: Recorder, mode: Any, namespace: str, attribute: str) -> None:
    name, original = f"{namespace}.{attribute}", getattr(sys.modules[namespace], attribute)

    @functools.wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return original(*args, **kwargs)
        caller, frame = recorder.owners.caller(sys._getframe(1))
        if caller in (TORCH, RECORDER):
            return original(*args, **kwargs)
        args, kwargs = _with_parameters_listed(args, kwargs)
        if name not in _FILE_POSITIONS:
            call = SeenCall(name, "function", False, args, kwargs)
            return recorder.run(call, frame, original, args, kwargs)
        call = SeenCall(name, "function", False, *_without_file(name, args, kwargs))
        with outside(mode):  # how torch moves the bytes is not the program's concern
            return recorder.run(call, frame, original, args, kwargs)

    replace_function(namespace, attribute, function)


def replace_function(namespace: str, attribute: str, function: Any) -> None:
    original = getattr(sys.modules[namespace], attribute)
    function.__qualname__ = attribute
    vars(function)["__prepare_scriptable__"] = lambda: original
    # Pickle finds a function by the module that defines it, and must find the same one.
    for module in (sys.modules[namespace], sys.modules.get(original.__module__)):
        if getattr(module, attribute, None) is original:
            setattr(module, attribute, function)


def _constructor(recorder: Recorder, classes: dict[type, str], owner: type, original: Any) -> Any:
    @functools.wraps(original)
    def __init__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return original(self, *args, **kwargs)
        caller, frame = recorder.owners.caller(sys._getframe(1))
        name = classes.get(type(self)) or classes.get(owner)  # the latter for `super().__init__`
        if name is None or caller in (TORCH, RECORDER):
            return original(self, *args, **kwargs)
        args, kwargs = _with_parameters_listed(args, kwargs)
        call = SeenCall(name, "constructor", False, args, kwargs)
        recorder.run(call, frame, original, (self, *args), kwargs)
        if type(self) in classes:
            recorder.remember(self, call)
        return None

    return __init__


def _method(
    recorder: Recorder, mode: Any, classes: dict[type, str], name: str, original: Any
) -> Any:
    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return original(*args, **kwargs)
        self = args[0]
        if isinstance(self, FAST_PATHS) and not self.training and is_on(mode):
            with outside(mode):
                return noted(sys._getframe(1), args, kwargs)
        if id(self) in values.recipes:
            return noted(sys._getframe(1), args, kwargs)
        return original(*args, **kwargs)

    def noted(frame: Any, args: Any, kwargs: Any) -> Any:
        caller, frame = recorder.owners.caller(frame)
        internal = caller in (TORCH, RECORDER)
        public = classes.get(type(args[0]))
        if public is None or (internal and name != "__call__"):
            return original(*args, **kwargs)
        call = SeenCall(f"{public}.{name}", "method", internal, args, kwargs)
        return recorder.run(call, frame, original, args, kwargs)

    return method


def _keep_eager(recorder: Recorder) -> None:
    """A compiler would trace the recorder along with the program."""
    original = torch.compile

    @functools.wraps(original)
    def compile(*args: Any, **kwargs: Any) -> Any:
        recorder.unseen("torch.compile was switched off: its functions were recorded as eager.")
        if not args and kwargs.get("model") is None:  # as a decorator with options
            return compile
        eager = original(*args, **{**kwargs, "disable": True})
        if not isinstance(eager, nn.Module):
            return eager
        # As a compiled module it has `_orig_mod`, also in the keys of its `state_dict`.
        return importlib.import_module("torch._dynamo").OptimizedModule(eager, lambda call: call)

    torch.compile = compile


def _with_parameters_listed(args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """`module.parameters()` can be read only once, and whatever takes it takes a list as well."""

    def listed(value: Any) -> Any:
        is_parameters = type(value) is GeneratorType and value.__qualname__ == "Module.parameters"
        return list(value) if is_parameters else value

    return tuple(map(listed, args)), {name: listed(value) for name, value in kwargs.items()}


def _allowlisted() -> set[str]:
    """The classes that the program has told `torch.load` to trust."""
    trusted: Any = getattr(torch.serialization, "get_safe_globals", list)()
    return {
        each[1] if isinstance(each, tuple) else f"{each.__module__}.{each.__name__}"
        for each in trusted
    }


def _without_file(name: str, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    def stand_in(file: Any) -> values.Encoded:
        classes = pickles.classes_in(file) if name == "torch.load" else None
        classes = classes and [each for each in classes if each not in _allowlisted()]
        return values.Encoded({"is": "file", "classes": classes}, str(classes), str(classes))

    return (
        [stand_in(item) if at == _FILE_POSITIONS[name] else item for at, item in enumerate(args)],
        {keyword: stand_in(item) if keyword == "f" else item for keyword, item in kwargs.items()},
    )
