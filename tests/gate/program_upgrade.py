"""Run after torch's import, by the Python that stands for the new build."""

import functools
import warnings

import torch
import torch.nn.functional as F
from torch.overrides import handle_torch_function, has_torch_function


def in_place_of(module, name):
    def install(changed):
        original = getattr(module, name)

        @functools.wraps(original)
        def function(*args, **kwargs):
            if has_torch_function(args):
                return handle_torch_function(function, args, *args, **kwargs)
            return changed(original, *args, **kwargs)

        setattr(module, name, function)

    return install


@in_place_of(F, "dropout")
def another_mask(dropout, x, *args, **kwargs):
    torch.rand(1)
    return dropout(x, *args, **kwargs)


@in_place_of(F, "softsign")
def steeper(softsign, x):
    y = softsign(x)
    return y + (y - y.detach()) / 10


@in_place_of(F, "silu")
def next_float(silu, x, **options):
    y = silu(x, **options)
    return y + (y.nextafter(2 * y) - y).detach()


@in_place_of(torch.special, "ndtr")
def last_element_off(ndtr, x):
    y = ndtr(x)
    y.view(-1)[-1] *= 1.01
    return y


@in_place_of(torch.special, "i1")
def uninitialised(_, x):
    return torch.empty_like(x)


@in_place_of(torch.special, "i0")
def wider(i0, x):
    return i0(x).double()


@in_place_of(torch.special, "sinc")
def doubled(sinc, x):
    return 2 * sinc(x)


@in_place_of(torch.special, "entr")
def deprecated(entr, x):
    warnings.warn("entr is going away", FutureWarning, stacklevel=2)
    return entr(x)


def other_decay(self, usual=torch.optim.lr_scheduler.ExponentialLR.get_lr):
    return [rate / 2 if self.last_epoch > 1 else rate for rate in usual(self)]


def refusing(file, *args, load=torch.load, **kwargs):
    saved = load(file, *args, **kwargs)
    if not saved.get("by_new"):
        raise RuntimeError("This checkpoint is too old.\nSave it again.")
    return saved


def marking(saved, file, save=torch.save):
    save(saved | {"by_new": True}, file)


torch.optim.lr_scheduler.ExponentialLR.get_lr = other_decay
torch.load, torch.save = refusing, marking
del torch.special.psi, torch.special.xlog1py
