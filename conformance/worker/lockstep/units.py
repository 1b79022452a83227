"""What counts as one call although torch makes many for it, since those differ between releases."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from torchconform.worker.lockstep.calls import Function, State
from torchconform.worker.recorder import imports
from torchconform.worker.recorder.modes import FAST_PATHS, is_on, is_traced, outside
from torchconform.worker.recorder.wrappers import replace_function

if TYPE_CHECKING:
    from torchconform.worker.lockstep.mode import Mode

# They call the program's code on stand-ins, as often as the release sees fit.
_TRACERS = {
    "torch.jit": ("trace", "trace_module"),
    "torch.export": ("export",),
    "torch.onnx": ("export",),
    "torch.fx": ("symbolic_trace",),
}
_COLLECTIVES = (
    *("all_reduce", "broadcast", "reduce", "gather", "scatter", "recv", "all_gather"),
    *("all_gather_into_tensor", "reduce_scatter", "reduce_scatter_tensor", "all_to_all_single"),
)


def install(mode: Mode) -> None:
    _wrap_optimisers(mode)
    _wrap_compile(mode)
    for owner in FAST_PATHS:
        _wrap_fast_path(mode, owner)
    for name in ("clip_grad_norm_", "clip_grad_value_"):
        _wrap_clipping(mode, name)
    for name in ("save", "load"):
        function, original = Function(f"torch.{name}", "unit"), getattr(torch, name)
        replace_function(
            "torch", name, _around(mode, original, functools.partial(mode.unit, function))
        )
    for namespace, names in _TRACERS.items():
        imports.after(namespace, functools.partial(_wrap_tracers, mode, names))
    for name in _COLLECTIVES:
        if hasattr(torch.distributed, name):
            _wrap_collective(mode, name)


def _around(mode: Mode, original: Any, instead: Callable[[Any, Any, Any], Any]) -> Any:
    """Within another unit the mode is off, and so this is only the original."""

    @functools.wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        if is_traced() or not is_on(mode):
            return original(*args, **kwargs)
        return instead(original, args, kwargs)

    return function


@functools.cache
def _method(owner: type, name: str) -> Function:
    """Named for torch's class, also in a subclass of the program's."""
    public = next(base for base in owner.__mro__ if base.__module__.startswith("torch."))
    function = Function(public.__name__, "unit")
    function.key = name
    return function


def _wrap_optimisers(mode: Mode) -> None:
    def call(name: str, original: Any, args: Any, kwargs: Any) -> Any:
        self = args[0]
        is_step = name == "step" and isinstance(self, torch.optim.Optimizer)
        function = _method(self.__class__, name)
        if not is_step:
            state = functools.partial(_settings_of, self)
            return mode.unit(function, original, args, kwargs, [], state)
        # A closure is the program's code, which is all of its training in some libraries.
        args = (self, *(mode.within(each) if callable(each) else each for each in args[1:]))
        kwargs = {
            key: mode.within(item) if callable(item) else item for key, item in kwargs.items()
        }
        state = functools.partial(_state_of, self)
        inputs = [*state().tensors.values(), *_gradients(_parameters(self))]
        inputs = [] if any(map(callable, (*args[1:], *kwargs.values()))) else inputs
        try:
            return mode.unit(function, original, args, kwargs, inputs, state)
        finally:
            mode.watch.lanes.current().steps += 1

    members = [*vars(torch.optim).values(), *vars(torch.optim.lr_scheduler).values()]
    members.append(torch.optim.swa_utils.SWALR)
    for owner in {each for each in members if inspect.isclass(each) and hasattr(each, "step")}:
        for name in ("__init__", "step", "state_dict", "load_state_dict"):
            if inspect.isfunction(original := vars(owner).get(name)):
                setattr(owner, name, _around(mode, original, functools.partial(call, name)))


def _parameters(optimiser: Any) -> list[Tensor]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]


def _gradients(parameters: Iterable[Tensor]) -> list[Tensor]:
    with torch._C.DisableTorchFunction():
        return [parameter.grad for parameter in parameters if parameter.grad is not None]


def _settings_of(owner: Any) -> State:
    """The numbers in the groups of an optimiser, or of a scheduler's optimiser."""
    settings, tensors = {}, {}
    for k, group in enumerate(getattr(getattr(owner, "optimizer", owner), "param_groups", ())):
        for key, value in group.items():
            numbers = value if type(value) is tuple else (value,)
            if all(type(number) in (int, float) for number in numbers):
                settings[f"{key} {k}"] = group, key
            elif isinstance(value, Tensor):
                tensors[f"{key} {k}"] = value
    if all(type(rate) is float for rate in vars(owner).get("_last_lr", [None])):
        settings["last rates"] = vars(owner), "_last_lr"
    return State(tensors, settings)


