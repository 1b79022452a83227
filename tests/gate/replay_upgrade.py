"""Preloaded to make this torch behave like another release."""

import os
import signal
import warnings

import torch
import torch.nn.functional as F


def patch(owner, name):
    def install(changed):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **kwargs: changed(original, *args, **kwargs))

    return install


@patch(F, "hardtanh")
def other_gradient_at_the_bounds(original, x, low, high):
    return torch.where((x == low) | (x == high), x, original(x, low, high))


@patch(torch, "erf")
def other_rounding(original, x):
    return original(x) * (1 + torch.finfo(x.dtype).eps)


@patch(torch.special, "ndtr")
def one_late_element(original, x):
    result = original(x)
    result[-1] += 0.01
    return result


@patch(torch, "cat")
def wrong_order(original, tensors):
    return original(tensors[::-1])


@patch(torch, "kron")
def other_strides(original, a, b):
    return original(a, b).t().contiguous().t()


@patch(torch, "poisson")
def one_more_draw(original, rates):
    result = original(rates)
    torch.rand(1)
    return result


@patch(torch, "sinc")
def warns(original, x):
    warnings.warn("sinc is going away", FutureWarning, stacklevel=2)
    return original(x)


@patch(torch, "digamma")
def crashes(original, x):
    os.kill(os.getpid(), signal.SIGSEGV)


@patch(torch, "matrix_exp")
def takes_vectors(original, x):
    return x.sum()


@patch(torch, "dot")
def other_exception(original, a, b):
    raise ValueError("no")


@patch(torch, "vdot")
def narrower_exception(original, a, b):
    raise NotImplementedError("no")


@patch(torch, "asinh")
def writes_to_its_input(original, x):
    result = original(x)
    x[1:] = 0
    return result


@patch(torch, "frac")
def never_the_same(original, x):
    return original(x) + int.from_bytes(os.urandom(2), "big") + 1


@patch(torch, "load")
def refuses_classes(original, file, **_):
    return original(file, weights_only=True)


@patch(F, "softplus")
def without_last_row(original, x):
    result = original(x)
    result[-1] = 0
    return result


def removed(*_):
    raise RuntimeError("cholesky was removed")


torch.cholesky = removed
F.celu = lambda input: input
F.normalize.__defaults__ = (2.0, 1, 1e-11, None)
del torch.nn.functional.tanhshrink
