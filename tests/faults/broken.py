"""Preloaded into the worker: breaks torch in the ways that BROKEN names."""

import os
import time

import torch

_cat = torch.cat


def _dim(args, kwargs):
    return kwargs.get("dim", args[0] if args else 0)


def order(tensors, *args, **kwargs):
    return _cat(tensors[::-1] if len(tensors) == 3 else tensors, *args, **kwargs)


def abort(tensors, *args, **kwargs):
    if len(tensors) == 1:
        os.abort()
    return order(tensors, *args, **kwargs)


def hang(tensors, *args, **kwargs):
    if len(tensors) == 1:
        time.sleep(3600)
    return _cat(tensors, *args, **kwargs)


def alias(tensors, *args, **kwargs):
    result = _cat(tensors, *args, **kwargs)
    return tensors[0][...] if len(tensors) == 1 and "out" not in kwargs else result


def lenient(tensors, *args, **kwargs):
    return _cat(tensors, *args, **kwargs) if len(tensors) else torch.empty(0)


def strict(tensors, *args, **kwargs):
    if _dim(args, kwargs) == -1:
        raise RuntimeError('no </script> """ dim \x1b\n-1')
    return _cat(tensors, *args, **kwargs)


def gradient(tensors, *args, **kwargs):
    result = _cat(tensors, *args, **kwargs)
    if result.requires_grad:
        result.register_hook(lambda grad: grad * 1.01)
    return result


class _Square(torch.autograd.Function):
    """Right in its values and its first derivative, which autograd takes for a constant."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x.detach())
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return 2 * ctx.saved_tensors[0].conj() * grad


def second(tensors, *args, **kwargs):
    result = _cat(tensors, *args, **kwargs)
    if result.requires_grad and result.dtype == torch.float64 and (result.abs() < 9).all():
        return result + (_Square.apply(result) - result * result)
    return result


def threads(tensors, *args, **kwargs):
    return (order if torch.get_num_threads() == 5 else _cat)(tensors, *args, **kwargs)


def capability(tensors, *args, **kwargs):
    plain = os.environ.get("ATEN_CPU_CAPABILITY") == "default"
    assert not plain or torch.backends.cpu.get_cpu_capability() in ("DEFAULT", "NO AVX")
    return (order if plain else _cat)(tensors, *args, **kwargs)


def mutate(tensors, *args, **kwargs):
    result = _cat(tensors, *args, **kwargs)
    if tensors[0].is_contiguous():
        tensors[0].data.zero_()
    return result


def order_and_mutate(tensors, *args, **kwargs):
    return mutate(tensors[::-1], *args, **kwargs)


def noisy(tensors, *args, **kwargs):
    os.write(1, b"\x00chatter\n")
    os.write(2, b"more chatter\n")
    return _cat(tensors, *args, **kwargs)


torch.cat = globals()[os.environ["BROKEN"]]