def _state_of(optimiser: Any) -> State:
    state = _settings_of(optimiser)
    with torch._C.DisableTorchFunction():
        for k, parameter in enumerate(_parameters(optimiser)):
            if parameter.grad is None:
                continue
            state.tensors[f"parameters {k}"] = parameter
            for key, value in optimiser.state.get(parameter, {}).items():
                if isinstance(value, Tensor) and key != "step":
                    state.tensors[f"{key} {k}"] = value
    return state


def _wrap_clipping(mode: Mode, name: str) -> None:
    function = Function(f"torch.nn.utils.{name}", "unit")

    def call(original: Any, args: Any, kwargs: Any) -> Any:
        given = args[0] if args else kwargs.pop("parameters")
        parameters = [given] if isinstance(given, Tensor) else list(given)
        gradients = _gradients(parameters)
        state = State({f"gradients {k}": each for k, each in enumerate(gradients)}, {})
        return mode.unit(
            function, original, (parameters, *args[1:]), kwargs, gradients, lambda: state
        )

    replace_function("torch.nn.utils", name, _around(mode, getattr(nn.utils, name), call))


def _module_call(mode: Mode, function: Function, module: Any, *rest: Any) -> Any:
    original, args, kwargs = rest
    with torch._C.DisableTorchFunction():
        own = [*module.parameters(), *module.buffers()] if module is not None else []
    return mode.unit(function, original, args, kwargs, own, also_arguments=True)


def _wrap_fast_path(mode: Mode, owner: Any) -> None:
    function = Function(f"torch.nn.{owner.__name__}", "unit")

    def call(original: Any, args: Any, kwargs: Any) -> Any:
        if args[0].training:
            return original(*args, **kwargs)
        return _module_call(mode, function, args[0], original, args, kwargs)

    owner.__call__ = _around(mode, owner.__call__, call)


def _wrap_compile(mode: Mode) -> None:
    """The compiler would trace a mode along with the program, so the mode is off for it."""
    function, original = Function("torch.compile", "compiled"), torch.compile

    @functools.wraps(original)
    def compile(model: Any = None, **options: Any) -> Any:
        compiled = original(model, **options)
        if model is None or is_traced() or inspect.isclass(compiled) or compiled is model:
            return compiled
        owner = getattr(model, "__self__", model)
        call = functools.partial(
            _module_call, mode, function, owner if isinstance(owner, nn.Module) else None
        )
        if not isinstance(compiled, nn.Module):
            return _around(mode, compiled, call)
        compiled.forward = _around(mode, compiled.forward, call)
        return compiled

    torch.compile = compile


def _wrap_tracers(mode: Mode, names: tuple[str, ...], module: Any) -> None:
    def call(original: Any, args: Any, kwargs: Any) -> Any:
        with outside(mode):
            return original(*args, **kwargs)

    for name in names:
        if hasattr(module, name):
            setattr(module, name, _around(mode, getattr(module, name), call))


def _wrap_collective(mode: Mode, name: str) -> None:
    """It may still be at work when it returns, so its tensors are compared when they are used."""

    def call(original: Any, args: Any, kwargs: Any) -> Any:
        with outside(mode):
            result = original(*args, **kwargs)
            mode.note_writes(f"distributed.{name}", sys._getframe(), (args, kwargs))
        return result

    setattr(torch.distributed, name, _around(mode, getattr(torch.distributed, name), call))
